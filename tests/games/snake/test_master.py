from itertools import pairwise
from random import Random

import pytest

from netkit.core.session import Peer
from netkit.games.snake.codec.schema.modern_pb2 import (
    DEPUTY,
    DOWN,
    LEFT,
    MASTER,
    NORMAL,
    RIGHT,
    UP,
    VIEWER,
    GameState,
)
from netkit.games.snake.model import OPPOSITE
from netkit.games.snake.server.master import MAX_PLAYERS, Master
from netkit.games.snake.settings import SnakeServerSettings
from netkit.message import Endpoint
from netkit.registry import find
from tests.support.simulation import Network
from tests.support.snake import encode, join, kind_of, parse

HOST, ANN, BOB, GROUP = "10.0.0.1:5000", "10.0.0.2:6000", "10.0.0.3:7000", "239.192.0.4:9192"


class Hosted(Network):
    """A master with a one-second tick, and scripted clients."""

    def __init__(self, **settings):
        super().__init__()
        self.master = self.add(HOST, Master(SnakeServerSettings(**{"seed": 1} | settings)))
        self.run(0.05)

    def say(self, src, payload, dst=HOST):
        """Returns what the master sent straight back."""
        start = len(self.log)
        self.inject(src, dst, payload)
        self.run(0.002)
        return [parse(sent.payload) for sent in self.log[start:] if sent.dst == src]

    def stay(self, seconds, *clients):
        """Let time pass, with clients that keep in touch but acknowledge nothing."""
        for _ in range(round(seconds / 0.25)):
            for client in clients:
                self.inject(client, HOST, encode("ping", 999))
            self.run(0.25)

    def sent(self, kind, to):
        return [
            (s.time, parse(s.payload))
            for s in self.log
            if s.dst == to and kind_of(s.payload) == kind
        ]

    def state(self, to=ANN):
        return self.sent("state", to)[-1][1].state.state

    def roles(self, to=ANN):
        return {player.name: player.role for player in self.state(to).players.players}

    def snake(self, player_id, to=ANN):
        return next(snake for snake in self.state(to).snakes if snake.player_id == player_id)


def test_it_announces_every_second_whatever_the_tick():
    hosted = Hosted(name="friday", width=12, height=34, food=5, tick=0.3)
    hosted.run(3)
    times, messages = zip(*hosted.sent("announcement", GROUP), strict=True)
    assert times == pytest.approx([0, 1, 2, 3])
    (game,) = messages[0].announcement.games
    config = game.config
    assert game.game_name == "friday"
    assert game.can_join
    assert config.width == 12
    assert config.height == 34
    assert config.food_static == 5
    assert config.state_delay_ms == 300
    (own,) = game.players.players
    assert own.role == MASTER
    assert not own.HasField("ip_address")
    assert not own.HasField("port")


@pytest.mark.parametrize("to", [HOST, GROUP])
def test_a_discover_gets_an_announcement_and_no_ack(to):
    assert [m.WhichOneof("Type") for m in Hosted().say(ANN, encode("discover"), to)] == [
        "announcement"
    ]


def test_an_outsiders_ping_is_acknowledged_and_nothing_more():
    hosted = Hosted()
    (ack,) = hosted.say(ANN, encode("ping", 2**40))
    assert ack.WhichOneof("Type") == "ack"
    assert ack.msg_seq == 2**40
    hosted.run(3)
    assert len([sent for sent in hosted.log if sent.dst == ANN]) == 1


def test_the_first_to_join_gets_an_id_a_snake_and_the_deputys_role():
    hosted = Hosted()
    ack, appointment = hosted.say(ANN, join(7))
    assert ack.msg_seq == 7
    assert ack.sender_id == 1
    assert ack.receiver_id == 2
    assert appointment.role_change.receiver_role == DEPUTY
    assert appointment.receiver_id == 2
    assert len(hosted.say(BOB, join(name="bob"))) == 1
    hosted.stay(1, ANN, BOB)
    assert hosted.roles() == {"master": MASTER, "ann": DEPUTY, "bob": NORMAL}
    ann = hosted.state().players.players[1]
    assert ann.ip_address == "10.0.0.2"
    assert ann.port == 6000
    assert len(hosted.state().snakes) == 3


