"""Targets for capture files, and the layers up to UDP and TCP."""

import gzip
import io
import struct
from functools import cache

from scapy.layers.inet import fragment
from scapy.layers.inet6 import IPv6ExtHdrFragment, IPv6ExtHdrHopByHop, fragment6
from scapy.layers.l2 import Dot1Q

from netkit.capture.reader import read_frames
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import choose
from netkit.message import Frame
from tests.fuzz.consumers import show
from tests.fuzz.mutation import (
    mutated_bytes,
)
from tests.fuzz.samples import CAPTURES, WEB_CAPTURES
from tests.support.captures import decode, ether, ip_udp, segment

_LINK_TYPES = (0, 1, 12, 101, 108, 113, 228, 229, 276)


def capture_files(random):
    data = random.choice([*CAPTURES, *WEB_CAPTURES[-2:] * 3]).read_bytes()
    data = (gzip.decompress(data) if data[:1] == b"\x1f" else data)[:1500]
    data = mutated_bytes(random, data, random.choice((40, 300, None)))
    if random.random() < 0.1:
        data = mutated_bytes(random, gzip.compress(data, mtime=0))
    batches = read_frames(io.BufferedReader(io.BytesIO(data)), "fuzz")
    for messages in Decoding(choose((), rest_as_raw=True)).messages(batches):
        show(messages)


@cache
def _ip_packets():
    six = ip_udp(b"x" * 64, "[fe80::1]:1", "[fe80::2]:2")
    header, udp = six.copy(), six.payload
    header.remove_payload()
    packets = (
        *(ip_udp(b"hello"), six, header / IPv6ExtHdrHopByHop() / udp, segment(1, b"hi").payload),
        *fragment(ip_udp(b"x" * 64), 24),
        *fragment6(header / IPv6ExtHdrFragment(id=1) / udp, 72),
    )
    return [(bytes(ether() / Dot1Q() / each)[:18], bytes(each)) for each in packets]


def dissection(random):
    link_type, frames = random.choice(_LINK_TYPES), []
    for number in range(1, 30):
        tagged, packet = random.choice(_ip_packets())
        kind = tagged[-2:]
        header = {
            0: b"\x02\0\0\0",
            1: random.choice((tagged, tagged[:12] + kind)),
            108: b"\0\0\0\x02",
            113: bytes(14) + kind,
            276: kind + bytes(18),
        }.get(link_type, b"")
        data = mutated_bytes(random, header + packet, 70)
        frames.append(Frame(number, number, link_type, data, len(data) + random.choice((0, 0, 9))))
    show(decode(frames, "raw")[0])


def reassembly(random):
    """Fragments and segments that overlap, wrap around, and come in any order."""
    base, frames = random.choice((0, 2**31, 2**32 - 40)), []
    for number in range(1, 60):
        if random.random() < 0.3:
            _, packet = random.choice(_ip_packets()[4:])
            at = 6 if packet[0] >> 4 == 4 else 42
            offset = random.choice((packet[at : at + 2], random.randbytes(2), b"\x20\x01"))
            data = packet[:at] + offset + packet[at + 2 :]
        else:
            way, body = random.choice((1, -1)), random.randbytes(random.choice((0, 1, 10, 40)))
            seq, ack = ((base + random.choice((*range(99), 2**30, -(2**31)))) % 2**32 for _ in "sa")
            flags = random.choice((0x10,) * 9 + (0x02, 0x12, 0x11, 0x04, random.randrange(64)))
            data = struct.pack("!BxH4xBB2x", 0x45, 40 + len(body), 64, 6)
            data += b"".join((b"\x0a\0\0\x01", b"\x0a\0\0\x02")[::way])
            data += struct.pack("!HHIIBB6x", *(1, 2)[::way], seq, ack, 0x50, flags) + body
        time = random.choice((number, number, None, number * 10**13))
        frames.append(Frame(number, time, 101, data[: random.choice((99,) * 9 + (42,))], len(data)))
    show(decode(frames, random.choice(("raw", "http", "mqtt", "ws", "protobuf")))[0])


TARGETS = (capture_files, dissection, reassembly)
