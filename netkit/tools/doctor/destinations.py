"""The addresses and ports that doctor tests, each by unicast, broadcast or multicast."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from netkit.errors import UsageError
from netkit.message import BROADCAST, Endpoint
from netkit.protocol import Protocol

PORT = 19192
GROUP = "239.192.0.192"
PEER = "0.0.0.0"
"""The host that stands for the other machine in a destination."""

Delivery = Literal["unicast", "broadcast", "multicast"]
DELIVERIES: tuple[Delivery, ...] = ("unicast", "broadcast", "multicast")
IN_WORDS = {"unicast": "one-to-one traffic", "broadcast": "broadcast", "multicast": "multicast"}


def delivery_of(dst: Endpoint) -> Delivery:
    return "unicast" if dst.host == PEER else "broadcast" if dst.host == BROADCAST else "multicast"


def announced_at(game: Protocol) -> tuple[Endpoint, ...]:
    return game.discovery.addresses if game.discovery and game.discovery.announces else ()


@dataclass(frozen=True)
class Destinations:
    """The games' destinations, and doctor's own, which show whether a fault is a game's alone.

    A game's group and its port are tested apart, so that no game hears a probe: the group on
    doctor's port, by the routing table, and the port by unicast, while doctor holds it.
    """

    games: tuple[Protocol, ...]
    own_port: int = PORT

    def __post_init__(self) -> None:
        for game, port, transport in self.ports:
            if (port, transport) == (self.own_port, "udp"):
                raise UsageError(f"{game} uses port {port}; give doctor another with --port")

    @cached_property
    def announced_at(self) -> list[Endpoint]:
        return list(dict.fromkeys(each for game in self.games for each in announced_at(game)))

    @cached_property
    def ports(self) -> list[tuple[str, int, str]]:
        """The game, number and transport of each port."""
        ports: dict[tuple[int, str], str] = {}
        for game in self.games:
            ports |= {(group.port, "udp"): game.name for group in announced_at(game)}
            if game.default_port is not None:
                ports[game.default_port, game.transport] = game.name
        return [(name, port, transport) for (port, transport), name in ports.items()]

    @cached_property
    def groups(self) -> list[Endpoint]:
        """The games' groups, with no port."""
        addresses = (each for g in self.games if g.discovery for each in g.discovery.addresses)
        return list(dict.fromkeys(Endpoint.of(each.host, 0) for each in addresses))

    def on_the_wire(self, group: Endpoint) -> Endpoint:
        return Endpoint.of(group.host, self.own_port)

    @property
    def unicasts(self) -> list[Endpoint]:
        return [Endpoint.of(PEER, port) for _, port, transport in self.ports if transport == "udp"]

    @property
    def own_unicast(self) -> Endpoint:
        return Endpoint.of(PEER, self.own_port)

    @property
    def own_groups(self) -> list[Endpoint]:
        return [Endpoint.of(BROADCAST, self.own_port), Endpoint.of(GROUP, self.own_port)]

    @cached_property
    def all(self) -> list[Endpoint]:
        return [self.own_unicast, *self.own_groups, *self.unicasts, *self.groups]
