"""The messages and frames that have been read, in pages on disk."""

import pickle
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter
from typing import NamedTuple

from netkit.core.cache import LruCache
from netkit.message import Frame
from netkit.tools.watch.scratch import ScratchFiles, StoredBlock
from netkit.tools.watch.stored import Forms, MessageEntry, StoredMessage

PAGE_LENGTH = 256

_PAGE_SIZE = 2**19
_CACHED_PAGES = 12
_FRAME_PARTS = attrgetter("number", "time_ns", "link_type", "data", "wire_length")


class HistoryLimit(NamedTuple):
    messages: float = inf
    size: float = inf
    """The bytes on disk."""


LIVE_LIMIT = HistoryLimit(1_000_000, 2**30)


class Portion(NamedTuple):
    """The next of what has been read."""

    frames: Sequence[Frame]
    entries: Sequence[MessageEntry]
    checkpoint: bytes | None
    """The dashboard's state before it. The first portion has one."""

    @property
    def size(self) -> int:
        sizes = [len(each.data) for each in self.frames]
        return sum(sizes) + sum(len(each.excerpt[0]) for each in self.entries)


@dataclass(eq=False)
class HistoryPage:
    start: int
    """The index of its first message. A page of unrecognised frames has none."""
    end: int
    checkpoint: StoredBlock | None
    last_moment: float
    last_frame: int
    """The highest frame number of any message so far."""
    first_frame: float = inf
    """The lowest of its own. A message that was held back comes after later frames' messages."""
    blocks: list[StoredBlock] = field(default_factory=list)
    """Its messages and its frames, once it is full."""

    @property
    def size(self) -> int:
        return sum(each.size for each in (self.checkpoint, *self.blocks) if each)


class MessageHistory:
    """Messages are indexed from 0. Past the limit the oldest go, and no index changes."""

    def __init__(self, scratch: ScratchFiles, forms: Forms, limit: HistoryLimit) -> None:
        self._scratch, self._forms, self._limit = scratch, forms, limit
        self.pages: list[HistoryPage] = []
        self._cache: LruCache[HistoryPage, list[StoredMessage]] = LruCache(_CACHED_PAGES)
        self._messages: list[StoredMessage] = []  # of the last page
        self._frames: list[Frame] = []
        self._page_size = self._size = 0
        self.start = self.end = self.problem_count = 0
        self.origin: float | None = None
        """When the capture began, or else the time of the first message."""

    def __getitem__(self, index: int) -> StoredMessage:
        page = self.pages[self.page_number(index)]
        return self.messages(page)[index - page.start]

    def add(self, portion: Portion) -> None:
        if portion.checkpoint or len(self._messages) >= PAGE_LENGTH or self._page_size > _PAGE_SIZE:
            self._begin_page(portion.checkpoint)
        page = self.pages[-1]
        self._frames += portion.frames
        self._page_size += portion.size
        for message in map(self._forms.message_of, portion.entries):
            self._messages.append(message)
            page.last_moment = message.entry.moment
            frame = message.packet.frame or 0
            page.first_frame, page.last_frame = (
                min(page.first_frame, frame),
                max(page.last_frame, frame),
            )
            self.problem_count += bool(message.problems and message.faults)
            if self.origin is None:
                self.origin = message.recorded_time if message.origin is None else message.origin
        page.end = self.end = self.end + len(portion.entries)

    def page_number(self, index: int) -> int:
        """The place in `pages` of the one with that message."""
        return max(bisect_right(self.pages, index, key=attrgetter("start")) - 1, 0)

    def messages(self, page: HistoryPage) -> list[StoredMessage]:
        if not page.blocks:
            return self._messages
        if (messages := self._cache.get(page, 0)) is None:
            entries = map(MessageEntry._make, pickle.loads(page.blocks[0].read()))
            messages = list(map(self._forms.message_of, entries))
        self._cache.put(page, messages, 0)
        return messages

    def frames(self) -> Iterator[tuple[list[Frame], float]]:
        """The frames that are held now, in batches, each with the share that has been given."""
        pages = list(self.pages)
        for number, page in enumerate(pages, 1):
            if not page.blocks:
                yield list(self._frames), 1.0
            elif not page.blocks[1].file.closed:  # as it is if the page has gone meanwhile
                parts = pickle.loads(page.blocks[1].read())
                yield [Frame(*each) for each in parts], number / len(pages)

    def index_at(self, moment: float) -> int:
        """The last message by that moment, or else the first."""
        after = self._first_above(moment, attrgetter("last_moment"), lambda m: m.entry.moment)
        return max(after - 1, self.start)

    def index_of_frame(self, number: int) -> int:
        """The first message in that frame or a later one, or else `end`."""
        return self._first_above(
            number - 1, attrgetter("last_frame"), lambda m: m.packet.frame or 0
        )

    def _first_above(
        self,
        value: float,
        of_page: Callable[[HistoryPage], float],
        of_message: Callable[[StoredMessage], float],
    ) -> int:
        for page in self.pages[bisect_right(self.pages, value, key=of_page) :]:
            for index, message in enumerate(self.messages(page), page.start):
                if of_message(message) > value:
                    return index
        return self.end

    def _begin_page(self, checkpoint: bytes | None) -> None:
        moment, frame = -inf, 0
        if self.pages:
            full = self.pages[-1]
            entries = [tuple(each.entry) for each in self._messages]
            for content in (entries, list(map(_FRAME_PARTS, self._frames))):
                full.blocks.append(self._scratch.write(pickle.dumps(content)))
            self._cache.put(full, self._messages, 0)
            self._size += full.size
            moment, frame = full.last_moment, full.last_frame
        block = self._scratch.write(checkpoint) if checkpoint else None
        self.pages.append(HistoryPage(self.end, self.end, block, moment, frame))
        self._messages, self._frames, self._page_size = [], [], 0
        self._trim()

    def _trim(self) -> None:
        """The oldest page that stays must have a checkpoint."""
        while kept := next((n for n, p in enumerate(self.pages) if n and p.checkpoint), 0):
            oldest = self.pages[kept]
            if self.end - oldest.start < self._limit.messages and self._size <= self._limit.size:
                return
            self._size -= sum(page.size for page in self.pages[:kept])
            del self.pages[:kept]
            self.start = oldest.start
            assert oldest.checkpoint is not None
            self._scratch.release_before(oldest.checkpoint)
