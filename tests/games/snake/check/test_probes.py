"""The live checks against the habits of real programs, wherever the snakes spawn."""

from dataclasses import replace
from itertools import count

import pytest

from netkit.conformance.judge import CheckOptions
from netkit.core.node import NEVER, Node
from netkit.core.session import Peer
from netkit.games.snake.codec.announcements import own_game
from netkit.games.snake.codec.schema.modern_pb2 import MASTER
from netkit.games.snake.server.master import Master
from netkit.message import Endpoint
from tests.support import quirks
from tests.support.judging import (
    GAME,
    HOST,
    SNAKE,
    check_client,
    check_master,
    findings,
    messages_of,
    passed,
    run_scenario,
    verdicts_on,
)
from tests.support.simulation import Network
from tests.support.snake import encode, join, kind_of, parse

PROBED = {
    *("ACK-1", "ACK-4", "ACK-5", "ACK-6", "PING-1", "TIME-1", "TIME-2", "FAIL-2", "ZOMBIE-1"),
    *("JOIN-3", "JOIN-6", "JOIN-8", "SPAWN-1", "STEER-2", "STEER-3", "STEER-4", "MOVE-2"),
    *("SCORE-1", "SCORE-2", "COL-1", "COL-2", "COL-3", "ROLE-4", "ROLE-6"),
}


def probe(kind, seed=0, **settings):
    master = kind(replace(GAME, **{"width": 30, "height": 20, "food": 1, "seed": seed} | settings))
    return check_master(master, intrusive=False, network=Network(seed, jitter=0.02))


def fatal_probe(network):
    return findings(network.scenario.extra_verdicts)["ALIVE"].split("'")[1]


@pytest.mark.parametrize("seed", range(8))
def test_every_probe_happens_wherever_the_snakes_spawn(seed):
    network = probe(quirks.Unattended if seed % 2 else Master, seed, width=40, height=30)
    verdicts = verdicts_on(network.log)
    assert findings(verdicts, HOST) == {}
    assert PROBED - passed(verdicts, HOST) == set()
    assert network.scenario.shortfalls == []
    assert network.now < 40


@pytest.mark.parametrize(("side", "food", "seed"), [(10, 1, 21), (10, 25, 3), (20, 100, 0)])
def test_every_probe_happens_in_a_cramped_field(side, food, seed):
    network = probe(
        quirks.Unattended if seed % 2 else Master, seed, width=side, height=side, food=food
    )
    assert network.scenario.shortfalls == []


def test_another_game_on_the_host_is_not_taken_for_a_second_socket():
    other, network = Endpoint(f"{HOST.host}:5001"), Network()
    network.add(other, Master(GAME))
    scenario = SNAKE.scenario(Peer(other, games=[own_game(GAME)]), CheckOptions())
    addresses = (Endpoint(f"10.0.9.8:{port}") for port in count(2))
    scenario.add_node = lambda make: network.add(at := next(addresses), make(at))
    network.add("10.0.9.8:1", scenario)
    network.run(0.3)
    log = check_master(intrusive=False, network=network).log
    # Its own announcements are heard only after its States.
    heard = [
        sent
        for sent in log
        if (sent.src == other and sent.dst.is_group and sent.time < 3)
        or (HOST in (sent.src, sent.dst) and not (sent.dst.is_group and sent.time < 3))
    ]
    assert "NET-2" not in findings(verdicts_on(heard), HOST)


@pytest.mark.parametrize("seed", range(3))
def test_a_fault_at_one_edge_is_found_wherever_the_snakes_spawn(seed):
    assert "MOVE-2" in findings(verdicts_on(probe(quirks.WallOnTheLeft, seed).log), HOST)


class KillsBoth(Master):
    """The snake that is run into dies too."""

    def __init__(self, settings):
        super().__init__(settings)
        move, snakes = self.board.move, self.board.snakes

        def deadly():
            outcome = move()
            heads = {each.cells[0] for each in outcome.dead.values()}
            for id in [id for id, each in snakes.items() if heads & set(each.cells)]:
                outcome.dead[id] = snakes.pop(id)
            return outcome

        self.board.move = deadly


