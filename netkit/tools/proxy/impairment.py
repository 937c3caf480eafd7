"""What a bad network does to each payload. No I/O, and no clock."""

from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from netkit.message import Fields

Direction = Literal["to-server", "to-client"]
DIRECTIONS: tuple[Direction, ...] = ("to-server", "to-client")


class Effect(NamedTuple):
    dropped: bool = False
    duplicated: bool = False
    reordered: bool = False
    flipped_bit: int | None = None
    delay: float = 0.0

    def applied_to(self, payload: bytes) -> list[bytes]:
        """Return the datagrams to send in place of the payload."""
        if self.flipped_bit is not None:
            offset, bit = divmod(self.flipped_bit, 8)
            damaged = bytearray(payload)
            damaged[offset] ^= 1 << bit
            payload = bytes(damaged)
        return [] if self.dropped else [payload, payload] if self.duplicated else [payload]

    def record(self) -> Fields:
        """Return the effects that apply, for JSON."""
        happened: Fields = {
            name: True for name in ("dropped", "duplicated", "reordered") if getattr(self, name)
        }
        if self.flipped_bit is not None:
            happened["corrupted_byte"] = self.flipped_bit // 8
        if self.delay:
            happened["delay_ms"] = round(self.delay * 1000, 3)
        return happened

    def __str__(self) -> str:
        wording = {"corrupted_byte": "byte {} corrupted", "delay_ms": "delayed {:.1f} ms"}
        return ", ".join(wording.get(name, name).format(n) for name, n in self.record().items())


UNTOUCHED = Effect()
DROPPED = Effect(dropped=True)


@dataclass(frozen=True)
class Impairment:
    """Rates are percentages, and times are seconds."""

    loss: float = 0.0
    duplicate: float = 0.0
    reorder: float = 0.0
    corrupt: float = 0.0
    delay: float = 0.0
    jitter: float = 0.0
    directions: tuple[Direction, ...] = DIRECTIONS
    seed: int = 0

    @property
    def needs_datagrams(self) -> bool:
        return any((self.loss, self.duplicate, self.reorder, self.corrupt))

    @property
    def is_random(self) -> bool:
        return self.needs_datagrams or self.jitter > 0

    def __bool__(self) -> bool:
        return self.is_random or self.delay > 0

    def rng_for(self, client_number: int, direction: Direction) -> Random | None:
        """Each flow has its own generator, so that it does not matter how the flows interleave."""
        is_impaired = self and direction in self.directions
        return Random(f"{self.seed} {client_number} {direction}") if is_impaired else None

    def draw(self, rng: Random, size: int) -> Effect:
        # Always six draws, so that changing one rate leaves the other effects as they were.
        loss, duplicate, reorder, corrupt, place, spread = (rng.random() for _ in range(6))
        if 100 * loss < self.loss:
            return DROPPED
        return Effect(
            duplicated=100 * duplicate < self.duplicate,
            reordered=100 * reorder < self.reorder,
            flipped_bit=int(place * 8 * size) if size and 100 * corrupt < self.corrupt else None,
            delay=max(self.delay + (2 * spread - 1) * self.jitter, 0.0),
        )
