"""`watch` on a long capture and on live traffic, as root: python -m benchmarks.watch"""

import re
import statistics
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.game import write_game
from benchmarks.measure import report, require
from netkit.games.hpw.codec import encode
from tests.support.hosts import Lan
from tests.support.terminal import Terminal

PACKETS, PRESSES = 1_000_000, 40
RATE, SECONDS, PLAYERS = 5000, 10, 4

_LONGEST_WAIT = 900


def main() -> None:
    require(root=True)
    with Lan() as lan, TemporaryDirectory() as folder:
        write_game(path := Path(folder, "long.pcap"), PACKETS)
        results = [*long_capture(lan.host(), path), live(lan.host())]
    sys.exit(not all(results))


def long_capture(host, path: Path) -> list[bool]:
    start = time.monotonic()
    terminal = Terminal(host, "watch", path)
    process = psutil.Process(terminal.process.pid)
    await_bytes(terminal, b"ping ")
    first_screen = time.monotonic() - start
    print(f"first messages after {first_screen:.2f} s, and {cpu(process):.2f} s of CPU time")

    terminal.type("\t\x1b[B")
    waits = sorted(answer_time(terminal) for _ in range(PRESSES))
    print(f"a key while reading: median {statistics.median(waits):.0f} ms, most {waits[-1]:.0f} ms")

    for text, what in (("checking rules", "read"), ("Enter fields.*pause *$", "rules checked")):
        await_screen(terminal, text)
        print(
            f"{what} after {time.monotonic() - start:.0f} s, and {cpu(process):.0f} s of CPU time"
        )
    for keys, text, what in (
        ("\x1b[F", f"the end +{PACKETS:,} messages", "End"),
        ("g500000\r\t", r"(49\d|50\d),\d+ of .*\nWho", "the dashboard at frame 500,000"),
        ("/frame < 100\r", r"─ [1-9]\d* shown, where(?s:.*)pause *$", "a filter over all of it"),
    ):
        start, before = time.monotonic(), cpu(process)
        terminal.type(keys)
        await_screen(terminal, text)
        print(
            f"{what}: {time.monotonic() - start:.2f} s, {cpu(process) - before:.2f} s of CPU time"
        )
    status = Path(f"/proc/{process.pid}/status").read_text()
    megabytes = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6
    on_disk = sum(Path(f"/proc/{process.pid}/fd/{fd}").stat().st_size for fd in unlinked(process))
    print(f"{megabytes:.0f} MB of memory at most, and {on_disk / 1e6:.0f} MB on disk")
    terminal.type("q")
    terminal.finish()
    return [
        report("the first screen within 1 s", first_screen < 1),
        report("every key answered within 100 ms", waits[-1] < 100),
        report("under 300 MB", megabytes < 300),
    ]


def live(host) -> bool:
    server, players = host.socket(port=49099), [host.socket() for _ in range(PLAYERS)]
    terminal = Terminal(host, "watch lo --bpf udp")
    terminal.wait_for("Waiting")
    process = psutil.Process(terminal.process.pid)
    packets = [
        encode("buttons", frame=n // PLAYERS, keys=[1 + n // 500 % 8])
        for n in range(RATE * SECONDS)
    ]
    start, before, redraws = time.monotonic(), cpu(process), []
    for number, packet in enumerate(packets):
        time.sleep(max(start + number / RATE - time.monotonic(), 0))
        players[number % PLAYERS].sendto(packet, server.getsockname())
        if number % 10 == 0 and b" messages" in terminal.read_raw():
            redraws.append(time.monotonic())
    sent_at = time.monotonic()
    await_screen(terminal, f"{len(packets):,} messages|dropped")
    print(f"{len(packets) / (sent_at - start):,.0f} packets a second for {SECONDS} s")
    print(f"longest wait for a redraw: {max(b - a for a, b in pairwise(redraws)) * 1000:.0f} ms")
    print(f"up to date {(time.monotonic() - sent_at) * 1000:.0f} ms after the last packet")
    print(f"{cpu(process) - before:.1f} s of CPU time")
    return report("every packet counted", f"{len(packets):,} messages" in terminal.text)


def answer_time(terminal: Terminal) -> float:
    """Milliseconds from a page down to the list's first redrawn row."""
    time.sleep(0.2)
    while terminal.read_raw():
        pass
    start = time.monotonic()
    terminal.type("\x1b[6~")
    await_bytes(terminal, b" Message")
    return (time.monotonic() - start) * 1000


def await_bytes(terminal: Terminal, wanted: bytes) -> None:
    """The emulator is too slow to be timed with."""
    seen, deadline = b"", time.monotonic() + _LONGEST_WAIT
    while wanted not in seen and time.monotonic() < deadline:
        seen += terminal.read_raw(1)


def await_screen(terminal: Terminal, pattern: str) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT
    while not re.search(pattern, terminal.text):
        if time.monotonic() > deadline or terminal.process.poll() is not None:
            sys.exit(f"never saw {pattern!r} in:\n{terminal.text}")
        time.sleep(0.05)
        terminal.catch_up()


def cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def unlinked(process: psutil.Process) -> list[str]:
    links = Path(f"/proc/{process.pid}/fd").iterdir()
    return [each.name for each in links if each.readlink().name.endswith("(deleted)")]


if __name__ == "__main__":
    main()
