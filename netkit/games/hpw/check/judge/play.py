"""The rules of a running game: the order of frames, and pauses."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from netkit.conformance.scorecard import Scorecard, chance_of_at_least
from netkit.core.node import NEVER
from netkit.message import Endpoint, Message

ENOUGH_PAUSES = 5
"""So many PAUSEs to one node cannot all have been lost."""

_IN_FLIGHT = 0.5
"""How long a packet may be delayed, or take to be acted on."""
_SHORTEST_PAUSE = 0.1
_ENOUGH_STRAGGLERS = 5
_REMEMBERED = 1024


class Frames:
    """One node's BUTTONS to one other.

    A frame that is behind may be the start of a new round. It is judged only once the count has
    gone on from where it was.
    """

    def __init__(self, card: Scorecard, sender: Endpoint) -> None:
        self._card, self._sender = card, sender
        self._seen: dict[int, Message] = {}
        self._wanted: dict[int, None] = {}
        self._highest: deque[tuple[float, int, Message]] = deque()
        self._behind: deque[tuple[Message, Message | None]] = deque(maxlen=_REMEMBERED)
        """Each with the higher frame that it is too far behind for the network to be the cause."""
        self._stragglers: list[Message] = []
        self._last_fall: list[Message] = []
        self._last: Message | None = None
        self._rises = self._falls = self._late = self._asked_for = 0

    def on_need_sync(self, frame: int) -> None:
        remember(self._wanted, frame, None)
        self._seen.clear()  # the game may be wound back, and played otherwise

    def on_buttons(self, message: Message, now: float) -> bool:
        """False for a frame that was asked for again, which may come at any time."""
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
        card, sender, falls = self._card, self._sender, self._falls
        # However a network shuffles packets, no more than half of the steps go down.
        if chance_of_at_least(falls, falls + self._rises, 0.5) < 1e-5:
            seen = "them fall"
            card.broken(sender, "HPW-FRAMES", self._last_fall, "rising frames", seen, times=falls)
        elif sees_requests and self._late >= _ENOUGH_STRAGGLERS + self._asked_for:
            passed, late = map(_frame, self._stragglers[:2])
            expected, seen = f"frames above {passed}", f"{late} over a second later, unasked"
            card.broken(sender, "HPW-FRAMES", self._stragglers, expected, seen, times=self._late)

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
            self._card.broken(self._sender, "HPW-FRAMES", [earlier, message], expected, "two")
        if overtaker is not None:
            self._late += 1
            self._stragglers = self._stragglers or [overtaker, message]
        remember(self._seen, frame, message)
        self._card.kept(self._sender, "HPW-FRAMES")


@dataclass
class _Pause:
    message: Message
    at: float
    copies: int = 0
    """Of the PAUSEs sent to this node."""
    is_its_own: bool = False
    buttons: list[Message] = field(default_factory=list)


class Pauses:
    """A capture may lack a NEED_SYNC, and a node may never have got a PAUSE that was sent to it."""

    def __init__(self, card: Scorecard) -> None:
        self._card = card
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
                    self._card.kept(node, "HPW-PAUSE")
            elif pause.is_its_own:
                self._accuse(node, pause)
            else:
                pause.copies += self._ignored[node].copies if node in self._ignored else 0
                self._ignored[node] = pause

    def finish(self) -> None:
        for node, pause in self._ignored.items():
            if pause.copies >= ENOUGH_PAUSES and not self._card.times_kept["HPW-PAUSE", node]:
                self._accuse(node, pause)

    def _accuse(self, node: Endpoint, pause: _Pause) -> None:
        evidence = [pause.message, *pause.buttons]
        self._card.broken(node, "HPW-PAUSE", evidence, "no BUTTONS until a NEED_SYNC", "them go on")


def _frame(message: Message) -> int:
    frame: int = message.fields()["frame"]
    return frame


def remember(entries: dict[Any, Any], key: object, value: object) -> None:
    entries[key] = value
    if len(entries) > _REMEMBERED:
        del entries[next(iter(entries))]
