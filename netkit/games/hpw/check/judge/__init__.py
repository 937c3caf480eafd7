"""Judging H.P.W traffic."""

from dataclasses import dataclass, field

from netkit.conformance.judge import Judge, over_the_limit
from netkit.conformance.rules import Level, Verdict
from netkit.conformance.scorecard import Scorecard
from netkit.core.node import NEVER
from netkit.games.hpw.check.judge.play import Frames, Pauses, remember
from netkit.games.hpw.check.rules import RULES
from netkit.games.hpw.decoder import HpwMessage, is_announcement, is_introduction
from netkit.message import Endpoint, Message

MAX_FLOWS = 2000

# By a phrase in a problem. The first that matches decides.
_PROBLEM_RULES = (
    ("in a datagram", "HPW-SIZE", "507 bytes at most"),
    ("nickname has", "HPW-NICKNAME", "a valid nickname"),
    ("nickname goes on", "HPW-NICKNAME", "zeros after the nickname"),
    ("the checksum is", "HPW-CHECKSUM", "a right checksum"),
    *(
        (phrase, "HPW-LENGTH", "the tag's length")
        for phrase in ("needs", "too many", "after the checksum", "cannot hold")
    ),
    ("has no layout", "", ""),  # the game reserves some tags, and drops the rest
    ("", "HPW-VALUE", "a valid value"),
)
_ENOUGH_PINGS = 10
_ENOUGH_PERIODS = 3


@dataclass
class _Flow:
    """One node's packets to one other."""

    last_at: float = -NEVER
    asked: dict[float, Message] = field(default_factory=dict)
    bad_pings: dict[float, Message] = field(default_factory=dict)
    echoes: int = 0
    introduction: Message | None = None
    introductions: int = 0
    has_connected: bool = False
    has_disconnected: bool = False
    is_whole: bool = True
    """If not, what it seems to lack may be in a packet that the capture cut short."""


