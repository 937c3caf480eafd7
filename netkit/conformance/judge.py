"""What a protocol offers to `check`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

from netkit.conformance.rules import Outcome, Rule, Verdict
from netkit.core.node import NEVER, Node
from netkit.errors import UsageError
from netkit.message import Endpoint, Message

ALIVE = Rule("ALIVE", "MUST", "A server survives the probes.", "a live server")


class CheckOptions(NamedTuple):
    """What a program is held to, where a game leaves a choice."""

    as_documented: bool = False
    time_scale: float | None = None


class Judge(ABC):
    """Follows a protocol's traffic, whether from a capture or from a trial."""

    @abstractmethod
    def observe(self, message: Message) -> None: ...

    @abstractmethod
    def resume(self) -> None:
        """What comes next cannot be timed from what came before."""

    def miss(self) -> None:
        """A message is kept from the judge, since its time and its order cannot be trusted."""
        self.resume()

    @abstractmethod
    def verdicts(self) -> list[Verdict]:
        """One for each rule and node, once the traffic has ended."""


class Wait(NamedTuple):
    seconds: float
    until: Callable[[], object] | None = None


T = TypeVar("T")
StepsTo = Generator[Wait, None, T]
Steps = StepsTo[None]


class Scenario(Node):
    """Provokes a live program, through a cast of nodes that each get a socket of their own.

    It only provokes. The verdicts come from the same Judge that reads captures.
    """

    def __init__(self) -> None:
        super().__init__()
        self.now = 0.0
        self.was_held_up = False
        self.subject: Endpoint | None = None
        self.extra_verdicts: list[Verdict] = []
        self.add_node: Callable[[Callable[[Endpoint], Node]], Endpoint]
        """Set by whoever runs the trial. It makes a socket, then a node for that socket."""
        self._steps = self.steps()
        self._wait = Wait(0)
        self._until = -NEVER

    @abstractmethod
    def steps(self) -> Steps: ...

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        """The trial itself only directs."""

    def advance(self, now: float) -> float:
        self.now = now
        if not self.finished and (now >= self._until or (self._wait.until and self._wait.until())):
            wait = next(self._steps, None)
            self.finished = wait is None
            if wait is not None:
                self._wait, self._until = wait, now + wait.seconds
            return now  # the cast may have been given something to do
        return self._until

    def postpone(self, seconds: float) -> None:
        """Time for which netkit was held up is not time that the subject has had."""
        self._until += seconds
        self.was_held_up = True

    def stop(self, now: float) -> None:
        self.now = now
        self._steps.close()
        self.finished = True

    def begin(self, name: str) -> None:
        self.report("probe", name)

    def conclude(self, fatal_probe: str | None) -> None:
        """Say whether the subject survived."""
        self.extra_verdicts.append(survival(self.subject or "", fatal_probe))


def over_the_limit(limit: int, nouns: str) -> UsageError:
    return UsageError(
        f"that is over the limit of {limit:,} {nouns};"
        " save a part with `netkit decode --where ... --write`, and check that"
    )


def survival(subject: str, fatal_probe: str | None) -> Verdict:
    outcome: Outcome = "pass" if fatal_probe is None else "fail"
    detail = f"It stopped answering during the probe '{fatal_probe}'." if fatal_probe else ""
    return Verdict(ALIVE.id, ALIVE.level, outcome, subject, ALIVE.text, detail)