def test_a_resent_join_adds_no_player():
    hosted = Hosted()
    assert [hosted.say(ANN, join(number))[0].receiver_id for number in (1, 1, 2)] == [2, 2, 2]
    hosted.stay(1, ANN)
    assert len(hosted.state().players.players) == 2


def test_a_viewer_gets_states_but_no_snake_and_no_office():
    hosted = Hosted()
    hosted.say(ANN, join(role="VIEWER"))
    hosted.stay(1, ANN)
    assert hosted.roles()["ann"] == VIEWER
    assert [snake.player_id for snake in hosted.state().snakes] == [1]


@pytest.mark.parametrize(
    "request_", [join(role="MASTER"), join(role="DEPUTY"), join(name="x" * 101)]
)
def test_a_bad_join_gets_an_error_until_that_is_acknowledged(request_):
    hosted = Hosted()
    (error,) = hosted.say(ANN, request_)
    hosted.run(0.25)
    hosted.say(ANN, encode("ack", error.msg_seq))
    hosted.run(2)
    assert [message for _, message in hosted.sent("error", ANN)] == [error] * 3


def test_a_full_field_refuses_players_says_so_and_still_admits_viewers():
    hosted = Hosted(width=10, height=10)
    replies = [hosted.say(f"10.0.1.{n}:1", join())[0].WhichOneof("Type") for n in range(12)]
    assert replies[0] == "ack"
    assert replies[-1] == "error"
    assert not hosted.say(ANN, encode("discover"))[0].announcement.games[0].can_join
    assert hosted.say(ANN, join(role="VIEWER"))[0].HasField("ack")


def test_the_number_of_players_is_limited():
    hosted = Hosted(tick=3.0)
    replies = [
        hosted.say(f"10.0.1.1:{n + 1}", join(role="VIEWER"))[0] for n in range(MAX_PLAYERS + 1)
    ]
    assert [reply.HasField("error") for reply in replies] == [False] * MAX_PLAYERS + [True]


def test_an_unconfirmed_message_is_resent_every_tenth_of_a_tick_until_confirmed():
    hosted = Hosted()
    _, appointment = hosted.say(ANN, join())
    hosted.run(0.35)
    hosted.say(ANN, encode("ack", appointment.msg_seq))
    hosted.stay(1, ANN)
    times, copies = zip(*hosted.sent("role_change", ANN), strict=True)
    assert copies == (appointment,) * 4
    assert [later - earlier for earlier, later in pairwise(times)] == pytest.approx([0.1] * 3)


def test_it_pings_an_idle_neighbour():
    hosted = Hosted()
    hosted.say(ANN, join(role="VIEWER"))
    joined_at = hosted.sent("ack", ANN)[0][0]
    hosted.run(0.15)
    assert [time - joined_at for time, _ in hosted.sent("ping", ANN)] == pytest.approx([0.1])


def test_silence_makes_a_zombie_and_a_new_deputy():
    hosted = Hosted()
    hosted.say(ANN, join())
    hosted.say(BOB, join(name="bob"))
    hosted.stay(0.75, BOB)
    assert not hosted.events_of("timeout")
    hosted.stay(0.25, BOB)
    assert hosted.roles(BOB) == {"master": MASTER, "bob": DEPUTY}
    assert hosted.snake(2, BOB).state == GameState.Snake.ZOMBIE


def test_leaving_makes_a_zombie_and_a_viewer():
    hosted = Hosted()
    hosted.say(ANN, join())
    assert hosted.say(ANN, encode("role_change", 2, 2, 1, sender_role="VIEWER"))[0].HasField("ack")
    hosted.stay(1, ANN)
    assert hosted.roles()["ann"] == VIEWER
    assert hosted.snake(2).state == GameState.Snake.ZOMBIE


def test_the_highest_numbered_steer_wins_and_takes_effect_once():
    hosted = Hosted()
    hosted.say(ANN, join())
    heading = hosted.master.board.snakes[2].heading
    one, other = (LEFT, RIGHT) if heading in (UP, DOWN) else (UP, DOWN)
    hosted.say(ANN, encode("steer", 9, direction=one))
    assert hosted.say(ANN, encode("steer", 8, direction=other))[0].HasField("ack")
    hosted.stay(1, ANN)
    assert hosted.snake(2).head_direction == one
    hosted.say(ANN, encode("steer", 7, direction=OPPOSITE[heading]))
    hosted.stay(1, ANN)
    assert hosted.snake(2).head_direction == one


