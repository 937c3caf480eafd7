"""Requests from one endpoint to another, paired with their replies."""

from array import array
from collections import Counter, OrderedDict, deque
from collections.abc import Hashable, MutableSequence
from dataclasses import dataclass

from netkit.core.cache import LruCache
from netkit.core.facts import Request
from netkit.core.node import NEVER
from netkit.message import Message

_MAX_OPEN = 2048
_SHORTEST_GRACE = 0.2


@dataclass(slots=True)
class _PendingRequest:
    key: float
    digest: int
    index: int
    sent_at: float
    sends: int = 1
    replies: int = 0
    has_arrived: bool = False


class RoundTrips:
    """A request is settled `timeout` seconds after it was last sent.

    With a `window`, only that many of the latest count towards the times and the recent loss.
    """

    def __init__(self, timeout: float, window: int | None = None) -> None:
        self._timeout = timeout
        self._open: OrderedDict[int, _PendingRequest] = OrderedDict()  # by index, oldest send first
        self._by_key: dict[float, list[_PendingRequest]] = {}
        self._highest_keys: LruCache[Hashable, float] = LruCache(_MAX_OPEN)
        self._latest_answered = -1
        self._is_on_datagrams = self._is_loss_known = True
        self._outcomes: deque[_PendingRequest] = deque(maxlen=window or 0)
        self._last_reply_at = -NEVER
        self.times_ms: MutableSequence[float] = deque(maxlen=window) if window else array("d")
        self.sends_since_reply = 0
        self.counts: Counter[str] = Counter()

    @property
    def loss_percent(self) -> float | None:
        """The share of transmissions that got no reply, so the loss of both directions."""
        sends, replies = self.counts["settled sends"], self.counts["settled replies"]
        return (
            _loss_percent(sends, replies) if self._is_on_datagrams and self._is_loss_known else None
        )

    def recent_loss_percent(self, *, peer_is_gone: bool) -> float | None:
        """The window's loss, leaving out what was sent after a departed peer's last reply."""
        counted = [
            each
            for each in self._outcomes
            if self._is_on_datagrams
            and (not peer_is_gone or each.replies or each.sent_at <= self._last_reply_at)
        ]
        return _loss_percent(sum(e.sends for e in counted), sum(e.replies for e in counted))

    def request(self, request: Request, message: Message, now: float) -> None:
        self.settle(now)
        self.sends_since_reply += 1
        key, digest = request.key, hash(message.packet.payload)
        same = next((each for each in self._by_key.get(key, ()) if each.digest == digest), None)
        if same is not None and same.replies and request.may_repeat:
            self._close(same)
        elif same is not None:
            same.sends, same.sent_at = same.sends + 1, now
            self._open.move_to_end(same.index)
            self.counts["resends"] += 1
            return
        self.counts["requests"] += 1
        self._is_on_datagrams = request.is_datagram
        series = message.type, request.series
        highest = self._highest_keys.get(series, 0)
        highest = key if highest is None else highest
        self.counts["reordered"] += request.is_datagram and key < highest
        self._highest_keys.put(series, max(key, highest), 0)
        pending = _PendingRequest(key, digest, self.counts["requests"], now)
        self._open[pending.index] = pending
        self._by_key.setdefault(key, []).append(pending)

    def reply(self, key: float, now: float) -> None:
        """Numbers get reused, so a reply goes to the latest send that still lacks one."""
        waiting = [each for each in self._by_key.get(key, ()) if each.replies < each.sends]
        if not waiting:
            return
        pending = max(waiting, key=lambda each: (not each.replies, each.sent_at))
        pending.replies, pending.has_arrived = pending.replies + 1, True
        self.sends_since_reply, self._last_reply_at = 0, now
        # Nothing tells which copy of a resent request was answered.
        if pending.sends == 1 and now >= pending.sent_at:
            self.times_ms.append((now - pending.sent_at) * 1000)
            is_unambiguous = self._is_on_datagrams and len(self._by_key[key]) == 1
            self.counts["reordered"] += is_unambiguous and pending.index < self._latest_answered
            self._latest_answered = max(self._latest_answered, pending.index)

    def note_arrival(self, key: float) -> None:
        """The request arrived, though its own reply may be lost."""
        for pending in self._by_key.get(key, ()):
            pending.has_arrived = True

    def settle(self, now: float) -> None:
        while self._open:
            oldest = next(iter(self._open.values()))
            if now - oldest.sent_at <= self._timeout and len(self._open) < _MAX_OPEN:
                return
            self._close(oldest)

    def finish(self, end: float, *, peer_is_gone: bool) -> None:
        """What was sent to a peer that had gone, or too late for its reply to show, is not loss."""
        grace = max(_SHORTEST_GRACE, 2 * max(self.times_ms, default=0) / 1000)
        for pending in list(self._open.values()):
            is_in_flight = (
                pending.sends == 1 and not pending.replies and end - pending.sent_at <= grace
            )
            if peer_is_gone or not is_in_flight:
                self._close(pending)
        if peer_is_gone:
            self.counts["settled sends"] -= self.sends_since_reply

    def interrupt(self, margin: float) -> None:
        """Replies may have been missed, so nothing since `margin` before the last one is loss."""
        for pending in list(self._open.values()):
            self._close(pending)
            if pending.sent_at >= self._last_reply_at - margin:
                self.counts["unacknowledged"] -= not pending.has_arrived
                self.counts["settled sends"] -= pending.sends - pending.replies
        self.sends_since_reply = 0

    def allow_for_truncated(self, unread: int) -> None:
        """The capture cut short that many datagrams from the peer, and each may be a reply."""
        if unread and self.counts["settled sends"] > self.counts["settled replies"]:
            self._is_loss_known = False
            self.counts["unacknowledged"] = max(self.counts["unacknowledged"] - unread, 0)

    def _close(self, pending: _PendingRequest) -> None:
        del self._open[pending.index]
        self._by_key[pending.key].remove(pending)
        if not self._by_key[pending.key]:
            del self._by_key[pending.key]
        self.counts["unacknowledged"] += not pending.has_arrived
        self.counts["settled sends"] += pending.sends
        self.counts["settled replies"] += pending.replies
        self._outcomes.append(pending)


def _loss_percent(sends: int, replies: int) -> float | None:
    return round(100 * (1 - replies / sends), 2) if sends else None
