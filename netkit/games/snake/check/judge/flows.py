"""One node's messages to another, and what became of each copy: the ACK and PING rules."""

from collections import Counter, OrderedDict, deque
from dataclasses import dataclass
from typing import NamedTuple

from netkit.core.node import NEVER
from netkit.games.snake.check.loss import AnswerTimes, Excuse
from netkit.games.snake.check.state import ASSUMED_TICK, NodeState
from netkit.games.snake.codec.constants import PEER_TIMEOUT
from netkit.games.snake.decoder import SnakeMessage

NAMES = {
    "ack": "Ack",
    "announcement": "Announcement",
    "discover": "Discover",
    "error": "Error",
    "join": "Join",
    "ping": "Ping",
    "role_change": "RoleChange",
    "state": "State",
    "steer": "Steer",
}
MUST_BE_RESENT = ("state", "steer", "role_change", "error")

GRACE = 0.35
"""The share of a tick allowed for a resend or a Ping. Real programs often take twice the tenth."""
_NO_ACK = Excuse(lost=1, mishap=0.04)
_NO_ACK_FOR_A_JOIN = Excuse(lost=1, mishap=0.01)  # Joins come further apart than other resends
CUT_ONE_WAY = Excuse(lost=1, mishap=0.55)
_LONGEST_OUTAGE = 4.0
_MISNUMBERED = Excuse(lost=2, mishap=0.02)
_ACK_UNCAPTURED = Excuse(lost=3, uncaptured=1)
_LAST_ACK_UNCAPTURED = Excuse(lost=3, uncaptured=2)  # and its sender went just after that one
_IDLE = Excuse(lost=2, mishap=0.02)


@dataclass(slots=True)
class SentMessage:
    """A message that is owed an Ack."""

    message: SnakeMessage
    first_at: float
    last: "Copy"
    acked_at: float | None = None
    resends_after_ack: int = 0
    superseded_at: float = NEVER
    is_misanswered: bool = False
    """Whether an Ack with a wrong number may have been meant for it."""
    is_refused: bool = False
    """Whether an Error answered it, which needs no Ack besides."""


@dataclass(slots=True)
class Copy:
    """One transmission of a message."""

    message: SnakeMessage
    at: float
    is_owed_an_ack: bool
    is_in_game: bool
    earlier: "Copy | None" = None
    """The copy before this one, while that is unanswered and not yet judged."""
    next_at: float = NEVER
    is_answered: bool = False
    stray_ack: SnakeMessage | None = None
    """An Ack that came just after it, and confirms nothing that was waiting."""
    is_echoed: bool = False


class StrayAck(NamedTuple):
    """An Ack for which no message with its number was waiting."""

    number: int
    at: float
    taken_for: Copy | None


