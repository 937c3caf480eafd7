"""Duxit's own command-line options."""

from dataclasses import dataclass

from netkit.core.settings import Factor, setting

_REAL_TIME = Factor(1.0)


@dataclass(frozen=True)
class DuxitServerSettings:
    time_scale: Factor = setting(_REAL_TIME, "Multiply every timer: 0.1 plays ten times as fast.")
    bots: int = setting(0, "Players who follow the first one into each room.", limits=(0, 5))
    seed: int | None = setting(None, "Seed for room codes, cards and bots.")


@dataclass(frozen=True)
class DuxitClientSettings:
    room: str | None = setting(None, "The room to join first.")
