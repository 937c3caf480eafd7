"""What the stream parsers share."""

from abc import ABC, abstractmethod
from codecs import getincrementaldecoder
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar

from netkit.message import CaptureProblem

T = TypeVar("T")

MAX_MESSAGE = 16 * 2**20
"""The largest message, on the wire and again after decompression."""
KEPT_OF_OVERSIZED = 1024


class LimitError(ValueError):
    """Input past one of netkit's own limits, which breaks no format."""


class TooLargeError(LimitError):
    def __init__(self, what: str = "the message") -> None:
        super().__init__(f"{what} is over the limit of {MAX_MESSAGE // 2**20} MiB")


def problem_of(error: ValueError) -> str:
    return CaptureProblem(error) if isinstance(error, LimitError) else str(error)


def oversized(what: str) -> str:
    return CaptureProblem(f"{TooLargeError(what)}, so only its start is kept")


class Parser(ABC, Generic[T]):
    """Reads one direction of a stream, however that was cut into pieces."""

    inflated = 0
    """The bytes that the parser holds, if decompression can make them more than it was fed."""

    @abstractmethod
    def feed(self, data: bytes) -> Iterator[tuple[T | None, int]]:
        """Each unit that `data` completes, with the offset in `data` at which it ends.

        None stands for framing that belongs to no unit.
        """

    def read_whole(self, data: bytes) -> T | None:
        """Between units, the one that is exactly `data`, if that is quick to tell."""
        return None

    def skip(self, size: int) -> bool:
        """Pass over a gap, if it lies within a unit. Feeding no bytes then yields one it ended."""
        return False

    def cut(self, problem: str) -> T | None:
        """The unfinished unit with this problem, if enough has come to tell what it is."""
        return None

    def finish(self) -> T | None:
        """The unit that the sender completes by closing the stream, if there is one."""
        return None


class Content:
    """The body of one message as it arrives, kept up to the first gap or the size limit."""

    def __init__(self, name: str, problems: list[str]) -> None:
        self._name, self._problems = name, problems
        self.data = bytearray()
        self.is_whole = True

    def add(self, data: bytes) -> None:
        if self.is_whole:
            self.data += data
            if len(self.data) > MAX_MESSAGE:
                self.data = self.data[:KEPT_OF_OVERSIZED]
                self.stop(oversized(self._name))

    def skip(self) -> None:
        self.stop(CaptureProblem(f"the capture lacks a part of {self._name}"))

    def stop(self, problem: str) -> None:
        self.is_whole = False
        note(self._problems, problem)

    def value(self) -> bytes:
        return bytes(self.data) if self.is_whole else whole_characters(bytes(self.data))


def note(problems: list[str], problem: str) -> None:
    """Add a problem once, however often it is met."""
    if problem not in problems:
        problems.append(problem)


def whole_characters(start: bytes) -> bytes:
    """The start of a text, without the character that was cut in two. Other bytes are kept."""
    with suppress(UnicodeDecodeError):
        return getincrementaldecoder("utf-8")().decode(start).encode()
    return start


def is_whole_frames(data: bytes, frame_end: Callable[[bytes, int], int | None]) -> bool:
    position: int | None = 0
    try:
        while position is not None and position < len(data):
            position = frame_end(data, position)
    except ValueError:
        return False
    return position == len(data)
