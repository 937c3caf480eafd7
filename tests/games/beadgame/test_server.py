import json
from random import Random

from netkit.core.commands import HttpRequest, Publish
from netkit.games.beadgame import codec, server
from netkit.games.beadgame.server import BeadServer
from tests.support.simulation import commands_of


def post(backend, name, **body):
    request = HttpRequest(
        "POST", f"/{name}", {"content-type": "application/json"}, json.dumps(body).encode()
    )
    return backend.answer(request, 1e9).body.decode()


def rooms(backend):
    return json.loads(backend.answer(HttpRequest("GET", "/RoomList/"), 1e9).body)


def say(backend, room, **message):
    backend.on_publish(codec.ROOMS + room, json.dumps(message).encode(), 1e9)
    return [json.loads(each.payload) for each in commands_of(backend) if isinstance(each, Publish)]


def test_the_debug_statuses_and_null_do_nothing():
    backend = BeadServer()
    post(backend, "createroom", id="a")
    backend.take_actions()
    before = rooms(backend)
    backend.on_publish(codec.ROOMS + "a", b"null", 1e9)
    assert [say(backend, "a", id="a", status=each) for each in codec.DEBUG_STATUSES] == [[]] * 5
    assert rooms(backend) == before


def test_it_serves_a_game_after_100_000_wrong_messages(monkeypatch):
    monkeypatch.setattr(server, "MAX_ROOMS", 10)
    backend, rng = BeadServer(), Random(0)
    values = [
        None,
        True,
        1,
        "1",
        3,
        5,
        1e99,
        "nan",
        "",
        "a/#",
        "\ud800",
        [],
        {},
        *"abcdefghijklmnop",
    ]
    for _ in range(50_000):
        body = {key: rng.choice(values) for key in ("id", "roomid", "status", "topic", "message")}
        assert post(backend, rng.choice(["createroom", "joinroom", "mqttpub"]), **body) in (
            "success",
            *codec.REFUSALS,
        )
        backend.on_publish(
            codec.ROOMS + rng.choice("abc"),
            json.dumps(rng.choice([body, body["id"]])).encode(),
            1e9,
        )
        backend.take_actions()
    assert len(rooms(backend)) == 10
    assert [post(backend, "createroom", id="x"), post(backend, "joinroom", roomid="x", id="y")] == [
        "success"
    ] * 2
    say(backend, "x", id="x", status=1)
    assert say(backend, "x", id="y", status="1") == [{"id": "server", "command": "start"}]
