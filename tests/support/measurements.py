"""Facts for doctor to judge, as any system might yield them."""

from dataclasses import replace
from ipaddress import IPv4Address, IPv4Interface

from netkit import registry
from netkit.net.system.firewall import Firewall
from netkit.tools.doctor.destinations import Destinations
from netkit.tools.doctor.machine import Link, Machine, Route
from netkit.tools.doctor.measurements import Count, Measurements, ProbeFlow, Side

DESTINATIONS = Destinations.of([registry.find("snake"), registry.find("hpw")])
PLATFORMS = ("linux", "darwin", "win32")
ADAPTERS = {"linux": "eth0", "darwin": "en0", "win32": "Ethernet 2"}
FIREWALLS = {"linux": "ufw", "darwin": "the macOS firewall", "win32": "Windows Firewall"}


def link(name, address, kind="LAN", **more):
    return Link(name, kind, IPv4Interface(address), **more)


def routes(interface, kind="LAN"):
    return tuple(Route(IPv4Address(h), interface, kind) for h in ("239.192.0.4", "255.255.255.255"))


def machine(platform, address="192.168.1.10/24", *, firewall_on=False, adapter=None, **changes):
    name = ADAPTERS[platform]
    firewall = Firewall(FIREWALLS[platform], firewall_on)
    links = (link(name, address, **adapter or {}),)
    return replace(Machine(platform, links, routes(name), (), firewall), **changes)


def measurements(here, there, lost=lambda flow: 0, refusals=None, **changes):
    """`lost` gives the share of a flow that does not arrive; `refusals` are this machine's."""
    host, own = there.links[0].address.ip, here.links[0].address.ip
    counts = {}
    for flow in (ProbeFlow(dst, way) for dst in DESTINATIONS.all for way in ("out", "in")):
        sent = 100 if flow.dst == DESTINATIONS.own_unicast else 10
        counts[flow] = Count(sent, round(sent * (1 - lost(flow))))
    is_two_way = all(
        counts[ProbeFlow(DESTINATIONS.own_unicast, way)].received for way in ("out", "in")
    )
    figures = {"round_trips": (0.001,), "largest_whole": 1472, "largest_in_fragments": 65507}
    sides = (
        Side(name, each, each.links[0], Route(peer, each.links[0].name, "LAN"), refused)
        for name, each, peer, refused in (
            ("this machine", here, host, refusals or {}),
            (str(host), there, own, {}),
        )
    )
    return replace(
        Measurements(DESTINATIONS, host, *sides, counts, **figures if is_two_way else {}), **changes
    )


def silence(here, host="192.168.1.20", refusals=None, **changes):
    route = Route(IPv4Address(host), here.routes[0].interface, "LAN")
    side = Side("this machine", here, here.links[0], route, refusals or {})
    return Measurements(DESTINATIONS, IPv4Address(host), side, None, **changes)
