"""Matching each message with its resends and its Acks, and the SEQ rules."""

from collections import deque

from netkit.core.node import NEVER
from netkit.games.snake.check.judge.flows import DUPLICATE, SentMessage, SnakeFlow, judge_flow
from netkit.games.snake.check.state import ASSUMED_TICK, HasEnded, NodeState, SnakeCheckState
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Message

_REMEMBERED = 256
_MUST_BE_RESENT = ("state", "steer", "role_change", "error")
_RESEND_GRACE = 0.35
"""The share of a tick allowed for a resend. Real programs often take twice the tenth."""
_CLOCK_SKEW = 0.005
"""A capture that was merged from two may have an Ack just before its message."""


class DeliveryRules:
    def __init__(self, check: SnakeCheckState) -> None:
        self._check = check
        self._flows: dict[tuple[NodeState, NodeState], SnakeFlow] = {}
        self._to_group: dict[NodeState, deque[SnakeMessage]] = {}

    def flow(self, src: NodeState, dst: NodeState) -> SnakeFlow:
        flow = self._flows.get((src, dst))
        if flow is None:
            flow = self._flows[src, dst] = SnakeFlow(src, dst)
        return flow

    def on_group_message(self, message: SnakeMessage, src: NodeState) -> None:
        self._to_group.setdefault(src, deque(maxlen=4)).append(message)

    def on_unicast(
        self, message: SnakeMessage, src: NodeState, dst: NodeState, is_in_game: bool
    ) -> SentMessage | None:
        """Follow a message. Returns what an Ack confirms, or the first copy of a resend."""
        flow, now, kind = self.flow(src, dst), self._check.now, message.type
        tick = src.tick or dst.tick
        if is_in_game and tick is not None:
            self._keep_alive(flow, message, now - src.heard_by(dst), tick)
        tick = tick or ASSUMED_TICK
        while flow.unsettled and now - flow.unsettled[0].first_at > 2 * tick + 1:
            self._settle(flow, flow.unsettled.popleft())
        if kind == "ack":
            return self._on_ack(message, self.flow(dst, src), tick)
        if kind in ("announcement", "discover"):
            flow.needing_no_ack.append(message)
            dst.kept("ACK-3")
            return None
        reverse = self.flow(dst, src)
        if kind == "error" and (join := reverse.latest.get("join")) and join.acked_at is None:
            join.unanswered = 0  # a refusal need not be acknowledged too
        if kind == "ping" and self._is_echo(message, reverse):
            return None
        return self._on_request(message, flow, is_in_game or kind == "join", tick)

    def _is_echo(self, ping: SnakeMessage, reverse: SnakeFlow) -> bool:
        asked = reverse.sent.get(ping.proto.msg_seq)
        is_echo = bool(
            asked
            and asked.message.type == "ping"
            and asked.acked_at is None
            and not reverse.counts("ping").answered
        )
        reverse.echoes += is_echo
        return is_echo and reverse.echoes > 1

    def _on_request(
        self, message: SnakeMessage, flow: SnakeFlow, is_in_game: bool, tick: float
    ) -> SentMessage | None:
        now, kind, number = self._check.now, message.type, message.proto.msg_seq
        earlier = flow.sent.get(number)
        is_same = earlier is not None and _has_same_body(earlier.message, message)
        if (
            earlier is not None
            and is_same
            and not (kind == "ping" and earlier.acked_at is not None)
        ):
            if (
                earlier.acked_at is not None
                and earlier.last_at <= earlier.acked_at < now - tick / 20
            ):
                earlier.resends_after_ack += 1
            earlier.unanswered += 1
            earlier.last_at = now
            flow.sent.move_to_end(number)
            return earlier

        if kind == "join":  # a new session, perhaps by a new process
            flow.sent.clear()
            flow.highest.clear()
            self.flow(flow.dst, flow.src).highest.clear()
        elif kind != "error" and not is_same:  # an Error may borrow its request's number
            _check_number(message, earlier, flow, tick)
        if earlier is not None and earlier.unanswered:
            earlier.is_in_game = False  # its Ack can no longer be told from this one's
        if previous := flow.latest.get(kind):
            previous.superseded_at = now
        flow.latest[kind] = flow.sent[number] = sent = SentMessage(message, now, now, is_in_game)
        flow.sent.move_to_end(number)
        flow.unsettled.append(sent)
        flow.overtaken += any(n == number and now - at <= _CLOCK_SKEW for n, at in flow.early_acks)
        if len(flow.sent) > _REMEMBERED:
            flow.sent.popitem(last=False)
        if earlier is None:
            flow.src.kept("SEQ-1")
        return None

    def _on_ack(self, ack: SnakeMessage, flow: SnakeFlow, tick: float) -> SentMessage | None:
        check, number, acker, now = self._check, ack.proto.msg_seq, flow.dst, self._check.now
        sent, received = flow.sent.get(number), self.flow(acker, flow.src).last_ack
        flow.last_ack = ack
        if received and received.proto.msg_seq == number and not (sent and sent.unanswered):
            flow.acks_of_acks.add(ack)
        if sent is None:
            candidates = (*flow.needing_no_ack, *self._to_group.get(flow.src, ()))
            needless = next((m for m in candidates if m.proto.msg_seq == number), None)
            if needless is not None and now - (needless.packet.time or now) < 0.5:
                acker.suspect("ACK-3", [needless, ack], f"no Ack for {needless.type}", "one")
            elif now - (check.start or 0) > tick / 2:
                flow.unmatched.add(ack)
                flow.early_acks.append((number, now))
                acker.unmatched_acks += 1
                flow.src.unmatched_acks += 1
            return None
        acker.acks_seen += 1
        flow.src.acks_seen += 1
        flow.unmatched.kept += 1
        if now - flow.last_ack_at > tick / 2:
            flow.longest_ack_gap = now - flow.last_ack_at, now
        flow.last_ack_at = now
        if sent.unanswered and sent.is_in_game:
            flow.counts(sent.message.type if sent.acked_at is None else DUPLICATE).answered += 1
        sent.unanswered, sent.acked_at = max(sent.unanswered - 1, 0), now
        return sent

    def _keep_alive(self, flow: SnakeFlow, message: Message, gap: float, tick: float) -> None:
        if gap < 3 * tick:  # a longer one is a departure, and this a return
            flow.time_in_game += gap
            if gap > _RESEND_GRACE * tick + 0.02:
                flow.time_idle += gap
                flow.idle.add(message)

    def _settle(self, flow: SnakeFlow, sent: SentMessage) -> None:
        kind, tick = sent.message.type, flow.src.tick or flow.dst.tick
        if not sent.is_in_game:
            return
        # A miss counts only if the other end was shown to be listening, or never is.
        is_listening = flow.last_ack_at > sent.last_at or (
            flow.last_ack_at == -NEVER and flow.dst.heard_by(flow.src) > sent.last_at
        )
        if sent.unanswered and is_listening:
            counts = flow.counts(
                kind if sent.acked_at is None or not sent.resends_after_ack else DUPLICATE
            )
            counts.missed += sent.unanswered
            if len(counts.examples) < 3:
                counts.examples.append(sent.message)
        if kind not in _MUST_BE_RESENT or tick is None:
            return
        if sent.resends_after_ack >= 3:
            flow.overresent.add(sent.message)
        elif sent.acked_at is not None:
            flow.overresent.kept += 1
        if sent.last_at - sent.first_at > tick / 20:  # any sooner, and it is the network's copy
            flow.unresent.kept += 1
            return
        flow.sent_once += 1
        deadline = sent.first_at + _RESEND_GRACE * tick
        if (
            sent.acked_at is None
            and is_listening
            and sent.superseded_at > deadline < flow.src.heard_by(flow.dst)
        ):
            flow.unresent.add(sent.message)

    def finish(self, has_ended: HasEnded) -> None:
        now = self._check.now
        ended = [flow for ends, flow in self._flows.items() if any(map(has_ended, ends))]
        for flow in ended:
            for sent in flow.unsettled:
                if now - sent.last_at > (flow.src.tick or ASSUMED_TICK) / 2:
                    self._settle(flow, sent)
        for flow in ended:
            if flow.overtaken > flow.unmatched.count / 3:
                self._check.skip(flow.dst.endpoint, "ACK-1", "The capture is out of order.")
                continue
            judge_flow(flow, self.flow(flow.dst, flow.src))

    def forget(self, has_ended: HasEnded) -> None:
        self._flows = {k: v for k, v in self._flows.items() if not any(map(has_ended, k))}
        self._to_group = {k: v for k, v in self._to_group.items() if not has_ended(k)}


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
        and earlier.first_at >= highest[0][0] - 5 * tick
    ):
        seen = f"{number} on both '{earlier.message.summary()}' and '{message.summary()}'"
        sender.broken("SEQ-1", [earlier.message, message], "a new number", seen)
        return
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
        sender.broken("SEQ-2", [evidence, message], f"a number above {passed}", str(number))
    elif not highest or number > highest[-1][1]:
        if highest:
            sender.kept("SEQ-2")
        highest.append((now, number, message))
