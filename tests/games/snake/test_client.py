"""`send` and `replay --adapt`, on a simulated network."""

from itertools import pairwise

import pytest

from netkit.core.replay import ReplayItem
from netkit.core.session import Peer, SendOptions
from netkit.errors import UsageError
from netkit.games.snake.replay import SnakeReplayClient
from netkit.games.snake.server.master import Master
from netkit.games.snake.settings import SnakeClientSettings, SnakeServerSettings
from netkit.message import NOWHERE, Endpoint, Packet
from netkit.registry import find
from tests.support import quirks as real
from tests.support.peers import Responder
from tests.support.simulation import Network
from tests.support.snake import QUIRKS, Quirks, QuirkyMaster, encode, join, kind_of, parse

SNAKE = find("snake")
HOST, US = Endpoint("10.0.0.1:5000"), Endpoint("10.0.0.2:6000")


def message(payload):
    return SNAKE.decoder().decode(Packet(None, None, HOST, NOWHERE, payload))[0]


def meet(master, **faults):
    network = Network(**faults)
    if master is not None:
        network.add(HOST, master)
    network.run(0.05)
    return network, Peer(
        HOST, US, [game for sent in network.log for game in SNAKE.games(message(sent.payload))]
    )


def send(master, kind, *arguments, faults=None, **options):
    network, peer = meet(master, **faults or {})
    plan = SNAKE.plan(SendOptions(kind, arguments, **{"settings": SnakeClientSettings()} | options))
    client = network.add(US, plan.start(peer))
    network.run(60, until=lambda: client.finished)
    assert client.finished
    return network, client


def ours(network, kind):
    return [sent for sent in network.log if sent.src == US and kind_of(sent.payload) == kind]


def outcomes(network):
    return [
        (turn.details["direction"], turn.details["outcome"]) for turn in network.events_of("turn")
    ]


@pytest.mark.parametrize("quirks", QUIRKS)
def test_steering_harms_no_quirky_master(quirks):
    master = QuirkyMaster(QUIRKS[quirks])
    network, client = send(master, "steer", "up", "down", "UP", "Left")
    assert outcomes(network) == [
        ("UP", "turned"),
        ("DOWN", "reversal"),
        ("UP", "unchanged"),
        ("LEFT", "turned"),
    ]
    assert client.failure is None
    assert master.harm == []
    assert master.left == ["netkit"]
    times = [sent.time for sent in ours(network, "steer")]
    assert [later - earlier for earlier, later in pairwise(times)] == pytest.approx(
        [master.TICK] * 3
    )


@pytest.mark.parametrize(
    ("quirks", "move", "outcome"),
    [
        (Quirks(ignores_steers=True), "UP", "ignored"),
        (Quirks(never_acks_steers=True), "RIGHT", "ignored"),
        (Quirks(obeys_reversals=True), "LEFT", "reversed"),
    ],
)
def test_a_master_that_breaks_the_steering_rules_is_a_failure(quirks, move, outcome):
    network, client = send(QuirkyMaster(quirks), "steer", move)
    assert outcomes(network) == [(move, outcome)]
    assert client.failure


@pytest.mark.parametrize(
    ("reply", "failure"),
    [
        (lambda number: encode("ack", number), None),
        (lambda number: encode("ping", number), None),
        (lambda number: encode("ack", 999), "no answer"),
        (lambda number: encode("error", error_message="go away"), "go away"),
    ],
)
def test_only_its_own_answer_satisfies_a_bare_packet(reply, failure):
    _, client = send(Responder(lambda ping: [(0, reply(parse(ping).msg_seq))]), "ping")
    assert failure in client.failure if failure else client.failure is None


@pytest.mark.parametrize("seed", range(5))
def test_steering_survives_loss(seed):
    master = Master(SnakeServerSettings(seed=1, width=100, height=100))
    network, client = send(
        master, "steer", "up", "left", "down", faults={"loss": 0.2, "seed": seed}
    )
    assert client.failure is None
    assert [outcome for _, outcome in outcomes(network)][-1] == "turned"
    assert len(network.events_of("join")) == 1


ROOMY = SnakeServerSettings(seed=1, width=100, height=100, tick=0.5)