class HpwJudge(Judge):
    def __init__(self) -> None:
        self._card = Scorecard(RULES)
        self._flows: dict[tuple[Endpoint, Endpoint], _Flow] = {}
        self._frames: dict[tuple[Endpoint, Endpoint], Frames] = {}
        self._pauses = Pauses(self._card)
        self._speakers: dict[Endpoint, list[float]] = {}
        """With the times of their latest announcements."""
        self._now = 0.0

    def observe(self, message: Message) -> None:
        packet = message.packet
        if packet.stream is not None:  # TCP does not show where a packet ends
            return
        if max(len(self._flows), len(self._speakers)) > MAX_FLOWS:
            raise over_the_limit(MAX_FLOWS, "flows")
        if message.is_partial:
            self._flows.setdefault((packet.src, packet.dst), _Flow()).is_whole = False
            return
        self._now = packet.time or self._now
        self._speakers.setdefault(packet.src, [])
        flow = self._flows.setdefault((packet.src, packet.dst), _Flow())
        self._check_form(message)
        if not message.problems and isinstance(message, HpwMessage) and packet.time is not None:
            self._check_conduct(message, flow)
        elif message.type == "ping" and any(map(_is_fatal, message.problems)):
            remember(flow.bad_pings, message.fields()["time"], message)
        flow.last_at = self._now

    def _check_form(self, message: Message) -> None:
        card, src = self._card, message.packet.src
        card.kept(
            src,
            "HPW-CHECKSUM",
            "HPW-LENGTH",
            "HPW-SIZE",
            "HPW-VALUE",
            *["HPW-NICKNAME"] * ("nickname" in message.fields()),
        )
        findings = [
            (next(r for r in _PROBLEM_RULES if r[0] in problem), problem)
            for problem in message.problems
        ]
        # With a bad checksum, the rest may be damage in transit.
        for (_, rule, expected), problem in [
            f for f in findings if f[0][1] == "HPW-CHECKSUM"
        ] or findings:
            if rule:
                card.broken(src, rule, [message], expected, problem)

    def _check_conduct(self, message: HpwMessage, flow: _Flow) -> None:
        kind, fields = message.type, message.fields()
        src, dst = message.packet.src, message.packet.dst
        if kind == "ping":
            self._on_ping(message, flow, self._flow(dst, src))
        elif kind == "buttons":
            if (src, dst) not in self._frames:
                self._frames[src, dst] = Frames(self._card, src)
            if self._frames[src, dst].on_buttons(message, self._now):
                self._pauses.on_buttons(message, self._now)
        elif kind == "pause":
            self._pauses.on_pause(message, self._now)
        elif kind == "need_sync":
            self._pauses.on_need_sync(message, self._now)
            for ends, frames in self._frames.items():
                if src in ends or dst in ends:
                    frames.on_need_sync(fields["frame"])
        elif kind == "connected":
            flow.has_connected = True
        elif kind == "disconnect":
            flow.has_disconnected = True
        elif is_announcement(kind, fields):
            self._speakers[src] = [*self._speakers[src][-50:], self._now]
        elif is_introduction(kind, fields):
            flow.introduction = flow.introduction or message
            flow.introductions += 1

    def _on_ping(self, message: HpwMessage, flow: _Flow, reverse: _Flow) -> None:
        time, src = message.fields()["time"], message.packet.src
        if message.fields()["resend"]:
            if time not in reverse.asked or reverse.echoes:  # or else it is a wrong echo
                remember(flow.asked, time, message)
        elif time in reverse.asked:
            reverse.echoes += 1
            self._card.kept(src, "HPW-PING")
        elif bad := reverse.bad_pings.get(time):
            self._card.broken(src, "HPW-IGNORE", [bad, message], "no answer to a bad PING", "one")

    def resume(self) -> None:
        for (src, dst), flow in self._flows.items():
            self._judge_echoes(dst, flow, self._flow(dst, src))
            self._judge_lobby(dst, flow, self._flow(dst, src))
        for (src, dst), frames in self._frames.items():
            frames.finish(sees_requests=(dst, src) in self._flows)
        self._pauses.finish()
        self._flows, self._frames, self._pauses = {}, {}, Pauses(self._card)
        for announcements in self._speakers.values():
            announcements.clear()

    def verdicts(self) -> list[Verdict]:
        self.resume()
        return [verdict for speaker in self._speakers for verdict in self._card.verdicts(speaker)]

    def _judge_echoes(self, node: Endpoint, inbound: _Flow, outbound: _Flow) -> None:
        missed = [m for m in inbound.asked.values() if (m.packet.time or 0) < outbound.last_at]
        if inbound.echoes and inbound.bad_pings:
            self._card.kept(node, "HPW-IGNORE")
        elif not inbound.echoes and outbound.is_whole and len(missed) >= _ENOUGH_PINGS:
            seen = f"none of {len(missed)}"
            self._card.broken(node, "HPW-PING", missed[:3], "each to come back", seen)

    def _judge_lobby(self, node: Endpoint, inbound: _Flow, outbound: _Flow) -> None:
        hello = inbound.introduction
        if hello is None:
            return
        start = hello.packet.time or 0
        periods = sum(start < at < inbound.last_at for at in self._speakers.get(node, ()))
        # The game knows a player by address alone, and may answer to a port of its own choice.
        replies = [
            flow
            for (src, dst), flow in self._flows.items()
            if src == node and dst.host == hello.packet.src.host
        ]
        if any(flow.has_connected for flow in replies):
            self._card.kept(node, "HPW-LOBBY")
        elif (
            min(periods, inbound.introductions) >= _ENOUGH_PERIODS
            and outbound.last_at > start
            and not outbound.has_disconnected
            and all(flow.is_whole for flow in replies)
        ):
            # Only the stream dialect's server is known to do this.
            level: Level = "MUST" if hello.type == "connection_info" else "SHOULD"
            expected, seen = "a CONNECTED each period", f"none in {periods}"
            self._card.broken(node, "HPW-LOBBY", [hello], expected, seen, level=level)

    def _flow(self, src: Endpoint, dst: Endpoint) -> _Flow:
        return self._flows.get((src, dst)) or _Flow()


def _is_fatal(problem: str) -> bool:
    """The game itself lets a packet through that has an odd value, or bytes after its checksum."""
    return "the checksum is" in problem or "too many" in problem
