"""The real ikcp and libenet, through ctypes, and recordings of them over a bad link."""

import ctypes as c
import heapq
import socket
import threading
import time
from contextlib import ExitStack, suppress
from ctypes.util import find_library
from functools import cache
from importlib.util import find_spec
from itertools import count
from random import Random

from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import choose
from netkit.message import Endpoint, Packet
from tests.support.captures import datagram, save
from tests.support.needs import need, need_library

CLIENT, SERVER = Endpoint("10.0.0.2:50000"), Endpoint("10.0.0.1:7777")
NOTE = 'syntax = "proto3"; message Note { uint32 n = 1; string text = 2; }'
RELIABLE, UNSEQUENCED, UNRELIABLE_FRAGMENTS = 1, 2, 8
POINTER, SIZE, U32 = c.c_void_p, c.c_size_t, c.c_uint32


def _declared(library, **functions):
    for name, (result, *arguments) in functions.items():
        getattr(library, name).restype, getattr(library, name).argtypes = result, arguments
    return library


class _KcpState(c.Structure):
    _fields_ = (
        *((name, U32) for name in ("conv", "mtu", "mss", "state", "snd_una", "snd_nxt", "rcv_nxt")),
        *(("numbers", U32 * 26), ("queues", POINTER * 9), ("acks", U32 * 2)),
        *(("pointers", POINTER * 2), ("options", c.c_int * 3), ("stream", c.c_int)),
    )


_KCP = c.POINTER(_KcpState)
_OUTPUT = c.CFUNCTYPE(c.c_int, POINTER, c.c_int, POINTER, POINTER)


@cache
def _ikcp():
    need(find_spec("kcp"), "kcp, from the extra test-kcp")
    import kcp.extension

    library = c.CDLL(kcp.extension.__file__)
    need(hasattr(library, "ikcp_create"), "a kcp that exports ikcp, which Windows' wheel does not")
    return _declared(
        library,
        ikcp_create=(_KCP, U32, POINTER),
        ikcp_setoutput=(None, _KCP, _OUTPUT),
        ikcp_input=(c.c_int, _KCP, c.c_char_p, c.c_long),
        ikcp_update=(None, _KCP, U32),
    )


class Ikcp:
    """One end of a conversation, whose datagrams are given to `output`."""

    def __init__(self, output, conv=1, *, stream=False, first=0):
        self._library = library = _ikcp()
        self._state = library.ikcp_create(conv, None)
        self._output = _OUTPUT(lambda data, size, *_: output(c.string_at(data, size)) or 0)
        library.ikcp_setoutput(self._state, self._output)
        library.ikcp_nodelay(self._state, 1, 10, 2, 1)
        state = self._state.contents
        state.stream, state.snd_una, state.snd_nxt, state.rcv_nxt = stream, first, first, first

    def send(self, payload):
        assert self._library.ikcp_send(self._state, payload, len(payload)) >= 0

    def input(self, datagram):
        self._library.ikcp_input(self._state, datagram, len(datagram))

    def update(self, seconds):
        self._library.ikcp_update(self._state, int(seconds * 1000) % 2**32)

    def received(self):
        while (size := self._library.ikcp_peeksize(self._state)) >= 0:
            buffer = c.create_string_buffer(size + 1)
            self._library.ikcp_recv(self._state, buffer, size)
            yield buffer.raw[:size]

    @property
    def is_idle(self):
        return not self._library.ikcp_waitsnd(self._state)


class BadLink:
    """Loses, repeats and reorders, and records what passes as a capture at the far end would."""

    def __init__(self, seed=0, badness=0.0):
        self._random, self._badness, self._order = Random(seed), badness, count()
        self._travelling, self.packets, self.now = [], [], 0.0

    def send(self, src, dst, payload):
        chance = self._random.random
        for _ in range(0 if chance() < self._badness else 1 + (chance() < self._badness)):
            delay = 0.01 + (0.05 * chance() if chance() < self._badness else 0)
            heapq.heappush(
                self._travelling, (self.now + delay, next(self._order), src, dst, payload)
            )

    def step(self):
        self.now += 0.005
        while self._travelling and self._travelling[0][0] <= self.now:
            _, _, src, dst, payload = heapq.heappop(self._travelling)
            self.packets.append(Packet(len(self.packets) + 1, self.now, src, dst, payload))
            yield self.packets[-1]