class SnakeFlow:
    """One node's messages to one other."""

    def __init__(self, src: NodeState, dst: NodeState) -> None:
        self.src, self.dst = src, dst
        self.reverse = self
        self.sent: OrderedDict[int, SentMessage] = OrderedDict()
        self.unsettled: deque[tuple[SentMessage, Copy]] = deque(maxlen=4096)
        self.latest: dict[str, SentMessage] = {}
        self.highest: deque[tuple[float, int, SnakeMessage]] = deque(maxlen=4096)
        self.kinds_with_reused_numbers: set[str] = set()
        self.needing_no_ack: deque[SnakeMessage] = deque(maxlen=8)
        self.answers = AnswerTimes()
        """When `dst` acknowledged anything, which proves that it could hear `src`."""
        self.last_ack: SnakeMessage | None = None
        self.last_stray: StrayAck | None = None
        self.last_unplaced_ack_at = -NEVER
        """When an Ack last came that may be for any message, if `dst` misnumbers them."""
        self.last_spoke_at = -NEVER
        """When `src` last sent anything but a Join, which shows that it knows `dst`."""
        self.last_resend_at = -NEVER
        self.resumed_at = -NEVER
        """When `src` last spoke after half a tick of silence."""
        self.has_acked_a_ping = False
        self.echoes = 0
        self._src_host = src.endpoint.host
        self._was_cut = False
        self._misses: Counter[str] = Counter()
        self._time_in_game = self._time_idle = self._longest_silence = 0.0

    @property
    def tick(self) -> float | None:
        return self.src.tick or self.dst.tick

    def note_answer(self, now: float, tick: float) -> None:
        self.dst.answers.note(now, tick)
        self.dst.answered_hosts[self._src_host] = now
        self.answers.note(now, tick)

    def was_heard_since(self, since: float, tick: float) -> bool:
        """Whether `dst` has evidently been hearing from `src`, with no gap, until now."""
        recently = self.src.check.now - tick / 2
        if self.answers.last > recently and self.answers.gap_end <= since:
            return True
        # One that sends mostly Acks gets few, but had they been lost, resends would show it.
        return (
            self.last_spoke_at > recently
            and max(self.answers.last, self.reverse.answers.last) > recently
            and max(self.resumed_at, self.last_resend_at, self.reverse.last_resend_at) <= since
            and not any(not each.is_answered and each.at < recently for _, each in self.unsettled)
        )

    def note_silence(self, message: SnakeMessage, gap: float, tick: float) -> None:
        """Judge, every tick, how much of the time `src` left the link idle."""
        now = self.src.check.now
        if gap >= 3 * tick or now - self.dst.heard_by(self.src) > 1.5 * tick:  # one end had gone
            return
        self._time_in_game += gap
        if gap > GRACE * tick + 0.02:
            self._time_idle += gap
            self._longest_silence = max(self._longest_silence, gap)
        if self._time_in_game < 0.9 * tick:
            return
        if self._time_idle > 0.6 * self._time_in_game:
            detail = (
                f"It sent {self.dst.endpoint} nothing for {self._longest_silence * 1000:.0f} ms;"
                f" a Ping is due after {tick * 100:g} ms."
            )
            since = now - self._time_in_game
            self.src.lapsed("PING-1", [message], detail, _IDLE, since=since, peer=self.dst)
        elif self._time_idle < 0.3 * self._time_in_game:
            self.src.met("PING-1", self.dst)
        self._time_in_game = self._time_idle = self._longest_silence = 0.0

    def settle(self, now: float) -> None:
        """Judge the copies that have had time for an Ack, or else for a resend."""
        tick = self.tick
        due = now - max(1.1 * (tick or ASSUMED_TICK), 0.3)
        while self.unsettled and self.unsettled[0][1].at < due:
            sent, copy = self.unsettled.popleft()
            copy.earlier = None
            self._judge_answer(sent, copy, tick or ASSUMED_TICK)
            if tick is not None and copy.is_in_game and copy.message.type in MUST_BE_RESENT:
                self._judge_resend(sent, copy, tick)

    def finish(self) -> None:
        """Credit the Acks that came too near the end to have been judged."""
        for sent, copy in self.unsettled:
            if copy.is_answered:
                self._judge_answer(sent, copy, ASSUMED_TICK)

    def _judge_answer(self, sent: SentMessage, copy: Copy, tick: float) -> None:
        if not copy.is_owed_an_ack or sent.is_refused:
            return
        sender, acker, kind = self.src, self.dst, copy.message.type
        is_duplicate = sent.acked_at is not None and sent.acked_at < copy.at
        if copy.is_answered:
            if is_duplicate:
                acker.met("ACK-6", sender, kind)
                return
            acker.met("ACK-1", sender, kind)
            acker.met("ACK-2", sender, kind)
            if self._was_cut:
                self._was_cut = False
                acker.did_not_lapse("ACK-1", sender, "everything")
            if misses := self._misses.pop(kind, 0):
                for end in (sender.loss, acker.loss):
                    end.runs += 1
                    end.lone_misses += misses == 1
            return
        evidence, name = [copy.message], NAMES[kind]
        if copy.stray_ack is not None and sent.acked_at is None:
            given, due = copy.stray_ack.proto.msg_seq, copy.message.proto.msg_seq
            detail = f"It answered {name} {due} with an Ack numbered {given}."
            evidence.append(copy.stray_ack)
            acker.lapsed(
                "ACK-2", evidence, detail, _MISNUMBERED, since=copy.at, peer=sender, kind=kind
            )
            return
        if copy.message.problems:  # it may be ignored
            return
        if not is_duplicate:
            self._misses[kind] += 1
        if (sent.acked_at is not None and not is_duplicate) or not self._was_heard(copy, tick):
            return
        may_be_answered = sent.is_misanswered or self.last_unplaced_ack_at >= copy.at
        if may_be_answered and "ACK-2" in acker.broken_at:
            acker.explained("ACK-6" if is_duplicate else "ACK-1", "ACK-2")
            return
        if is_duplicate:
            rule, detail = "ACK-6", f"It did not acknowledge a repeated {name} again."
        elif copy.is_echoed:
            rule, detail = "ACK-1", "It answered a Ping with a Ping of that number, and no Ack."
        else:
            rule, detail = "ACK-1", f"It did not acknowledge the {name} from {sender.endpoint}."
        excuse = _NO_ACK_FOR_A_JOIN if kind == "join" else _NO_ACK
        if kind == "join" and self._may_be_out_of_reach(copy):
            excuse = excuse._replace(outage=_LONGEST_OUTAGE)
        elif kind != "join" and self._may_be_cut(copy, tick):
            rule, kind, excuse, self._was_cut = "ACK-1", "everything", CUT_ONE_WAY, True
            detail = f"It stopped acknowledging anything from {sender.endpoint}, and talked on."
        acker.lapsed(rule, evidence, detail, excuse, since=copy.at, peer=sender, kind=kind)

    def _may_be_out_of_reach(self, copy: Copy) -> bool:
        """Whether the link from this host to the other end may have been down since a Join."""
        answered, host = self.dst.answered_hosts, self._src_host
        if answered.get(host, -NEVER) >= copy.at:
            return False
        is_unheard = host != self.dst.endpoint.host and self.dst.heard_by(self.src) < copy.at
        return is_unheard or bool(answered.keys() - {host})

    def _may_be_cut(self, copy: Copy, tick: float) -> bool:
        """Whether the other end, which used to answer, showed no sign of hearing anything."""
        answers, back = self.answers, self.reverse
        if copy.message.type == "role_change":
            # After a goodbye, there is nothing else of this sender's to answer. Nor of anyone's,
            # if needless resends keep the links so busy that no Ping is due.
            if "ACK-5" in self.dst.broken_at:
                return False
            answers = self.dst.answers
        hears_acks = back.answers.last > copy.at > back.last_resend_at + tick / 2
        return answers.had_stopped_at(copy.at, tick) and not hears_acks

    def _was_heard(self, copy: Copy, tick: float) -> bool:
        """Whether the other end was there to hear a copy, and the capture would show its Ack."""
        acker, back, later = self.dst, self.reverse, copy.at + GRACE * tick
        if copy.message.type == "join" and acker.full_at > copy.at - 2 * tick:
            return False  # it is an Error that is owed
        if self.answers.last > copy.at:
            return True
        if copy.message.type in ("join", "role_change") and acker.is_master:
            # It need not talk to one who is not yet, or no longer, its player.
            return acker.last_heard > later and bool(acker.last_sent_to) and acker.left_at is None
        is_link_down = -NEVER < back.answers.last < later and any(
            each.at > copy.at and each.is_owed_an_ack and not each.message.problems
            for _, each in back.unsettled
        )
        return back.last_spoke_at > later and not (is_link_down and self.answers.last > -NEVER)

    def _judge_resend(self, sent: SentMessage, copy: Copy, tick: float) -> None:
        sender, peer, kind = self.src, self.dst, copy.message.type
        deadline = copy.at + GRACE * tick + 0.02
        if sent.acked_at is not None and sent.last is copy and sent.resends_after_ack < 3:
            sender.met("ACK-5", peer, kind)
        if copy.next_at < deadline and not (sent.acked_at is not None and sent.acked_at < copy.at):
            sender.met("ACK-4", peer, kind)
        elif sent.acked_at is not None and sent.acked_at < deadline:
            sender.did_not_lapse("ACK-4", peer, kind)
        elif not (
            sent.is_refused
            or sent.is_misanswered
            or sent.superseded_at < deadline
            or (sent.acked_at is not None and sent.last is copy)  # it may have had the Ack sooner
            or sender.heard_by(peer) < deadline
            or peer.heard_by(sender) + PEER_TIMEOUT * tick < deadline
            or peer.last_unread_at > copy.at
            or (peer.left_at is not None and peer.left_at < deadline)
        ):
            how = "stopped resending" if copy.at > sent.first_at else "did not resend"
            detail = (
                f"It {how} an unconfirmed {NAMES[kind]} to {peer.endpoint};"
                f" that is due every {tick * 100:g} ms."
            )
            evidence = [copy.message]
            sender.lapsed(
                "ACK-4",
                evidence,
                detail,
                _ACK_UNCAPTURED if peer.last_heard > copy.at else _LAST_ACK_UNCAPTURED,
                since=copy.at,
                until=deadline,
                peer=peer,
                kind=kind,
            )
