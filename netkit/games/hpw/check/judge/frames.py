"""Judging the order of frames."""

from collections import deque

from netkit.conformance.scorecard import Scorecard, chance_of_at_least
from netkit.games.hpw.check.state import IN_FLIGHT, REMEMBERED, remember
from netkit.message import Endpoint, Message

_ENOUGH_LATE_FRAMES = 5
_ENOUGH_REPEATS = 30


class FrameRules:
    """Judges the order of one node's BUTTONS to one other.

    A frame that is behind may be the start of a new round. It is judged only once the count has
    gone on from where it was.
    """

    def __init__(self, scorecard: Scorecard, sender: Endpoint) -> None:
        self._scorecard, self._sender = scorecard, sender
        self._seen: dict[int, Message] = {}
        self._wanted: dict[int, None] = {}
        self._highest: deque[tuple[float, int, Message]] = deque()
        self._behind: deque[tuple[Message, Message | None]] = deque(maxlen=REMEMBERED)
        """The frames that came late, each with any that it trails by more than a network delay."""
        self._late_examples: list[Message] = []
        self._last: Message | None = None
        self._late = self._reported = self._asked_for = self._repeats = 0
        self._rises = self._falls = 0
        """The steps since there were last as many up as down."""

    def on_need_sync(self, frame: int) -> None:
        remember(self._wanted, frame, None)
        self._seen.clear()  # the game may be wound back, and played otherwise

    def on_buttons(self, message: Message, now: float) -> bool:
        """Take a frame. Returns False if it was asked for again, and so may come at any time."""
        frame, highest = _frame(message), self._highest
        if frame in self._wanted:
            self._asked_for += 1
            return False
        self._count_step(message)
        if highest and frame <= highest[-1][1] and now - highest[-1][0] > IN_FLIGHT:
            for of_the_last_round in (self._seen, self._behind, highest):
                of_the_last_round.clear()
        while len(highest) > 1 and now - highest[1][0] > 2 * IN_FLIGHT:
            highest.popleft()
        if highest and frame < highest[-1][1]:
            passed_at, passed, overtaker = highest[0]
            is_late = frame < passed and now - passed_at > 2 * IN_FLIGHT
            self._behind.append((message, overtaker if is_late else None))
            return True
        while self._behind:
            self._judge(*self._behind.popleft())
        self._judge(message, None)
        highest.append((now, frame, message))
        return True

    def judge_late_frames(self) -> None:
        """Judge the frames that came unasked. It takes a capture that would show the requests."""
        if self._late >= max(_ENOUGH_LATE_FRAMES + self._asked_for, self._reported + 1):
            passed, late = map(_frame, self._late_examples)
            detail = f"It sent frame {late} unasked, over a second after frame {passed}."
            evidence = () if self._reported else self._late_examples
            times, self._reported = self._late - self._reported, self._late
            self._scorecard.record(self._sender, "HPW-FRAMES", evidence, detail, times=times)

    def _count_step(self, message: Message) -> None:
        last, self._last = self._last, message
        if last is None:
            return
        scorecard, step = self._scorecard, _frame(message) - _frame(last)
        self._repeats = 0 if step else self._repeats + 1
        if step > 0:
            scorecard.kept(self._sender, "HPW-FRAMES")
            self._rises += 1
            if self._rises >= self._falls:
                self._rises = self._falls = 0
        elif step < 0:
            self._falls += 1
            # However a network shuffles packets, no more than half of the steps go down.
            if chance_of_at_least(self._falls, self._falls + self._rises, 0.5) < 1e-6:
                detail = f"Its frames count down, as from {_frame(last)} to {_frame(message)}."
                scorecard.record(self._sender, "HPW-FRAMES", [last, message], detail)
        elif self._repeats == _ENOUGH_REPEATS:
            reason = f"It sent frame {_frame(message)} over and over, so its count may be stuck."
            scorecard.doubt(self._sender, "HPW-FRAMES", reason)

    def _judge(self, message: Message, overtaker: Message | None) -> None:
        frame = _frame(message)
        earlier = self._seen.get(frame, message)
        if set(earlier.fields()["keys"]) != set(message.fields()["keys"]):
            detail = f"It sent two sets of keys for frame {frame}."
            self._scorecard.record(self._sender, "HPW-FRAMES", [earlier, message], detail)
        if overtaker is not None:
            self._late += 1
            self._late_examples = self._late_examples or [overtaker, message]
        remember(self._seen, frame, message)


def _frame(message: Message) -> int:
    frame: int = message.fields()["frame"]
    return frame