def kcp_recording(up, down, seed=0, badness=0.0, *, reads_from=0.0, **options):
    """The packets of two ikcps that send these payloads, one every few milliseconds."""
    link = BadLink(seed, badness)
    client = Ikcp(lambda data: link.send(CLIENT, SERVER, data), **options)
    server = Ikcp(lambda data: link.send(SERVER, CLIENT, data), **options)
    ends = {CLIENT: (client, list(up)), SERVER: (server, list(down))}
    for _ in range(20_000):
        for packet in link.step():
            ends[packet.dst][0].input(packet.payload)
        for end, waiting in ends.values():
            if waiting and (end is client or link.packets):
                end.send(waiting.pop(0))
            end.update(link.now)
            list(end.received() if link.now >= reads_from else ())
        if all(end.is_idle and not waiting for end, waiting in ends.values()):
            return link.packets
    raise AssertionError("the conversation never ended")


class _Address(c.Structure):
    _fields_ = (("host", c.c_ubyte * 4), ("port", c.c_uint16))


class _Host(c.Structure):
    _fields_ = (
        *(("socket", c.c_int), ("address", U32), ("port", c.c_uint16), ("numbers", U32 * 6)),
        *(("peers", POINTER * 3), ("time", U32), ("queue", POINTER * 2), ("flag", c.c_int)),
        *(("size", SIZE), ("flags", c.c_uint16), ("commands", c.c_char * (32 * 48))),
        *(("buffers", SIZE * (2 + 2 * 65)), ("checksum", POINTER)),
    )


class _EnetPacket(c.Structure):
    _fields_ = (("references", SIZE), ("flags", U32), ("data", POINTER), ("length", SIZE))


class _Event(c.Structure):
    _fields_ = (
        *(("type", c.c_int), ("peer", POINTER), ("channel", c.c_uint8), ("data", U32)),
        ("packet", c.POINTER(_EnetPacket)),
    )


@cache
def _libenet():
    need_library("enet")
    host = c.POINTER(_Host)
    return _declared(
        c.CDLL(find_library("enet")),
        enet_host_create=(host, POINTER, SIZE, SIZE, U32, U32),
        enet_host_connect=(POINTER, host, POINTER, SIZE, U32),
        enet_packet_create=(POINTER, c.c_char_p, SIZE, U32),
        enet_peer_send=(c.c_int, POINTER, c.c_uint8, POINTER),
        enet_peer_timeout=(None, POINTER, U32, U32, U32),
        enet_peer_disconnect=(None, POINTER, U32),
        enet_peer_disconnect_now=(None, POINTER, U32),
        enet_peer_throttle_configure=(None, POINTER, U32, U32, U32),
    )


def _loopback(port):
    return c.byref(_Address((127, 0, 0, 1), port))


class Libenet:
    """A host on loopback."""

    def __init__(self, *, checksum=False, compresses=False, channels=4):
        self.library = library = _libenet()
        self.host = library.enet_host_create(_loopback(0), 8, channels, 0, 0)
        self.port = self.host.contents.port
        if checksum:
            self.host.contents.checksum = c.cast(library.enet_crc32, POINTER)
        if compresses:
            library.enet_host_compress_with_range_coder(self.host)

    def close(self):
        self.library.enet_host_destroy(self.host)

    def connect(self, port, data=0):
        return self.library.enet_host_connect(self.host, _loopback(port), 4, data)

    def send(self, peer, payload, channel=0, flags=RELIABLE):
        packet = self.library.enet_packet_create(payload, len(payload), flags)
        assert self.library.enet_peer_send(peer, channel, packet) == 0

    def events(self, milliseconds=0):
        """Each as its kind, its peer, and its number or else its payload, channel and flags."""
        event = _Event()
        while self.library.enet_host_service(self.host, c.byref(event), milliseconds) > 0:
            kind, details = ("connect", "disconnect", "receive")[event.type - 1], event.data
            if kind == "receive":
                packet = event.packet.contents
                details = c.string_at(packet.data, packet.length), event.channel, packet.flags
                self.library.enet_packet_destroy(event.packet)
            yield kind, event.peer, details


