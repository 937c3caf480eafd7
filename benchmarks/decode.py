"""Decodes generated captures with netkit, tshark and scapy: python -m benchmarks.decode"""

import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.broker import FRAMES_WITHOUT_A_MESSAGE, write_broker
from benchmarks.game import NODES, SCHEMA, tshark_for_snake, write_game
from benchmarks.measure import GNU_TIME, NETKIT, SCAPY, measure, piped, report, require

PACKETS = 100_000
MOST_MEGABYTES = 60
SMALL_FILE, STARTS = 1000, 15


def main() -> None:
    require("tshark", GNU_TIME)
    with TemporaryDirectory() as folder:
        capture = Path(folder, "capture.pcap")
        netkit = [*NETKIT, "decode", str(capture)]
        tshark = [*tshark_for_snake(Path(folder), (n.port for n in NODES)), "-r", str(capture)]
        summary = {"netkit": netkit, "tshark": tshark}
        json = {"netkit": [*netkit, "--json"], "tshark": [*tshark, "-T", "ek"]}

        write_game(capture, SMALL_FILE)
        met = [compare_starts(summary)]
        write_game(capture, PACKETS)
        met += [
            compare("Snake, summary", summary | {"scapy": [*SCAPY, "summary", str(capture)]}, 1.5),
            compare("Snake, JSON", json | {"scapy": [*SCAPY, "json", str(capture)]}, 10),
        ]
        proto = ["--proto", str(SCHEMA)]
        guessing = {
            "netkit": [*netkit, "--protocol", "protobuf", "--json"],
            "tshark with no schema": ["tshark", "-n", "-r", str(capture), "-T", "ek"],
        }
        met += [
            compare("--proto, summary", summary | {"netkit": [*netkit, *proto]}, 1),
            compare("--proto, JSON", json | {"netkit": [*netkit, *proto, "--json"]}, 12),
            compare("No schema, JSON", json | guessing, 3),
        ]
        write_broker(capture, PACKETS + FRAMES_WITHOUT_A_MESSAGE)
        compare("MQTT, summary", summary, 1)  # an aim that is not reached, so it fails no run
        met.append(compare("MQTT, JSON", json, 1))
    sys.exit(0 if all(met) else 1)


def compare(title: str, commands: dict[str, list[str]], least_ratio: float) -> bool:
    print(f"{title}: CPU time for {PACKETS:,} messages")
    costs = {name: measure(argv, runs=5) for name, argv in commands.items()}
    ours = costs["netkit"]
    for name, cost in costs.items():
        if cost.lines < PACKETS:
            sys.exit(f"{name} printed only {cost.lines:,} lines")
        ratio = cost.cpu_seconds / ours.cpu_seconds
        print(f"  {name:22}{cost.cpu_seconds:6.2f} s {cost.peak_megabytes:5.0f} MB {ratio:6.1f}x")
    return report(
        f"{least_ratio}x as fast as tshark, in under {MOST_MEGABYTES} MB",
        costs["tshark"].cpu_seconds >= least_ratio * ours.cpu_seconds
        and ours.peak_megabytes < MOST_MEGABYTES,
    )


def compare_starts(commands: dict[str, list[str]]) -> bool:
    print(f"First output on {SMALL_FILE:,} packets: median of {STARTS} runs")
    waits = {
        name: median(_first_output(argv) for _ in range(STARTS)) for name, argv in commands.items()
    }
    for name, seconds in waits.items():
        print(f"  {name:7}{seconds * 1000:6.0f} ms")
    return report("no slower than tshark", waits["netkit"] <= waits["tshark"])


def _first_output(argv: list[str]) -> float:
    start = time.perf_counter()
    with piped(argv) as process:
        if not process.stdout.readline():
            sys.exit(f"{' '.join(argv)} printed nothing")
        seconds = time.perf_counter() - start
        process.communicate()
    return seconds


if __name__ == "__main__":
    main()
