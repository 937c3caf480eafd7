"""BeadGame's own command-line options."""

from dataclasses import dataclass

from netkit.core.settings import setting


@dataclass(frozen=True)
class BeadServerSettings:
    seed: int | None = setting(None, "Seed for the ids that it hands out.")


@dataclass(frozen=True)
class BeadClientSettings:
    room: str | None = setting(None, "The room to join first.")
