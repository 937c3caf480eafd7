"""`serve snake --join`: the three failovers, and the hand-over."""

from dataclasses import replace

import pytest

from netkit.games.snake.codec.schema.modern_pb2 import GameState, NodeRole
from netkit.games.snake.server.faults import FaultInjector
from tests.support.breaches import SECOND, SUCCESSOR, THIRD
from tests.support.judging import GAME, HOST, SNAKE, findings, verdicts_on
from tests.support.simulation import Network
from tests.support.snake import kind_of, parse


@pytest.fixture
def network():
    network, settings = Network(), replace(GAME, name="friday", width=40, height=30)
    network.add(HOST, SNAKE.service(settings).server)
    for address, name in ((SUCCESSOR, "successor"), (SECOND, "second"), (THIRD, "third")):
        network.add(address, SNAKE.guest(replace(GAME, name=name), None))
        network.run(1.2)
    network.run(1)
    yield network
    assert findings(verdicts_on(network.log)) == {}


def latest(network, kind, to):
    sent = next(s for s in reversed(network.log) if to(s.dst) and kind_of(s.payload) == kind)
    return sent.src, getattr(parse(sent.payload), kind)


def view_of(network, player):
    """Who sent the player's latest State, and the roles and the zombies in it."""
    master, message = latest(network, "state", player.__eq__)
    roles = {p.name: NodeRole.Name(p.role) for p in message.state.players.players}
    zombies = [s.player_id for s in message.state.snakes if s.state == GameState.Snake.ZOMBIE]
    return master, roles, zombies


def test_the_deputy_replaces_a_lost_master_and_the_others_follow(network):
    del network.nodes[HOST]
    network.run(1.5)
    roles = {"successor": "MASTER", "second": "DEPUTY", "third": "NORMAL"}
    assert view_of(network, THIRD) == (SUCCESSOR, roles, [1])
    announcer, announcement = latest(network, "announcement", lambda to: to.is_group)
    (game,) = announcement.games
    assert announcer == SUCCESSOR
    assert game.game_name == "friday"
    assert game.config.width == 40


def test_the_master_replaces_a_lost_deputy(network):
    del network.nodes[SUCCESSOR]
    network.run(1.5)
    roles = {"master": "MASTER", "second": "DEPUTY", "third": "NORMAL"}
    assert view_of(network, THIRD) == (HOST, roles, [2])


def test_the_game_outlives_every_master_in_turn(network):
    for master in (HOST, SUCCESSOR, SECOND):
        del network.nodes[master]
        network.run(2)
    assert len(network.events_of("takeover")) == 3
    assert latest(network, "announcement", lambda to: to.is_group)[0] == THIRD


def test_a_master_that_stops_hands_over_before_any_timeout(network):
    network.nodes[HOST].stop(network.now)
    network.run(0.05)
    assert network.nodes[HOST].finished
    assert [len(network.events_of(kind)) for kind in ("takeover", "failover")] == [1, 2]
    network.run(1)
    assert view_of(network, THIRD)[0] == SUCCESSOR


def test_a_player_whose_snake_was_misdrawn_is_a_viewer_under_the_new_master():
    def double_back(packet):
        for snake in packet.state.snakes[2:]:
            snake.points.add(x=-snake.points[-1].x, y=-snake.points[-1].y)

    network, master = Network(), SNAKE.service(GAME).server
    network.add(HOST, FaultInjector(master, {("out", "state"): double_back}, GAME))
    for address, name in ((SUCCESSOR, "successor"), (SECOND, "second")):
        network.add(address, SNAKE.guest(replace(GAME, name=name), None))
        network.run(1.7)
    del network.nodes[HOST]
    network.run(1)
    assert view_of(network, SECOND)[1] == {"successor": "MASTER", "second": "VIEWER"}


def test_a_hand_over_on_real_sockets(lan):
    host = lan.host()
    master = host.serve("snake --name friday --tick 500ms")
    guest = host.serve(f"snake --join {master.target} --name successor")
    master.await_line("is the DEPUTY")
    guest.await_line("joined")
    assert master.interrupt().code == 0
    guest.await_line("took over")
    (game,) = host.run("discover --json --protocol snake").records
    assert game["name"] == "friday"
    assert game["target"] == guest.target
