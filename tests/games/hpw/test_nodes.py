"""The lobby and its clients, on a simulated network."""

from itertools import pairwise
from random import Random

import pytest

from netkit.core.session import Peer, SendOptions
from netkit.errors import UsageError
from netkit.games.hpw.codec import accept, encode
from netkit.games.hpw.server import MAX_PLAYERS
from netkit.games.hpw.settings import HpwClientSettings, HpwServerSettings
from netkit.message import Endpoint
from netkit.registry import find
from tests.support.peers import Responder
from tests.support.simulation import Network

HPW = find("hpw")
HOST, ANN, BOB = map(Endpoint, ("10.0.0.1:49099", "10.0.0.2:5000", "10.0.0.3:5000"))
EVERYONE = "255.255.255.255:49099"


class Room(Network):
    def __init__(self, **settings):
        super().__init__()
        service = HPW.service(HpwServerSettings(**{"seed": 1, "rate": 20} | settings))
        self.lobby = self.add(HOST, service.server)
        for number, make_bot in enumerate(service.bots):
            address = Endpoint.of(HOST.host, 100 + number)
            self.add(address, make_bot(Peer(HOST, address)))
        self.run(0.01)

    def say(self, src, kind, **fields):
        self.inject(src, HOST, encode(kind, **fields))
        self.run(0.01)

    def got(self, to, kind, src=HOST):
        packets = (accept(sent.payload) for sent in self.log if (sent.src, sent.dst) == (src, to))
        return [fields for found, fields in packets if found == kind]

    def send(self, kind, *arguments, count=1, join=True, **settings):
        order = SendOptions(
            kind, arguments, count=count, join=join, settings=HpwClientSettings(**settings)
        )
        client = self.add(ANN, HPW.plan(order).start(Peer(HOST, ANN)))
        self.run(20, until=lambda: client.finished)
        self.run(0.01)
        return client

    @property
    def reports(self):
        return [(event.kind, event.details.get("name")) for event in self.events]


def test_it_broadcasts_every_period_with_the_number_of_players():
    room = Room(name="Host")
    room.say(ANN, "client_info", nickname="Ann")
    room.run(3)
    assert [
        (each["nickname"], each["connected_players"]) for each in room.got(EVERYONE, "server_info")
    ] == [("Host", 0), ("Host", 1), ("Host", 1)]
    assert len(room.got(ANN, "connected")) == 2


def test_the_stream_dialect_lists_players_as_far_as_they_fit():
    room = Room(dialect="stream")
    room.say(ANN, "connection_info", nickname="Ann")
    room.say(BOB, "client_info", nickname="Bob")
    room.say(ANN, "connected")
    for number in range(20):
        room.say(f"10.0.1.{number}:1", "client_info", nickname="x" * 10)
    room.run(1.5)
    players = room.got(EVERYONE, "connection_info")[-1]["players"]
    assert players[:2] == [
        {"nickname": "Ann", "ip": "10.0.0.2", "connected": True},
        {"nickname": "Bob", "ip": "10.0.0.3", "connected": False},
    ]
    assert 400 < max(len(sent.payload) for sent in room.log) <= 507


def test_it_answers_a_ping_from_anyone_but_never_a_reply():
    room = Room()
    room.say(ANN, "ping", time=12.5, resend=True)
    room.say(ANN, "ping", time=13.5, resend=False)
    assert room.got(ANN, "ping") == [{"time": 12.5, "resend": False}]


def test_a_player_gets_every_frame_from_the_server_and_from_each_bot():
    room = Room(bots=2)
    room.say(ANN, "client_info", nickname="Ann")
    room.run(3)
    for src in (HOST, "10.0.0.1:100", "10.0.0.1:101"):
        buttons = room.got(ANN, "buttons", src)
        assert len(buttons) in (60, 61)
        assert {later["frame"] - earlier["frame"] for earlier, later in pairwise(buttons)} == {1}
        assert len({tuple(each["keys"]) for each in buttons}) > 2
    assert room.got(ANN, "client_info", "10.0.0.1:101")[0]["nickname"] == "bot 2"


def test_need_sync_gets_that_frame_again_unless_it_is_too_old_or_yet_to_come():
    room = Room(timeout=60)
    room.say(ANN, "client_info", nickname="Ann")
    room.run(12)
    for frame in (100, 5, 5000):
        room.say(BOB, "need_sync", frame=frame)
    assert room.got(BOB, "buttons") == [
        each for each in room.got(ANN, "buttons") if each["frame"] == 100
    ]


def test_a_pause_stops_everyones_buttons_until_a_need_sync():
    room = Room(bots=1)
    room.say(ANN, "client_info", nickname="Ann")
    room.say(BOB, "client_info", nickname="Bob")
    room.run(0.5)
    room.say(ANN, "pause", frame=10)
    start = len(room.log)
    room.run(2)
    assert "buttons" not in {accept(sent.payload)[0] for sent in room.log[start:]}
    room.say(ANN, "need_sync", frame=9999)
    room.run(0.5)
    frames = [each["frame"] for each in room.got(BOB, "buttons")]
    assert frames == list(range(frames[0], frames[0] + len(frames)))
    assert 19 <= len(frames) <= 22
    assert room.got(BOB, "pause") == [{"frame": 10}]
    assert len(room.got(BOB, "need_sync")) == 1


