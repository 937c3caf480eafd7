"""What is known of one node's packets to another."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from netkit.core.node import NEVER
from netkit.message import Message

IN_FLIGHT = 0.5
"""How long a packet may be delayed, or take to be acted on."""
REMEMBERED = 1024


@dataclass
class HpwFlow:
    last_at: float = -NEVER
    is_whole: bool = True
    """False if the capture cut a packet short, which may hold what the flow seems to lack."""
    asked: dict[float, Message] = field(default_factory=dict)
    bad_pings: dict[float, Message] = field(default_factory=dict)
    echoes: int = 0
    unanswered: deque[Message] = field(default_factory=lambda: deque(maxlen=REMEMBERED))
    """The PINGs since the latest that came back."""
    ignored_at: list[float] = field(default_factory=list)
    """When the other node sent something else, while one more of those was overdue."""
    overdue: int = 0
    lost: int = 0
    """How many PINGs did not come back, though a later one did."""
    introduction: Message | None = None
    introduced_at: float = -NEVER
    was_connected: bool = False
    """Whether its sender, as a client, has been sent a CONNECTED."""
    has_disconnected: bool = False
    periods_unconnected: int = 0
    """For how many of its server's periods a client has been there since its latest CONNECTED."""


def remember(entries: dict[Any, Any], key: object, value: object) -> None:
    entries[key] = value
    if len(entries) > REMEMBERED:
        del entries[next(iter(entries))]
