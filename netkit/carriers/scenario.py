"""Provoking a live web game. As with datagrams, the verdicts come from the passive Judge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from netkit.carriers.caller import Caller, Matcher, Stage
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.judge import Steps, StepsTo, Wait


class CarrierScenario(ABC):
    def __init__(self, stage: Stage, *, intrusive: bool) -> None:
        self.stage, self.intrusive = stage, intrusive
        self.begin: Callable[[str], object]
        """Set by whoever runs the trial. It is told the name of each probe."""

    @abstractmethod
    def steps(self) -> Steps: ...

    @abstractmethod
    def greet(self) -> None:
        """Ask something harmless. It raises if there is no answer."""

    def tidy(self) -> None:
        """Remove what it made on the server, however the steps ended."""

    def together(self, scenes: Iterable[Steps]) -> Steps:
        """Run several series of steps side by side."""
        waiting: dict[Steps, tuple[float, Wait]] = dict.fromkeys(scenes, (0.0, Wait(0)))

        def ready() -> list[Steps]:
            now = self.stage.now
            return [
                s
                for s, (end, wait) in waiting.items()
                if now >= end or (wait.until and wait.until())
            ]

        while waiting:
            yield Wait(min(end for end, _ in waiting.values()) - self.stage.now, ready)
            for scene in ready():
                if (wait := next(scene, None)) is None:
                    del waiting[scene]
                else:
                    waiting[scene] = self.stage.now + wait.seconds, wait


def awaiting(
    caller: Caller, message_type: str, seconds: float, matches: Matcher | None = None
) -> StepsTo[CarrierMessage | None]:
    yield Wait(seconds, lambda: caller.find(message_type, matches))
    return caller.take(message_type, matches)