@pytest.mark.parametrize(
    "master", [real.TwoAcks, real.WrongIdInAck, real.MisnumberedJoinAck, real.StaleHeading]
)
def test_the_states_are_believed_over_acks_and_head_direction(master):
    network, client = send(master(ROOMY), "steer", "up", "left", "down", "right")
    assert client.failure is None
    assert outcomes(network)[-2:] == [("DOWN", "turned"), ("RIGHT", "turned")]
    assert network.events_of("joined")[-1].details["id"] == 2
    assert len(ours(network, "join")) == 1


def test_a_placeholder_id_is_never_used():
    network, _ = send(real.TwoAcks(ROOMY), "steer", "up")
    assert [event.details["id"] for event in network.events_of("joined")] == [2]


def test_a_state_that_names_us_answers_the_join():
    players = [
        {"name": "host", "id": 1, "role": "MASTER", "score": 0},
        {"name": "netkit", "id": 2, "role": "DEPUTY", "score": 0},
    ]
    state = encode("state", 125, state={"state_order": 16, "players": {"players": players}})
    network, client = send(Responder(lambda _: [(0.3, state)]), "join")
    assert client.failure is None
    assert network.events_of("joined")[0].details["id"] == 2


@pytest.mark.parametrize(("kind", "moves"), [("ping", []), ("steer", ["up"])])
def test_a_second_run_does_not_repeat_the_numbers_of_the_first(kind, moves):
    network, peer = meet(real.DropsRepeats(ROOMY))
    plan = SNAKE.plan(SendOptions(kind, moves, settings=SnakeClientSettings()))
    for port in (6000, 6001):
        client = network.add(f"10.0.0.2:{port}", plan.start(peer))
        network.run(10)
        assert client.failure is None


def test_each_ping_run_has_numbers_of_its_own():
    assert SNAKE.pinger(Peer()).request(1) != SNAKE.pinger(Peer()).request(1)


def test_pinging_stops_when_the_states_no_longer_list_us():
    class Unlists(real.AlteredMaster):
        def alter(self, message, to):
            if message.state.state.state_order > 2:
                del message.state.state.players.players[1:]
            return [] if message.HasField("ping") else [message]

    network, peer = meet(Unlists(ROOMY))
    session = network.add(US, SNAKE.session(peer))
    session.begin_join(parse(join()), network.now)
    network.run(3)
    assert 0.5 < ours(network, "ping")[-1].time < 1.01


@pytest.mark.parametrize(
    ("source", "listed", "port", "is_noted"),
    [(9192, 21212, 21212, True), (9192, None, 9192, True), (5000, 21212, 5000, False)],
)
def test_the_listed_port_counts_only_in_an_announcement_from_9192(source, listed, port, is_noted):
    own = {"name": "host", "id": 1, "role": "MASTER", "score": 0, "port": listed}
    games = [{"game_name": "g", "players": {"players": [own]}, "config": {}}]
    packet = Packet(
        None, None, Endpoint.of("10.0.0.1", source), NOWHERE, encode("announcement", games=games)
    )
    (game,) = SNAKE.games(SNAKE.decoder().decode(packet)[0])
    assert game.endpoint == f"10.0.0.1:{port}"
    assert any("9192" in note for note in game.notes) == is_noted


def test_a_join_is_resent_slowly_and_then_given_up():
    network, client = send(None, "steer", "up")
    assert [sent.time for sent in network.log] == pytest.approx([0.05, 1.05, 2.05])
    assert "no answer" in client.failure


def test_a_refusal_is_acknowledged_and_quoted():
    network, client = send(Master(SnakeServerSettings()), "join", data={"requested_role": "master"})
    assert client.failure == 'the master refused: "requested_role must be NORMAL or VIEWER"'
    assert len(ours(network, "ack")) == 1


def test_with_no_announcement_it_pings_fast_enough_for_the_fastest_game():
    network, _ = meet(Master(SnakeServerSettings(seed=1, tick=0.1)))
    client = network.add(
        US,
        SNAKE.plan(SendOptions("steer", ["up"], settings=SnakeClientSettings())).start(
            Peer(HOST, US)
        ),
    )
    network.run(5, until=lambda: client.finished)
    times = [sent.time for sent in network.log if sent.src == US]
    assert max(later - earlier for earlier, later in pairwise(times)) < 0.08
    assert client.failure is None


