"""How `watch` keeps up with live traffic, as root: python -m benchmarks.watch"""

import re
import time
from itertools import pairwise

from benchmarks.measure import require
from netkit.games.hpw.codec import encode
from tests.support.hosts import Lan
from tests.support.terminal import Terminal

RATE, SECONDS, PLAYERS = 5000, 10, 4


def main() -> None:
    require(root=True)
    with Lan() as lan:
        host = lan.host()
        server, players = host.socket(port=49099), [host.socket() for _ in range(PLAYERS)]
        terminal = Terminal(host, "watch lo --bpf udp")
        terminal.wait_for("Waiting")
        packets = [
            encode("buttons", frame=n // PLAYERS, keys=[1 + n // 500 % 8])
            for n in range(RATE * SECONDS)
        ]
        start, redraws = time.monotonic(), []
        for number, packet in enumerate(packets):
            time.sleep(max(start + number / RATE - time.monotonic(), 0))
            players[number % PLAYERS].sendto(packet, server.getsockname())
            if number % 10 == 0 and b" q quit" in terminal.read_raw():
                redraws.append(time.monotonic())
        sent_at = time.monotonic()
        terminal.wait_for(lambda t: re.search(rf"{len(packets):,} messages|dropped", t.text))
        print(f"{len(packets) / (sent_at - start):,.0f} packets a second for {SECONDS} s")
        print(
            f"longest wait for a redraw: {max(b - a for a, b in pairwise(redraws)) * 1000:.0f} ms"
        )
        print(f"up to date {(time.monotonic() - sent_at) * 1000:.0f} ms after the last packet")
        print(terminal.text.splitlines()[0].strip())


if __name__ == "__main__":
    main()
