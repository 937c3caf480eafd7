"""What the stream parsers share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, TypeVar

from netkit.message import CaptureProblem

T = TypeVar("T")

MAX_MESSAGE = 16 * 2**20
"""On the wire, and again after decompression."""

_FREE_INFLATION = 2**20
_MAX_RATIO = 100


class LimitError(ValueError):
    """Input past one of netkit's own limits, which breaks no format."""


def problem_of(error: ValueError) -> str:
    return CaptureProblem(error) if isinstance(error, LimitError) else str(error)


class TooLargeError(LimitError):
    def __init__(self, what: str = "the message", limit: int = MAX_MESSAGE) -> None:
        super().__init__(f"{what} is over the limit of {limit / 2**20:.3g} MiB")


def inflation_limit(size: int) -> int:
    """Deflate can expand a thousandfold, so a small capture could otherwise fill the memory."""
    return min(max(_MAX_RATIO * size, _FREE_INFLATION), MAX_MESSAGE)


class Parser(ABC, Generic[T]):
    """Reads one direction of a stream, however that was cut into pieces."""

    inflated = 0
    """How much of an unfinished unit it holds, if that can be more than it was fed."""

    @abstractmethod
    def feed(self, data: bytes) -> Iterator[tuple[T, int]]:
        """Each unit that `data` completes, with the offset in `data` at which it ends."""

    def finish(self) -> T | None:
        """The unit that the end of the stream completes, if there is one."""
        return None


class FrameCutter(ABC):
    """For a format in which each frame's header gives its size."""

    def __init__(self) -> None:
        self._partial = bytearray()

    @staticmethod
    @abstractmethod
    def frame_end(data: bytes | bytearray, start: int) -> int | None:
        """None until the header is whole."""

    def frames(self, data: bytes) -> Iterator[tuple[bytes, int]]:
        earlier, start = len(self._partial), 0
        if earlier:
            self._partial += data
            if (self.frame_end(self._partial, 0) or MAX_MESSAGE * 2) > len(self._partial):
                return
            data, self._partial = bytes(self._partial), bytearray()
        while start < len(data):
            end = self.frame_end(data, start)
            if end is None or end > len(data):
                self._partial += data[start:]
                return
            yield data[start:end], end - earlier
            start = end

    @classmethod
    def is_whole_frames(cls, data: bytes) -> bool:
        position: int | None = 0
        try:
            while position is not None and position < len(data):
                position = cls.frame_end(data, position)
        except ValueError:
            return False
        return position == len(data)
