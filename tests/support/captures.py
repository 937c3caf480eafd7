"""Captures made with scapy, and read with netkit or tshark."""

import shutil
import subprocess
from pathlib import Path

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.packet import Raw
from scapy.utils import wrpcap

from netkit.capture.reader import read_frames
from netkit.capture.synthesis import Mark, mark_of
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import choose
from netkit.games.snake.codec import schema
from netkit.message import Endpoint, Frame
from tests.support.needs import need_program
from tests.support.schemas import as_profile

CLIENT, SERVER = "10.0.0.2:40000", "10.0.0.1:50000"


def ether(**fields):
    """With both addresses given, or scapy would send ARP to find them."""
    return Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02", **fields)


def ip_udp(payload, src=CLIENT, dst=SERVER):
    src, dst = Endpoint(src), Endpoint(dst)
    network = (IPv6 if src.is_ipv6 else IP)(src=src.host, dst=dst.host)
    return network / UDP(sport=src.port, dport=dst.port) / Raw(payload)


def datagram(payload, src=CLIENT, dst=SERVER, time=None):
    frame = ether() / ip_udp(payload, src, dst)
    frame.time = 1_700_000_000 + (time or 0)
    return frame


def segment(seq, data=b"", flags="A", src=CLIENT, dst=SERVER, ack=0):
    src, dst = Endpoint(src), Endpoint(dst)
    tcp = TCP(sport=src.port, dport=dst.port, seq=seq % 2**32, ack=ack % 2**32, flags=flags)
    return ether() / IP(src=src.host, dst=dst.host) / tcp / Raw(data)


def stream(*pieces, handshake=True, **ends):
    """One direction of a connection. A number in place of bytes is a gap of that size."""
    frames, seq = [segment(99, flags="S", **ends)] if handshake else [], 100
    for piece in pieces:
        if isinstance(piece, bytes):
            frames.append(segment(seq, piece, "PA", **ends))
        seq += len(piece) if isinstance(piece, bytes) else piece
    return frames


def save(path, frames, **options):
    wrpcap(str(path), frames, **options)
    return path


def frames_in(path):
    with Path(path).open("rb") as file:
        return [frame for batch in read_frames(file, str(path)) for frame in batch]


def as_frames(packets, link_type=1):
    return [
        Frame(number, number * 1000, link_type, data, len(data))
        for number, data in enumerate(map(bytes, packets), 1)
    ]


def decode(frames, *protocols, profile=None):
    """The messages, and the remarks about everything else."""
    decoding = Decoding(choose(protocols, as_profile(profile)))
    return [
        message for batch in decoding.messages([frames]) for message in batch
    ], decoding.remarks()


def tshark(path, *arguments):
    need_program("tshark")
    argv = ["tshark", "-n", "-r", str(path), *arguments]
    return subprocess.run(argv, capture_output=True, text=True, check=True, timeout=60).stdout


def tshark_fields(path, *names, where="", options=()):
    selectors = [part for name in names for part in ("-e", name)]
    output = tshark(path, *options, "-Y", where, "-T", "fields", *selectors)
    return [line.split("\t") for line in output.splitlines()]


def snake_dissector(folder, port):
    """tshark's options for reading Snake on a port with its own protobuf dissector."""
    shutil.copy(Path(schema.__file__).with_name("modern.proto"), folder)
    return (
        *("-o", f'uat:protobuf_search_paths:"{folder}","TRUE"'),
        *("-o", f'uat:protobuf_udp_message_types:"{port}","netkit.snake.GameMessage"'),
        *("-o", "protobuf.preload_protos:TRUE", "-o", "protobuf.pbf_as_hf:TRUE"),
        *("-d", f"udp.port=={port},protobuf"),
    )


def is_impaired(packet):
    return mark_of(packet) == Mark.IMPAIRED
