"""What `learn` found in a capture, and what it left."""

from dataclasses import dataclass, field
from pathlib import Path

from netkit.errors import DamagedCaptureError
from netkit.tools.learn.groups import LearntService


@dataclass
class Unexplained:
    carrier: str
    port: int | None
    count: int
    unit: str
    reason: str


@dataclass
class Learning:
    services: list[LearntService] = field(default_factory=list)
    unexplained: list[Unexplained] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    decoded: int = 0
    """The messages that the profile gives."""
    with_problems: int = 0
    remarks: list[str] = field(default_factory=list)
    damage: DamagedCaptureError | None = None

    def leave(self, carrier: str, port: int | None, count: int, unit: str, reason: str) -> None:
        if count:
            self.unexplained.append(Unexplained(carrier, port, count, unit, reason))
