"""What one round of probes between two doctors measured."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import Literal, NamedTuple

from netkit.message import Endpoint
from netkit.tools.doctor.destinations import Delivery, Destinations, delivery_of
from netkit.tools.doctor.hosting import Hosting
from netkit.tools.doctor.machine import Link, Machine, Route
from netkit.tools.doctor.probing.report import Refusal

Direction = Literal["out", "in"]
DIRECTIONS: tuple[Direction, ...] = ("out", "in")
HERE = "this machine"

_CHANCE = 0.002
"""Below this, a flow's silence is not put down to bad luck."""


class ProbeFlow(NamedTuple):
    dst: Endpoint
    direction: Direction

    @property
    def delivery(self) -> Delivery:
        return delivery_of(self.dst)


class Count(NamedTuple):
    sent: int
    received: int

    @property
    def loss(self) -> float:
        return 1 - self.received / self.sent if self.sent else 0.0


@dataclass(frozen=True)
class Side:
    name: str
    machine: Machine
    link: Link | None
    """The interface that faces the other side."""
    route: Route | None
    """The route to the other side, if known."""
    refusals: dict[str, Refusal] = field(default_factory=dict)
    peer_macs: tuple[str, ...] = ()
    """The MAC addresses that answered it for the other side's address, the one in use first."""
    hosting: Hosting = field(default_factory=Hosting)


@dataclass(frozen=True)
class Measurements:
    destinations: Destinations
    host: IPv4Address
    here: Side
    there: Side
    counts: dict[ProbeFlow, Count] = field(default_factory=dict)
    """The counts of the flows that could be tested."""
    round_trips: tuple[float, ...] = ()
    routers: int | None = None
    largest_whole: int | None = None
    largest_in_fragments: int | None = None
    outages: dict[tuple[Delivery, Direction], float] = field(default_factory=dict)
    """What stopped during a watch, and after how many seconds."""

    def is_own(self, flow: ProbeFlow) -> bool:
        return flow.dst.port == self.destinations.own_port

    def flows(
        self, delivery: Delivery | None = None, direction: Direction | None = None
    ) -> list[ProbeFlow]:
        return [
            flow
            for flow in self.counts
            if delivery in (None, flow.delivery) and direction in (None, flow.direction)
        ]

    def works(self, flow: ProbeFlow) -> bool:
        return flow in self.counts and self.counts[flow].received > 0

    def sum_of(self, flows: Iterable[ProbeFlow]) -> Count:
        counts = [self.counts[flow] for flow in flows]
        return Count(sum(each.sent for each in counts), sum(each.received for each in counts))

    def total(self, delivery: Delivery, direction: Direction) -> Count:
        """Add up the counts of the flows that work at all."""
        return self.sum_of(filter(self.works, self.flows(delivery, direction)))

    def is_dead(self, flow: ProbeFlow) -> bool:
        """Whether a flow is silent for longer than the loss on other flows accounts for."""
        loss = max(
            self.total(delivery, flow.direction).loss for delivery in ("unicast", flow.delivery)
        )
        sent, received = self.counts[flow]
        return not received and sent >= 3 and loss**sent < _CHANCE
