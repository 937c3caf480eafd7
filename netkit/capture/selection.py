"""The frames that a filtered decode saves, so that its messages can be decoded again."""

from bisect import bisect_right, insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter

from netkit.core.cache import LruCache
from netkit.message import Endpoint, Frame, Message, Packet, Stream, ends_of

MAX_HELD = 32 * 2**20
"""Past this, the connection with most frames held has them saved, though none may be needed."""

_FRAME_OVERHEAD = 256
_NUMBER = attrgetter("number")


@dataclass(eq=False)
class _UnsavedFrames:
    """The unsaved frames of a connection whose streams have `needs_history`."""

    frames: list[Frame] = field(default_factory=list)
    size: int = 0
    streams: set[Stream] = field(default_factory=set)


class FrameSelection:
    def __init__(self, *, is_live: bool) -> None:
        """Unless it `is_live`, a frame waits for those that may yet be saved before it."""
        self._is_live = is_live
        self._histories: dict[frozenset[Endpoint], _UnsavedFrames] = {}
        self._chosen: dict[int, Frame] = {}
        self._seen: LruCache[int, bool] = LruCache(8192)
        self._history_size = self._chosen_size = 0
        self.added = 0
        """How many frames were chosen only for the sake of later ones."""

    def select(self, packets: Sequence[Packet], messages: Iterable[Message]) -> list[Frame]:
        """The frames to save now, given the next packets and those of their messages that match."""
        for packet in packets:
            if packet.stream is not None and packet.stream.needs_history:
                self._hold(packet, packet.stream)
        needed: dict[_UnsavedFrames, int] = {}
        for packet in (message.packet for message in messages):
            self._choose(packet.frames)
            if self._histories and packet.stream and (history := self._history_of(packet)):
                numbers = (packet.frame or 0, *map(_NUMBER, packet.frames))
                needed[history] = max(needed.get(history, 0), *numbers)
        for history, last in needed.items():
            self._choose_history(history, last)
        for packet in packets if self._histories else ():
            if packet.stream and (packet.ends_stream or not packet.stream.needs_history):
                self._forget(packet, packet.stream)
        while self._history_size > MAX_HELD:
            self._choose_history(max(self._histories.values(), key=attrgetter("size")), inf)
        may_wait = self._chosen and not self._is_live and self._chosen_size <= MAX_HELD
        return [] if may_wait and any(h.frames for h in self._histories.values()) else self.take()

    def take(self) -> list[Frame]:
        """The chosen frames that have not been saved, in order."""
        frames = sorted(self._chosen.values(), key=_NUMBER)
        self._chosen, self._chosen_size = {}, 0
        return frames

    def _history_of(self, packet: Packet) -> _UnsavedFrames | None:
        return self._histories.get(ends_of(packet))

    def _hold(self, packet: Packet, stream: Stream) -> None:
        history = self._histories.setdefault(ends_of(packet), _UnsavedFrames())
        history.streams.add(stream)
        for frame in packet.frames:
            insort(history.frames, frame, key=_NUMBER)
        self._resize(history, _size_of(packet.frames))

    def _forget(self, packet: Packet, stream: Stream) -> None:
        if history := self._history_of(packet):
            history.streams.discard(stream)
            if not history.streams:
                self._resize(history, -history.size)
                del self._histories[ends_of(packet)]

    def _choose_history(self, history: _UnsavedFrames, last: float) -> None:
        count = bisect_right(history.frames, last, key=_NUMBER)
        frames, history.frames = history.frames[:count], history.frames[count:]
        self._resize(history, -_size_of(frames))
        self.added += self._choose(frames)

    def _choose(self, frames: Iterable[Frame]) -> int:
        fresh = {
            frame.number: frame
            for frame in frames
            if frame.number not in self._chosen and not self._seen.get(frame.number, 0)
        }
        for number in fresh:
            self._seen.put(number, True, 0)
        self._chosen |= fresh
        self._chosen_size += _size_of(fresh.values())
        return len(fresh)

    def _resize(self, history: _UnsavedFrames, change: int) -> None:
        history.size += change
        self._history_size += change


def _size_of(frames: Iterable[Frame]) -> int:
    return sum(len(frame.data) + _FRAME_OVERHEAD for frame in frames)