def test_it_gives_up_on_a_master_that_vanishes():
    network, peer = meet(Master(SnakeServerSettings(seed=1)))
    client = network.add(
        US, SNAKE.plan(SendOptions("steer", keys=True, settings=SnakeClientSettings())).start(peer)
    )
    network.run(2)
    del network.nodes[HOST]
    network.run(4)
    assert client.failure == f"no State from {HOST} in 3 s"


def test_another_message_is_sent_inside_the_game_with_both_ids():
    options = {"data": {"error_message": "hi"}, "count": 3, "interval": 0.5}
    network, client = send(Master(SnakeServerSettings(seed=1)), "error", **options)
    errors = ours(network, "error")
    assert [(m.sender_id, m.receiver_id) for m in (parse(e.payload) for e in errors)] == [
        (2, 1)
    ] * 3
    assert errors[2].time - errors[0].time == pytest.approx(1.0)
    assert client.failure is None
    assert len(network.events_of("leave")) == 1


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        ("ping", {"count": 2}, [encode("ping", 1), encode("ping", 2)]),
        ("ping", {"data": {"msg_seq": "41", "senderId": 0}}, [encode("ping", 41, 0)]),
        ("discover", {}, [encode("discover", 1, 0)]),
        ("steer", {"join": False, "data": {"direction": "up"}}, [encode("steer", direction="UP")]),
        (
            "steer",
            {"join": False, "data": {"steer": {"direction": 1}}},
            [encode("steer", direction="UP")],
        ),
        ("Role-Change", {"join": False}, [encode("role_change")]),
    ],
)
def test_bare_packets(kind, options, expected, monkeypatch):
    monkeypatch.setattr("netkit.games.snake.client.send.first_number", lambda: 1)
    network, client = send(None, kind, **options)
    assert [sent.payload for sent in network.log] == expected
    assert "no answer" in client.failure


@pytest.mark.parametrize(
    "kind",
    ["ping", "steer", "ack", "state", "announcement", "join", "error", "role_change", "discover"],
)
def test_every_template_can_be_sent_whole_or_as_its_body(kind):
    template = SNAKE.template(kind)
    for data in (template, template[kind]):
        network, _ = send(None, kind, data=data, join=False)
        sent = message(network.log[0].payload)
        assert sent.fields()[kind] == template[kind]
        assert list(sent.problems) == []


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        (SendOptions("stear"), "did you mean 'steer'"),
        (SendOptions("steer", ["sideways"]), "choose from: up, down, left, right"),
        (SendOptions("steer"), "needs moves"),
        (SendOptions("ping", ["up"]), "takes no arguments"),
        (SendOptions("error"), "needs error_message"),
        (SendOptions("join", data={"player_nam": "x"}), "did you mean 'player_name'"),
        (SendOptions("join", data={"requested_role": "viewr"}), "did you mean 'VIEWER'"),
        (SendOptions("ping", data={"sender_id": "x"}), "bad message fields"),
    ],
)
def test_a_bad_order_is_refused_before_anything_is_sent(order, cause):
    with pytest.raises(UsageError, match=cause):
        SNAKE.plan(SendOptions(**vars(order) | {"settings": SnakeClientSettings()}))


@pytest.mark.parametrize("quirks", QUIRKS)
@pytest.mark.parametrize("starts_mid_game", [False, True])
def test_a_replay_client_takes_the_live_id_and_holds_messages_until_it_has_one(
    quirks, starts_mid_game
):
    master = QuirkyMaster(QUIRKS[quirks])
    network, peer = meet(master)
    client = network.add(US, SnakeReplayClient(peer))
    steer = encode("steer", 2, 42, 43, direction="UP")
    recording = [join(), join(), encode("ack", 9, 42, 43), steer, steer][2 * starts_mid_game :]
    reasons = [
        client.play(ReplayItem(US, m.packet, [m]), network.now) for m in map(message, recording)
    ]
    assert reasons[-3:] == ["replaced by live acks", None, "resends"]
    network.run(2)
    assert [player["heading"] for player in master.players.values()] == [1]
    client.stop(network.now)
    network.run(2)
    assert client.finished
    assert client.failure is None
    assert master.harm == []
    assert len(master.left) == 1
