"""Work that waits, written as a generator: it yields a Wait, and is resumed with the time."""

from collections.abc import Callable, Generator, Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from netkit.core.node import NEVER
from netkit.errors import NetkitError

T = TypeVar("T")


class Wait(NamedTuple):
    seconds: float
    until: Callable[[], object] | None = None
    """A condition that ends the wait early."""

    def is_met(self) -> bool:
        return bool(self.until and self.until())


Steps = Generator[Wait, float, T]
NOW = Wait(0)
"""`now = yield NOW` reads the clock."""


class Task(Generic[T]):
    """Runs steps. They begin at the first `advance`."""

    def __init__(self, steps: Steps[T]) -> None:
        self._steps = _paused(steps)
        self._wait, self._deadline = next(self._steps), -NEVER
        self._value: T
        self.is_done = False
        self.error: NetkitError | None = None

    def advance(self, now: float) -> float:
        """Take one step if it is due, and return when to be called next."""
        if self.is_done:
            return NEVER
        if now < self._deadline and not self._wait.is_met():
            return self._deadline
        try:
            self._wait = self._steps.send(now)
            self._deadline = now + self._wait.seconds
        except StopIteration as end:
            self._value, self.is_done = end.value, True
        except NetkitError as error:
            self.error, self.is_done = error, True
        return now  # the step may have given a node something to do

    def result(self) -> T:
        if self.error is not None:
            raise self.error
        return self._value

    def cancel(self) -> None:
        self._steps.close()
        self.is_done = True


def no_steps() -> Steps[None]:
    yield from ()


def in_turn(*many: Steps[Any]) -> Steps[None]:
    for steps in many:
        yield from steps


def together(many: Iterable[Steps[None]]) -> Steps[None]:
    """Run several series side by side. While one waits for a command, the others stand still."""
    now = yield NOW
    waiting = {steps: (now, next(steps)) for steps in map(_paused, many)}
    while waiting:
        first = min(deadline for deadline, _ in waiting.values())
        now = yield Wait(first - now, lambda: any(wait.is_met() for _, wait in waiting.values()))
        for steps, (deadline, wait) in list(waiting.items()):
            if now >= deadline or wait.is_met():
                try:
                    while (wait := steps.send(now)).seconds == NEVER:
                        now = yield wait
                    waiting[steps] = now + wait.seconds, wait
                except StopIteration:
                    del waiting[steps]


def _paused(steps: Steps[T]) -> Steps[T]:
    """The same steps after a first Wait, since a new generator cannot be sent the time."""
    yield NOW
    return (yield from steps)
