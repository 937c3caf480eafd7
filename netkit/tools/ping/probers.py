"""The ways of timing a round trip."""

import time
from collections.abc import Sequence

from netkit.core.session import Pinger
from netkit.engine.runner import Runner
from netkit.engine.target import Server
from netkit.message import NOWHERE, Endpoint, Packet, Stream
from netkit.net.failures import CLOSED, UnreachableError, explain, wrong_source
from netkit.net.poller import Readable
from netkit.net.stamped import Arrival, Departure, StampedSocket
from netkit.net.tcp import TcpSocket
from netkit.protocol import Pingable
from netkit.tools.ping.tracker import Prober, ProbeTracker

_MAX_CONNECTING = 256


def prober_for(runner: Runner, server: Server, timeout: float, interval: float) -> Prober:
    pinger = server.target.protocol.require(Pingable).pinger(server.peer())
    if isinstance(pinger, Pinger) and not pinger.is_numbered:
        timeout = min(timeout, interval)  # a reply can only be matched to the latest request
    tracker = ProbeTracker(server.url, timeout)
    if pinger is None:
        return _ConnectProber(server.endpoint, tracker)
    if not isinstance(pinger, Pinger):
        from netkit.tools.ping.session_prober import SessionProber

        return SessionProber(runner, server, tracker, pinger)
    prober = _StreamProber if server.target.transport == "tcp" else _DatagramProber
    return prober(server.endpoint, tracker, pinger)


class _DatagramProber(Prober):
    def __init__(self, endpoint: Endpoint, tracker: ProbeTracker, pinger: Pinger) -> None:
        super().__init__(endpoint, tracker)
        self._pinger = pinger
        self._socket: StampedSocket | None = None

    def probe(self, seq: int) -> None:
        self.read(())  # a waiting ICMP error would be blamed on this send
        payload = self._pinger.request(seq)
        try:
            # Opened here, so that a missing route is tried again: the network may come back.
            self._socket = self._socket or self.enter_context(
                StampedSocket.connected(self._endpoint).hear_others()
            )
            sent_at = time.monotonic()
            self._socket.send(payload, self._endpoint)
        except UnreachableError as error:
            self.tracker.send_failed(seq, error.reason)
        except OSError as error:
            self.tracker.send_failed(seq, explain(error))
        else:
            self.tracker.sent(seq, payload, sent_at)

    def readable(self) -> Sequence[Readable]:
        return list(filter(None, [self._socket, self._socket and self._socket.others]))

    def read(self, ready: Sequence[Readable]) -> None:
        others = self._socket and self._socket.others
        for payload, source, _ in others.receive() if others and others in ready else ():
            self.tracker.reason = reason = wrong_source(source, self._endpoint)
            for reply in self._pinger.replies(Packet(None, None, source, NOWHERE, payload)):
                self.tracker.lose(reply.number or self.tracker.latest, reason)
        for event in self._socket.events() if self._socket else ():
            if isinstance(event, Departure):
                self.tracker.departed(*event)
            elif isinstance(event, Arrival):
                packet = Packet(None, None, self._endpoint, NOWHERE, event.payload)
                _note_replies(self.tracker, self._pinger, packet, event.kernel_ns)
            else:
                self.tracker.bounced(event.quoted, explain(event.error))


class _StreamProber(Prober):
    """A prober that sends on one connection, and makes it again, untimed, if it breaks."""

    def __init__(self, endpoint: Endpoint, tracker: ProbeTracker, pinger: Pinger) -> None:
        super().__init__(endpoint, tracker)
        self._pinger = pinger
        self._socket: TcpSocket | None = None
        self._replies = Stream(from_client=False)
        self.callback(self._disconnect)

    def probe(self, seq: int) -> None:
        payload = self._pinger.request(seq)
        try:
            self._socket = self._socket or TcpSocket.connected(self._endpoint, self.tracker.timeout)
            self.tracker.sent(seq, payload, time.monotonic())
            self._socket.send(payload, self._endpoint)
        except UnreachableError as error:
            self.tracker.connect_failed(seq, error.cause, error.reason)
        except OSError as error:
            self._disconnect()
            self.tracker.lose(seq, explain(error))

    def readable(self) -> Sequence[Readable]:
        return [self._socket] if self._socket else []

    def read(self, ready: Sequence[Readable]) -> None:
        if self._socket is not None and self._socket in ready:
            for run in self._socket.receive():
                packet = Packet(
                    None, None, self._endpoint, NOWHERE, run.payload, stream=self._replies
                )
                _note_replies(self.tracker, self._pinger, packet)
            if self._socket.is_closed:
                self._disconnect()
                for seq in self.tracker.waiting:
                    self.tracker.lose(seq, CLOSED)

    def _disconnect(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._replies = None, Stream(from_client=False)


class _ConnectProber(Prober):
    """A prober that times a new connection, and closes it as soon as it is made."""

    def __init__(self, endpoint: Endpoint, tracker: ProbeTracker) -> None:
        super().__init__(endpoint, tracker)
        self._connecting: dict[int, TcpSocket] = {}
        self.callback(self._close_all)

    def _close_all(self) -> None:
        for sock in self._connecting.values():
            sock.close()

    def probe(self, seq: int) -> None:
        if len(self._connecting) >= _MAX_CONNECTING:
            self.tracker.send_failed(seq, f"{_MAX_CONNECTING} connections are waiting")
            return
        sent_at = time.monotonic()
        try:
            self._connecting[seq] = TcpSocket(self._endpoint)
        except UnreachableError as error:
            self.tracker.connect_failed(seq, error.cause, error.reason)
        else:
            self.tracker.sent(seq, b"", sent_at)

    def writable(self) -> Sequence[Readable]:
        return list(self._connecting.values())

    def read(self, ready: Sequence[Readable]) -> None:
        now, waiting = time.monotonic(), self.tracker.waiting
        for seq, sock in list(self._connecting.items()):
            if sock in ready:
                if error := sock.connect_error():
                    self.tracker.lose(seq, explain(error))
                else:
                    self.tracker.answered(seq, now)
            if sock in ready or seq not in waiting:
                self._connecting.pop(seq).close()


def _note_replies(
    tracker: ProbeTracker, pinger: Pinger, packet: Packet, kernel_ns: int | None = None
) -> None:
    now = time.monotonic()
    for number, remark in pinger.replies(packet):
        tracker.answered(number, now, kernel_ns, remark)
