"""The state that the causes in `settings` and `traffic` share: what is still unexplained."""

from collections.abc import Iterable
from ipaddress import IPv4Network
from typing import NamedTuple

from netkit.tools.doctor import fixes
from netkit.tools.doctor.finding import Fix
from netkit.tools.doctor.measurements import Direction, Measurements, ProbeFlow, Side


class Viewpoint(NamedTuple):
    """The measurements as one of the two machines sees them."""

    side: Side
    other: Side
    sending: Direction
    receiving: Direction

    def open_firewall(self, ports: Iterable[int] = ()) -> Fix:
        """Open this side's firewall to the other."""
        link, peer = self.side.link, self.other.link
        peers = IPv4Network(peer.address.ip if peer else "0.0.0.0")
        if link and peer and link.reaches(peer.address.ip):
            peers = link.address.network
        opening = fixes.Opening(peers, "udp", tuple(ports))
        return fixes.open_firewall(self.side.machine, self.side.name, link, [opening])

    @property
    def firewall_note(self) -> str:
        firewall = self.side.machine.firewall
        return f"; {self.side.name} runs {firewall.name}" if firewall.is_on else ""


class Diagnosis:
    """Each dead flow is explained once, so a symptom is not listed beside its cause."""

    def __init__(self, measured: Measurements, needed: Iterable[ProbeFlow]) -> None:
        """Only the `needed` flows are symptoms: what no game uses may well be dead."""
        self.measured, self.here, self.there = measured, measured.here, measured.there
        self.unexplained = [flow for flow in needed if measured.is_dead(flow)]
        self.group_flows = [flow for flow in measured.counts if flow.delivery != "unicast"]
        self.views = (
            Viewpoint(self.there, self.here, "in", "out"),
            Viewpoint(self.here, self.there, "out", "in"),
        )

    def explain(self, flows: Iterable[ProbeFlow]) -> list[ProbeFlow]:
        """Mark these flows as explained, and return those that were still unexplained."""
        explained = [flow for flow in flows if flow in self.unexplained]
        self.unexplained = [flow for flow in self.unexplained if flow not in explained]
        return explained

    def explain_dead_groups(self) -> bool:
        """If no broadcast or multicast works, explain all of it, and return whether any was new."""
        flows = self.group_flows
        return not any(map(self.measured.works, flows)) and bool(self.explain(flows))
