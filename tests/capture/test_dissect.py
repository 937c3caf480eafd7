import struct

import pytest
from scapy.layers.dot11 import Dot11, Dot11QoS, RadioTap
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_Router_Alert
from scapy.layers.inet6 import ICMPv6DestUnreach, IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrHopByHop
from scapy.layers.l2 import ARP, LLC, SNAP, CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q
from scapy.layers.ppp import PPP, PPPoE

from netkit.capture.dissect import Dissector
from netkit.capture.omissions import Omissions
from netkit.capture.writer import CaptureWriter
from tests.support.captures import (
    CLIENT,
    SERVER,
    as_frames,
    datagram,
    decode,
    ether,
    ip_udp,
    tshark_fields,
)

ENDS = {4: (CLIENT, SERVER), 6: ("[fd00::2]:40000", "[fd00::1]:50000")}
MACS = {"addr1": "02:00:00:00:00:01", "addr2": "02:00:00:00:00:02", "addr3": "02:00:00:00:00:03"}


def nflog(ip, order):
    """With a prefix, whose length needs padding, before the packet."""
    prefix = struct.pack(order + "HH", 7, 10) + b"in\0\0"
    packet = struct.pack(order + "HH", 4 + len(ip), 9) + bytes(ip) + bytes(-len(ip) % 4)
    return bytes([2 if ip.version == 4 else 10, 0, 0, 1]) + prefix + packet


def pktap(link_type, frame):
    return struct.pack("<III", 108, 1, link_type) + b"en0".ljust(96, b"\0") + bytes(frame)


LINKS = {
    "ethernet": (1, lambda ip: ether() / ip),
    "ethernet, padded": (1, lambda ip: bytes(ether() / ip) + bytes(20)),
    "vlan": (1, lambda ip: ether() / Dot1Q() / ip),
    "qinq": (1, lambda ip: ether() / Dot1AD() / Dot1Q() / ip),
    "pppoe": (1, lambda ip: ether() / PPPoE() / PPP() / ip),
    "cooked": (113, lambda ip: CookedLinux() / ip),
    "cooked v2": (276, lambda ip: CookedLinuxV2() / ip),
    "macOS loopback": (0, lambda ip: bytes([2 if ip.version == 4 else 30, 0, 0, 0]) + bytes(ip)),
    "OpenBSD loopback": (
        108,
        lambda ip: bytes([0, 0, 0, 2 if ip.version == 4 else 24]) + bytes(ip),
    ),
    "loopback with an EtherType": (0, lambda ip: b"\x0f\0" + bytes(ether() / ip)[12:]),
    "nflog": (239, lambda ip: nflog(ip, "<")),
    "nflog, big-endian": (239, lambda ip: nflog(ip, ">")),
    "pktap": (258, lambda ip: pktap(1, ether() / ip)),
    "pktap as macOS numbers it": (149, lambda ip: pktap(12, ip)),
    "raw": (101, lambda ip: ip),
    "wifi": (105, lambda ip: Dot11(type=2, **MACS) / LLC() / SNAP() / ip),
    "radiotap": (
        127,
        lambda ip: RadioTap() / Dot11(type=2, subtype=8, **MACS) / Dot11QoS() / LLC() / SNAP() / ip,
    ),
}


def packets(frames):
    return [(m.packet.src, m.packet.dst, m.packet.payload) for m in decode(frames, "raw")[0]]


@pytest.mark.parametrize("version", ENDS)
@pytest.mark.parametrize("link", LINKS)
def test_link_layers(link, version):
    link_type, wrap = LINKS[link]
    frames = as_frames([wrap(ip_udp(b"hi", *ENDS[version]))], link_type)
    assert packets(frames) == [(*ENDS[version], b"hi")]


