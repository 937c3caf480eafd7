"""Time and memory at ten times the usual input: python -m benchmarks.growth"""

import socket
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.calls import write_calls
from benchmarks.check import JUDGE_ALL, write_correct_game
from benchmarks.game import ETHERNET, write_game, write_pcap
from benchmarks.measure import GNU_TIME, NETKIT, measure, report, require
from tests.support.hosts import address_of

USUAL, LARGE = 30_000, 300_000
MOST_TIME_GROWTH, MOST_MEMORY_GROWTH = 12.5, 1.2

Writer = Callable[[Path, int], None]

_SIZES = (100, USUAL, LARGE)  # the first shows what start-up takes
_PING = bytes.fromhex("08011200")
_PROFILE = 'ports = [7000]\nframing.message = [{length = "u16be"}]\n'


def ip_frame(index: int, protocol: int, payload: bytes, fragment: int = 0) -> bytes:
    """From an address of its own."""
    source = (10 << 24) + index
    header = struct.pack(
        "!BxHHHBBxxII", 0x45, 20 + len(payload), 1, fragment, 64, protocol, source, 1
    )
    return ETHERNET + header + payload


def new_datagram_flow(index: int) -> bytes:
    return ip_frame(index, 17, struct.pack("!HHHxx", 4000, 7000, 8 + len(_PING)) + _PING)


def new_tcp_flow(index: int) -> bytes:
    """A whole message, and the start of one that never ends."""
    header = struct.pack("!HHIIBBHxxxx", 4000, 7000, 1, 0, 0x50, 0x10, 65535)
    return ip_frame(index, 6, header + b"\0\4" + _PING + b"\1\0\x08")


def new_fragment(index: int) -> bytes:
    """Every other frame, so that there is something to show."""
    return (
        ip_frame(index, 17, bytes(64), fragment=0x2000) if index % 2 else new_datagram_flow(index)
    )


def writer_of(frame: Callable[[int], bytes]) -> Writer:
    return lambda path, count: write_pcap(path, map(frame, range(count)), spacing_us=10)


def main() -> None:
    require(GNU_TIME)
    with TemporaryDirectory() as folder, socket.socket(type=socket.SOCK_DGRAM) as sink:
        sink.bind(("127.0.0.1", 0))
        profile = Path(folder, "game.toml")
        profile.write_text(_PROFILE)
        decode, check = ["decode", "--json"], JUDGE_ALL
        replay = ["replay", "--topspeed", "--wait", "0", "--to", address_of(sink)]
        cases = [
            ("a Snake game", write_game, [decode, ["stats"], check, replay]),
            ("a correct Snake game", write_correct_game, [check]),
            ("gRPC calls", write_calls, [decode]),
            ("a new UDP flow each", writer_of(new_datagram_flow), [decode]),
            ("unfinished fragments", writer_of(new_fragment), [decode]),
            ("a new TCP flow each", writer_of(new_tcp_flow), [[*decode, f"--profile={profile}"]]),
        ]
        print(f"Growth from {USUAL:,} to {LARGE:,} packets: CPU time after start-up; peak memory")
        captures, met = [Path(folder, f"{size}.pcap") for size in _SIZES], []
        for title, write, commands in cases:
            for capture, size in zip(captures, _SIZES, strict=True):
                write(capture, size)
            met += (grows_in_step(title, command, captures) for command in commands)
    target = f"at most {MOST_TIME_GROWTH}x the time and {MOST_MEMORY_GROWTH}x the memory"
    sys.exit(0 if report(target, all(met)) else 1)


def grows_in_step(title: str, command: list[str], captures: list[Path]) -> bool:
    start, usual, large = (measure([*NETKIT, *command, str(each)]) for each in captures)
    short, long = (cost.cpu_seconds - start.cpu_seconds for cost in (usual, large))
    print(
        f"  {command[0]:7}{title:21}{short:5.2f} s, then {long:5.2f} s ({long / short:4.1f}x);"
        f" {usual.peak_megabytes:4.1f} MB, then {large.peak_megabytes:4.1f} MB"
    )
    return (
        long <= MOST_TIME_GROWTH * short
        and large.peak_megabytes <= MOST_MEMORY_GROWTH * usual.peak_megabytes
    )


if __name__ == "__main__":
    main()
