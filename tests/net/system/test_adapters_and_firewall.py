"""Reading what each system says about its adapters and its firewall."""

import select
from ipaddress import IPv4Interface

import pytest

from netkit.message import Endpoint
from netkit.net.system.adapters import classify, wifi_ports, windows_kind
from netkit.net.system.firewall import UNREADABLE, Firewall, from_nftables, from_socketfilterfw
from netkit.net.system.interfaces import Interface
from netkit.net.system.neighbours import Neighbour, from_arp, gateway_in
from netkit.net.system.nftables import Chain, FirewallPacket, Ruleset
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


@pytest.mark.parametrize(
    ("name", "description", "iana_type", "address", "kind"),
    [
        ("Беспроводная сеть", "Intel(R) Wi-Fi 6 AX201 160MHz", 71, "192.168.1.5/24", "Wi-Fi"),
        ("以太网", "Realtek PCIe GbE Family Controller", 6, "192.168.1.5/24", "LAN"),
        ("Ethernet 2", "ZTE USB Ethernet", 6, "192.168.0.5/24", "LAN"),
        ("LAN-Verbindung", "TAP-Windows Adapter V9", 6, "10.8.0.2/24", "VPN"),
        ("Büro", "WireGuard Tunnel", 53, "10.9.0.2/24", "VPN"),
        ("Ethernet 3", "VirtualBox Host-Only Ethernet Adapter #2", 6, "192.168.57.1/24", "VM"),
        ("Ethernet 4", "ZeroTier Virtual Port", 6, "10.147.17.5/24", "ZeroTier"),
        ("vEthernet (Standard)", "Hyper-V Virtual Ethernet Adapter", 6, "172.20.0.1/20", "VM"),
        ("vEthernet (Extern)", "Hyper-V Virtual Ethernet Adapter #2", 6, "192.168.1.5/24", "LAN"),
    ],
)
def test_on_windows_the_driver_tells_the_kind(name, description, iana_type, address, kind):
    interface = Interface(name, True, False, (IPv4Interface(address),))
    assert classify(interface, windows_kind(interface, description, iana_type)) == kind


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
    off, chain = Firewall("nftables", False), Chain("inet", "t", "i")
    for table, expected in [
        ("inet t { chain i { HOOK; udp dport 9 accept; }; }", off),
        ("ip6 t { chain i { HOOK; policy drop; }; }", off),
        ("inet t { chain f { type filter hook forward priority 0; policy drop; }; }", off),
        (
            "inet t { chain i { HOOK; policy drop; ct state established accept; }; }",
            Firewall("nftables", True, chain),
        ),
        (
            "inet t { chain deep { reject; }; chain i { HOOK; jump deep; }; }",
            Firewall("nftables", True, chain),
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


@pytest.mark.parametrize(
    ("rules", "is_dropped"),
    [
        ("policy drop; ct state established,related accept; iif lo accept", True),
        ("policy drop; ip saddr 10.1.0.0/24 udp dport { 53, 6990-7010 } accept", False),
        (
            "policy drop; tcp dport 7000 accept; ip6 saddr ::1 accept; icmp code 0 accept",
            True,
        ),
        ('iifname "eth*" meta l4proto { tcp, udp } th dport 7000 counter reject', True),
        ("udp dport != 7000 drop; meta pkttype multicast drop; ip protocol icmp drop", False),
        ("ip saddr 10.1.0.1-10.1.0.9 jump shut", True),
        ("policy drop; jump back", True),
        ("goto back; drop", False),
        ("ct state vmap { established : accept, new : jump shut }", True),
        ("udp dport @ports drop", None),
        ("udp dport @ports drop; drop", True),
        ("policy drop; limit rate 1000/second accept", None),
    ],
)
def test_what_a_ruleset_does_to_a_datagram_is_what_the_kernel_does(lan, rules, is_dropped):
    need_program("nft")
    server, player = lan.host(eth0="10.1.0.3/24"), lan.host(eth0="10.1.0.2/24")
    others = "set ports { type inet_service; }; chain shut { drop; }; chain back { return; drop; }"
    chain = f"chain i {{ type filter hook input priority 0; {rules}; }}"
    server.shell("nft -f -", stdin=f"table inet t {{ {others}; {chain}; }}")
    ruleset = Ruleset(server.shell("nft --json --terse list ruleset"))
    src, dst = Endpoint("10.1.0.2:50000"), Endpoint("10.1.0.3:7000")
    chains = ruleset.dropping(FirewallPacket("udp", src, dst, "eth0", is_outbound=False))
    assert chains == {True: (Chain("inet", "t", "i"),), False: (), None: None}[is_dropped]
    game = server.socket(dst.host, dst.port)
    player.socket(src.host, src.port).sendto(b"move", (dst.host, dst.port))
    assert bool(select.select([game], [], [], 0.1 if is_dropped else 10)[0]) != bool(is_dropped)


@pytest.mark.parametrize(
    "listing",
    [
        "? (192.168.1.20) at 0:1b:63:84:45:e6 on en0 ifscope [ethernet]",
        "Interface: 192.168.1.10 --- 0x4\n  192.168.1.20          00-1b-63-84-45-e6     dynamic",
    ],
)
def test_the_arp_tables_of_macos_and_windows(listing):
    assert from_arp(listing) == {"192.168.1.20": Neighbour("unconfirmed", "00:1b:63:84:45:e6")}


@pytest.mark.parametrize(
    "listing",
    [
        "10.9.9.9 via 192.168.1.1 dev eth0 src 192.168.1.10",
        "destination: default\n    gateway: 192.168.1.1\n  interface: en0",
        "          0.0.0.0          0.0.0.0      192.168.1.1    192.168.1.10     25",
    ],
)
def test_each_systems_gateway(listing):
    assert gateway_in(listing) == "192.168.1.1"


def test_windows_arp_is_read_for_one_interface():
    section = "Interface: 10.0.0.{0} --- 0x{0}\n  10.0.0.9   02-00-00-00-00-0{0}   dynamic\n\n"
    table = from_arp(section.format(1) + section.format(2), "10.0.0.1")
    assert table["10.0.0.9"].mac == "02:00:00:00:00:01"
