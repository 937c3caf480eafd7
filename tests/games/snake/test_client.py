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
        (encode("ack", 1), None),
        (encode("ping", 1), None),
        (encode("ack", 999), "no answer"),
        (encode("error", error_message="go away"), "go away"),
    ],
)
def test_only_its_own_answer_satisfies_a_bare_packet(reply, failure):
    _, client = send(Responder(lambda _: [(0, reply)]), "ping")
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
def test_bare_packets(kind, options, expected):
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
