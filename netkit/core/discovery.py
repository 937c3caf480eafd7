"""How servers are found, and what they say about themselves."""

from dataclasses import dataclass, field

from netkit.message import Endpoint, Fields


@dataclass(frozen=True)
class Discovery:
    """How a protocol's servers are found on a LAN."""

    addresses: tuple[Endpoint, ...]
    """Where announcements and queries belong."""
    period: float
    query: bytes | None = None
    game_port_answers: bool = False
    """Whether a query for one server goes to its game port, and not to the discovery port."""
    strays: tuple[Endpoint, ...] = ()
    """Where else real programs announce, unheard by clients that follow the protocol."""


@dataclass(frozen=True)
class Game:
    """What a server says about itself."""

    protocol: str
    endpoint: Endpoint
    name: str
    player_count: int | None = None
    players: tuple[str, ...] = ()
    joinable: bool | None = None
    setup: str = ""
    """`details` in a few words."""
    details: Fields = field(default_factory=dict)
    notes: tuple[str, ...] = ()
