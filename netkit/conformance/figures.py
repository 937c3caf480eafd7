"""What a report needs in order to draw a finding."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from netkit.core.facts import Picture
from netkit.message import Message


class CellDetail(str):
    """A finding's detail, with the cells of the field that it is about."""

    expected: Sequence[tuple[int, int]]
    """Where something should have been."""
    wrong: Sequence[tuple[int, int]]
    """Where something is that should not be."""

    def __new__(
        cls,
        text: str,
        *,
        expected: Iterable[tuple[int, int]] = (),
        wrong: Iterable[tuple[int, int]] = (),
    ) -> Self:
        detail = super().__new__(cls, text)
        detail.expected, detail.wrong = tuple(expected), tuple(wrong)
        return detail


class StatePicture(NamedTuple):
    message: Message
    picture: Picture
    """Its pieces have the names that findings use, such as `snake 2`."""


class Figures(ABC):
    """Knowledge of the traffic around a finding. Nothing is drawn until a page asks."""

    @abstractmethod
    def name_of(self, endpoint: str) -> str | None: ...

    @abstractmethod
    def label_of(self, message: Message) -> str:
        """The message's summary, with the number by which it is acknowledged."""

    @abstractmethod
    def states(self, rule: str, evidence: Sequence[Message]) -> Sequence[StatePicture]:
        """The first two states in the evidence, if the rule is about the field."""
