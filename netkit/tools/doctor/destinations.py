"""The addresses and ports that doctor tests, each by unicast, broadcast or multicast."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from netkit.errors import UsageError
from netkit.message import BROADCAST, Endpoint
from netkit.protocol import Protocol

PORT = 19192
GROUP = "239.192.0.192"
PEER = "0.0.0.0"
"""The host that stands for the other machine in a destination."""

Delivery = Literal["unicast", "broadcast", "multicast"]
DELIVERIES: tuple[Delivery, ...] = ("unicast", "broadcast", "multicast")


def delivery_of(dst: Endpoint) -> Delivery:
    return "unicast" if dst.host == PEER else "broadcast" if dst.host == BROADCAST else "multicast"


@dataclass(frozen=True)
class Destinations:
    """The games' destinations, and doctor's own, which show whether a fault is a game's alone.

    What goes to a game's group leaves as the routing table says, as the game's would. What goes to
    doctor's own leaves by every interface.
    """

    groups: tuple[Endpoint, ...]
    ports: tuple[tuple[str, int, str], ...]
    """The game, number and transport of each port."""
    own_port: int = PORT

    @classmethod
    def of(cls, protocols: Sequence[Protocol], own_port: int = PORT) -> Self:
        groups: list[Endpoint] = []
        ports: dict[tuple[int, str], str] = {}
        for protocol in protocols:
            if protocol.discovery is None and protocol.default_port is None:
                raise UsageError(
                    f"{protocol.name} has no port or group to test; a profile gives them"
                    " as ports and under [discovery]"
                )
            for group in protocol.discovery.addresses if protocol.discovery else ():
                groups.append(group)
                ports[group.port, "udp"] = protocol.name
            if protocol.default_port is not None:
                ports[protocol.default_port, protocol.transport] = protocol.name
        if game := ports.get((own_port, "udp")):
            raise UsageError(f"{game} uses port {own_port}; give doctor another with --port")
        named = tuple((game, port, transport) for (port, transport), game in ports.items())
        return cls(tuple(dict.fromkeys(groups)), named, own_port)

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
