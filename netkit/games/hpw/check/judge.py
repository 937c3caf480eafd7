"""The H.P.W judge: the form of packets, pings, the lobby, the order of frames, and pauses."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from netkit.conformance.judge import Judge, over_the_limit
from netkit.conformance.rules import Level, Verdict
from netkit.conformance.scorecard import Scorecard, chance_of_at_least
from netkit.core.node import NEVER
from netkit.games.hpw.check.rules import RULES
from netkit.games.hpw.codec.values import HpwProblem, ProblemKind
from netkit.games.hpw.decoder import HpwMessage, is_announcement, is_introduction
from netkit.message import Endpoint, Message

MAX_FLOWS = 2000

# An unknown tag breaks no rule: the game reserves some tags, and drops the rest.
_PROBLEM_RULES: dict[ProblemKind, tuple[str, str]] = {
    "size": ("HPW-SIZE", "507 bytes at most"),
    "nickname": ("HPW-NICKNAME", "a valid nickname"),
    "padding": ("HPW-NICKNAME", "zeros after the nickname"),
    "checksum": ("HPW-CHECKSUM", "a right checksum"),
    "length": ("HPW-LENGTH", "the tag's length"),
    "surplus": ("HPW-LENGTH", "the tag's length"),
    "value": ("HPW-VALUE", "a valid value"),
}
_DROPPED_FOR = frozenset({"checksum", "surplus"})
"""The game itself lets a packet through that has an odd value, or bytes after its checksum."""
_ENOUGH_PINGS = 10
_ENOUGH_PERIODS = 3
ENOUGH_PAUSES = 5
"""So many PAUSEs to one node cannot all have been lost."""

_IN_FLIGHT = 0.5
"""How long a packet may be delayed, or take to be acted on."""
_SHORTEST_PAUSE = 0.1
_ENOUGH_LATE_FRAMES = 5
_REMEMBERED = 1024


@dataclass
class _HpwFlow:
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
    """False if the capture cut a packet short, which may hold what the flow seems to lack."""


class HpwJudge(Judge):
    def __init__(self) -> None:
        self._scorecard = Scorecard(RULES)
        self._flows: dict[tuple[Endpoint, Endpoint], _HpwFlow] = {}
        self._frames: dict[tuple[Endpoint, Endpoint], _FrameRules] = {}
        self._pauses = _PauseRules(self._scorecard)
        self._senders: dict[Endpoint, list[float]] = {}
        """Every sender, with the times of its latest announcements."""
        self._now = 0.0

    def observe(self, message: Message) -> None:
        packet = message.packet
        if packet.stream is not None:  # TCP does not show where a packet ends
            return
        if max(len(self._flows), len(self._senders)) > MAX_FLOWS:
            raise over_the_limit(MAX_FLOWS, "flows")
        if message.is_partial:
            self._flows.setdefault((packet.src, packet.dst), _HpwFlow()).is_whole = False
            return
        self._now = packet.time or self._now
        self._senders.setdefault(packet.src, [])
        flow = self._flows.setdefault((packet.src, packet.dst), _HpwFlow())
        self._check_form(message)
        if not message.problems and isinstance(message, HpwMessage) and packet.time is not None:
            self._check_behaviour(message, flow)
        elif message.type == "ping" and _DROPPED_FOR.intersection(map(_kind_of, message.problems)):
            _remember(flow.bad_pings, message.fields()["time"], message)
        flow.last_at = self._now

    def _check_form(self, message: Message) -> None:
        scorecard, src = self._scorecard, message.packet.src
        scorecard.kept(src, "HPW-CHECKSUM", "HPW-LENGTH", "HPW-SIZE", "HPW-VALUE")
        if "nickname" in message.fields():
            scorecard.kept(src, "HPW-NICKNAME")
        # With a bad checksum, the rest may be damage in transit.
        checksums = [each for each in message.problems if _kind_of(each) == "checksum"]
        for problem in checksums or message.problems:
            if (kind := _kind_of(problem)) in _PROBLEM_RULES:
                rule, expected = _PROBLEM_RULES[kind]
                scorecard.broken(src, rule, [message], expected, problem)

    def _check_behaviour(self, message: HpwMessage, flow: _HpwFlow) -> None:
        kind, fields = message.type, message.fields()
        src, dst = message.packet.src, message.packet.dst
        if kind == "ping":
            self._on_ping(message, flow, self._flow(dst, src))
        elif kind == "buttons":
            if (src, dst) not in self._frames:
                self._frames[src, dst] = _FrameRules(self._scorecard, src)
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
            self._senders[src] = [*self._senders[src][-50:], self._now]
        elif is_introduction(kind, fields):
            flow.introduction = flow.introduction or message
            flow.introductions += 1

    def _on_ping(self, message: HpwMessage, flow: _HpwFlow, reverse: _HpwFlow) -> None:
        time, src = message.fields()["time"], message.packet.src
        if message.fields()["resend"]:
            if time not in reverse.asked or reverse.echoes:  # or else it is a wrong echo
                _remember(flow.asked, time, message)
        elif time in reverse.asked:
            reverse.echoes += 1
            self._scorecard.kept(src, "HPW-PING")
        elif bad := reverse.bad_pings.get(time):
            self._scorecard.broken(
                src, "HPW-IGNORE", [bad, message], "no answer to a bad PING", "one"
            )

    def resume(self) -> None:
        for (src, dst), flow in self._flows.items():
            self._judge_echoes(dst, flow, self._flow(dst, src))
            self._judge_lobby(dst, flow, self._flow(dst, src))
        for (src, dst), frames in self._frames.items():
            frames.finish(sees_requests=(dst, src) in self._flows)
        self._pauses.finish()
        self._flows, self._frames, self._pauses = {}, {}, _PauseRules(self._scorecard)
        for announcements in self._senders.values():
            announcements.clear()

    def verdicts(self) -> list[Verdict]:
        self.resume()
        return [verdict for sender in self._senders for verdict in self._scorecard.verdicts(sender)]

    def _judge_echoes(self, node: Endpoint, inbound: _HpwFlow, outbound: _HpwFlow) -> None:
        missed = [m for m in inbound.asked.values() if (m.packet.time or 0) < outbound.last_at]
        if inbound.echoes and inbound.bad_pings:
            self._scorecard.kept(node, "HPW-IGNORE")
        elif not inbound.echoes and outbound.is_whole and len(missed) >= _ENOUGH_PINGS:
            seen = f"none of {len(missed)}"
            self._scorecard.broken(node, "HPW-PING", missed[:3], "each to come back", seen)

    def _judge_lobby(self, node: Endpoint, inbound: _HpwFlow, outbound: _HpwFlow) -> None:
        hello = inbound.introduction
        if hello is None:
            return
        start = hello.packet.time or 0
        periods = sum(start < at < inbound.last_at for at in self._senders.get(node, ()))
        # The game knows a player by address alone, and may answer to a port of its own choice.
        replies = [
            flow
            for (src, dst), flow in self._flows.items()
            if src == node and dst.host == hello.packet.src.host
        ]
        if any(flow.has_connected for flow in replies):
            self._scorecard.kept(node, "HPW-LOBBY")
        elif (
            min(periods, inbound.introductions) >= _ENOUGH_PERIODS
            and outbound.last_at > start
            and not outbound.has_disconnected
            and all(flow.is_whole for flow in replies)
        ):
            # Only the stream dialect's server is known to do this.
            level: Level = "MUST" if hello.type == "connection_info" else "SHOULD"
            expected, seen = "a CONNECTED each period", f"none in {periods}"
            self._scorecard.broken(node, "HPW-LOBBY", [hello], expected, seen, level=level)

    def _flow(self, src: Endpoint, dst: Endpoint) -> _HpwFlow:
        return self._flows.get((src, dst)) or _HpwFlow()


def _kind_of(problem: str) -> ProblemKind:
    return problem.kind if isinstance(problem, HpwProblem) else "value"


class _FrameRules:
    """Judges the order of one node's BUTTONS to one other.

    A frame that is behind may be the start of a new round. It is judged only once the count has
    gone on from where it was.
    """

    def __init__(self, scorecard: Scorecard, sender: Endpoint) -> None:
        self._scorecard, self._sender = scorecard, sender
        self._seen: dict[int, Message] = {}
        self._wanted: dict[int, None] = {}
        self._highest: deque[tuple[float, int, Message]] = deque()
        self._behind: deque[tuple[Message, Message | None]] = deque(maxlen=_REMEMBERED)
        """The frames that came late, each with any that it trails by more than a network delay."""
        self._late_examples: list[Message] = []
        self._last_fall: list[Message] = []
        self._last: Message | None = None
        self._rises = self._falls = self._late = self._asked_for = 0

    def on_need_sync(self, frame: int) -> None:
        _remember(self._wanted, frame, None)
        self._seen.clear()  # the game may be wound back, and played otherwise

    def on_buttons(self, message: Message, now: float) -> bool:
        """Take a frame. Returns False if it was asked for again, and so may come at any time."""
        frame, highest = _frame(message), self._highest
        if frame in self._wanted:
            self._asked_for += 1
            return False
        self._count_step(message)
        if highest and frame <= highest[-1][1] and now - highest[-1][0] > _IN_FLIGHT:
            for of_the_last_round in (self._seen, self._behind, highest):
                of_the_last_round.clear()
        while len(highest) > 1 and now - highest[1][0] > 2 * _IN_FLIGHT:
            highest.popleft()
        if highest and frame < highest[-1][1]:
            passed_at, passed, overtaker = highest[0]
            is_late = frame < passed and now - passed_at > 2 * _IN_FLIGHT
            self._behind.append((message, overtaker if is_late else None))
            return True
        while self._behind:
            self._judge(*self._behind.popleft())
        self._judge(message, None)
        highest.append((now, frame, message))
        return True

    def finish(self, *, sees_requests: bool) -> None:
        scorecard, sender, falls = self._scorecard, self._sender, self._falls
        # However a network shuffles packets, no more than half of the steps go down.
        if chance_of_at_least(falls, falls + self._rises, 0.5) < 1e-5:
            seen = "them fall"
            scorecard.broken(
                sender, "HPW-FRAMES", self._last_fall, "rising frames", seen, times=falls
            )
        elif sees_requests and self._late >= _ENOUGH_LATE_FRAMES + self._asked_for:
            passed, late = map(_frame, self._late_examples[:2])
            expected, seen = f"frames above {passed}", f"{late} over a second later, unasked"
            scorecard.broken(
                sender, "HPW-FRAMES", self._late_examples, expected, seen, times=self._late
            )

    def _count_step(self, message: Message) -> None:
        if self._last is not None:
            self._rises += _frame(message) > _frame(self._last)
            if _frame(message) < _frame(self._last):
                self._falls, self._last_fall = self._falls + 1, [self._last, message]
        self._last = message

    def _judge(self, message: Message, overtaker: Message | None) -> None:
        frame = _frame(message)
        earlier = self._seen.get(frame, message)
        if set(earlier.fields()["keys"]) != set(message.fields()["keys"]):
            expected = f"one set of keys for frame {frame}"
            self._scorecard.broken(self._sender, "HPW-FRAMES", [earlier, message], expected, "two")
        if overtaker is not None:
            self._late += 1
            self._late_examples = self._late_examples or [overtaker, message]
        _remember(self._seen, frame, message)
        self._scorecard.kept(self._sender, "HPW-FRAMES")


@dataclass
class _Pause:
    message: Message
    at: float
    copies: int = 0
    """How many PAUSEs were sent to this node."""
    is_its_own: bool = False
    buttons: list[Message] = field(default_factory=list)


class _PauseRules:
    """Judges pauses. A capture may lack a NEED_SYNC, and a PAUSE may never have arrived."""

    def __init__(self, scorecard: Scorecard) -> None:
        self._scorecard = scorecard
        self._pauses: dict[Endpoint, _Pause] = {}
        self._pressed_at: dict[Endpoint, float] = {}
        self._ignored: dict[Endpoint, _Pause] = {}

    def on_pause(self, message: Message, now: float) -> None:
        src, dst = message.packet.src, message.packet.dst
        self._pauses.setdefault(dst, _Pause(message, now)).copies += 1
        if src not in self._pauses or not self._pauses[src].is_its_own:
            self._pauses[src] = _Pause(message, now, is_its_own=True)

    def on_buttons(self, message: Message, now: float) -> None:
        src = message.packet.src
        pause, silence = self._pauses.get(src), now - self._pressed_at.get(src, -NEVER)
        self._pressed_at[src] = now
        if pause is not None and silence > _SHORTEST_PAUSE:
            del self._pauses[src]  # it did stop, so the NEED_SYNC may just be missing
        elif pause is not None and now - pause.at > _IN_FLIGHT and len(pause.buttons) < 3:
            pause.buttons.append(message)

    def on_need_sync(self, message: Message, now: float) -> None:
        for node in (message.packet.src, message.packet.dst):
            pause = self._pauses.pop(node, None)
            if pause is None or node not in self._pressed_at:
                continue
            if not pause.buttons:
                if now - pause.at > _IN_FLIGHT:
                    self._scorecard.kept(node, "HPW-PAUSE")
            elif pause.is_its_own:
                self._report(node, pause)
            else:
                pause.copies += self._ignored[node].copies if node in self._ignored else 0
                self._ignored[node] = pause

    def finish(self) -> None:
        for node, pause in self._ignored.items():
            if pause.copies >= ENOUGH_PAUSES and not self._scorecard.times_kept["HPW-PAUSE", node]:
                self._report(node, pause)

    def _report(self, node: Endpoint, pause: _Pause) -> None:
        evidence = [pause.message, *pause.buttons]
        self._scorecard.broken(
            node, "HPW-PAUSE", evidence, "no BUTTONS until a NEED_SYNC", "them go on"
        )


def _frame(message: Message) -> int:
    frame: int = message.fields()["frame"]
    return frame


def _remember(entries: dict[Any, Any], key: object, value: object) -> None:
    entries[key] = value
    if len(entries) > _REMEMBERED:
        del entries[next(iter(entries))]
