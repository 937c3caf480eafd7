"""Learns random protocols, and times large captures: python -m benchmarks.learn"""

import struct
import sys
from collections import Counter
from heapq import merge
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.measure import GNU_TIME, NETKIT, measure, report, require
from tests.support.learning import cut_bodies, learnt, score_fields, sent_bodies
from tests.support.random_protocols import PCAP_HEADER, WIRE_TYPES, RandomProtocol, pcap_records
from tests.support.random_structures import structures_capture

PACKETS = 100_000
SEEDS = range(10_000, 10_200)
"""The tests use other seeds."""


def accuracy(folder: Path) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    exact = 0
    for seed in SEEDS:
        protocol = RandomProtocol(seed)
        _, messages = learnt(folder, protocol.capture())
        if cut_bodies(messages) == sent_bodies(protocol):
            exact += 1
            counts += score_fields(protocol, messages)
    right, same, total = (sum(counts[k, w] for k in WIRE_TYPES) for w in ("right", "exact", "all"))
    print(f"every body of {exact} of {len(SEEDS)} random protocols is cut exactly")
    print(f"of their {total:,} fields, {right / total:.1%} are right and {same / total:.1%} exact")
    print("  " + ", ".join(f"{k} {counts[k, 'right'] / counts[k, 'all']:.0%}" for k in WIRE_TYPES))
    invented = sum(bool(learnt(folder, structures_capture(seed))[0].services) for seed in SEEDS)
    print(f"{invented} of {len(SEEDS)} random protocols of packed structures pass for protobuf")


def captures() -> dict[str, bytes]:
    """One service on each transport, and the same among 60 services of random bytes."""
    rng, made = Random(1), {}
    for name, is_stream in (("UDP", False), ("TCP", True)):
        seed = next(each for each in SEEDS if RandomProtocol(each, 0).is_stream == is_stream)
        turns = [(each.from_client, each.data) for each in RandomProtocol(seed, PACKETS).messages]
        made[name] = b"".join(pcap_records(turns, is_stream=is_stream))
    noise = (
        pcap_records(
            [(rng.random() < 0.5, rng.randbytes(rng.randint(20, 1400))) for _ in range(1000)],
            is_stream=port % 10 == 0,
            port=port,
        )
        for port in range(8000, 8060)
    )
    game = pcap_records(turns[: PACKETS - 60_000], is_stream=True)
    return made | {"TCP among noise": b"".join(merge(game, *noise, key=_time_of))}


def _time_of(record: bytes) -> tuple[int, ...]:
    return struct.unpack_from("<II", record)


def main() -> None:
    require(GNU_TIME)
    is_met = True
    with TemporaryDirectory() as name:
        folder = Path(name)
        accuracy(folder)
        for title, records in captures().items():
            (path := folder / "large.pcap").write_bytes(PCAP_HEADER + records)
            cost = measure([*NETKIT, "learn", str(path), "--out", name, "--force"])
            print(f"{title}, {PACKETS:,} packets, {len(records) / 1e6:.0f} MB:", end=" ")
            print(f"{cost.cpu_seconds:.1f} s, {cost.peak_megabytes:.0f} MB")
            is_met &= report(
                "under 10 s and 200 MB", cost.cpu_seconds < 10 and cost.peak_megabytes < 200
            )
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
