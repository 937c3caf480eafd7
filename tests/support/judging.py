"""Simulated Snake games, and the verdicts on them."""

from dataclasses import replace
from random import Random
from unittest.mock import patch

from netkit.capture.synthesis import frame_for
from netkit.capture.writer import CaptureWriter
from netkit.conformance.judge import CheckOptions
from netkit.core.node import Node
from netkit.core.session import Peer
from netkit.games.snake.check.scenario import client as hosting
from netkit.games.snake.settings import SnakeServerSettings
from netkit.message import Endpoint, Packet
from netkit.registry import find
from tests.support.simulation import Network
from tests.support.snake import kind_of

SNAKE = find("snake")
HOST = Endpoint("10.0.0.1:5000")
GAME = SnakeServerSettings(seed=1, tick=0.5, width=20, height=16, food=6)


def packets_of(log):
    return (
        Packet(n, 1000 + sent.time, sent.src, Endpoint(sent.dst), sent.payload)
        for n, sent in enumerate(log, 1)
    )


def save(log, path):
    with CaptureWriter(str(path), overwrite=True) as writer:
        writer.write([frame_for(packet) for packet in packets_of(log)])


def messages_of(log, protocol=SNAKE):
    decoder = protocol.decoder()
    batches = (decoder.recognise(packet) or decoder.decode(packet) for packet in packets_of(log))
    return [message for batch in batches for message in batch]


def verdicts_on(log, protocol=SNAKE):
    judge = protocol.judge(CheckOptions())
    for message in messages_of(log, protocol):
        judge.observe(message)
    return judge.verdicts()


def findings(verdicts, subject=None):
    return {
        v.rule: v.detail
        for v in verdicts
        if v.verdict in ("fail", "warn") and subject in (None, v.subject)
    }


def blamed(verdicts):
    return {(v.rule, v.subject) for v in verdicts if v.verdict in ("fail", "warn")}


def passed(verdicts, subject=None):
    return {v.rule for v in verdicts if v.verdict == "pass" and subject in (None, v.subject)}


def run_scenario(network, scenario):
    def add_node(make_node):
        address = Endpoint(f"10.0.9.9:{7000 + len(network.nodes)}")
        network.add(address, make_node(address))
        return address

    scenario.add_node = add_node
    network.add("10.0.9.9:1", scenario)
    network.run(300, until=lambda: scenario.finished)
    assert scenario.finished
    network.run(0.01)
    return network


def check_master(master=None, intrusive=True, protocol=SNAKE, network=None, **settings):
    """The network, after `check TARGET` has been run on it."""
    network = network or Network()
    network.add(HOST, master or SNAKE.service(replace(GAME, **settings)).server)
    network.run(1.1)
    games = [
        game for message in messages_of(network.log, protocol) for game in protocol.games(message)
    ]
    network.scenario = protocol.scenario(Peer(HOST, games=games), CheckOptions(intrusive=intrusive))
    return run_scenario(network, network.scenario)


def check_client(client, quits=False):
    """The network, after `check --client` has been run on it. The client is at HOST."""
    network, scenario = Network(), SNAKE.client_scenario(timeout=10)
    network.add(HOST, client)
    if quits:
        network.add("10.0.9.9:2", _Alarm(4, client.stop))
    # Seeded, since in one game of fourteen a client that never steers dies too soon.
    with patch.object(hosting, "_GAME", replace(hosting._GAME, seed=1)):
        return run_scenario(network, scenario)


class _Alarm(Node):
    def __init__(self, time, action):
        super().__init__()
        self._time, self._action = time, action

    def receive(self, payload, source, now):
        """Nothing is sent to it."""

    def advance(self, now):
        if now >= self._time:
            self._action(now)
            self.finished = True
        return self._time


def rough_game(seed):
    """Reference nodes on a bad network, with masters killed or leaving, and a partial capture."""
    random = Random(seed)
    tick = random.choice([0.2, 0.5, 1.0])
    network = Network(
        seed,
        loss=random.choice([0, 0.002, 0.02, 0.1, 0.2]),
        duplication=random.choice([0, 0.05, 0.2]),
        jitter=tick * random.choice([0, 0.02, 0.15]),
    )
    settings = replace(
        GAME, seed=seed, tick=tick, width=random.randint(14, 30), food=random.randint(0, 12)
    )
    network.add(HOST, SNAKE.service(settings).server)
    for number in range(4):
        network.add(
            f"10.0.0.{number + 2}:5000", SNAKE.guest(replace(settings, name=f"p{number}"), None)
        )
        network.run(random.uniform(0, 2 * tick))
    network.run(3)
    for _ in range(2):
        network.run(random.uniform(6, 10) * tick)
        master = acting_master(network)
        if random.random() < 0.3:
            network.nodes[master].stop(network.now)
        else:
            del network.nodes[master]
    network.run(10 * tick)

    # As sent, as received or as one host would see it; from some moment on; with packets dropped.
    seen = random.choice([network.log, network.arrivals])
    if random.random() < 0.3:
        host = Endpoint(f"10.0.0.{random.randint(1, 5)}:5000")
        own = [s for s in network.log if s.src == host] + [
            s for s in network.arrivals if s.src != host and (s.dst == host or s.dst.is_group)
        ]
        seen = sorted(own, key=lambda sent: sent.time)
    if random.random() < 0.15:
        side = random.random() < 0.5
        seen = [sent for sent in seen if (sent.src == HOST) == side]
    start, dropped = (
        random.choice([0, 0, random.uniform(0, network.now / 2)]),
        random.choice([0, 0, 0.002, 0.05, 0.2]),
    )
    network.capture = [sent for sent in seen if sent.time >= start and random.random() >= dropped]
    if random.random() < 0.3:
        hole, length = random.uniform(0, network.now), random.uniform(0.3, 4) * tick
        network.capture = [sent for sent in network.capture if not 0 < sent.time - hole < length]
    return network


def acting_master(network):
    alive = (sent for sent in reversed(network.log) if sent.src in network.nodes)
    return next(sent.src for sent in alive if kind_of(sent.payload) == "state")
