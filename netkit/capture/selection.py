"""The frames that a filtered decode saves, so that its messages can be decoded again."""

import marshal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING
from weakref import finalize

from netkit.core.cache import LruCache
from netkit.errors import CannotRunError
from netkit.message import Endpoint, Frame, Message, Packet, Stream, ends_of

if TYPE_CHECKING:
    from sqlite3 import Connection

MAX_HELD = 2**30
"""The disk space for frames of live traffic that wait. A file's need no more than its own size."""

_PAGE_SIZE, _BATCH_SIZE = 4096, 256
_CHOSEN = 0
"""The `history` of a frame that is to be saved. Any other frame waits for a match in its own."""
_SCHEMA = f"""
    PRAGMA page_size = {_PAGE_SIZE};
    CREATE TABLE frames (number INTEGER PRIMARY KEY, history INTEGER, frame BLOB);
    CREATE INDEX by_history ON frames (history, number);
"""


class FrameSelection:
    """The chosen frames, and the history of connections whose streams have `needs_history`."""

    def __init__(self, *, is_live: bool) -> None:
        """Unless it `is_live`, a frame waits for those that may yet be saved before it."""
        self._is_live = is_live
        self._histories: dict[frozenset[Endpoint], tuple[int, set[Stream]]] = {}
        self._serials = count(_CHOSEN + 1)
        self._saved: LruCache[int, bool] = LruCache(8192)
        self._has_chosen = False
        self.added = 0
        """How many frames were chosen only for the sake of later ones."""

    def select(
        self, packets: Sequence[Packet], messages: Iterable[Message]
    ) -> Iterator[list[Frame]]:
        """Batches of frames to save now, given the next packets and their messages that match."""
        with self._using_store() as store:
            for packet in packets:
                if packet.stream is not None and packet.stream.needs_history:
                    self._hold(packet, packet.stream)
            needed: dict[int, int] = {}
            for packet in (message.packet for message in messages):
                self._has_chosen = True
                self._add("REPLACE", _CHOSEN, packet.frames)
                if packet.stream and (history := self._histories.get(ends_of(packet))):
                    numbers = (packet.frame or 0, *(frame.number for frame in packet.frames))
                    needed[history[0]] = max(needed.get(history[0], 0), *numbers)
            choose = f"UPDATE frames SET history = {_CHOSEN} WHERE history = ? AND number <= ?"
            self.added += store.executemany(choose, needed.items()).rowcount
            for packet in packets if self._histories else ():
                if packet.stream and (packet.ends_stream or not packet.stream.needs_history):
                    self._forget(packet, packet.stream)
        return self.take() if self._is_live or not self._histories else iter(())

    def take(self) -> Iterator[list[Frame]]:
        """Batches of the chosen frames that have not been saved, in order."""
        chosen = f"FROM frames WHERE history = {_CHOSEN}"
        while self._has_chosen:
            with self._using_store() as store:
                rows = store.execute(f"SELECT frame {chosen} ORDER BY number LIMIT {_BATCH_SIZE}")
                frames = [Frame(*marshal.loads(row[0])) for row in rows]
                self._has_chosen = len(frames) == _BATCH_SIZE
                store.executemany(f"DELETE {chosen} AND number = ?", [(f.number,) for f in frames])
            for frame in frames:
                self._saved.put(frame.number, True, 0)
            yield frames

    @cached_property
    def _store(self) -> "Connection":
        """A database with no name is a private file, which goes however the process ends."""
        import sqlite3

        store = sqlite3.connect("", check_same_thread=False)
        finalize(self, store.close)
        store.executescript(_SCHEMA)
        if self._is_live:
            store.execute(f"PRAGMA max_page_count = {MAX_HELD // _PAGE_SIZE}")
        return store

    @contextmanager
    def _using_store(self) -> Iterator["Connection"]:
        try:
            with self._store as store:
                yield store
        except self._store.OperationalError as error:
            limit = f", or they are over {MAX_HELD // 2**20:,} MiB" if self._is_live else ""
            raise CannotRunError(
                f"cannot hold the frames that a later match may need: {error}{limit};"
                " name another folder in TMPDIR, or save with no filter"
            ) from None

    def _hold(self, packet: Packet, stream: Stream) -> None:
        serial, streams = self._histories.setdefault(ends_of(packet), (next(self._serials), set()))
        streams.add(stream)
        self._add("IGNORE", serial, packet.frames)

    def _forget(self, packet: Packet, stream: Stream) -> None:
        if history := self._histories.get(ends_of(packet)):
            serial, streams = history
            streams.discard(stream)
            if not streams:
                self._store.execute("DELETE FROM frames WHERE history = ?", (serial,))
                del self._histories[ends_of(packet)]

    def _add(self, on_conflict: str, history: int, frames: Iterable[Frame]) -> None:
        rows = [
            (f.number, marshal.dumps((f.number, f.time_ns, f.link_type, f.data, f.wire_length)))
            for f in frames
            if not self._saved.get(f.number, 0)
        ]
        self._store.executemany(
            f"INSERT OR {on_conflict} INTO frames VALUES (?, {history}, ?)", rows
        )