@pytest.mark.parametrize(
    ("src", "kind", "fields"),
    [
        (ANN, "connected", {}),
        ("10.0.0.2:6000", "buttons", {}),
        ("10.0.0.2:6000", "client_info", {"nickname": "Ann"}),
    ],
)
def test_a_silent_player_is_dropped_and_taken_back_when_their_address_returns(src, kind, fields):
    room = Room()
    room.say(ANN, "client_info", nickname="Ann")
    room.run(6.5)
    assert room.got(EVERYONE, "server_info")[-1]["connected_players"] == 0
    room.say(BOB, "connected")
    room.say(src, kind, **fields)
    room.run(1.5)
    assert room.reports == [("join", "Ann"), ("timeout", "Ann"), ("return", "Ann")]
    assert room.got(EVERYONE, "server_info")[-1]["connected_players"] == 1


def test_an_outsider_on_a_players_host_is_not_that_player():
    room, outsider = Room(), "10.0.0.2:6000"
    room.say(ANN, "client_info", nickname="Ann")
    for kind in ("chat", "pause", "disconnect"):
        room.say(outsider, kind)
    assert room.reports == [("join", "Ann")]
    room.say(ANN, "disconnect")
    room.say(outsider, "chat")
    assert room.reports == [("join", "Ann"), ("leave", "Ann")]


def test_bad_packets_are_ignored():
    room, random = Room(), Random(1)
    for _ in range(1000):
        payload = bytearray(
            random.choice([encode("client_info", nickname="x"), encode("ping", resend=True)])
        )
        payload[random.randrange(len(payload))] ^= random.randrange(1, 256)
        room.inject(ANN, HOST, bytes(payload))
    room.run(2)
    assert room.events == []
    assert [sent for sent in room.log if sent.dst == ANN] == []


def test_the_lobby_is_limited():
    room = Room(rate=1)
    for number in range(MAX_PLAYERS + 1):
        room.say(f"10.0.1.{number}:1", "client_info")
    assert len(room.events) == MAX_PLAYERS
    assert room.got(f"10.0.1.{MAX_PLAYERS}:1", "disconnect") == [{"disconnect_you": True}]


def test_a_guest_finds_the_lobby_by_broadcast_plays_in_step_and_outlives_it():
    room = Room()
    guest = room.add(ANN, HPW.guest(HpwServerSettings(name="Ann", rate=20), None))
    room.run(4)
    ours, theirs = room.got(HOST, "buttons", ANN), room.got(ANN, "buttons")
    assert len(ours) > 40
    assert abs(ours[-1]["frame"] - theirs[-1]["frame"]) <= 1
    room.lobby.stop(room.now)
    room.run(1)
    assert [kind for kind, _ in room.reports] == ["found", "join", "joined", "left"]
    assert not guest.finished


def test_send_joins_sends_one_packet_for_each_argument_and_leaves():
    room = Room()
    room.send("buttons", "up+shoot", "LEFT", "none", frame=7, name="Ann")
    assert [(each["frame"], each["keys"]) for each in room.got(HOST, "buttons", ANN)] == [
        (7, ["up", "shoot"]),
        (8, ["left"]),
        (9, []),
    ]
    assert room.reports == [("join", "Ann"), ("leave", "Ann")]


def test_hold_repeats_the_keys_on_each_frame_at_the_rate():
    room = Room()
    room.send("buttons", "up", "down", hold=0.5, rate=10, join=False)
    sent = [each for each in room.log if each.src == ANN]
    assert [accept(each.payload)[1] for each in sent] == [
        {"frame": n, "keys": ["up" if n < 5 else "down"]} for n in range(10)
    ]
    assert sent[-1].time - sent[0].time == pytest.approx(0.9)


def test_no_buttons_are_sent_into_a_pause():
    room = Room()
    room.send("pause")
    assert "paused" in room.send("buttons", "up").failure
    room.send("need_sync")
    assert room.send("buttons", "down").failure is None
    assert [each["keys"] for each in room.got(HOST, "buttons", ANN)] == [["down"]]


@pytest.mark.parametrize("join", [True, False])
def test_a_need_sync_fails_unless_that_frame_comes(join):
    room = Room()
    room.run(1)
    assert room.send("need_sync", frame=3, join=join).failure is None
    assert " in 1 s" in room.send("need_sync", frame=9999, join=join).failure


def test_a_need_sync_that_ends_a_pause_only_warns_of_its_frame():
    room = Room()
    room.send("pause")
    assert room.send("need_sync", frame=9999).failure is None
    assert "did not send frame 9999" in room.events_of("warning")[0].text


def test_a_truncated_ping_reply_is_no_answer():
    room = Room()
    assert room.send("ping").failure is None
    room.add(HOST, Responder(lambda ping: [(0, ping[:-3])]))
    assert "not a valid one" in room.send("ping").failure


def test_chat_is_shown_by_the_server():
    room = Room()
    room.send("chat", "привет", "all", dialect="stream")
    assert room.events_of("chat")[0].text == '"netkit" says: привет all'
    assert room.got(HOST, "connection_info", ANN)


@pytest.mark.parametrize(
    ("kind", "arguments", "complaint"),
    [
        ("buttons", [], "needs keys"),
        ("buttons", ["up+jump"], "unknown key 'jump'"),
        ("pause", ["now"], "no arguments"),
    ],
)
def test_a_bad_order_is_refused_before_anything_is_sent(kind, arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        HPW.plan(SendOptions(kind, arguments, settings=HpwClientSettings()))
