"""Caches: per-flow state that is bounded and expires, and values that are made on first use."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from math import inf
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class LruCache(Generic[K, V]):
    """Keeps its `limit` most recently stored entries, each for `lifetime` seconds.

    When it is full, closed entries make room before any other.
    """

    def __init__(self, limit: int, lifetime: float = inf) -> None:
        self._limit = limit
        self._lifetime = lifetime
        self._entries: OrderedDict[K, tuple[float, V]] = OrderedDict()
        self._closed: OrderedDict[K, V] = OrderedDict()
        self.evicted_open = 0
        """How many entries had to make room though they were not closed."""

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: K, now: float) -> V | None:
        entry = self._entries.get(key)
        return entry[1] if entry is not None and now - entry[0] <= self._lifetime else None

    def put(self, key: K, value: V, now: float) -> V | None:
        """Store `value`, and return the one that had to make room for it, if any."""
        entries = self._entries
        entries[key] = (now, value)
        entries.move_to_end(key)
        return self._evict() if len(entries) > self._limit else None

    def use(self, key: K, make: Callable[[], V]) -> V:
        """The key's value, made if need be, which becomes the most recent. It ignores lifetimes."""
        if (entry := self._entries.get(key)) is None:
            self.put(key, value := make(), 0)
            return value
        self._entries.move_to_end(key)
        return entry[1]

    def mark_closed(self, key: K) -> None:
        """Have the entry evicted first, unless another value is stored under its key."""
        if (entry := self._entries.get(key)) is not None:
            self._closed[key] = entry[1]

    def _evict(self) -> V:
        while self._closed:
            key, value = self._closed.popitem(last=False)
            if self._entries[key][1] is value:
                return self._entries.pop(key)[1]
        self.evicted_open += 1
        return self.remove_oldest()

    def remove(self, key: K) -> V | None:
        self._closed.pop(key, None)
        entry = self._entries.pop(key, None)
        return None if entry is None else entry[1]

    def remove_oldest(self) -> V:
        key, (_, value) = self._entries.popitem(last=False)
        self._closed.pop(key, None)
        return value

    def remove_expired(self, now: float) -> Iterator[V]:
        while self._entries and now - next(iter(self._entries.values()))[0] > self._lifetime:
            yield self.remove_oldest()

    def __iter__(self) -> Iterator[K]:
        return iter(self._entries)

    def values(self) -> list[V]:
        return [value for _, value in self._entries.values()]


class Memo(dict[K, V]):
    """A dict that makes each missing value from its key, and keeps it."""

    def __init__(self, make: Callable[[K], V]) -> None:
        self._make = make

    def __missing__(self, key: K) -> V:
        value = self[key] = self._make(key)
        return value
