"""How servers are found, and what they say about themselves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

from netkit.message import BROADCAST, Endpoint, Fields, counted

_QUERY_PERIOD = 1.5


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
    announces: bool = True
    """If not, servers only answer the query, on their game port, and nobody else listens there."""
    follow_up: Callable[[bytes], bytes | None] = lambda reply: None
    """The query to send next, if a reply is only a challenge."""
    stream_query: Callable[[Endpoint], bytes] | None = None
    """What to send on a TCP connection to a server's game port, to be told about its game."""

    @classmethod
    def by_query(
        cls,
        query: bytes,
        ports: Iterable[int],
        follow_up: Callable[[bytes], bytes | None] = lambda reply: None,
    ) -> Self:
        """For servers that announce nothing, and answer a broadcast to their usual ports."""
        addresses = tuple(Endpoint.of(BROADCAST, port) for port in ports)
        return cls(
            addresses,
            _QUERY_PERIOD,
            query,
            game_port_answers=True,
            announces=False,
            follow_up=follow_up,
        )

    @property
    def group(self) -> Endpoint | None:
        """Its multicast group, unless it only broadcasts."""
        return next((each for each in self.addresses if each.host != BROADCAST), None)

    def moved_to(self, group: Endpoint | None) -> dict[Endpoint, Endpoint]:
        """Each of its addresses, and the group that stands in for it."""
        return dict.fromkeys(self.addresses, group) if group else {}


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

    @property
    def facts(self) -> list[str]:
        """Its players and its setup, as far as they are known."""
        players = "" if self.player_count is None else counted(self.player_count, "player")
        return list(filter(None, [players, self.setup]))
