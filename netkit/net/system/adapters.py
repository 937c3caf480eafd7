"""Telling a real network adapter from those that VPNs, containers and virtual machines add."""

import platform
import re
import sys
from functools import cache
from ipaddress import IPv4Interface, IPv4Network
from pathlib import Path
from typing import Literal

from netkit.net.system.interfaces import Interface
from netkit.net.system.programs import output_of

Kind = Literal[
    "LAN", "Wi-Fi", "Hamachi", "Radmin", "ZeroTier", "Tailscale", "VPN", "Docker", "VM", "loopback"
]
Guest = Literal["Docker", "WSL2", "VirtualBox"]

# How names begin on Linux and macOS, and what Windows calls the adapter. The first match wins.
_NAMES: dict[Kind, str] = {
    "Hamachi": r"ham\d|.*hamachi",
    "Radmin": r".*radmin",
    "ZeroTier": r"zt|feth\d|.*zerotier",
    "Tailscale": r".*tailscale",
    "Docker": r"docker|br-[0-9a-f]{12}|podman|cni|vethernet \((docker|nat)",
    "VM": r"virbr|vboxnet|vmnet|vnic|lx[cd]br|incusbr|bridge1\d\d|vmware|virtualbox"
    r"|vethernet \((wsl|default switch)",
    "Wi-Fi": r"wl|wi-?fi|wireless",
    "VPN": r"u?tun|tap|wg|ppp|ipsec|nordlynx|proton|mullvad|.*(vpn|wireguard)",
}
# What a driver calls itself on Windows, in every language.
_DRIVERS: dict[Kind, str] = {
    "Hamachi": "hamachi",
    "Radmin": "radmin",
    "ZeroTier": "zerotier",
    "Tailscale": "tailscale",
    "VM": "virtualbox host-only|vmware virtual ethernet",
    "VPN": r"vpn|wireguard|wintun|^tap-|anyconnect|pangp|fortinet",
}
_IANA_TYPES: dict[int, Kind] = {53: "VPN", 71: "Wi-Fi", 131: "VPN"}  # virtual, 802.11, tunnel
# For adapters whose names say nothing, such as `Ethernet 2` and `utun4`.
_NETWORKS: dict[Kind, IPv4Network] = {
    "Hamachi": IPv4Network("25.0.0.0/8"),
    "Radmin": IPv4Network("26.0.0.0/8"),
}
_CARRIER_GRADE = IPv4Network("100.64.0.0/10")
_VIRTUALBOX_HOST = IPv4Interface("192.168.56.1/24")
_CONTAINER_POOLS = (IPv4Network("172.16.0.0/12"), IPv4Network("10.88.0.0/15"))
_VIRTUALBOX_GUEST = IPv4Interface("10.0.2.15/24")
GUEST_POOLS = (*_CONTAINER_POOLS, _VIRTUALBOX_GUEST.network, IPv4Network("192.168.122.0/24"))
"""Where Docker, WSL2, Podman, VirtualBox and libvirt take their guests' addresses from."""


def kind_of(interface: Interface) -> Kind:
    return classify(interface, _driver_hint(interface))


def classify(interface: Interface, hint: Kind | None = None) -> Kind:
    if interface.is_loopback:
        return "loopback"
    if hint not in (None, "VPN"):
        return hint
    named = next((k for k, name in _NAMES.items() if re.match(name, interface.name, re.I)), hint)
    if named is not None and named != "VPN":
        return named
    for own in interface.addresses:
        for kind, network in _NETWORKS.items():
            if own.ip in network:
                return kind
        if own.ip in _CARRIER_GRADE and own.network.prefixlen == 32:
            return "Tailscale"
        if own == _VIRTUALBOX_HOST:
            return "VM"
    return named or "LAN"


def guest_kind(interface: Interface) -> Guest | None:
    """What kind of guest this machine is, if the interface leads only to its host."""
    if _VIRTUALBOX_GUEST in interface.addresses:
        return "VirtualBox"
    if not any(own.ip in pool for own in interface.addresses for pool in _CONTAINER_POOLS):
        return None
    is_veth = _setting(interface.name, "iflink") != _setting(interface.name, "ifindex")
    if is_veth and any(Path(mark).exists() for mark in ("/.dockerenv", "/run/.containerenv")):
        return "Docker"
    return "WSL2" if "WSL2" in platform.release() else None


def wifi_ports(listing: str) -> list[str]:
    """Return the Wi-Fi devices in the output of macOS's `networksetup -listallhardwareports`."""
    return re.findall(r"^Hardware Port: (?:Wi-Fi|AirPort)\nDevice: (\S+)", listing, re.MULTILINE)


def windows_kind(interface: Interface, description: str, iana_type: int) -> Kind | None:
    """The kind that a driver's description and interface type tell."""
    if description.startswith("Hyper-V Virtual"):  # which also carries the LAN, if it is External
        networks = [own.network for own in interface.addresses]
        is_nat = any(n.prefixlen in (20, 28) and n.subnet_of(_CONTAINER_POOLS[0]) for n in networks)
        return "VM" if is_nat else None
    kinds = (kind for kind, words in _DRIVERS.items() if re.search(words, description, re.I))
    return next(kinds, _IANA_TYPES.get(iana_type))


def _driver_hint(interface: Interface) -> Kind | None:
    name = interface.name
    if sys.platform == "win32":
        from netkit.net.system.windows import driver_of

        driver = driver_of(name)
        return windows_kind(interface, *driver) if driver else None
    if sys.platform == "darwin":
        return "Wi-Fi" if name in _mac_wifi_ports() else None
    details = _setting(name, "uevent")
    if "DEVTYPE=wlan" in details:
        return "Wi-Fi"
    return "VPN" if "DEVTYPE=wireguard" in details or _setting(name, "tun_flags") else None


@cache
def _mac_wifi_ports() -> list[str]:
    return wifi_ports(output_of("networksetup", "-listallhardwareports") or "")


def _setting(interface_name: str, name: str) -> str:
    try:
        return Path("/sys/class/net", interface_name, name).read_text(errors="replace")
    except OSError:
        return ""
