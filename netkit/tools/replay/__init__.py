"""Sending a script through ordinary sockets, one for each recorded sender or connection."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

from netkit.core.node import NEVER, Event
from netkit.engine.locate import locate
from netkit.engine.runner import GOODBYE_TIME, take_turn
from netkit.engine.target import Target
from netkit.errors import UsageError
from netkit.message import Endpoint, Message, Packet, Stream, Undecoded
from netkit.net.failures import UnreachableError
from netkit.net.poller import Poller
from netkit.net.tcp import TcpSocket, connect
from netkit.net.transports.sockets import Station, Traffic
from netkit.protocol import Peer, ReplayClient
from netkit.tools.replay.plan import ReplayItem, ReplayPlan
from netkit.tools.replay.senders import MAX_SENDERS
from netkit.tools.send import RESET, explaining_stalls

_SPIN_TIME = 0.0003
"""Sleeping overshoots by about this much, so the last stretch is spent watching the clock."""
_SENDS_BETWEEN_READS = 32
_CLOSED = "after the server closed the connection"


@dataclass
class ReplayCounts:
    senders: int
    sent: int = 0
    replies: int | None = 0
    """Datagrams, or whole messages of a stream. None for a plain stream, which has neither."""
    reply_bytes: int = 0
    seconds: float = 0.0
    skipped: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)


class _Verbatim(ReplayClient):
    def __init__(self, peer: Peer) -> None:
        super().__init__()
        self._server = peer.endpoint

    def play(self, message: Message, now: float) -> None:
        self.send(message.packet.payload, self._server)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        """The recording goes on, whatever the server says."""

    def advance(self, now: float) -> float:
        return NEVER


class Replay(ExitStack):
    def __init__(self, script: ReplayPlan, target: Target, *, adapt: bool) -> None:
        super().__init__()
        self._script, self._target, self._adapt = script, target, adapt
        self.tally = ReplayCounts(script.sender_count, skipped=script.skipped)
        self.cues_done = 0
        self.server = locate(target, listen=adapt)
        self._decoder = target.protocol.decoder()
        self._decoder.note_server_port(self.server.endpoint.port)
        if target.transport == "tcp" and target.protocol.name == "raw":
            self.tally.replies = None
        self._parts: dict[Endpoint | Stream, tuple[ReplayClient, Station]] = {}
        self._stations: list[Station] = []
        self._has_dropped_a_reset = False
        self.callback(self._close_all)
        for sender in script.senders:
            self._cast(sender)

    def run(self, wait: float, poller: Poller) -> Iterator[Traffic | Event]:
        start = None
        for cue in self._script.cues():
            if self.cues_done % _SENDS_BETWEEN_READS == 0 or cue.packet.stream is not None:
                yield from self._turn(0, poller)
            start = start or time.monotonic()
            due = start + cue.at
            while (now := time.monotonic()) < due and not poller.stop_requested:
                if now < due - _SPIN_TIME:
                    yield from self._turn(due - _SPIN_TIME, poller)
            if poller.stop_requested:
                break
            yield from self._play(cue, now)
            self.tally.seconds = now - start
        yield from self._await_replies(time.monotonic() + wait, poller)
        yield from self._say_goodbye(poller)

    def _play(self, cue: ReplayItem, now: float) -> list[Traffic | Event]:
        key = cue.packet.stream or cue.packet.src
        understudy, station = self._parts.get(key) or self._cast(key)
        if cue.packet.ends_stream and isinstance(station.socket, TcpSocket):
            station.socket.finish_sending()
            del self._parts[key]
            return []
        reason = understudy.play(cue.messages[0], now) if station.is_open else _CLOSED
        try:
            traffic = station.flush()
        except UnreachableError as error:
            if not isinstance(error.cause, ConnectionError) or cue.packet.stream is None:
                with explaining_stalls():
                    raise
            reason, traffic = _CLOSED, []
        if reason is None:
            self.tally.sent += 1
        else:
            self.tally.skipped[reason] += 1
        self.cues_done += 1
        return traffic

    def _cast(self, key: Endpoint | Stream) -> tuple[ReplayClient, Station]:
        if len(self._stations) >= MAX_SENDERS:
            self._make_room()
        server = self.server
        sock = connect(server.endpoint, self._target.transport)
        peer = Peer(server.endpoint, sock.local, server.games)
        understudy = self._target.protocol.understudy(peer) if self._adapt else _Verbatim(peer)
        self._parts[key] = part = understudy, Station(understudy, sock)
        self._stations.append(part[1])
        return part

    def _close_all(self) -> None:
        for station in self._stations:
            station.socket.close()

    def _make_room(self) -> None:
        """Close the oldest connection that has nothing more to send."""
        busy = [station for _, station in self._parts.values() if station.is_open]
        idle = next((station for station in self._stations if station not in busy), None)
        if idle is None:
            raise UsageError(
                f"over {MAX_SENDERS} connections are open at once; pick some with --from"
            )
        self._stations.remove(idle)
        self._has_dropped_a_reset |= _was_reset(idle)
        idle.socket.close()

    def _await_replies(self, end: float, poller: Poller) -> Iterator[Traffic | Event]:
        while time.monotonic() < end and not poller.stop_requested:
            if not any(station.is_open for station in self._stations):
                return
            yield from self._turn(end, poller)

    def _say_goodbye(self, poller: Poller) -> Iterator[Traffic | Event]:
        nodes = [station.node for station in self._stations]
        for node in nodes:
            node.stop(time.monotonic())
        end = time.monotonic() + 2 * GOODBYE_TIME  # time enough for an unanswered Join to fail
        while time.monotonic() < end and not all(node.finished for node in nodes):
            yield from self._turn(end, poller)
        self.tally.failures = [
            f"{sender}: {node.failure}" for sender, (node, _) in self._parts.items() if node.failure
        ]
        if self.tally.skipped[_CLOSED]:
            self.tally.failures.append(f"{self.server.endpoint} closed a connection early")
        elif self._has_dropped_a_reset or any(map(_was_reset, self._stations)):
            self.tally.failures.append(f"{self.server.endpoint} {RESET}")

    def _turn(self, until: float, poller: Poller) -> Iterator[Traffic | Event]:
        for _, item in take_turn(self._stations, poller, until):
            if isinstance(item, Traffic) and item.packet.src == self.server.endpoint:
                self._count_reply(item.packet)
            yield item

    def _count_reply(self, packet: Packet) -> None:
        self.tally.reply_bytes += len(packet.payload)
        if self.tally.replies is None:
            return
        if packet.stream is None:
            self.tally.replies += 1
        else:
            messages = self._decoder.decode(packet)
            self.tally.replies += sum(not isinstance(each, Undecoded) for each in messages)


def _was_reset(station: Station) -> bool:
    return isinstance(station.socket, TcpSocket) and station.socket.was_reset