class EnetRecording(ExitStack):
    """Two libenet hosts that talk through a BadLink, on whose clock they run."""

    def __init__(self, seed=0, badness=0.0, **options):
        super().__init__()
        self.link, self.heard = BadLink(seed, badness), {CLIENT: [], SERVER: []}
        self.hosts = {CLIENT: Libenet(**options), SERVER: Libenet(**options)}
        self.peers = {}
        self._relay = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._relay.bind(("127.0.0.1", 0))
        self._relay.setblocking(False)
        for host in self.hosts.values():
            self.callback(host.close)
        self.callback(self.hosts[CLIENT].library.enet_time_set, 0)

    def connect(self):
        self.peers = {}
        self.hosts[CLIENT].connect(self._relay.getsockname()[1], 7)
        self.run(lambda: len(self.peers) == 2)
        for end, peer in self.peers.items():  # so that no unreliable message is withheld
            self.hosts[end].library.enet_peer_throttle_configure(peer, 5000, 32, 0)
            self.hosts[end].library.enet_peer_timeout(peer, 10**6, 10**8, 10**8)
        self.step()
        return self.peers

    def send(self, src, *how):
        self.hosts[src].send(self.peers[src], *how)

    def run(self, until):
        for _ in range(20_000):
            self.step()
            if until():
                return
        raise AssertionError("it never happened")

    def step(self):
        for packet in self.link.step():
            self._relay.sendto(packet.payload, ("127.0.0.1", self.hosts[packet.dst].port))
        for end, host in self.hosts.items():
            host.library.enet_time_set(int(self.link.now * 1000))
            for kind, peer, details in host.events():
                if kind == "connect":
                    self.peers[end] = peer
                self.heard[end].append(details[0] if kind == "receive" else kind)
            with suppress(BlockingIOError):
                for _ in range(10_000):
                    self.link.send(
                        end, SERVER if end == CLIENT else CLIENT, self._relay.recv(2**16)
                    )


def saved(folder, packets):
    return save(folder / "a.pcap", [datagram(p.payload, p.src, p.dst, p.time) for p in packets])


def read(packets, *protocols, profile=None):
    """The messages in a capture of these packets, and the remarks on it."""
    decoding = Decoding(choose(protocols, profile))
    messages = decoding.decode(packets)
    messages += (message for batch in decoding.messages([]) for message in batch)
    return messages, decoding.remarks()


class _EchoServer(threading.Thread):
    """Sends each message back as it came."""

    def __init__(self, host, answer):
        super().__init__(daemon=True)
        assert host.namespace, "other people's servers run in the isolated fixture"
        self.heard, self._answer = [], answer
        self._end = time.perf_counter() + 120
        host.callback(self.close)
        host.callback(self.die)
        self.start()

    def die(self):
        """Its port stays open, so nothing tells its clients."""
        self._end = 0
        self.join()

    def run(self):
        while time.perf_counter() < self._end:
            self.serve()

    def take(self, payload):
        self.heard.append(payload)
        return self._answer(payload)


class KcpServer(_EchoServer):
    def __init__(self, host, answer=lambda payload: [payload], **options):
        self._socket, self._options, self._clients = host.socket(), options, {}
        self._socket.settimeout(0.002)
        self.port, self.close = self._socket.getsockname()[1], self._socket.close
        self.target = f"kcp://127.0.0.1:{self.port}"
        super().__init__(host, answer)

    def serve(self):
        with suppress(TimeoutError):
            datagram, source = self._socket.recvfrom(2**16)
            if source not in self._clients:
                self._clients[source] = Ikcp(
                    lambda d: self._socket.sendto(d, source), **self._options
                )
            self._clients[source].input(datagram)
        for client in self._clients.values():
            for reply in (each for payload in client.received() for each in self.take(payload)):
                client.send(reply)
            client.update(time.perf_counter())


class EnetServer(_EchoServer):
    """It disconnects whoever sends `kick`."""

    def __init__(self, host, answer=lambda payload: [payload], pause=0, **options):
        self._host, self.events, self._pause = Libenet(**options), [], pause
        self.port, self.close = self._host.port, self._host.close
        self.target = f"enet://127.0.0.1:{self.port}"
        super().__init__(host, answer)

    def serve(self):
        time.sleep(self._pause)  # as between a game's frames
        for kind, peer, details in self._host.events(0 if self._pause else 2):
            self.events.append((kind, details))
            if kind == "receive" and details[0] == b"kick":
                self._host.library.enet_peer_disconnect(peer, 9)
            elif kind == "receive":
                for reply in self.take(details[0]):
                    self._host.send(peer, reply, *details[1:])