@pytest.mark.parametrize("seed", range(3))
def test_a_fault_in_collisions_is_found_however_the_snakes_meet(seed):
    assert list(findings(verdicts_on(probe(KillsBoth, seed).log), HOST)) == ["COL-1"]


@pytest.mark.parametrize(
    "kind",
    [
        quirks.TurnsLate,
        quirks.TwoAcks,
        quirks.MisnumberedJoinAck,
        quirks.StaleHeading,
        quirks.DropsRepeats,
    ],
)
def test_a_masters_habit_stops_no_probe(kind):
    network = probe(kind)
    assert network.scenario.shortfalls == []
    assert passed(verdicts_on(network.log), HOST) >= {"COL-2", "MOVE-2", "SCORE-1", "TIME-1"}


def test_a_player_who_is_dropped_sends_no_more_pings():
    network = probe(quirks.ForgetsAtOnce)
    assert network.scenario.shortfalls == []
    assert network.nodes[HOST].harm == []


def test_a_master_that_goes_deaf_fails_in_that_probe_and_the_rest_are_counted():
    network = probe(quirks.GoesDeaf)
    assert fatal_probe(network) == "leaving"
    assert network.scenario.shortfalls[-1] == "These probes did not happen: a resent Join."


def test_a_master_whose_game_stops_is_not_alive_for_its_acks():
    assert fatal_probe(probe(quirks.FreezesOnADeath)) == "collisions"


def test_a_master_that_only_drops_its_players_has_survived():
    class DropsEveryoneOnce(Master):
        def _tick(self, now):
            if self._state_order == 10:
                for source, member in list(self._members.items()):
                    del self._members[source]
                    self._retire(member, "timeout", "was dropped", now)
            super()._tick(now)

    scenario = probe(DropsEveryoneOnce).scenario
    assert passed(scenario.extra_verdicts) == {"ALIVE"}
    assert scenario.shortfalls == [
        "The probe 'steering' did not happen: the States stopped coming."
    ]


@pytest.mark.parametrize("stalls_at", [3, 6, 9])
def test_a_probe_is_run_again_after_a_short_stall_that_cost_it_its_players(stalls_at):
    class StallsOnce(Network):
        def inject(self, src, dst, payload):
            if stalls_at < self.now < stalls_at + 0.4:
                self.now += 0.4
            super().inject(src, dst, payload)

    network = check_master(intrusive=False, network=StallsOnce(), tick=0.2, height=20, food=1)
    assert network.scenario.shortfalls == []


class Hog(Node):
    """From the third second, it holds up the whole machine after every 50 ms."""

    def __init__(self, network, seconds):
        super().__init__()
        self._network, self._seconds, self._due = network, seconds, 3

    def receive(self, payload, source, now):
        """Nothing is sent to it."""

    def advance(self, now):
        if now >= self._due:
            self._network.now += self._seconds
            self._due = self._network.now + 0.05
        return self._due


def on_a_busy_machine(kind, seconds):
    network = Network()
    network.add("10.0.9.9:2", Hog(network, seconds))
    master = kind(replace(GAME, tick=0.2, height=20, food=1))
    return check_master(master, intrusive=False, network=network)


def test_a_busy_machine_makes_a_run_incomplete_and_does_not_fail_alive():
    scenario = on_a_busy_machine(Master, 0.45).scenario
    assert findings(scenario.extra_verdicts) == {}
    assert "this machine was busy" in scenario.shortfalls[0]


def test_a_busy_machine_does_not_excuse_a_master_that_is_silent():
    assert fatal_probe(on_a_busy_machine(quirks.GoesDeaf, 0.07)) == "leaving"


