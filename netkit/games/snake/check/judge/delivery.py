"""Matching each message with its resends and its Acks, and the SEQ rules."""

from collections import deque
from itertools import islice

from netkit.games.snake.check.judge.flows import (
    CUT_ONE_WAY,
    GRACE,
    MUST_BE_RESENT,
    NAMES,
    Copy,
    SentMessage,
    SnakeFlow,
    StrayAck,
)
from netkit.games.snake.check.loss import Excuse
from netkit.games.snake.check.state import ASSUMED_TICK, HasEnded, NodeState, SnakeCheckState
from netkit.games.snake.codec.schema.modern_pb2 import NORMAL, VIEWER
from netkit.games.snake.decoder import SnakeMessage

_REMEMBERED = 256
_CLOCK_SKEW = 0.005
"""A capture that was merged from two may have an Ack just before its message."""
_SAME_COPY = 0.05
"""A copy that follows within this share of a tick is the network's, and no resend."""
_COINCIDENCE = Excuse(lost=1, mishap=0.05)


class DeliveryRules:
    def __init__(self, check: SnakeCheckState) -> None:
        self._check = check
        self._flows: dict[tuple[NodeState, NodeState], SnakeFlow] = {}
        self._unsettled: dict[SnakeFlow, None] = {}
        self._to_group: dict[NodeState, deque[SnakeMessage]] = {}

    def flow(self, src: NodeState, dst: NodeState) -> SnakeFlow:
        flow = self._flows.get((src, dst))
        if flow is None:
            flow = self._flows[src, dst] = SnakeFlow(src, dst)
            flow.reverse = self._flows.setdefault((dst, src), SnakeFlow(dst, src))
            flow.reverse.reverse = flow
        return flow

    def on_group_message(self, message: SnakeMessage, src: NodeState) -> None:
        self._to_group.setdefault(src, deque(maxlen=4)).append(message)

    def on_unicast(
        self, message: SnakeMessage, src: NodeState, dst: NodeState, is_in_game: bool
    ) -> SentMessage | None:
        """Follow a message. Returns what an Ack confirms, or the first copy of a resend."""
        flow, now, kind = self.flow(src, dst), self._check.now, message.type
        tick = flow.tick
        if is_in_game and tick is not None:
            flow.note_silence(message, now - src.heard_by(dst), tick)
        tick = tick or ASSUMED_TICK
        if kind != "join":
            if now - flow.last_spoke_at > tick / 2:
                flow.resumed_at = now
            flow.last_spoke_at = now
        if kind == "ack":
            return self._on_ack(message, flow.reverse, tick)
        if kind in ("announcement", "discover"):
            flow.needing_no_ack.append(message)
            self._check.after(0.5, lambda is_due: dst.kept("ACK-3") if is_due else None)
            return None
        if kind == "error":
            for refused in (flow.reverse.latest.get("join"), flow.reverse.latest.get("steer")):
                if refused and now - refused.last.at < tick:
                    refused.is_refused = True
        is_echo = kind == "ping" and self._is_echo(message, flow.reverse, tick)
        # One that has left, or runs a game of its own, owes an old master nothing.
        is_heeded = dst.left_at is None and not (src.is_master and dst.is_master)
        is_fair_join = kind == "join" and message.proto.join.requested_role in (NORMAL, VIEWER)
        is_owed = is_fair_join or (is_in_game and is_heeded)
        copy = Copy(message, now, is_owed, is_in_game)
        # An Error may borrow its request's number.
        has_own_number = message.proto.HasField("msg_seq") and not is_echo and kind != "error"
        return self._on_request(copy, flow, tick, has_own_number=has_own_number)

    def _is_echo(self, ping: SnakeMessage, asking: SnakeFlow, tick: float) -> bool:
        asked = asking.sent.get(ping.proto.msg_seq)
        if asked is None or asked.message.type != "ping" or asking.has_acked_a_ping:
            return False
        asking.echoes += 1
        if asking.echoes > 3:  # the first few may be two counters that are in step
            asking.note_answer(self._check.now, tick)
        asked.last.is_echoed = True
        return True

    def _on_request(
        self, copy: Copy, flow: SnakeFlow, tick: float, *, has_own_number: bool
    ) -> SentMessage | None:
        message, now = copy.message, copy.at
        kind, number = message.type, message.proto.msg_seq
        earlier = flow.sent.get(number)
        self._unsettled[flow] = None
        is_same = earlier is not None and _has_same_body(earlier.message, message)
        if earlier is not None and is_same:
            # A resend may cross its Ack on the way, but not by a whole tick.
            if kind != "ping" or earlier.acked_at is None or now - earlier.acked_at < tick:
                _on_resend(earlier, copy, flow, tick)
                return earlier
            if has_own_number:
                detail = f"It gave Ping after Ping the number {number}, though each had its Ack."
                evidence = [earlier.message, message]
                flow.src.lapsed(
                    "SEQ-1", evidence, detail, _COINCIDENCE, since=now, peer=flow.dst, kind=kind
                )
        elif kind == "join":  # a new session, perhaps by a new process
            flow.sent.clear()
            flow.highest.clear()
            flow.reverse.highest.clear()
        elif has_own_number:
            _check_number(message, earlier, flow, tick)
        if earlier is not None and not earlier.last.is_answered:
            # Their Acks can no longer be told apart.
            earlier.last.is_owed_an_ack = False
            earlier.last.is_in_game &= now - earlier.last.at > tick / 2  # a resend was overdue
            copy.earlier = earlier.last
        if previous := flow.latest.get(kind):
            previous.superseded_at = now
            if kind == "state":
                _check_renumbering(previous, copy, flow, tick)
        flow.latest[kind] = flow.sent[number] = sent = SentMessage(message, now, copy)
        flow.sent.move_to_end(number)
        flow.unsettled.append((sent, copy))
        if len(flow.sent) > _REMEMBERED:
            flow.sent.popitem(last=False)
        if flow.last_stray:
            _match_early_ack(sent, flow)
        return None

    def _on_ack(self, ack: SnakeMessage, flow: SnakeFlow, tick: float) -> SentMessage | None:
        number, now = ack.proto.msg_seq, self._check.now
        if flow.last_ack is not None and ("ACK-3", "ack", None) in flow.src.lapses:
            flow.src.did_not_lapse("ACK-3", flow.dst, "ack")  # it let the last Ack be
        sent, flow.last_ack = flow.sent.get(number), ack
        copy = sent.last if sent else None
        while copy and copy.is_answered:
            copy = copy.earlier
        if sent is None or copy is None:
            meant = self._on_stray_ack(ack, flow, sent, tick)
            if flow.last_stray and flow.last_stray.taken_for is None:
                flow.last_unplaced_ack_at = now
            return meant
        if copy.stray_ack is not None:
            flow.last_unplaced_ack_at = now
        copy.is_answered = True
        if sent.acked_at is None:
            sent.acked_at = now
        flow.src.loss.answered += 1
        flow.dst.loss.answered += 1
        flow.note_answer(now, tick)
        flow.has_acked_a_ping |= sent.message.type == "ping"
        return sent

    def _on_stray_ack(
        self, ack: SnakeMessage, flow: SnakeFlow, sent: SentMessage | None, tick: float
    ) -> SentMessage | None:
        """Work out what an Ack is for, when no message with its number is waiting for one."""
        check, number, acker, now = self._check, ack.proto.msg_seq, flow.dst, self._check.now
        flow.last_stray = StrayAck(number, now, None)
        received = flow.reverse.last_ack
        is_recent = sent is not None and now - sent.last.at < tick / 2
        is_reply = received is not None and received.proto.msg_seq == number
        if is_recent and not is_reply and not _is_misnumbering(flow):
            return sent  # the network made a copy
        if self._is_needless(ack, flow, tick):
            return None
        if waiting := _last_waiting(flow, now - GRACE * tick):
            meant, copy = waiting
            copy.stray_ack, meant.is_misanswered = ack, True
            flow.last_stray = StrayAck(number, now, copy)
            if _is_misnumbering(flow):
                flow.note_answer(now, tick)
                flow.src.loss.answered += 1
                acker.loss.answered += 1
                return meant
        elif sent is None and now - (check.start or 0) > tick / 2 and not _is_misnumbering(flow):
            acker.loss.uncaptured += 1
            flow.src.loss.uncaptured += 1
        return sent

    def _is_needless(self, ack: SnakeMessage, flow: SnakeFlow, tick: float) -> bool:
        """Judge whether an Ack is for an Announcement, a Discover or another Ack."""
        now, number, received = self._check.now, ack.proto.msg_seq, flow.reverse.last_ack
        candidates = [*flow.needing_no_ack, *self._to_group.get(flow.src, ())]
        for each in [*candidates, received] if received else candidates:
            if each.proto.msg_seq == number and now - (each.packet.time or now) < tick / 2:
                # Two nodes' numbers may coincide, and the capture lack the message that was meant.
                excuse = _COINCIDENCE if each is received else Excuse(lost=1)
                detail = f"It acknowledged the {NAMES[each.type]} numbered {number}."
                flow.dst.lapsed(
                    "ACK-3", [each, ack], detail, excuse, since=now, peer=flow.src, kind=each.type
                )
                if each is received:
                    flow.last_ack = flow.reverse.last_ack = None
                return True
        return False

    def settle(self) -> None:
        now = self._check.now
        for flow in list(self._unsettled):
            flow.settle(now)
            if not flow.unsettled:
                del self._unsettled[flow]

    def finish(self, has_ended: HasEnded) -> None:
        for ends in [ends for ends in self._flows if any(map(has_ended, ends))]:
            flow = self._flows.pop(ends)
            self._unsettled.pop(flow, None)
            flow.finish()
        self._to_group = {k: v for k, v in self._to_group.items() if not has_ended(k)}


