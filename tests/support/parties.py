"""A LAN party for doctor to examine: a server with a UDP and a TCP game, and a player for each."""

import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support import toy_games
from tests.support.lans import apply_fix, causes
from tests.support.toy_games import MINECRAFT_PORT, SNAKE_PORT

SERVER, GATEWAY = "10.1.0.3", "10.1.0.1"
PORTS = f"{{ {SNAKE_PORT}, {MINECRAFT_PORT} }}"
GAME_PORTS = f"meta l4proto {{ tcp, udp }} th dport {PORTS}"
TARGETS = {"udp": f"snake://{{}}:{SNAKE_PORT}", "tcp": f"minecraft://{{}}:{MINECRAFT_PORT}"}

# Fills a queue as a download does, at a little over the 500 kbit/s that `congest` leaves.
_DOWNLOAD = """
import socket, sys, time
sock, start = socket.socket(type=socket.SOCK_DGRAM), time.perf_counter()
for sent in range(3000):
    time.sleep(max(start + (sent - 16) / 60 - time.perf_counter(), 0))
    sock.sendto(bytes(1000), (sys.argv[1], 9))
    if sent == 16:
        print("full", flush=True)
"""


class Party:
    def __init__(self, lan, server=f"{SERVER}/24", players="10.1.0.{}/24", gateway=GATEWAY):
        """The server is on the players' wire unless it is given as a Host."""
        self.lan, self.address = lan, SERVER
        self.server = server
        self.players = {
            kind: lan.host(eth0=players.format(number))
            for kind, number in (("udp", 11), ("tcp", 12))
        }
        routed = list(self.players.values())
        if isinstance(server, str):
            self.server, self.address = lan.host(eth0=server), server.partition("/")[0]
            routed.append(self.server)
        for host in routed if gateway else ():
            host.shell(f"ip route add default via {gateway} dev eth0 onlink")
        self.targets, self.game_options = TARGETS, ""
        self.games = self.listener = None
        self.listener_host = self.server
        self.longest_run = 0.0

    def on_players(self, command):
        for player in self.players.values():
            player.shell(command)

    def add_wifi(self, address="10.1.0.4/24", host=None):
        """Give the server a second adapter on the players' network."""
        self.lan.connect(host or self.server, "eth0", [address], name="wlan0")

    def congest(self, host, toward):
        """Hold about 250 ms of traffic in the queue by which a host sends."""
        host.shell("tc qdisc add dev eth0 root tbf rate 500kbit burst 2k latency 5s")
        host.start_program([*host.prefix, sys.executable, "-Ic", _DOWNLOAD, toward]).await_line()

    def start(self, without=None):
        if self.game_options is not None:
            argv = [sys.executable, "-IS", toy_games.__file__, *shlex.split(self.game_options)]
            self.games = self.server.start_program([*self.server.prefix, *argv])
            self.games.await_line("ready")
        argv = self.listener_host.argv("doctor --listen --duration 1m", without=without)
        self.listener = self.listener_host.start_program(argv)
        self.listener.await_line("listening")

    def examine(self, without=None):
        """Each player's result, alone and with the listener. On another port, there is none."""

        def run(key):
            kind, way = key
            target, start = self.targets[kind].format(self.address), time.perf_counter()
            port = "--port 19193" if way == "alone" else ""
            result = self.players[kind].run(f"doctor {target} --json {port}", without=without)
            self.longest_run = max(self.longest_run, time.perf_counter() - start)
            return result

        keys = [(kind, way) for kind in self.targets for way in ("alone", "listener")]
        with ThreadPoolExecutor(len(keys)) as pool:
            return dict(zip(keys, pool.map(run, keys), strict=True))

    def mend(self, kind, result):
        """Run the commands of every cause, each on the machine that it names."""
        for cause in (each for each in causes(result) if each["commands"]):
            is_here = "this machine" in cause["advice"]
            apply_fix(self.players[kind] if is_here else self.server, cause)

    def answers(self, kind):
        target = TARGETS[kind].format(self.address)
        return self.players[kind].run(f"ping {target} -c 1 -i 200ms -w 4s").code == 0


def first_causes(results):
    """The first cause of each run that failed, or None for one that passed."""
    return {key: causes(each)[0]["check"] if each.code else None for key, each in results.items()}


def expected(alone, listener=..., tcp=...):
    """`tcp` is the first cause for the TCP game both ways, where that differs."""
    listener = alone if listener is ... else listener
    for_tcp = (alone, listener) if tcp is ... else tcp
    return {
        ("udp", "alone"): alone,
        ("udp", "listener"): listener,
        ("tcp", "alone"): for_tcp[0],
        ("tcp", "listener"): for_tcp[1],
    }
