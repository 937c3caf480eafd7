"""Finding, for each record of one direction, the key and the sequence number that open it.

Only the right pair passes a record's authentication. So a change of keys, and the place after a
gap, are found by trying, and the messages that announce them need not be in the capture.
"""

from __future__ import annotations

from enum import IntEnum
from itertools import chain, takewhile
from typing import TYPE_CHECKING, NamedTuple

from netkit.wire.tls.records import HEADER_SIZE, TAG_SIZE

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from netkit.wire.tls.ciphers import Plaintext, RecordKey

MAX_LOST_RECORDS = 65_536

_MOST_TRIALS = 4 * MAX_LOST_RECORDS
_BYTES_PER_TRIAL = 16
_BYTES_PER_COST = 2048


class Epoch(IntEnum):
    EARLY_DATA = 1
    HANDSHAKE = 2
    APPLICATION = 3


class TrialBudget:
    """Keeps the time spent on searching in proportion to a capture's size."""

    def __init__(self) -> None:
        self._left = _MOST_TRIALS

    def earn(self, size: int) -> None:
        self._left = min(self._left + size // _BYTES_PER_TRIAL, _MOST_TRIALS)

    def spend(self, size: int) -> bool:
        self._left = max(self._left - 1 - size // _BYTES_PER_COST, 0)
        return self._left > 0


class _Place(NamedTuple):
    epoch: Epoch
    key: RecordKey
    sequence: int
    is_updated: bool = False


class RecordOpener:
    def __init__(self, budget: TrialBudget) -> None:
        self.budget = budget
        self.epoch: Epoch | None = None
        self._key: RecordKey | None = None
        self.sequence = 0
        """The number of the next record, under the key that opened the last."""
        self.is_updated = False
        """Whether that key came after the application's first."""
        self._slack = 0

    def lose(self, size: int) -> None:
        """Allow for as many records as that many bytes could hold."""
        self._slack += size // (HEADER_SIZE + TAG_SIZE) + 1

    def open_next(self, record: bytes) -> Plaintext | None:
        """Open a record that follows on from the last, as nearly all do."""
        plaintext = self._key.open(record, self.sequence) if self._key else None
        if plaintext is not None:
            self.sequence, self._slack = self.sequence + 1, 0
        return plaintext

    def search(self, record: bytes, keys: Mapping[Epoch, RecordKey]) -> Plaintext | None:
        """Try the numbers that a loss allows, under the present key and those that may follow."""
        places = list(self._places(keys))
        offsets = range(1, min(self._slack, MAX_LOST_RECORDS) + 1)
        further = ((place, offset) for place in places for offset in offsets)
        afforded = takewhile(lambda _: self.budget.spend(len(record)), further)
        for place, offset in chain(((place, 0) for place in places), afforded):
            if (plaintext := place.key.open(record, place.sequence + offset)) is not None:
                self.epoch, self._key, self.is_updated = place.epoch, place.key, place.is_updated
                self.sequence, self._slack = place.sequence + offset + 1, 0
                return plaintext
        return None

    def _places(self, keys: Mapping[Epoch, RecordKey]) -> Iterator[_Place]:
        if self.epoch and self._key:
            yield _Place(self.epoch, self._key, self.sequence, self.is_updated)
        # TLS 1.2 has one epoch, whose key a renegotiation replaces.
        yield from (_Place(e, key, 0) for e, key in keys.items() if e >= (self.epoch or 0))
        latest = self._key if self.epoch is Epoch.APPLICATION else keys.get(Epoch.APPLICATION)
        for _ in range(2 if self._slack else 1):
            if latest := latest.updated if latest else None:
                yield _Place(Epoch.APPLICATION, latest, 0, is_updated=True)
