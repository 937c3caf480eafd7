"""The H.P.W judge: the form of packets, pings, the lobby, the order of frames, and pauses."""

from netkit.conformance.judge import Judge, over_the_limit
from netkit.conformance.rules import Level, Verdict
from netkit.conformance.scorecard import Scorecard
from netkit.core.node import NEVER
from netkit.games.hpw.check.judge.frames import FrameRules
from netkit.games.hpw.check.judge.pauses import PauseRules
from netkit.games.hpw.check.judge.pings import PingRules
from netkit.games.hpw.check.rules import RULES
from netkit.games.hpw.check.state import HpwFlow, remember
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
_DOUBTFUL_PERIODS = 3
ENOUGH_PERIODS = 5
"""So many CONNECTEDs in a row cannot all have been lost."""
_ENOUGH_PERIODS_AFTER_ONE = 10
"""A server that has sent CONNECTED needs a longer lapse, since a long capture has many chances."""
_FORM_RULES = ("HPW-CHECKSUM", "HPW-LENGTH", "HPW-SIZE", "HPW-VALUE")


class HpwJudge(Judge):
    def __init__(self) -> None:
        self._scorecard = Scorecard(RULES)
        self._flows: dict[tuple[Endpoint, Endpoint], HpwFlow] = {}
        self._frames: dict[tuple[Endpoint, Endpoint], FrameRules] = {}
        self._clients: dict[Endpoint, dict[str, dict[Endpoint, HpwFlow]]] = {}
        """The flows of those who have introduced themselves, by server and by host."""
        self._pauses = PauseRules(self._scorecard)
        self._senders: dict[Endpoint, float] = {}
        """Every sender, with the time of its latest announcement."""
        self._now = 0.0

    def observe(self, message: Message) -> None:
        packet = message.packet
        if packet.stream is not None:  # TCP does not show where a packet ends
            return
        if max(len(self._flows), len(self._senders)) > MAX_FLOWS:
            raise over_the_limit(MAX_FLOWS, "flows")
        if message.is_partial:
            self._flows.setdefault((packet.src, packet.dst), HpwFlow()).is_whole = False
            for client in self._clients_of(packet.src, packet.dst.host):
                client.periods_unconnected = 0  # it may have been a CONNECTED
            return
        self._now = packet.time or self._now
        self._senders.setdefault(packet.src, NEVER)
        flow = self._flows.setdefault((packet.src, packet.dst), HpwFlow())
        self._check_form(message)
        if packet.time is not None:
            if isinstance(message, HpwMessage) and self._counts(message, flow):
                self._check_behaviour(message, flow)
            if (packet.dst, packet.src) in self._flows:
                self._pings(packet.src, packet.dst).on_any_packet(self._now)
                if frames := self._frames.get((packet.src, packet.dst)):
                    frames.judge_late_frames()
        flow.last_at = self._now

    def _check_form(self, message: Message) -> None:
        scorecard, src = self._scorecard, message.packet.src
        rules = [*_FORM_RULES, *(["HPW-NICKNAME"] if "nickname" in message.fields() else [])]
        kinds = [_kind_of(each) for each in message.problems]
        for kind, problem in zip(kinds, message.problems, strict=True):
            if kind not in _PROBLEM_RULES:
                continue
            rule, expected = _PROBLEM_RULES[kind]
            rules = [each for each in rules if each != rule]
            if kind == "checksum" or "checksum" not in kinds:
                scorecard.record(src, rule, [message], f"Saw {problem}; expected {expected}.")
            else:
                reason = "It looked broken only in packets with a bad checksum, perhaps by damage."
                scorecard.skip(src, rule, reason)
        scorecard.kept(src, *rules)

    def _counts(self, message: HpwMessage, flow: HpwFlow) -> bool:
        """Whether to follow a packet. A bad one obliges nobody, but may show what its node did."""
        kinds, fields = set(map(_kind_of, message.problems)), message.fields()
        if not kinds or message.type in ("connected", "disconnect"):
            return True
        if message.type == "ping":
            if fields["resend"] and kinds & _DROPPED_FOR:
                remember(flow.bad_pings, fields["time"], message)
            return not fields["resend"]
        if message.type == "buttons" and "checksum" in kinds:
            reason = "Its BUTTONS have bad checksums, so their frames cannot be trusted."
            for rule in ("HPW-FRAMES", "HPW-PAUSE"):
                self._scorecard.skip(message.packet.src, rule, reason)
            return False
        return message.type in ("buttons", "need_sync") or is_announcement(message.type, fields)

    def _check_behaviour(self, message: HpwMessage, flow: HpwFlow) -> None:
        kind, fields = message.type, message.fields()
        src, dst = message.packet.src, message.packet.dst
        if kind == "ping":
            self._pings(src, dst).on_ping(message)
        elif kind == "buttons":
            if (src, dst) not in self._frames:
                self._frames[src, dst] = FrameRules(self._scorecard, src)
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
            # The game knows a player by address alone, and may answer to a port of its own choice.
            for client in self._clients_of(src, dst.host):
                client.was_connected, client.periods_unconnected = True, 0
        elif kind == "disconnect":
            flow.has_disconnected = True
        elif is_announcement(kind, fields):
            self._count_period(message)
            self._senders[src] = self._now
        elif is_introduction(kind, fields):
            flow.introduction = flow.introduction or message
            self._clients.setdefault(dst, {}).setdefault(src.host, {})[src] = flow
            flow.introduced_at = self._now

    def _pings(self, node: Endpoint, other: Endpoint) -> PingRules:
        return PingRules(self._scorecard, node, self._flow(node, other), self._flow(other, node))

    def _clients_of(self, server: Endpoint, host: str) -> list[HpwFlow]:
        return list(self._clients.get(server, {}).get(host, {}).values())

    def _count_period(self, announcement: Message) -> None:
        """Judge a server that sends no CONNECTED to a client that is still there."""
        server = announcement.packet.src
        for clients in self._clients.get(server, {}).values():
            for client, inbound in clients.items():
                # Until one introduction gets through, the server owes nothing.
                heard_at = inbound.last_at if inbound.was_connected else inbound.introduced_at
                is_there = heard_at > self._senders[server]
                if is_there and _is_member(inbound, self._flow(server, client)):
                    inbound.periods_unconnected += 1
                    enough = _ENOUGH_PERIODS_AFTER_ONE if inbound.was_connected else ENOUGH_PERIODS
                    if inbound.periods_unconnected == enough + 1:
                        self._report_lobby(server, inbound, enough)

    def resume(self) -> None:
        for (src, dst), flow in self._flows.items():
            self._pings(dst, src).finish()
            self._conclude_lobby(dst, src, flow, self._flow(dst, src))
        self._pauses.finish()
        self._flows, self._frames, self._pauses = {}, {}, PauseRules(self._scorecard)
        self._clients, self._senders = {}, dict.fromkeys(self._senders, NEVER)

    def verdicts(self) -> list[Verdict]:
        self.resume()
        return [verdict for sender in self._senders for verdict in self._scorecard.verdicts(sender)]

    def _conclude_lobby(
        self, server: Endpoint, client: Endpoint, inbound: HpwFlow, outbound: HpwFlow
    ) -> None:
        if inbound.periods_unconnected > _DOUBTFUL_PERIODS and _is_member(inbound, outbound):
            reason = f"It sent {client} no CONNECTED in the last periods, unless they were lost."
            self._scorecard.doubt(server, "HPW-LOBBY", reason)
        elif inbound.was_connected:
            self._scorecard.kept(server, "HPW-LOBBY")

    def _report_lobby(self, server: Endpoint, inbound: HpwFlow, periods: int) -> None:
        hello = inbound.introduction
        assert hello is not None
        # Only the stream dialect's server is known to do this.
        level: Level = "MUST" if hello.type == "connection_info" else "SHOULD"
        detail = f"It sent no CONNECTED to {hello.packet.src} in {periods} periods."
        self._scorecard.record(server, "HPW-LOBBY", [hello], detail, level=level)

    def _flow(self, src: Endpoint, dst: Endpoint) -> HpwFlow:
        return self._flows.get((src, dst)) or HpwFlow()


def _is_member(inbound: HpwFlow, outbound: HpwFlow) -> bool:
    """Whether the server is seen to know of a client, and neither has said goodbye."""
    is_over = inbound.has_disconnected or outbound.has_disconnected
    return outbound.last_at > -NEVER and not is_over


def _kind_of(problem: str) -> ProblemKind:
    return problem.kind if isinstance(problem, HpwProblem) else "value"
