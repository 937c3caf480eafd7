"""One round after another, to catch what works at first and stops later."""

import time
from collections.abc import Iterator
from dataclasses import replace

from netkit.net.poller import Poller
from netkit.tools.doctor.caller import Progress, Round
from netkit.tools.doctor.exam import DIRECTIONS, Direction, Exam
from netkit.tools.doctor.lanes import CASTS, Cast
from netkit.tools.doctor.matrix import cell
from netkit.tools.doctor.post import Post

_ROUND_TIME = 7


class History:
    def __init__(self) -> None:
        self._first: Exam | None = None
        self._has_worked: set[tuple[Cast, Direction]] = set()
        self._lapses: dict[tuple[Cast, Direction], float] = {}

    def add(self, exam: Exam, elapsed: float) -> Exam:
        """The exam, with what only earlier rounds could show."""
        first = self._first = self._first or exam
        for key in ((cast, direction) for cast in CASTS for direction in DIRECTIONS):
            flows = exam.flows(*key)
            if cell(exam, *key).verdict in ("pass", "warn"):
                self._has_worked.add(key)
            elif key in self._has_worked and (exam.there is None or any(map(exam.is_dead, flows))):
                self._lapses.setdefault(key, elapsed)
        return replace(
            exam,
            largest_whole=first.largest_whole,
            largest_in_fragments=first.largest_in_fragments,
            lapses=dict(self._lapses),
        )


def rounds(
    post: Post, host: str, duration: float, poller: Poller, progress: Progress
) -> Iterator[tuple[float, Exam]]:
    """At least one, each with the time at which it began. They end with the listener's time."""
    start, history, elapsed = time.monotonic(), History(), 0.0
    while True:
        current = Round(post, host, poller, progress, is_first=not elapsed)
        if (exam := current.run()) is None:
            return
        yield elapsed, history.add(exam, elapsed)
        report, elapsed = current.ledger.report, time.monotonic() - start
        if elapsed >= duration or (report and report.seconds_left < _ROUND_TIME):
            return
        post.refusals.clear()
