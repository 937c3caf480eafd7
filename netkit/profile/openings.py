"""The first segments of streams that may or may not be a game's."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import cast

from netkit.core.cache import LruCache
from netkit.core.node import NEVER
from netkit.message import Packet, Stream

_MAX_STREAMS = 32
_MAX_BYTES = 2**20
_MAX_PACKETS = 1024


@dataclass
class _Opening:
    packets: list[Packet] = field(default_factory=list)
    data: bytearray = field(default_factory=bytearray)


class Openings:
    """Almost any bytes read as the start of a long message, so only a whole one is evidence.

    `fits` judges the first message in a packet, and gives None if that is unfinished.
    """

    def __init__(self, fits: Callable[[Packet], bool | None]) -> None:
        self._fits = fits
        self._openings: LruCache[Stream | None, _Opening] = LruCache(_MAX_STREAMS, NEVER)

    def convinces(self, packet: Packet) -> bool:
        """Whether a message ends in this packet. If so, `take` has the packets that began it."""
        opening = self._openings.remove(packet.stream)
        if not packet.payload:
            return False
        if opening is not None:
            opening.data += packet.payload
            joined = self._fits(replace(packet, payload=cast(bytes, opening.data)))
            if joined:
                self._openings.put(packet.stream, opening, 0)
                return True
            is_too_long = len(opening.data) > _MAX_BYTES or len(opening.packets) >= _MAX_PACKETS
            opening = None if joined is False or is_too_long else opening
        alone = self._fits(packet)  # a capture may begin inside a message
        if not alone and (opening is not None or alone is None):
            opening = opening or _Opening(data=bytearray(packet.payload))
            opening.packets.append(packet)
            self._openings.put(packet.stream, opening, 0)
        return bool(alone)

    def take(self, stream: Stream | None) -> list[Packet]:
        opening = self._openings.remove(stream)
        return [] if opening is None else opening.packets
