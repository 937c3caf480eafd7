"""The command that mends each fault, on each system. doctor prints them and never runs them."""

import re
import shlex
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Interface, IPv4Network

from netkit.message import BROADCAST
from netkit.net.system.firewall import MAC_FIREWALL
from netkit.tools.doctor.finding import Fix
from netkit.tools.doctor.machine import Link, Machine, Port, Route

_ADMINISTRATOR = "in an Administrator PowerShell"


def routes(machine: Machine, where: str, wrong: Iterable[Route], link: Link) -> Fix:
    commands = (command for route in wrong for command in _reroute(machine, route, link))
    shell = f"{_ADMINISTRATOR}, " if machine.platform == "win32" else ""
    return Fix(f"On {where}, {shell}run this and restart the game:", tuple(dict.fromkeys(commands)))


def _reroute(machine: Machine, route: Route, link: Link) -> Iterator[str]:
    name, host = _word(machine, link.name), route.host
    if machine.platform == "darwin":
        yield f"sudo route -n add -host {host} -interface {name}"
    elif machine.platform != "win32":
        yield f"sudo ip route replace {host}/32 dev {_word(machine, link.name.partition(':')[0])}"
    elif host.is_multicast or str(host) == BROADCAST:
        # Windows has a route for every group on every adapter, and takes the lowest metric.
        yield f"Set-NetIPInterface -InterfaceAlias {name} -InterfaceMetric 1"
        if route.interface is not None:
            other = _word(machine, route.interface)
            yield f"Set-NetIPInterface -InterfaceAlias {other} -InterfaceMetric 9000"
    else:
        yield f"New-NetRoute -DestinationPrefix {host}/32 -InterfaceAlias {name}"


def open_ports(
    machine: Machine, where: str, link: Link | None, peers: IPv4Network, ports: Iterable[int] = ()
) -> Fix:
    """Admit UDP from `peers` alone: to `ports`, or to any, as a game may choose one at random."""
    numbers = sorted(set(ports))
    listed, firewall = ",".join(map(str, numbers)), machine.firewall
    if machine.platform == "win32":
        rule = "New-NetFirewallRule -DisplayName 'LAN games' -Direction Inbound -Protocol UDP"
        rule += f"{f' -LocalPort {listed}' if listed else ''} -RemoteAddress {peers} -Action Allow"
        alias = f" -InterfaceAlias {_word(machine, link.name)}" if link else ""
        private = f"Set-NetConnectionProfile{alias} -NetworkCategory Private"
        return Fix(f"On {where}, if you trust this network, {_ADMINISTRATOR}:", (private, rule))
    if machine.platform == "darwin":
        steps = ("--setblockall off", "--add PROGRAM", "--unblockapp PROGRAM")
        return Fix(
            f"On {where}, with the game's path, and then Python's, as PROGRAM:",
            tuple(f"sudo {MAC_FIREWALL} {step}" for step in steps),
        )
    if firewall.name == "ufw":
        commands = [f"sudo ufw allow proto udp from {peers}"]
        commands[0] += f" to any port {listed}" if listed else ""
    elif firewall.name == "firewalld":
        rule = "sudo firewall-cmd --add-rich-rule='rule family=ipv4 source address={} {} accept'"
        matches = [f"port port={n} protocol=udp" for n in numbers] or ["protocol value=udp"]
        commands = [rule.format(peers, match) for match in matches]
    elif firewall.chain and all(re.fullmatch(r"\w[\w.-]*", part) for part in firewall.chain):
        match = f"udp dport '{{ {listed} }}'" if listed else "meta l4proto udp"
        chain = " ".join(firewall.chain)
        commands = [f"sudo nft insert rule {chain} ip saddr {peers} {match} accept"]
    else:
        match = f" -m multiport --dports {listed}" if listed else ""
        commands = [f"sudo iptables -I INPUT -s {peers} -p udp{match} -j ACCEPT"]
    return Fix(f"On {where}, if you trust this network:", tuple(commands))


def show_outbound_rules(machine: Machine, where: str) -> Fix:
    command = {
        "win32": "Get-NetFirewallRule -Direction Outbound -Action Block -Enabled True",
        "darwin": "sudo pfctl -s rules",
    }.get(machine.platform, "sudo nft list ruleset")
    text = f"On {where}, turn on the VPN's setting that allows the LAN, or find the rule with:"
    return Fix(text, (command,))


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
    return Fix(f"Unless it is the game, close that program. On {where}, this shows it:", (command,))


def renew_address(machine: Machine, link: Link) -> Fix:
    name = _word(machine, link.name)
    command = {
        "win32": f"ipconfig /renew {name}",
        "darwin": f"sudo ipconfig set {name} DHCP",
    }.get(machine.platform, f"sudo nmcli device connect {name}")
    return Fix("Unless the others have such an address too, check the router, then:", (command,))


def _word(machine: Machine, text: str) -> str:
    """Quote text for that machine's shell. The other machine chose it, and may be hostile."""
    if machine.platform != "win32":
        return shlex.quote(text)
    # PowerShell takes curly quotes for straight ones.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"
