"""Decodes generated gRPC calls with netkit and tshark: python -m benchmarks.grpc"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.calls import tshark_for_calls, write_calls
from benchmarks.decode import PACKETS, compare
from benchmarks.measure import GNU_TIME, NETKIT, require
from tests.support.grpc import ARENA


def main() -> None:
    require("tshark", GNU_TIME)
    with TemporaryDirectory() as folder:
        capture = Path(folder, "capture.pcap")
        write_calls(capture, PACKETS)
        netkit = [*NETKIT, "decode", str(capture), "--proto", str(ARENA)]
        tshark = [*tshark_for_calls(), "-r", str(capture)]
        met = [
            compare("gRPC, summary", {"netkit": netkit, "tshark": tshark}, 1),
            compare(
                "gRPC, JSON", {"netkit": [*netkit, "--json"], "tshark": [*tshark, "-T", "ek"]}, 5
            ),
        ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