def _last_waiting(flow: SnakeFlow, since: float) -> tuple[SentMessage, Copy] | None:
    """The newest copy that lacks an Ack. A faulty one may have been ignored, so it comes last."""
    faulty = None
    for sent, copy in islice(reversed(flow.unsettled), 32):
        if copy.at <= since:
            break
        if not copy.is_answered and copy.stray_ack is None:
            if not copy.message.problems:
                return sent, copy
            faulty = faulty or (sent, copy)
    return faulty


def _is_misnumbering(flow: SnakeFlow) -> bool:
    return "ACK-2" in flow.dst.broken_at


def _match_early_ack(sent: SentMessage, flow: SnakeFlow) -> None:
    copy, stray = sent.last, flow.last_stray
    if stray and stray.number == copy.message.proto.msg_seq and copy.at - stray.at <= _CLOCK_SKEW:
        copy.is_answered, flow.last_stray = True, None
        sent.acked_at = copy.at if sent.acked_at is None else sent.acked_at
        if stray.taken_for:
            stray.taken_for.stray_ack = None


def _on_resend(sent: SentMessage, copy: Copy, flow: SnakeFlow, tick: float) -> None:
    last, now, kind = sent.last, copy.at, copy.message.type
    if now - last.at < _SAME_COPY * tick:
        return
    copy.earlier, sent.last = None if last.is_answered else last, copy
    last.next_at = flow.last_resend_at = now
    flow.sent.move_to_end(copy.message.proto.msg_seq)
    flow.unsettled.append((sent, copy))
    _match_early_ack(sent, flow)
    has_crossed = sent.acked_at is None or now - sent.acked_at < GRACE * tick
    if last.is_answered and not has_crossed and kind in MUST_BE_RESENT:
        sent.resends_after_ack += 1
        if sent.resends_after_ack % 3 == 0 and flow.dst.ids:
            detail = f"It went on resending the {NAMES[kind]} after three Acks for it."
            evidence, excuse = [sent.message, copy.message], Excuse(lost=3, mishap=0.01)
            if flow.reverse.answers.last < now - tick / 2:  # no sign that it hears anything
                excuse = CUT_ONE_WAY
            flow.src.lapsed("ACK-5", evidence, detail, excuse, since=now, peer=flow.dst, kind=kind)


