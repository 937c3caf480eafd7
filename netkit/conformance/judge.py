"""The judge of a protocol's traffic, and its options."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from netkit.conformance.rules import Verdict
from netkit.errors import UsageError
from netkit.message import Endpoint, Message


class CheckOptions(NamedTuple):
    """What a program is held to, where a game leaves a choice."""

    as_documented: bool = False
    time_scale: float | None = None
    intrusive: bool = False
    """Whether a scenario may run the probes that can crash or disturb a server."""
    group: Endpoint | None = None
    """The multicast group that stands in for the protocol's own."""
    game_config: str | None = None
    """What a game's announcement would say, for one that cannot be heard."""


class Judge(ABC):
    """Follows a protocol's traffic, whether from a capture or from a scenario."""

    @abstractmethod
    def observe(self, message: Message) -> None: ...

    @abstractmethod
    def resume(self) -> None:
        """Drop all timing: the next messages cannot be timed against the earlier ones."""

    def miss(self) -> None:
        """Note that a message was left out, since its time and its order cannot be trusted."""
        self.resume()

    def note_delay(self) -> None:
        """Note that the next message came while the machine was too busy to time it closely."""

    @abstractmethod
    def verdicts(self) -> list[Verdict]:
        """Return a verdict for each rule and node, once the traffic has ended."""


def over_the_limit(limit: int, nouns: str) -> UsageError:
    return UsageError(
        f"that is over the limit of {limit:,} {nouns};"
        " save a part with `netkit decode --where ... --write`, and check that"
    )
