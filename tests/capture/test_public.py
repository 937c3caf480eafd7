"""Other projects' test captures, beside tshark."""

import csv
import re
from collections import defaultdict

import pytest

from netkit.message import Endpoint
from tests.support.captures import decode, frames_in, tshark, tshark_fields
from tests.support.needs import outside_files

pytestmark = pytest.mark.parametrize("path", outside_files("public/*.pcap*"))

COPIES = {
    "raknet.pcap": [47, 48, 50, 51, 53, 54, 56, 57, 60, 61],
    "raw_ip.pcap": [68],
    "test202.pcapng": [11],
}
"""Frames with the ends, IP identifier and payload of one just before, by tshark."""


def records(path, transport):
    messages, _ = decode(frames_in(path), "raw")
    for message in messages:
        message.reveal_secrets()
    found = (message.record() for message in messages)
    return [record for record in found if record["transport"] == transport]


def test_datagrams_equal_tsharks(path):
    ends = ("ip.src", "ipv6.src", "udp.srcport", "ip.dst", "ipv6.dst", "udp.dstport")
    names = ("frame.number", "frame.time_epoch", *ends, "udp.length", "udp.payload")
    rows = tshark_fields(path, *names, where="udp and not icmp and not icmpv6")
    expected = [
        {
            "frame": int(number),
            "time": float(time) if time else None,
            "src": Endpoint.of(s4 or s6, sp),
            "dst": Endpoint.of(d4 or d6, dp),
            "length": int(size) - 8,
            # tshark's field runs on into any bytes past the UDP length, which no socket would get.
            "hex": payload[: 2 * (int(size) - 8)],
        }
        for number, time, s4, s6, sp, d4, d6, dp, size, payload in rows
    ]
    keys = ("frame", "time", "src", "dst", "length", "hex")
    found = [record | record["fields"] for record in records(path, "udp")]
    once = [each for each in expected if each["frame"] not in COPIES.get(path.name, ())]
    assert [{key: record[key] for key in keys} for record in found] == once
    with path.with_name("INDEX.tsv").open() as index:
        counts = {
            row["file"]: int(row["udp_datagrams_tshark"])
            for row in csv.DictReader(index, delimiter="\t")
        }
    assert len(expected) == counts[path.name]


def test_tcp_bytes_equal_tsharks_followed_streams(path):
    names = ("tcp.stream", "tcp.len", "tcp.seq", "tcp.flags")
    ends = ("ip.src", "tcp.srcport", "ip.dst", "tcp.dstport")
    segments = tshark_fields(path, *names, *ends, where="tcp.len > 0")
    streams = sorted({int(row[0]) for row in segments})
    options = [f"-zfollow,tcp,raw,{number}" for number in streams]
    followed = tshark(path, "-q", *options) if streams else ""
    expected, found = defaultdict(bytes), defaultdict(bytes)
    for section in reversed(followed.split("Follow: ")[1:]):
        ends = re.findall(r"Node \d: (.*)", section)
        for indent, digits in re.findall(r"^(\t?)([0-9a-f]+)$", section, re.MULTILINE):
            if b" bytes missing in capture file]" not in bytes.fromhex(digits):
                expected[tuple(ends[::-1] if indent else ends)] += bytes.fromhex(digits)
    # tshark takes a keep-alive that opens a stream for its first byte.
    keep_alives = (row[4:] for row in segments if row[1:4] == ["1", "1", "0x0010"])
    for key in {(f"{a}:{p}", f"{b}:{q}") for a, p, b, q in keep_alives}:
        expected[key] = expected[key].removeprefix(b"\0")
    gaps = defaultdict(list)
    for record in records(path, "tcp"):
        key = record["src"], record["dst"]
        found[key] += bytes.fromhex(record["fields"]["hex"])
        gaps[key] += [len(found[key])] * (record["type"] == "gap")
    # tshark gives up at a gap that nothing acknowledges past. netkit shows what follows it too.
    for key in found:
        if len(expected[key]) in gaps[key]:
            found[key] = found[key][: len(expected[key])]
    assert found == {key: data for key, data in expected.items() if data}


def test_nothing_is_taken_for_a_game(path):
    found = {message.protocol for message in decode(frames_in(path))[0]}
    assert (
        found <= {"grpc"} if "grpc" in path.name else found <= {"http", "websocket", "mqtt", "tls"}
    )
