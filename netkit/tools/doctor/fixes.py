"""The command that mends each fault, on each system. doctor prints them and never runs them."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import NamedTuple

from netkit.message import BROADCAST
from netkit.net.system.firewall import MAC_FIREWALL, Firewall
from netkit.net.system.nftables import Chain
from netkit.net.system.shell import powershell_quoted
from netkit.net.system.windows_firewall import RULE_GUID, BlockRule
from netkit.tools.doctor.finding import Fix
from netkit.tools.doctor.machine import Link, Machine, Port, Route

_ADMINISTRATOR = "in an Administrator PowerShell"
_REMOVAL = "Get-NetFirewallRule -Name '*{}*' | where Action -eq Block | Remove-NetFirewallRule"


def routes(machine: Machine, where: str, wrong: Iterable[Route], link: Link) -> Fix:
    commands = (command for route in wrong for command in _reroute(machine, route, link))
    shell = f"{_ADMINISTRATOR}, " if machine.platform == "win32" else ""
    return Fix(f"On {where}, {shell}run this and restart the game:", tuple(dict.fromkeys(commands)))


def _reroute(machine: Machine, route: Route, link: Link) -> Iterator[str]:
    name, host = _word(machine, link.name), route.host
    if machine.platform == "darwin":
        yield f"sudo route -n add -host {host} -interface {name}"
    elif machine.platform != "win32":
        yield f"sudo ip route replace {host}/32 dev {_word(machine, link.device)}"
    elif host.is_multicast or str(host) == BROADCAST:
        # Windows has a route for every group on every adapter, and takes the lowest metric.
        yield f"Set-NetIPInterface -InterfaceAlias {name} -InterfaceMetric 1"
        if route.interface is not None:
            other = _word(machine, route.interface)
            yield f"Set-NetIPInterface -InterfaceAlias {other} -InterfaceMetric 9000"
    else:
        yield f"New-NetRoute -DestinationPrefix {host}/32 -InterfaceAlias {name}"


class Opening(NamedTuple):
    """Traffic that a firewall should let through."""

    peers: IPv4Network
    transport: str = "udp"
    ports: Sequence[int] = ()
    """With none, any: a game may choose one at random."""
    is_client: bool = False
    """Whether the ports are the peers', and not this machine's."""


def open_firewall(
    machine: Machine,
    where: str,
    link: Link | None,
    openings: Sequence[Opening],
    chains: Sequence[Chain] | None = None,
) -> Fix:
    """`chains` are those that are known to drop the traffic."""
    if machine.platform == "win32":
        alias = f" -InterfaceAlias {_word(machine, link.name)}" if link else ""
        private = f"Set-NetConnectionProfile{alias} -NetworkCategory Private"
        blocks = _blocks_against(machine.firewall, openings)
        why = f"{_described(blocks)} " if blocks else ""
        text = f"{why}On {where}, if you trust this network, {_ADMINISTRATOR}:"
        removals = dict.fromkeys(_REMOVAL.format(rule.guid) for rule in blocks)
        return Fix(text, (*removals, private, *map(_windows_rule, openings)))
    if machine.platform == "darwin":
        steps = ("--setblockall off", "--add PROGRAM", "--unblockapp PROGRAM")
        return Fix(
            f"On {where}, with the game's path, and then Python's, as PROGRAM:",
            tuple(f"sudo {MAC_FIREWALL} {step}" for step in steps),
        )
    commands = tuple(c for each in openings for c in _linux_rules(machine.firewall, each, chains))
    if not commands:
        return Fix(f"On {where}, `sudo netkit doctor` reads the rules and prints the command.")
    return Fix(f"On {where}, if you trust this network:", commands)


def _blocks_against(firewall: Firewall, openings: Sequence[Opening]) -> list[BlockRule]:
    """The rules that would undo the openings, or keep doctor from testing them."""
    inbound = [each for each in openings if not each.is_client]
    wanted = {(each.transport, port) for each in inbound for port in each.ports}
    return [
        rule
        for rule in firewall.blocks
        if inbound and RULE_GUID.fullmatch(rule.guid)  # the other machine may be hostile
        if rule.is_doctors or any((rule.transport, port) in wanted for port in rule.ports)
    ]


def _described(blocks: Sequence[BlockRule]) -> str:
    programs = " and ".join(dict.fromkeys(rule.program for rule in blocks))
    profiles = " and ".join(dict.fromkeys(name for rule in blocks for name in rule.profiles))
    where = f" on {profiles} networks" if all(rule.profiles for rule in blocks) else ""
    return (
        f"Windows blocks {programs}{where}, as it does when its prompt is cancelled, and a Block"
        " rule beats any Allow rule."
    )


def _windows_rule(opening: Opening) -> str:
    peers, transport, ports, is_client = opening
    direction, end = ("Outbound", "Remote") if is_client else ("Inbound", "Local")
    listed = f" -{end}Port {_listed(ports)}" if ports else ""
    return (
        f"New-NetFirewallRule -DisplayName 'LAN games' -Direction {direction}"
        f" -Protocol {transport.upper()}{listed} -RemoteAddress {peers} -Action Allow"
    )


def _linux_rules(
    firewall: Firewall, opening: Opening, chains: Sequence[Chain] | None
) -> Iterator[str]:
    peers, transport, ports, is_client = opening
    if firewall.name == "ufw":
        ends = (
            f"out proto {transport} to {peers}" if is_client else f"proto {transport} from {peers}"
        )
        place = " port" if is_client else " to any port"
        yield f"sudo ufw allow {ends}" + (f"{place} {_listed(ports)}" if ports else "")
    elif firewall.name == "firewalld" and not is_client:
        rule = "sudo firewall-cmd --add-rich-rule='rule family=ipv4 source address={} {} accept'"
        matches = [f"port port={number} protocol={transport}" for number in ports]
        yield from (rule.format(peers, m) for m in matches or [f"protocol value={transport}"])
    else:
        numbers = f"'{{ {_listed(ports)} }}'" if ports[1:] else _listed(ports)
        for chain in chains or filter(None, [firewall.chain]):
            names = chain.family, chain.table, chain.name
            address = "daddr" if chain.is_outbound else "saddr"
            end = "dport" if chain.is_outbound == is_client else "sport"
            match = f"{transport} {end} {numbers}" if ports else f"meta l4proto {transport}"
            if all(re.fullmatch(r"\w[\w.-]*", name) for name in names):
                yield f"sudo nft insert rule {' '.join(names)} ip {address} {peers} {match} accept"


def _listed(ports: Iterable[int]) -> str:
    return ",".join(map(str, sorted(set(ports))))


def route_to_peer(
    machine: Machine, where: str, peer: object, link: Link, via: str | None = None
) -> Fix:
    """Reach one machine by `link`, and from its address."""
    if machine.platform != "linux":
        return routes(machine, where, [Route(IPv4Address(peer), None)], link)
    step = f"via {via} " if via else ""
    device = _word(machine, link.device)
    command = f"sudo ip route replace {peer}/32 {step}dev {device} src {link.address.ip}"
    return Fix(f"On {where}:", (command,))


def loosen_rp_filter(machine: Machine, link: Link) -> str:
    return f"sudo sysctl -w {_word(machine, f'net/ipv4/conf/{link.device}/rp_filter=2')}"


def show_outbound_rules(machine: Machine, where: str) -> Fix:
    command = {
        "win32": "Get-NetFirewallRule -Direction Outbound -Action Block -Enabled True",
        "darwin": "sudo pfctl -s rules",
    }.get(machine.platform, "sudo nft list ruleset")
    return Fix(
        f"On {where}, turn on the VPN's setting that allows the LAN, or find the rule with"
        f" `{command}`."
    )


def netmask(machine: Machine, where: str, link: Link, prefix_length: int) -> Fix:
    name, old = _word(machine, link.name), link.address
    new = IPv4Interface((old.ip, prefix_length))
    text = f"Give both the router's netmask. If that is /{prefix_length}, then on {where}"
    if machine.platform == "win32":
        command = f"Set-NetIPAddress -IPAddress {old.ip} -PrefixLength {prefix_length}"
        return Fix(f"{text}, {_ADMINISTRATOR}:", (command,))
    if machine.platform == "darwin":
        return Fix(f"{text}:", (f"sudo ifconfig {name} inet {old.ip} netmask {new.netmask}",))
    # Added first, so that the interface keeps its routes.
    steps = (f"add {new}", f"del {old}")
    return Fix(f"{text}:", tuple(f"sudo ip address {step} dev {name}" for step in steps))


def mtu(machine: Machine, link: Link, size: int) -> str:
    name = _word(machine, link.name)
    return {
        "win32": f"Set-NetIPInterface -InterfaceAlias {name} -NlMtuBytes {size}",
        "darwin": f"sudo ifconfig {name} mtu {size}",
    }.get(machine.platform, f"sudo ip link set dev {name} mtu {size}")


def find_holder(machine: Machine, where: str, port: Port) -> Fix:
    number, is_tcp = port.number, port.transport == "tcp"
    cmdlet = "Get-NetTCPConnection" if is_tcp else "Get-NetUDPEndpoint"
    command = {
        "win32": f"Get-Process -Id ({cmdlet} -LocalPort {number}).OwningProcess",
        "darwin": f"sudo lsof -nP -i{port.transport.upper()}:{number}",
    }.get(machine.platform, f"sudo ss -lnp --{port.transport} 'sport = :{number}'")
    return Fix(f"Unless it is the game, close that program. On {where}, `{command}` shows it.")


def renew_address(machine: Machine, where: str, link: Link) -> Fix:
    name = _word(machine, link.name)
    command = {
        "win32": f"ipconfig /renew {name}",
        "darwin": f"sudo ipconfig set {name} DHCP",
    }.get(machine.platform, f"sudo nmcli device connect {name}")
    return Fix(
        f"That is fine on one cable with no router. If there is one, check it, and on {where} run"
        f" `{command}`."
    )


def _word(machine: Machine, text: str) -> str:
    """Quote text for that machine's shell. The other machine chose it, and may be hostile."""
    return powershell_quoted(text) if machine.platform == "win32" else shlex.quote(text)
