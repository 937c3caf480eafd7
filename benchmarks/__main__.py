"""Runs every benchmark, or those that are named, and fails if one misses its target."""

import os
import platform
import subprocess
import sys
import time

from tests.support.needs import ROOT

BENCHMARKS = (
    "decode",
    "grpc",
    "learn",
    "rtt",
    "replay",
    "live",
    "watch",
    "proxy",
    "check",
    "growth",
)


def main() -> None:
    names = sys.argv[1:] or BENCHMARKS
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"usage: python -m benchmarks [{' | '.join(BENCHMARKS)}]...")
    print(f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}")
    start, failed = time.monotonic(), []
    for name in names:
        print(f"\n== {name} (load average {os.getloadavg()[0]:.1f})", flush=True)
        argv = [sys.executable, "-u", "-m", f"benchmarks.{name}"]
        if subprocess.run(argv, cwd=ROOT).returncode:
            failed.append(name)
    print(f"\n{time.monotonic() - start:.0f} s in all")
    if failed:
        sys.exit(f"missed a target, or could not run: {', '.join(failed)}")


if __name__ == "__main__":
    main()
