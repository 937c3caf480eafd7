import struct
from itertools import product

import pytest
from scapy.layers.inet import IP, UDP, fragment
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether
from scapy.layers.vxlan import VXLAN

from netkit.capture.dissect import MAX_TUNNELS
from netkit.capture.writer import CaptureWriter
from tests.support.captures import (
    CLIENT,
    SERVER,
    as_frames,
    decode,
    ether,
    ip_udp,
    stream,
    tshark_fields,
)

ENDS = {4: (CLIENT, SERVER), 6: ("[fd00::2]:40000", "[fd00::1]:50000")}
LABELS = bytes.fromhex("00010040 00011140")
LABEL_18 = bytes.fromhex("00012140")


def outer(protocol, payload, version=4):
    if version == 6:
        return IPv6(src="fd99::1", dst="fd99::2", nh=protocol) / bytes(payload)
    return IP(src="10.9.9.1", dst="10.9.9.2", proto=protocol) / bytes(payload)


def gre(flags, protocol, *parts):
    return ether() / outer(47, struct.pack("!HH", flags, protocol) + b"".join(map(bytes, parts)))


def type_of(ip):
    return 0x0800 if ip.version == 4 else 0x86DD


def vxlan(ip, port=4789):
    header = UDP(sport=1, dport=port) / VXLAN(flags=8, vni=7)
    return ether() / IP(src="10.9.9.1", dst="10.9.9.2") / header / ether() / ip


def gre_with(checksum, routing, key, sequence):
    flags = checksum << 15 | routing << 14 | key << 13 | sequence << 12
    fields = bytes(4 * ((checksum or routing) + key + sequence))
    routes = bytes.fromhex("08000004 0a090903 00000000") if routing else b""
    return lambda ip: gre(flags, type_of(ip), fields, routes, ip)


def erspan_iii(last_word, *parts):
    return gre(0x1000, 0x22EB, 4, b"\x20" + bytes(9) + last_word.to_bytes(2), *parts)


TUNNELS = {
    "mpls": lambda ip: ether(type=0x8847) / (LABELS + bytes(ip)),
    "mpls in a vlan": lambda ip: ether() / Dot1Q(type=0x8848) / (LABELS + bytes(ip)),
    "mpls pseudowire": lambda ip: ether(type=0x8847) / (LABEL_18 + bytes(4) + bytes(ether() / ip)),
    "mpls in gre": lambda ip: gre(0, 0x8847, LABELS, ip),
    **{f"gre {flags}": gre_with(*flags) for flags in product((0, 1), repeat=4)},
    "gre over IPv6": lambda ip: ether() / outer(47, bytes(2) + bytes(ether() / ip)[12:], 6),
    "gre ethernet": lambda ip: gre(0x2000, 0x6558, 4, ether() / Dot1Q() / ip),
    "pptp": lambda ip: gre(
        0x3081, 0x880B, (len(ip) + 1).to_bytes(2), 10, b"\x21" if ip.version == 4 else b"\x57", ip
    ),
    "erspan I": lambda ip: gre(0, 0x88BE, ether() / ip),
    "erspan II": lambda ip: gre(0x1000, 0x88BE, 4, b"\x10", 7, ether() / ip),
    "erspan III": lambda ip: erspan_iii(0, ether() / ip),
    "erspan III, subheader": lambda ip: erspan_iii(1, b"\x0c", 7, ether() / ip),
    "in IPv4": lambda ip: ether() / outer(4 if ip.version == 4 else 41, ip),
    "in IPv6": lambda ip: ether() / outer(4 if ip.version == 4 else 41, ip, 6),
    "vxlan": vxlan,
    "vxlan on Linux's port": lambda ip: vxlan(ip, 8472),
    "vxlan in gre": lambda ip: gre(0, 0x6558, vxlan(ip)),
}
UNKNOWN_TO_TSHARK = {
    "erspan III, IP": lambda ip: erspan_iii(2 << 10, ip),
    "mpls pseudowire, no control word": lambda ip: (
        ether(type=0x8847)
        / (LABELS + bytes(Ether(src="02:00:00:00:00:01", dst="44:00:00:00:00:02") / ip))
    ),
}
EVERY = TUNNELS | UNKNOWN_TO_TSHARK


def packets(frames):
    messages, remarks = decode(as_frames(frames), "raw")
    return [(m.packet.src, m.packet.dst, m.packet.payload) for m in messages], remarks


@pytest.mark.parametrize("version", ENDS)
@pytest.mark.parametrize("tunnel", EVERY)
def test_the_inner_datagram_is_read(tunnel, version):
    frame = EVERY[tunnel](ip_udp(b"hi", *ENDS[version]))
    assert packets([frame]) == ([(*ENDS[version], b"hi")], [])


def test_tshark_finds_the_same_datagram_in_each(tmp_path):
    frames = [wrap(ip_udp(name.encode())) for name, wrap in TUNNELS.items()]
    with CaptureWriter(str(tmp_path / "x"), overwrite=False) as writer:
        writer.write(as_frames(frames))
    options = ("-E", "occurrence=l", "-d", "udp.port==8472,vxlan", "-d", "mpls.label==18,pwethcw")
    found = tshark_fields(tmp_path / "x", "udp.payload", options=options)
    assert [bytes.fromhex(row[0]).decode() for row in found] == list(TUNNELS)


@pytest.mark.parametrize("tunnel", EVERY)
def test_no_prefix_is_read_as_the_whole_datagram_or_goes_uncounted(tunnel):
    data = bytes(EVERY[tunnel](ip_udp(b"payload")))
    for size in range(len(data)):
        messages, remarks = decode(as_frames([data[:size]]), "raw")
        assert {each.type for each in messages} <= {"truncated"}
        assert len(remarks) == 1


def test_tcp_in_a_tunnel_is_reassembled():
    syn, first, second = (vxlan(frame[IP]) for frame in stream(b"ab", b"cd"))
    assert [payload for *_, payload in packets([syn, second, first])[0]] == [b"ab", b"cd"]


@pytest.mark.parametrize("tunnel", ["gre ethernet", "in IPv4", "vxlan"])
def test_fragments_inside_fragments(tunnel):
    payload = bytes(range(250))
    wrapped = [TUNNELS[tunnel](part) for part in fragment(ip_udp(payload), 160)]
    for number, frame in enumerate(wrapped):
        frame[IP].id = number
    frames = [ether() / part for frame in wrapped for part in fragment(frame[IP], 64)]
    (message,), _ = decode(as_frames(frames), "raw")
    assert message.packet.payload == payload
    assert len(message.packet.frames) == len(frames)


@pytest.mark.parametrize("payload", [b"\x08\x01\x1a\x02\x08\x03" * 9, b"\x08", b""])
def test_a_game_on_vxlans_port_is_left_alone(payload):
    frame = ether() / ip_udp(payload, dst="10.0.0.1:4789")
    assert packets([frame]) == ([(CLIENT, "10.0.0.1:4789", payload)], [])


def nested(depth):
    ip = ip_udp(b"hi")
    for _ in range(depth):
        ip = outer(4, ip)
    return [ether() / ip]


def test_nesting_is_bounded():
    assert packets(nested(MAX_TUNNELS)) == ([(CLIENT, SERVER, b"hi")], [])
    assert packets(nested(MAX_TUNNELS + 1)) == (
        [],
        ["1 frame with no UDP or TCP data: 1 too deeply nested"],
    )