def _check_renumbering(previous: SentMessage, copy: Copy, flow: SnakeFlow, tick: float) -> None:
    if (
        previous.acked_at is None
        and _SAME_COPY * tick < copy.at - previous.last.at < tick / 2
        and previous.message.proto.msg_seq != copy.message.proto.msg_seq
        and _has_same_body(previous.message, copy.message)
    ):
        evidence = [previous.message, copy.message]
        flow.src.broken("ACK-5", evidence, "It resent an unconfirmed State under a new number.")


def _has_same_body(one: SnakeMessage, other: SnakeMessage) -> bool:
    """Whether two messages are the same but for their ids, which a sender may learn meanwhile."""
    kind = one.type
    if one.packet.payload == other.packet.payload:
        return True
    return kind == other.type and getattr(one.proto, kind) == getattr(other.proto, kind)


def _check_number(
    message: SnakeMessage, earlier: SentMessage | None, flow: SnakeFlow, tick: float
) -> None:
    """Judge the number of a new message. `earlier` is another with the same number."""
    sender, number, highest = flow.src, message.proto.msg_seq, flow.highest
    now = sender.check.now
    is_same_session = highest and now - highest[-1][0] < 5 * tick + 5
    if not is_same_session:
        highest.clear()
    elif (
        earlier is not None
        and earlier.message.type != "error"
        and not flow.reverse.echoes > 3
        and earlier.first_at >= highest[0][0] - 5 * tick
    ):
        detail = (
            f"It gave the number {number} to both '{earlier.message.summary()}'"
            f" and '{message.summary()}'."
        )
        sender.broken("SEQ-1", [earlier.message, message], detail)
        flow.kinds_with_reused_numbers.add(message.type)
        return
    elif ("SEQ-1", "ping", None) in sender.lapses:
        sender.met("SEQ-1", flow.dst, message.type)
    else:
        sender.kept("SEQ-1")
    # A resend whose first copy was lost looks new, so only a number passed long ago counts.
    while len(highest) > 1 and now - highest[1][0] > 1.5 * tick:
        highest.popleft()
    if (
        highest
        and now - highest[0][0] > 1.5 * tick
        and number < highest[0][1]
        and message.type != "role_change"
    ):
        _, passed, evidence = highest[0]
        detail = f"It numbered a new {NAMES[message.type]} {number}, after it had reached {passed}."
        if "SEQ-1" in sender.broken_at and (
            evidence.type != message.type or message.type in flow.kinds_with_reused_numbers
        ):
            sender.explained("SEQ-2", "SEQ-1")
        else:
            sender.broken("SEQ-2", [evidence, message], detail)
    elif not highest or number > highest[-1][1]:
        if highest:
            sender.kept("SEQ-2")
        highest.append((now, number, message))
