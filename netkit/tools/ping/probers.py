"""The ways of timing a round trip."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from netkit.core.session import Pinger
from netkit.engine.runner import Runner
from netkit.engine.target import Server
from netkit.message import NOWHERE, Endpoint, Packet, Stream
from netkit.net.failures import CLOSED, UnreachableError, explain, wrong_source
from netkit.net.poller import Readable
from netkit.net.stamped import Arrival, Departure, StampedSocket
from netkit.net.tcp import CONNECT_TIMEOUT, TcpSocket
from netkit.net.transports import Address
from netkit.net.transports.sockets import stream_socket
from netkit.protocol import Pingable
from netkit.tools.ping.tracker import Prober, ProbeTracker

MAX_SOCKETS = 16
"""How many probes of one target may each have a UDP socket."""
_MAX_CONNECTING = 256


def prober_for(runner: Runner, server: Server, timeout: float) -> Prober:
    protocol = server.target.protocol.require(Pingable)
    pinger = protocol.pinger(server.peer())
    tracker, server = ProbeTracker(server.url, timeout), replace(server, is_hurried=timeout < 1)
    if server.target.is_tls:
        from netkit.net.transports.tls import tls_context

        # Now, since loading the issuers would hold up a probe.
        tls_context(server.address.tls, server.address.alpn)
    if pinger is None:
        return _ConnectProber(server.address, tracker)
    if not isinstance(pinger, Pinger):
        from netkit.tools.ping.session_prober import SessionProber

        return SessionProber(runner, server, tracker, pinger)
    if pinger.connects_each_time:
        return _OnePingProber(
            server.address, tracker, lambda: cast(Pinger, protocol.pinger(server.peer()))
        )
    if server.target.transport == "tcp":
        return _StreamProber(server.address, tracker, pinger)
    return _DatagramProber(server.endpoint, tracker, pinger)


class _DatagramProber(Prober):
    """Where replies have no number, each probe has its own socket, whose port tells them apart."""

    def __init__(self, endpoint: Endpoint, tracker: ProbeTracker, pinger: Pinger) -> None:
        super().__init__(endpoint, tracker)
        self._pinger = pinger
        self._sockets: dict[int | None, StampedSocket] = {}
        """By probe, or under None the one that all share."""
        self._start = time.perf_counter()
        self.callback(lambda: self._close(list(self._sockets)))

    @property
    def is_busy(self) -> bool:
        return (
            len(self._sockets) == MAX_SOCKETS and next(iter(self._sockets)) in self.tracker.waiting
        )

    def probe(self, seq: int) -> None:
        self.read(())  # a waiting ICMP error would be blamed on this send
        payload = self._pinger.request(seq)
        if (burst := self._pinger.burst) and seq > burst + time.perf_counter() - self._start:
            self.tracker.remark(f"may answer only {burst} quick requests, then one a second")
        try:
            # Opened here, so that a missing route is tried again: the network may come back.
            sock = self._socket_for(None if self._pinger.is_numbered else seq)
            sent_at = time.perf_counter()
            sock.send(payload, self._endpoint)
        except UnreachableError as error:
            self.tracker.error = error.cause
            self.tracker.send_failed(seq, error.reason)
        except OSError as error:
            self.tracker.error = error
            self.tracker.send_failed(seq, explain(error))
        else:
            self.tracker.sent(seq, payload, sent_at)

    def readable(self) -> Sequence[Readable]:
        return [each for sock in self._sockets.values() for each in (sock, sock.others) if each]

    def read(self, ready: Sequence[Readable]) -> None:
        for seq, sock in self._sockets.items():
            self._read(sock, seq, ready)

    def _read(self, sock: StampedSocket, own: int | None, ready: Sequence[Readable]) -> None:
        tracker, others, seq = self.tracker, sock.others, own or self.tracker.latest
        for payload, source, _ in others.receive() if others and others in ready else ():
            tracker.note_stray(source, reason := wrong_source(source, self._endpoint))
            for reply in self._pinger.replies(Packet(None, None, source, NOWHERE, payload)):
                tracker.lose(reply.number or seq, reason)
        for event in sock.events():
            if isinstance(event, Departure):
                tracker.departed(*event, own)
            elif isinstance(event, Arrival):
                packet = Packet(None, None, self._endpoint, NOWHERE, event.payload)
                _note_replies(tracker, self._pinger, packet, sock, seq, event.kernel_ns)
            else:
                tracker.error, tracker.reporter = event.error, event.sender
                tracker.bounced(event.quoted, explain(event.error), own)

    def _socket_for(self, seq: int | None) -> StampedSocket:
        if seq not in self._sockets:
            self._sockets[seq] = StampedSocket.connected(self._endpoint).hear_others()
            self._close(list(self._sockets)[:-MAX_SOCKETS])
        return self._sockets[seq]

    def _close(self, probes: Sequence[int | None]) -> None:
        for seq in probes:
            self._sockets.pop(seq).close()


class _StreamProber(Prober):
    """A prober that sends on one connection, and makes it again, untimed, if it breaks."""

    def __init__(self, address: Address, tracker: ProbeTracker, pinger: Pinger) -> None:
        super().__init__(address.endpoint, tracker)
        self._address, self._pinger = address, pinger
        self._socket: TcpSocket | None = None
        self._replies = Stream(from_client=False)
        self.callback(self._disconnect)

    @property
    def is_busy(self) -> bool:
        return not self._pinger.is_numbered and bool(self.tracker.waiting)

    def probe(self, seq: int) -> None:
        sock, patience = self._socket, max(CONNECT_TIMEOUT, self.tracker.timeout)
        if sock and not sock.is_ready and time.perf_counter() > sock.started_at + patience:
            self._disconnect()
        elif (
            sock
            and sock.is_ready
            and not self._pinger.is_numbered
            and self.tracker.is_latest_unanswered
        ):
            self._disconnect()  # or its reply would be taken for this probe's
        try:
            self._socket = self._socket or stream_socket(self._address)
        except UnreachableError as error:
            self.tracker.connect_failed(seq, error.cause, error.reason)
            return
        self.tracker.sent(seq, b"", time.perf_counter(), explain(self._socket.timeout_error()))
        if self._socket.is_ready:
            self._send(self._socket, [seq])

    def readable(self) -> Sequence[Readable]:
        return [self._socket] if self._socket and self._socket.is_connected else []

    def writable(self) -> Sequence[Readable]:
        return [self._socket] if self._socket and not self._socket.is_connected else []

    def read(self, ready: Sequence[Readable]) -> None:
        sock = self._socket
        if sock is None or sock not in ready:
            return
        if not sock.is_ready:
            self._continue_connecting(sock)
        if sock is self._socket and sock.is_ready:
            for run in sock.receive():
                packet = Packet(
                    None, None, self._endpoint, NOWHERE, run.payload, stream=self._replies
                )
                _note_replies(self.tracker, self._pinger, packet, sock, self.tracker.latest)
            if sock.is_closed:
                self._fail(explain(sock.failure) if sock.failure else CLOSED)

    def _continue_connecting(self, sock: TcpSocket) -> None:
        if not _take_step(sock, self.tracker, self.tracker.waiting):
            self._disconnect()
        elif sock.is_ready:
            _note_connect_time(sock, self.tracker)
            self._send(sock, self.tracker.waiting)

    def _send(self, sock: TcpSocket, probes: Sequence[int]) -> None:
        try:
            for seq in probes:
                payload = self._pinger.request(seq)
                self.tracker.restart(seq, time.perf_counter())
                sock.send(payload, self._endpoint)
        except OSError as error:
            self._fail(explain(error))

    def _fail(self, reason: str) -> None:
        self._disconnect()
        for seq in self.tracker.waiting:
            self.tracker.lose(seq, reason)

    def _disconnect(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._replies = None, Stream(from_client=False)


class _ConnectProber(Prober):
    """A prober that times a new TCP connection. With TLS, a handshake must follow, untimed."""

    def __init__(self, address: Address, tracker: ProbeTracker) -> None:
        super().__init__(address.endpoint, tracker)
        self._address = address
        self._connecting: dict[int, TcpSocket] = {}
        self._round_trips: dict[int, float] = {}
        self.callback(self._close_all)

    def _close_all(self) -> None:
        for sock in self._connecting.values():
            sock.close()

    def probe(self, seq: int) -> None:
        if len(self._connecting) >= _MAX_CONNECTING:
            self.tracker.send_failed(seq, f"{_MAX_CONNECTING} connections are waiting")
            return
        try:
            self._connecting[seq] = sock = stream_socket(self._address)
        except UnreachableError as error:
            self.tracker.connect_failed(seq, error.cause, error.reason)
        else:
            self.tracker.sent(seq, b"", sock.started_at)

    def readable(self) -> Sequence[Readable]:
        return [sock for sock in self._connecting.values() if sock.is_connected]

    def writable(self) -> Sequence[Readable]:
        return [sock for sock in self._connecting.values() if not sock.is_connected]

    def read(self, ready: Sequence[Readable]) -> None:
        now = time.perf_counter()
        for seq, sock in list(self._connecting.items()):
            if sock in ready:
                self._advance(seq, sock, now)
            if seq not in self.tracker.waiting:
                self._forget(seq)

    def _advance(self, seq: int, sock: TcpSocket, now: float) -> None:
        round_trip, tracker = self._round_trips.setdefault(seq, now - sock.started_at), self.tracker
        if _take_step(sock, tracker, [seq]) and sock.is_ready:
            if self._address.is_tls:
                _note_connect_time(sock, tracker)
            tracker.restart(seq, now - round_trip)
            tracker.answered(seq, now)

    def _forget(self, seq: int) -> None:
        self._connecting.pop(seq).close()
        self._round_trips.pop(seq, None)


class _OnePingProber(_ConnectProber):
    """A prober that makes a connection, untimed, for each ping."""

    def __init__(
        self, address: Address, tracker: ProbeTracker, new_pinger: Callable[[], Pinger]
    ) -> None:
        super().__init__(address, tracker)
        self._new_pinger = new_pinger
        self._pings: dict[int, tuple[Pinger, Stream]] = {}

    def _advance(self, seq: int, sock: TcpSocket, now: float) -> None:
        if seq in self._pings:
            pinger, replies = self._pings[seq]
            for run in sock.receive():
                packet = Packet(None, None, self._endpoint, NOWHERE, run.payload, stream=replies)
                _note_replies(self.tracker, pinger, packet, sock, seq)
            if sock.is_closed:
                self.tracker.lose(seq, CLOSED)
        elif _take_step(sock, self.tracker, [seq]) and sock.is_ready:
            _note_connect_time(sock, self.tracker)
            self._pings[seq] = (pinger := self._new_pinger()), Stream(from_client=False)
            try:
                sock.send(pinger.request(seq), self._endpoint)
            except OSError as error:
                self.tracker.lose(seq, explain(error))

    def _forget(self, seq: int) -> None:
        super()._forget(seq)
        self._pings.pop(seq, None)


def _take_step(sock: TcpSocket, tracker: ProbeTracker, probes: Sequence[int]) -> bool:
    """Go on connecting, or lose the probes if that fails. A handshake has a wait of its own."""
    was_connected = sock.is_connected
    try:
        sock.continue_connecting()
    except OSError as error:
        for seq in probes:
            tracker.lose(seq, explain(error))
        return False
    for seq in () if was_connected else probes:
        tracker.restart(seq, time.perf_counter(), explain(sock.timeout_error()))
    return True


def _note_connect_time(sock: TcpSocket, tracker: ProbeTracker) -> None:
    if tracker.connect_ms is None:
        tracker.connect_ms = round((time.perf_counter() - sock.started_at) * 1000, 4)


def _note_replies(
    tracker: ProbeTracker,
    pinger: Pinger,
    packet: Packet,
    sock: StampedSocket | TcpSocket,
    unnumbered: int,
    kernel_ns: int | None = None,
) -> None:
    """`unnumbered` is the probe that a reply with no number answers."""
    now = time.perf_counter()
    for number, remark, follow_up in pinger.replies(packet):
        seq = unnumbered if number is None else number
        if follow_up is None:
            tracker.answered(seq, now, kernel_ns, remark)
        elif tracker.follow_up(seq, follow_up, time.perf_counter()):
            try:
                sock.send(follow_up, packet.src)
            except OSError as error:
                tracker.lose(seq, explain(error))