@pytest.mark.parametrize(
    "headers",
    [
        IP(src="10.0.0.2", dst="10.0.0.1", options=[IPOption_Router_Alert()]),
        IPv6(src="fd00::2", dst="fd00::1") / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt(),
    ],
)
def test_ip_options_are_stepped_over(headers):
    assert packets(as_frames([ether() / headers / UDP() / b"hi"]))[0][2] == b"hi"


def test_padding_beyond_the_pppoe_length_is_not_data():
    padded = IP(src="10.0.0.2", dst="10.0.0.1") / TCP(flags="A") / bytes(6)
    assert packets(as_frames([ether() / PPPoE(len=42) / PPP() / padded])) == []


def test_a_datagram_quoted_by_icmp_is_not_a_datagram():
    v4 = IP(src="10.0.0.1", dst="10.0.0.2") / ICMP(type=3, code=3) / ip_udp(b"hi")
    v6 = IPv6(src="fd00::1", dst="fd00::2") / ICMPv6DestUnreach() / ip_udp(b"hi", *ENDS[6])
    assert decode(as_frames([ether() / v4, ether() / v6]), "raw") == (
        [],
        ["2 frames with no UDP or TCP data: 1 ICMP, 1 ICMPv6"],
    )


def test_a_datagram_cut_by_the_snap_length_is_marked():
    (message,), remarks = decode(as_frames([bytes(ether() / ip_udp(b"0123456789"))[:-6]]), "raw")
    assert message.type == "truncated"
    assert message.record()["length"] == 10
    assert message.fields() == {"hex": "30313233"}
    assert remarks == ["1 datagram cut short by the snap length (first at frame 1)"]


def test_an_unsupported_link_type_is_named():
    _, (remark,) = decode(as_frames([b"x", b"y"], link_type=253))
    assert remark.startswith("2 frames left out, of unsupported link type 253 (NETLINK)")


@pytest.mark.parametrize("link", LINKS)
def test_no_prefix_of_a_frame_is_read_as_a_whole_datagram(link):
    link_type, wrap = LINKS[link]
    data = bytes(wrap(ip_udp(b"payload"))).rstrip(b"\0")
    messages, _ = decode(as_frames([data[:size] for size in range(len(data))], link_type), "raw")
    assert {message.type for message in messages} == {"truncated"}


@pytest.mark.parametrize("link", ["loopback with an EtherType", "nflog", "pktap"])
def test_tshark_reads_the_rarer_link_layers_alike(link, tmp_path):
    link_type, wrap = LINKS[link]
    with CaptureWriter(str(tmp_path / "x"), overwrite=False) as writer:
        writer.write(as_frames([wrap(ip_udp(b"hi"))], link_type))
    assert tshark_fields(tmp_path / "x", "udp.payload") == [[b"hi".hex()]]


ARP_FRAME = ether() / ARP(hwsrc="02:00:00:00:00:01", psrc="10.0.0.2", pdst="10.0.0.1")


def counts(frames):
    omissions = Omissions()
    Dissector(omissions).dissect(as_frames([*[datagram(b"hi")] * 20, *frames]))
    return omissions.sentences()


def test_what_is_neither_udp_nor_tcp_is_counted_by_name():
    ip = [ether() / IP(src="10.0.0.2", dst="10.0.0.1", proto=n) / bytes(8) for n in (50, 50, 253)]
    assert counts([ARP_FRAME, *ip, ether(type=0x88B5) / bytes(8)]) == [
        "5 frames with no UDP or TCP data: 2 ESP, 1 ARP, 1 IP protocol 253, 1 EtherType 0x88b5"
    ]


def test_a_little_routine_traffic_is_not_mentioned():
    assert counts([ARP_FRAME]) == []


def test_much_routine_traffic_is_mentioned():
    assert counts([ARP_FRAME] * 7) == ["7 frames with no UDP or TCP data: 7 ARP"]


def test_the_names_counted_are_limited():
    (sentence,) = counts(ether(type=0x7000 + n) / bytes(8) for n in range(100))
    assert sentence.startswith("100 frames with no UDP or TCP data: 80 of other kinds, 1 Ether")