def test_a_goodbye_is_said_again_if_a_delay_had_the_leaver_dropped():
    class StallsAtTheGoodbye(Network):
        has_stalled = False

        def inject(self, src, dst, payload):
            if dst == HOST and kind_of(payload) == "role_change" and not self.has_stalled:
                self.now, self.has_stalled = self.now + 0.45, True
            super().inject(src, dst, payload)

    network = check_master(intrusive=False, network=StallsAtTheGoodbye(), fault="ZOMBIE-1", food=1)
    assert "ZOMBIE-1" in findings(verdicts_on(network.log), HOST)


def test_probes_that_need_steering_are_counted_when_there_is_none():
    class IgnoresSteers(quirks.Unattended):
        def _on_steer(self, message, member):
            """It has acknowledged the Steer, and does no more."""

    assert probe(IgnoresSteers).scenario.shortfalls == [
        f"The probe '{name}' did not happen: the snakes cannot be steered."
        for name in ("eating", "crossing the edges", "collisions")
    ]


def test_a_master_that_cannot_be_heard_is_checked_with_a_given_config():
    options = CheckOptions(game_config="20x16,6,500ms")
    network = Network()
    network.add(HOST, Master(GAME))
    run_scenario(network, SNAKE.scenario(Peer(HOST), options))
    judge = SNAKE.judge(options)
    for message in messages_of([sent for sent in network.log if not sent.dst.is_group]):
        judge.observe(message)
    assert passed(judge.verdicts(), HOST) >= PROBED


class LazyClient(Node):
    """Acknowledges, pings and never steers or takes over. It may follow a new master."""

    def __init__(self, follows):
        super().__init__()
        self._follows, self._master, self._id, self._number, self._due = follows, None, None, 1, 0

    def overhear(self, payload, source, now):
        if self._master is None and now > 0.5:
            self._master = source
            self.send(join(), source)

    def receive(self, payload, source, now):
        message = parse(payload)
        if message.HasField("ack"):
            self._id = self._id or message.receiver_id
        elif self._id and (self._follows or source == self._master):
            self.send(encode("ack", message.msg_seq, self._id, message.sender_id), source)
            if message.role_change.sender_role == MASTER:
                self._master = source

    def advance(self, now):
        if self._id and now >= self._due:
            self._due, self._number = now + 0.05, self._number + 1
            self.send(encode("ping", self._number, self._id), self._master)
        return self._due if self._id else NEVER


def test_a_deputy_that_never_takes_over():
    assert "FAIL-3" in findings(verdicts_on(check_client(LazyClient(follows=True)).log), HOST)


def test_a_client_that_keeps_writing_to_a_dead_master():
    network = check_client(LazyClient(follows=False))
    assert "FAIL-1" in findings(verdicts_on(network.log), HOST)
    assert [each.split(",")[0] for each in network.nodes["10.0.9.9:1"].shortfalls] == [
        "It did not steer",
        "It could not be made DEPUTY",
    ]


def test_a_client_is_left_with_a_steer_to_resend():
    network = check_client(SNAKE.guest(GAME, None))
    assert network.nodes["10.0.9.9:1"].shortfalls == []
    assert "FAIL-4" in passed(verdicts_on(network.log), HOST)


def test_a_client_that_does_not_resend_its_steer():
    guest = SNAKE.guest(GAME, None)
    send, masters = guest.take_actions, []

    def without_later_steers():
        actions = send()
        steers = [a for a in actions if hasattr(a, "to") and kind_of(a.payload) == "steer"]
        masters.extend(each.to for each in steers)
        return [each for each in actions if each not in steers or each.to == masters[0]]

    guest.take_actions = without_later_steers
    assert "FAIL-4" in findings(verdicts_on(check_client(guest).log), HOST)


def test_the_game_is_announced_only_once_its_deputy_is_in():
    log = check_client(SNAKE.guest(GAME, None)).log
    first = next(parse(sent.payload) for sent in log if sent.dst.is_group)
    assert len(first.announcement.games[0].players.players) == 2