def test_a_dropped_reversal_stays_dropped_when_it_is_resent():
    hosted = Hosted()
    hosted.say(ANN, join())
    heading = hosted.master.board.snakes[2].heading
    turn = LEFT if heading in (UP, DOWN) else UP
    hosted.say(ANN, encode("steer", 10, direction=turn))
    for _ in range(2):
        hosted.say(ANN, encode("steer", 11, direction=OPPOSITE[heading]))
        hosted.stay(1, ANN)
    assert hosted.snake(2).head_direction == turn


def test_a_robot_deputy_gives_way_to_a_human():
    hosted = Hosted()
    hosted.say(BOB, join(name="bob", player_type="ROBOT"))
    hosted.say(ANN, join())
    hosted.stay(1, ANN, BOB)
    assert hosted.roles() == {"master": MASTER, "bob": NORMAL, "ann": DEPUTY}


def test_a_new_join_is_not_confused_with_the_last():
    hosted, goodbye = Hosted(), encode("role_change", 5, sender_role="VIEWER")
    ids = []
    for number in (1, 1, 9):
        ids.append(hosted.say(ANN, join(number))[0].receiver_id)
        hosted.say(ANN, goodbye)
    hosted.stay(1, ANN)
    assert ids == [2, 3, 4]
    assert hosted.snake(4).state == GameState.Snake.ALIVE


def test_on_stopping_it_hands_over_to_the_deputy():
    hosted = Hosted()
    hosted.say(ANN, join())
    hosted.master.stop(hosted.now)
    hosted.run(0.25)
    handover = hosted.sent("role_change", ANN)[-1][1]
    assert handover.role_change.sender_role == VIEWER
    assert handover.role_change.receiver_role == MASTER
    assert not hosted.master.finished
    hosted.say(ANN, encode("ack", handover.msg_seq))
    assert hosted.master.finished


def test_a_player_who_dies_is_told_and_may_join_again():
    hosted = Hosted()
    hosted.say(ANN, join())
    snake = hosted.master.board.snakes[2]
    snake.cells.extend([hosted.master.board.neighbour(snake.cells[0], snake.heading)] * 2)
    hosted.stay(1, ANN)
    assert hosted.sent("role_change", ANN)[-1][1].role_change.receiver_role == VIEWER
    assert hosted.say(ANN, join(1))[0].receiver_id == 2
    assert hosted.say(ANN, join(50))[0].receiver_id == 3


def test_garbage_leaves_it_serving():
    hosted, random = Hosted(), Random(1)
    for _ in range(2000):
        payload = bytearray(
            random.choice(
                [join(), encode("steer", direction=1), encode("role_change", sender_role=3)]
            )
        )
        payload[random.randrange(len(payload))] = random.randrange(256)
        hosted.master.receive(
            bytes(payload), Endpoint(f"10.0.1.{random.randrange(5)}:1"), hosted.now
        )
    hosted.run(2)
    assert hosted.say(ANN, join())[0].HasField("ack")


def play(seed, seconds, **faults):
    network = Network(**faults)
    service = find("snake").service(
        SnakeServerSettings(seed=seed, bots=4, tick=0.1, width=16, height=16)
    )
    network.add(HOST, service.server)
    for number, make_bot in enumerate(service.bots):
        address = Endpoint(f"10.0.1.{number}:1")
        network.add(address, make_bot(Peer(Endpoint(HOST), address)))
    network.run(seconds)
    return network


def test_a_seed_repeats_a_game():
    def states(seed):
        return [sent.payload for sent in play(seed, 2).log if kind_of(sent.payload) == "state"]

    assert states(1) == states(1) != states(2)


def test_bots_keep_playing_over_a_bad_network_and_numbers_are_never_reused():
    network = play(1, 20, loss=0.1, duplication=0.05, jitter=0.005)
    assert len(network.events_of("join")) > 4
    assert max(event.details["id"] for event in network.events_of("death")) > 1
    contents = {}
    for sent in network.log:
        if kind_of(sent.payload) != "ack":
            assert (
                contents.setdefault((sent.src, parse(sent.payload).msg_seq), sent.payload)
                == sent.payload
            )
    last = next(parse(s.payload) for s in reversed(network.log) if kind_of(s.payload) == "state")
    assert last.state.state.state_order >= 199
