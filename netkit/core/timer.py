"""A periodic deadline, for nodes that are told the time."""

from math import inf


class Timer:
    """Fires when first asked, and then on a fixed schedule, so lateness does not add up."""

    def __init__(self, period: float) -> None:
        self._period = period
        self.due = -inf

    def fires(self, now: float) -> bool:
        if now < self.due:
            return False
        self.due += self._period
        if self.due <= now:  # a whole period behind: skip what was missed, rather than burst
            self.due = now + self._period
        return True
