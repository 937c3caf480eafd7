"""Causes in one machine's own settings, which plain `doctor` and `doctor HOST` both report."""

from netkit.net.system.adapters import Guest
from netkit.tools.doctor import fixes
from netkit.tools.doctor.destinations import Destinations, delivery_of
from netkit.tools.doctor.finding import Finding, Fix, Verdict
from netkit.tools.doctor.machine import Link, Machine, Port

_NO_ADDRESS = "no interface but loopback is up with an IPv4 address"
NO_NETWORK = Finding(
    "no_network", "fail", _NO_ADDRESS, Fix("Plug in the cable, or join the Wi-Fi.")
)


def in_guest(subject: str, guest: Guest, verdict: Verdict) -> Finding:
    if guest == "Docker":
        detail = (
            f"{subject} is a container behind a bridge, which broadcast and multicast do not cross"
        )
        return Finding("container", verdict, detail, leave_guest(guest))
    detail = f"{subject} is a {guest} guest, whose address only its own host can reach"
    return Finding("nat", verdict, detail, leave_guest(guest))


def leave_guest(guest: Guest | None) -> Fix:
    ways = {
        "Docker": "`docker run --network host`",
        "WSL2": "`networkingMode=mirrored` in .wslconfig",
        "VirtualBox": "a bridged adapter",
    }
    way = ways[guest] if guest else ", ".join(f"{way} for {name}" for name, way in ways.items())
    return Fix(
        f"Put the guest on the LAN itself: {way}. Or forward the game's port, and give out the"
        " address of the guest's host."
    )


def no_lease(machine: Machine, where: str, link: Link, verdict: Verdict) -> Finding:
    detail = f"{link} on {where} made up its address, {link.address.ip}: DHCP did not answer"
    return Finding("no_dhcp", verdict, detail, fixes.renew_address(machine, where, link))


def judge_port(machine: Machine, where: str, port: Port, destinations: Destinations) -> Finding:
    facts = {"port": port.number, "protocol": port.game, "holder": port.holder}
    subject = f"{port.transport.upper()} port {port.number} ({port.game})"
    if port.state == "free":
        return Finding("port", "pass", f"{subject} is free", facts=facts)
    held = f"{subject} on {where} is held by {port.holder or 'a program that cannot be named'}"
    if port.state == "shared":
        return Finding("port", "pass", f"{held}, which shares it", facts=facts)
    fix = fixes.find_holder(machine, where, port)
    if port.state == "busy":
        return Finding("port", "unknown", f"{held}, which may be the game", fix, facts)
    if port.state == "narrow":
        detail = f"{held} on one address only, where no broadcast or multicast arrives"
        return Finding("port", "warn", detail, Fix("Have that program bind 0.0.0.0."), facts)
    # A multicast port is meant to be shared. A game may well keep any other to itself.
    is_for_all = any(
        g.port == port.number and delivery_of(g) == "multicast" for g in destinations.announced_at
    )
    detail = f"{held}, which does not share it, so no other program can listen there"
    return Finding("port", "fail" if is_for_all else "warn", detail, fix, facts)
