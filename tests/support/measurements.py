"""Facts for doctor to judge, as any system might yield them."""

from dataclasses import replace
from ipaddress import IPv4Address, IPv4Interface

from netkit import registry
from netkit.message import Endpoint
from netkit.net.system.firewall import Firewall
from netkit.tools.doctor.destinations import Destinations
from netkit.tools.doctor.machine import Link, Machine, Route
from netkit.tools.doctor.measurements import HERE, Count, Measurements, ProbeFlow, Side
from netkit.tools.doctor.path import Attempt, GamePath, PlayerPath

DESTINATIONS = Destinations((registry.find("snake"), registry.find("hpw")))
HOST = "192.168.1.20"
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
            (HERE, here, host, refusals or {}),
            (str(host), there, own, {}),
        )
    )
    return replace(
        Measurements(DESTINATIONS, host, *sides, counts, **figures if is_two_way else {}), **changes
    )


def attempt(outcome="open", times_ms=(1.0,) * 6, **more):
    times = times_ms if outcome == "open" else ()
    return Attempt(Endpoint(f"{HOST}:7000"), outcome, times, **{"pings": 6} | more)


def game(outcome="open", transport="udp", **more):
    """An announced game, unless `heard_at` is given."""
    group = (Endpoint("239.192.0.4:9192"),)
    facts = {"attempt": attempt(outcome), "groups": group, "heard_at": group} | more
    return GamePath("snake", transport, 7000, **facts)


def alone(here, *games, host=HOST, tcp_test="closed", refusals=None, **changes):
    route = Route(IPv4Address(host), here.routes[0].interface, here.routes[0].kind)
    side = Side(HERE, here, here.links[0], route, refusals or {})
    attempt = Attempt(Endpoint.of(host, 19192), tcp_test)
    return replace(PlayerPath(host, (route.host,), side, attempt, games, arp="present"), **changes)


def with_listener(measured, *games, hosting=None, **changes):
    measured = replace(
        measured, there=replace(measured.there, hosting=hosting or measured.there.hosting)
    )
    tcp_test = Attempt(
        Endpoint.of(str(measured.host), 19192), "closed" if measured.round_trips else "silent"
    )
    path = PlayerPath(
        str(measured.host),
        (measured.host,),
        measured.here,
        tcp_test,
        games,
        arp="present",
        measured=measured,
    )
    return replace(path, **changes)
