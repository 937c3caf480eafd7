"""KCP and ENet past their stated limits, under a cap on memory and processor time."""

import struct

import pytest

from netkit.wire.enet import EnetCommand, EnetKind, write_datagram
from netkit.wire.kcp import PUSH, KcpSegment
from tests.fuzz.test_limits import PCAP, capped  # noqa: F401


def save(path, datagrams):
    """Each datagram with its source port. This is far quicker than scapy."""
    with path.open("wb") as file:
        file.write(PCAP[:-4] + struct.pack("<I", 101))
        for number, (port, data) in enumerate(datagrams):
            ip = struct.pack(">BxHH2xBB2xII", 0x45, 28 + len(data), number % 2**16, 64, 17, 1, 2)
            frame = ip + struct.pack(">4H", port, 7, 8 + len(data), 0) + data
            file.write(struct.pack("<4I", 1, number % 10**6, len(frame), len(frame)) + frame)
    return path


def push(sn, data=b"a", conv=255):
    return KcpSegment(conv, PUSH, 0, 128, sn, sn, 0, data).encode()


def fragment(sequence, index, count, size, channel=0):
    fields = {"start": 1, "count": count, "index": index, "total": count * size, "offset": 0}
    return EnetCommand(EnetKind.FRAGMENT, channel, sequence, fields, bytes(size)).encode()


def enet(commands):
    return write_datagram(0, 0, commands, None)


FORGOTTEN = "forgotten, past 4,096 pairs of endpoints or 64 MiB"
CAPTURES = {
    "many clients": (lambda: ((port, push(0)) for port in range(1000, 6000)), FORGOTTEN),
    "many convs": (lambda: ((999, push(0, conv=n)) for n in range(12_000)), FORGOTTEN),
    "a hole that is never filled": (
        lambda: ((999, push(2 * sn, bytes(60_000))) for sn in range(700)),
        FORGOTTEN,
    ),
    "unfinished messages on every channel": (
        lambda: (
            (port, enet(b"".join(fragment(1, 0, 2, 1, channel) for channel in range(255))))
            for port in range(1000, 1120)
        ),
        FORGOTTEN,
    ),
    "a large message": (
        lambda: ((999, enet(fragment(n + 1, n, 300, 60_000))) for n in range(300)),
        "the message is over the limit of 16 MiB",
    ),
}


@pytest.mark.parametrize(("datagrams", "words"), CAPTURES.values(), ids=CAPTURES)
def test_captures(capped, tmp_path, datagrams, words):  # noqa: F811
    assert words in capped("decode --where 'length == 1024'", save(tmp_path / "a", datagrams()))
