"""Judging pauses."""

from collections import Counter
from dataclasses import dataclass, field

from netkit.conformance.scorecard import Scorecard
from netkit.core.node import NEVER
from netkit.games.hpw.check.state import IN_FLIGHT
from netkit.message import Endpoint, Message

ENOUGH_PAUSES = 5
"""So many PAUSEs in a row to one node cannot all have been lost."""

_SHORTEST_PAUSE = 0.1


@dataclass
class _Pause:
    message: Message
    at: float
    copies: int = 0
    """How many PAUSEs were sent to this node."""
    is_its_own: bool = False
    buttons: list[Message] = field(default_factory=list)


class PauseRules:
    """Judges pauses. A capture may lack a NEED_SYNC, and a PAUSE may never have arrived."""

    def __init__(self, scorecard: Scorecard) -> None:
        self._scorecard = scorecard
        self._pauses: dict[Endpoint, _Pause] = {}
        self._pressed_at: dict[Endpoint, float] = {}
        self._ignored: Counter[Endpoint] = Counter()
        """How many PAUSEs each node was sent since the latest that it obeyed."""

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
            if now - pause.at > IN_FLIGHT:
                self._doubt(src, "a pause with no NEED_SYNC to end it")
        elif pause is not None and now - pause.at > IN_FLIGHT and len(pause.buttons) < 3:
            pause.buttons.append(message)

    def on_need_sync(self, message: Message, now: float) -> None:
        for node in (message.packet.src, message.packet.dst):
            pause = self._pauses.pop(node, None)
            if pause is None or node not in self._pressed_at:
                continue
            if pause.buttons:
                self._ignored[node] += pause.copies
                if pause.is_its_own or self._ignored[node] >= ENOUGH_PAUSES:
                    self._report(node, pause)
            elif now - pause.at > IN_FLIGHT and pause.at - self._pressed_at[node] < 2 * IN_FLIGHT:
                self._scorecard.kept(node, "HPW-PAUSE")
                del self._ignored[node]

    def finish(self) -> None:
        for node, pause in self._pauses.items():
            if pause.buttons:
                self._doubt(node, "a PAUSE whose NEED_SYNC the capture may lack")
        for node in +self._ignored:
            self._doubt(node, "a PAUSE that it may never have got")

    def _doubt(self, node: Endpoint, what: str) -> None:
        self._scorecard.doubt(node, "HPW-PAUSE", f"It sent BUTTONS after {what}.")

    def _report(self, node: Endpoint, pause: _Pause) -> None:
        evidence = [pause.message, *pause.buttons]
        detail = "It went on sending BUTTONS after a PAUSE, and before the NEED_SYNC."
        self._scorecard.record(node, "HPW-PAUSE", evidence, detail)
