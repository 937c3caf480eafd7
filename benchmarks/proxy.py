"""What an unimpaired proxy costs: python -m benchmarks.proxy"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Process
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from netkit.games.snake.codec.schema.modern_pb2 import GameMessage

PROBES, PROBE_INTERVAL = 2000, 0.001
RATE, SECONDS = 10_000, 10
MOST_ADDED_MS = 0.5

Address = tuple[str, int]


def main() -> None:
    server = _socket()
    echo = Process(target=_echo, args=(server,), daemon=True)
    echo.start()
    direct = _median_round_trip_ms(server.getsockname())
    print(f"load average {os.getloadavg()[0]:.1f}; direct round trip {direct:.3f} ms")
    is_met = True
    for options in (["-q"], [], ["--json", "--write", "out.pcapng"]):
        with _proxy(server.getsockname(), options) as (address, process):
            added = _median_round_trip_ms(address) - direct
            before = sum(process.cpu_times()[:2])
            lost = _lost_at_rate(address)
            busy = (sum(process.cpu_times()[:2]) - before) / SECONDS
        print(
            f"{' '.join(options) or 'lines':26} adds {added:.3f} ms; at {RATE:,} a second each way:"
            f" {lost} lost, {busy:.0%} of a core"
        )
        is_met &= added < MOST_ADDED_MS and not lost
    if not is_met:
        raise SystemExit(f"the target is under {MOST_ADDED_MS} ms added, with none lost")


@contextmanager
def _proxy(server: Address, options: list[str]) -> Iterator[tuple[Address, psutil.Process]]:
    argv = [sys.executable, "-m", "netkit", "proxy", "--to", "{}:{}".format(*server), *options]
    with (
        TemporaryDirectory() as folder,
        Path(folder, "output").open("w") as output,
        subprocess.Popen(argv, stdout=output, stderr=subprocess.PIPE, cwd=folder) as popen,
    ):
        try:
            while not (target := Path(output.name).read_text()) and popen.poll() is None:
                time.sleep(0.05)
            port = int(target.rpartition(":")[2].strip('"}\n'))
            yield ("127.0.0.1", port), psutil.Process(popen.pid)
        finally:
            popen.terminate()
        if b"not shown" in popen.communicate()[1]:
            print("in the next run, the output could not keep up")


def _median_round_trip_ms(address: Address) -> float:
    times = []
    with _socket() as client:
        client.settimeout(5)
        for number in range(PROBES):
            request, start = _ping(number), time.perf_counter()
            client.sendto(request, address)
            client.recv(99)
            times.append(time.perf_counter() - start)
            time.sleep(PROBE_INTERVAL)
    return median(times) * 1000


def _lost_at_rate(address: Address) -> int:
    requests, echoes = [_ping(number) for number in range(RATE * SECONDS)], set()
    with _socket() as client:
        start = time.monotonic()
        for number, request in enumerate(requests):
            if (early := start + number / RATE - time.monotonic()) > 0:
                time.sleep(early)
            client.sendto(request, address)
            with suppress(BlockingIOError):
                while True:
                    echoes.add(client.recv(99, socket.MSG_DONTWAIT))
        if time.monotonic() - start > 1.01 * SECONDS:
            raise SystemExit("this machine is too busy to send at that rate")
        client.settimeout(0.5)
        with suppress(TimeoutError):
            while True:
                echoes.add(client.recv(99))
    return len(set(requests) - echoes)


def _ping(number: int) -> bytes:
    return GameMessage(msg_seq=number, ping=GameMessage.PingMsg()).SerializeToString()


def _socket() -> socket.socket:
    sock = socket.socket(type=socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * 2**20)
    sock.bind(("127.0.0.1", 0))
    return sock


def _echo(sock: socket.socket) -> None:
    while True:
        sock.sendto(*sock.recvfrom(99))


if __name__ == "__main__":
    main()
