"""Reading what each system says about its adapters and its firewall."""

from ipaddress import IPv4Interface

import pytest

from netkit.net.system.adapters import classify, wifi_ports
from netkit.net.system.firewall import UNREADABLE, Firewall, from_nftables, from_socketfilterfw
from netkit.net.system.interfaces import Interface
from tests.support.needs import need_program


@pytest.mark.parametrize(
    ("name", "address", "kind"),
    [
        ("enp3s0", "192.168.1.5/24", "LAN"),
        ("br0", "192.168.1.5/24", "LAN"),
        ("eth0", "100.70.1.5/20", "LAN"),
        ("wlp2s0", "192.168.1.5/24", "Wi-Fi"),
        ("ham0", "25.3.2.1/8", "Hamachi"),
        ("ztks5abcde", "10.147.17.5/24", "ZeroTier"),
        ("tailscale0", "100.101.1.2/32", "Tailscale"),
        ("br-0123456789ab", "172.18.0.1/16", "Docker"),
        ("virbr0", "192.168.122.1/24", "VM"),
        ("tun0", "10.8.0.2/24", "VPN"),
        ("en0", "192.168.1.5/24", "LAN"),
        ("utun4", "100.101.1.2/32", "Tailscale"),
        ("utun5", "10.2.0.2/32", "VPN"),
        ("feth1234", "10.147.17.5/24", "ZeroTier"),
        ("bridge100", "192.168.64.1/24", "VM"),
        ("Wi-Fi 2", "192.168.1.5/24", "Wi-Fi"),
        ("Radmin VPN", "26.3.2.1/8", "Radmin"),
        ("Ethernet 3", "25.3.2.1/8", "Hamachi"),
        ("Ethernet 4", "192.168.56.1/24", "VM"),
        ("ZeroTier One [8056c2e21c000001]", "10.147.17.5/24", "ZeroTier"),
        ("vEthernet (WSL)", "172.20.0.1/20", "VM"),
        ("vEthernet (External)", "192.168.1.5/24", "LAN"),
    ],
)
def test_kinds_of_adapter(name, address, kind):
    assert classify(Interface(name, True, False, (IPv4Interface(address),))) == kind


def test_wifi_on_macos():
    listing = "Hardware Port: Ethernet\nDevice: en0\n\nHardware Port: Wi-Fi\nDevice: en1\n"
    assert wifi_ports(listing) == ["en1"]


@pytest.mark.parametrize(
    ("said", "is_on"),
    [
        ("Firewall is disabled. (State = 0)", False),
        ("Firewall is enabled. (State = 1)", True),
        ("Firewall is blocking all non-essential incoming connections. (State = 2)", True),
        ("", None),
    ],
)
def test_the_macos_firewall(said, is_on):
    assert from_socketfilterfw(said).is_on is is_on


def test_nftables_rulesets(lan):
    need_program("nft")
    host, hook = lan.host(), "type filter hook input priority 0"
    off, chain = Firewall("nftables", False), ("inet", "t", "i")
    for table, expected in [
        ("inet t { chain i { HOOK; udp dport 9 accept; }; }", off),
        ("ip6 t { chain i { HOOK; policy drop; }; }", off),
        ("inet t { chain f { type filter hook forward priority 0; policy drop; }; }", off),
        (
            "inet t { chain i { HOOK; policy drop; ct state established accept; }; }",
            Firewall("nftables", True, True, chain),
        ),
        (
            "inet t { chain deep { reject; }; chain i { HOOK; jump deep; }; }",
            Firewall("nftables", True, False, chain),
        ),
        (
            "ip filter { chain ufw-a { }; chain INPUT { HOOK; policy drop; jump ufw-a; }; }",
            Firewall("ufw", True),
        ),
        ("inet firewalld { chain i { HOOK; reject; }; }", Firewall("firewalld", True)),
    ]:
        host.shell("nft -f -", stdin=f"flush ruleset\ntable {table.replace('HOOK', hook)}")
        assert from_nftables(host.shell("nft --json list ruleset")) == expected, table
    assert from_nftables("not JSON") == UNREADABLE
