"""The next step toward another machine: the gateway, and who answers ARP for an address."""

import json
import re
import socket
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from netkit.net.system.programs import output_of

FAR_AWAY = "203.0.113.1"
"""An address that only a default route leads to."""

_ARP = struct.Struct("!HHBBH6s4s6s4s")
_ETHERTYPE_ARP, _ETHERTYPE_IP, _REQUEST, _REPLY = 0x0806, 0x0800, 1, 2
_ARP_REQUESTS = 3
_ADDRESS = r"\d+\.\d+\.\d+\.\d+"

NeighbourState = Literal["present", "absent", "unconfirmed"]
_STATES: dict[str, NeighbourState] = {
    "REACHABLE": "present",
    "FAILED": "absent",
    "INCOMPLETE": "absent",
}


class Neighbour(NamedTuple):
    state: NeighbourState
    """`unconfirmed` is remembered from earlier, so that the machine may have left since."""
    mac: str | None = None


def neighbours(interface: str | None = None, source: str = "") -> dict[str, Neighbour]:
    """The ARP table by address: all of it, or of one interface, whose address is `source`."""
    device = [interface.partition(":")[0]] if interface else []
    if sys.platform == "linux":
        listing = output_of("ip", "-json", "-4", "neigh", "show", *device and ["dev", *device])
        return from_ip_neigh(listing or "[]")
    if sys.platform == "win32":
        return from_arp(output_of("arp", "-a") or "", source)
    return from_arp(output_of("arp", "-an", *device and ["-i", *device]) or "")


def from_ip_neigh(listing: str) -> dict[str, Neighbour]:
    table: dict[str, Neighbour] = {}
    # An address that has an entry on several interfaces takes the one that was answered.
    for entry in sorted(json.loads(listing), key=lambda entry: "lladdr" in entry):
        state = _STATES.get(next(iter(entry.get("state", ())), ""), "unconfirmed")
        table[entry["dst"]] = Neighbour(state, entry.get("lladdr"))
    return table


def from_arp(listing: str, source: str = "") -> dict[str, Neighbour]:
    """Read the `arp` of macOS or Windows, neither of which says how fresh an entry is."""
    # Windows has a section for each interface, headed by its address.
    listing = next((each for each in listing.split("\n\n") if f" {source} --- " in each), listing)
    entry = rf"({_ADDRESS})\)?(?: at | +)(\(incomplete\)|(?:[\da-f]{{1,2}}[:-]){{5}}[\da-f]{{1,2}})"
    return {
        host: Neighbour("absent") if mac[0] == "(" else Neighbour("unconfirmed", _canonical(mac))
        for host, mac in re.findall(entry, listing)
    }


def ask_arp(host: str, interface: str, source: str, seconds: float) -> set[str]:
    """Every MAC address that answers for `host`, where the system's table keeps only one.

    It is empty without the right to capture, and except on Linux.
    """
    answers: set[str] = set()
    if sys.platform != "linux":
        return answers
    with suppress(OSError), socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as sock:
        sock.bind((interface, _ETHERTYPE_ARP))
        own, wanted = (sock.getsockname()[4], socket.inet_aton(source)), socket.inet_aton(host)
        request = _ARP.pack(1, _ETHERTYPE_IP, 6, 4, _REQUEST, *own, bytes(6), wanted)
        for _ in range(_ARP_REQUESTS if len(own[0]) == 6 else 0):
            sock.sendto(request, (interface, _ETHERTYPE_ARP, 0, 0, b"\xff" * 6))
            end = time.perf_counter() + seconds / _ARP_REQUESTS
            with suppress(TimeoutError):
                while (left := end - time.perf_counter()) > 0:
                    sock.settimeout(left)
                    *_, kind, mac, address, _, _ = _ARP.unpack(sock.recv(28).ljust(28, b"\0"))
                    if (kind, address) == (_REPLY, wanted):
                        answers.add(mac.hex(":"))
    return answers


def own_macs() -> dict[str, str]:
    """Each interface's MAC address."""
    import psutil

    return {
        name: _canonical(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == psutil.AF_LINK
    }


def gateway_toward(host: str) -> str | None:
    """The router that `host` is reached through, if there is one. On Windows, the default one."""
    if sys.platform == "win32":
        return gateway_in(output_of("route", "print", "-4", "0.0.0.0") or "")
    if sys.platform == "darwin":
        return gateway_in(output_of("route", "-n", "get", host) or "")
    return gateway_in(output_of("ip", "route", "get", host) or "")


def gateway_in(listing: str) -> str | None:
    found = re.search(rf"(?: via |gateway: | 0\.0\.0\.0 +0\.0\.0\.0 +)({_ADDRESS})", listing)
    return found[1] if found else None


def has_strict_rp_filter(interface: str) -> bool:
    """Whether Linux drops what arrives there from an address that it reaches by another way."""
    try:
        paths = (Path("/proc/sys/net/ipv4/conf", name, "rp_filter") for name in ("all", interface))
        return max(int(path.read_text()) for path in paths) == 1
    except OSError:
        return False


def _canonical(mac: str) -> str:
    return ":".join(part.zfill(2) for part in re.split("[:-]", mac.lower()))
