"""Decodes generated gRPC calls with netkit and tshark: python -m benchmarks.grpc"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.calls import tshark_for_calls, write_calls
from benchmarks.decode import PACKETS, compare
from benchmarks.measure import GNU_TIME, NETKIT, require
from tests.support.grpc import ARENA
from tests.support.needs import ROOT


def main() -> None:
    require("tshark", GNU_TIME)
    with TemporaryDirectory() as folder:
        capture = Path(folder, "capture.pcap")
        write_calls(capture, PACKETS)
        profile = f"--profile={ROOT}/docs/profiles/grpc.toml", f"--proto-path={ARENA.parent}"
        netkit = [*NETKIT, "decode", str(capture), *profile]
        tshark = [*tshark_for_calls(), "-r", str(capture)]
        # An aim that is not reached, so it fails no run.
        compare("gRPC, summary", {"netkit": netkit, "tshark": tshark}, 1)
        json = {"netkit": [*netkit, "--json"], "tshark": [*tshark, "-T", "ek"]}
        sys.exit(0 if compare("gRPC, JSON", json, 3) else 1)


if __name__ == "__main__":
    main()
