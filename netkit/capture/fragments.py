"""IPv4 and IPv6 fragment reassembly."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from netkit.capture.omissions import Omissions
from netkit.core.cache import LruCache
from netkit.message import Frame

MAX_PENDING_DATAGRAMS = 1024
MAX_PENDING_BYTES = 16 * 2**20
LIFETIME = 30.0
"""Seconds, as in Linux. Identifiers are reused, so an old fragment must not join a new datagram."""

_MAX_FRAGMENTS = 2048


@dataclass
class _PartialDatagram:
    frames: list[Frame] = field(default_factory=list)
    pieces: dict[int, bytes] = field(default_factory=dict)  # by offset
    size: int | None = None
    held: int = 0
    is_duplicate: bool = False

    def assemble(self) -> bytes | None:
        if self.size is None or self.held < self.size:
            return None
        whole = bytearray()
        for offset, piece in sorted(self.pieces.items()):
            if offset > len(whole):
                return None
            whole += piece[len(whole) - offset :]
        return bytes(whole[: self.size]) if len(whole) >= self.size else None


class Defragmenter:
    def __init__(self, omissions: Omissions) -> None:
        self._omissions = omissions
        self._pending: LruCache[Hashable, _PartialDatagram] = LruCache(
            MAX_PENDING_DATAGRAMS, LIFETIME
        )
        self._completed: LruCache[Hashable, bytes] = LruCache(64, LIFETIME)
        self._held = 0

    def add(
        self, key: Hashable, offset: int, piece: bytes, is_last: bool, frames: Sequence[Frame]
    ) -> tuple[bytes, list[Frame]] | None:
        """The datagram and the frames that carried it, if this fragment completes it."""
        now = (frames[-1].time_ns or 0) / 1e9
        for expired in self._pending.remove_expired(now):
            self._abandon(expired)
        datagram = self._pending.get(key, now)
        if datagram is None:
            earlier = self._completed.get(key, now)
            datagram = _PartialDatagram(
                is_duplicate=bool(earlier and earlier.startswith(piece, offset))
            )
            if evicted := self._pending.put(key, datagram, now):
                self._abandon(evicted)

        if is_last:
            datagram.size = offset + len(piece)
        if offset not in datagram.pieces or len(piece) > len(datagram.pieces[offset]):
            datagram.pieces[offset] = piece
            size = sum(len(frame.data) for frame in frames)
            datagram.frames += frames
            datagram.held += size
            self._held += size

        whole = datagram.assemble()
        if whole is not None:
            self._pending.remove(key)
            self._held -= datagram.held
            self._completed.put(key, whole, now)
            return whole, datagram.frames
        if len(datagram.frames) > _MAX_FRAGMENTS:
            self._pending.remove(key)
            self._abandon(datagram)
        while self._held > MAX_PENDING_BYTES:
            self._abandon(self._pending.remove_oldest())
        return None

    def finish(self) -> None:
        while self._pending:
            self._abandon(self._pending.remove_oldest())

    def _abandon(self, datagram: _PartialDatagram) -> None:
        self._held -= datagram.held
        if not datagram.is_duplicate:
            first = datagram.frames[0].number
            self._omissions.add("IP datagram", "left out, with fragments missing", first)
