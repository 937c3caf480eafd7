"""Live checks of servers with planted faults, on a simulated network."""

import json
from contextlib import suppress
from itertools import count
from urllib.parse import parse_qsl

import pytest

from netkit.core.commands import HttpResponse
from netkit.core.session import Peer
from netkit.errors import NegativeAnswerError
from netkit.games.cinemania import server
from netkit.games.cinemania.client import CinemaniaSession
from netkit.games.cinemania.model import can_be_edited
from netkit.games.cinemania.server import CinemaniaServer
from tests.support.simulated_http import SERVER, HttpNetwork, findings_in, withdrawn
from tests.support.web import verdicts


def around(action, fault):
    """`fault` gets the server, the form, and a function that serves a form properly."""

    def plant(backend, monkeypatch):
        serve = backend._serve
        backend._serve = lambda name, form: (
            fault(backend, form, lambda form=form: serve(name, form))
            if name == action
            else serve(name, form)
        )

    return plant


def replying(action, change):
    return around(action, lambda backend, form, serve: change(serve()))


def game_of(backend, form):
    return backend._games.get(form.get("game", ""), 0)


def keeps_the_leavers_turn(backend, monkeypatch):
    """The real server's `leave` only removes the membership, and so keeps an empty game too."""

    def leave(game, device):
        del game.members[game.seat_of(device)]
        return {}

    backend._leave = leave


def stores_anything(backend, monkeypatch):
    store = server._StoredGame.store

    def trusting(game, data):
        game.data = data
        with suppress(ValueError):
            if can_be_edited(json.loads(data)):
                store(game, data)

    monkeypatch.setattr(server._StoredGame, "store", trusting)


def decodes_raw_states(backend, monkeypatch):
    monkeypatch.setattr(server, "read_form", lambda body: dict(parse_qsl(body)))


def chokes_on_bad_uploads(backend, monkeypatch):
    decodes_raw_states(backend, monkeypatch)
    answer = backend.answer

    def choking(request, now):
        response = answer(request, now)
        return HttpResponse(500, b"oops") if b"wrong data" in response.body else response

    backend.answer = choking


def three_seats(backend, form, serve):
    if (game := game_of(backend, form)) and len(game.members) == 3:
        raise server._RefusalError("game is already full")
    return serve()


def highest_seat_first(backend, monkeypatch):
    def join(game, device):
        if device in game.members.values() or len(game.members) == 4:
            raise server._RefusalError("already registered")
        seat = max({1, 2, 3} - game.members.keys()) if game.members else 0
        game.members[seat] = device
        game.store(game.data)
        return {"playerid": seat}

    backend._join = join


def anyone_leaves(backend, form, serve):
    game = game_of(backend, form)
    return {} if game and form.get("device") not in (None, *game.members.values()) else serve()


def last_seat_moves_at_will(backend, form, serve):
    if (game := game_of(backend, form)) and game.members.get(3, "-") == form.get("device"):
        game.mover = 3
    return serve()


def turn_goes_to_an_empty_seat(backend, form, serve):
    game, reply = game_of(backend, form), serve()
    is_after_a_gap = len(game.members) == 3 and game.mover == 2
    return reply | {"currentPlayer": 1, "currentDeviceId": "-1"} if is_after_a_gap else reply


def stops_storing(backend, form, serve):
    game = game_of(backend, form)
    is_late = game and game.turn >= 5 and len(game.members) == 4
    return serve(form | {"data": game.data} if is_late else form)


def never_counts_turns(backend, form, serve):
    reply, game_of(backend, form).turn = serve(), 1
    return reply | {"turn": 1}


def refuses_late(backend, form, serve):
    if (game := game_of(backend, form)) and game.turn == 7 and "device" in form:
        raise server._RefusalError("unknown")
    return serve()


def cannot_notify(reply):
    if reply["playerid"]:
        raise server._RefusalError("Could not notify the other players")
    return reply


def never_unregisters(backend, form, serve):
    reply = serve()
    backend._devices.put(form["device"], True, 0)
    return reply


def sets_no_id(reply):
    state = json.loads(reply["game"]["data"])
    state["game"]["id"] = -1
    return {"game": reply["game"] | {"data": json.dumps(state)}}


REAL_BUGS = {
    "CM-LEAVE": keeps_the_leavers_turn,
    "CM-STATE": stores_anything,
    "CM-RAW": decodes_raw_states,
}
FAULTS = REAL_BUGS | {
    "CM-RAW CM-STATE: status 500": chokes_on_bad_uploads,
    "CM-JOIN: three seats": around("join", three_seats),
    "CM-JOIN: not the lowest seat": highest_seat_first,
    "CM-MEMBER: only leave is open": around("leave", anyone_leaves),
    "CM-MEMBER: refuses one late": around("data", refuses_late),
    "CM-TURN: one seat": around("passturn", last_seat_moves_at_will),
    "CM-TURN: an empty seat": around("passturn", turn_goes_to_an_empty_seat),
    "CM-DATA: serves a stale state": around("passturn", stops_storing),
    "CM-DATA: no id": replying("data", sets_no_id),
    "CM-DEVICE: stays known": around("unregister", never_unregisters),
    "CM-MISSING: one action": around("leave", lambda _, f, serve: serve() if "game" in f else {}),
    "CM-AVAILABLE: always empty": replying("available", lambda _: {"games": []}),
    "CM-AVAILABLE: emptiest first": replying("available", lambda r: {"games": r["games"][::-1]}),
    "CM-AVAILABLE: turns not counted": around("passturn", never_counts_turns),
    "CM-REPLY: passes name nobody": replying("passturn", lambda _: {}),
    "CM-REPLY: joins name no seat": replying("join", lambda _: {}),
}


@pytest.fixture
def network():
    return HttpNetwork("cinemania", CinemaniaServer())


def available(network):
    return network.server._listed("available")


def test_the_reference_server_keeps_every_rule(network):
    outcomes = network.check()
    assert {rule for rule, each in outcomes.items() if each.verdict != "pass"} == {"CM-WIKI"}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_and_nothing_else_is_blamed(network, monkeypatch, name):
    FAULTS[name](network.server, monkeypatch)
    assert findings_in(network.check()) == set(name.partition(":")[0].split())


def test_the_real_servers_bugs_are_found_together_and_for_good(network, monkeypatch):
    for plant in REAL_BUGS.values():
        plant(network.server, monkeypatch)
    assert findings_in(network.check()) == REAL_BUGS.keys()
    assert available(network) == []
    assert withdrawn(network) == set()


def test_a_server_that_cannot_push_is_still_judged_on_its_turns(network, monkeypatch):
    replying("join", cannot_notify)(network.server, monkeypatch)
    around("passturn", last_seat_moves_at_will)(network.server, monkeypatch)
    assert findings_in(network.check()) == {"CM-TURN"}


@pytest.mark.parametrize("action", ["join", "data", "passturn"])
def test_an_interrupted_check_leaves_no_game_to_join(network, monkeypatch, action):
    keeps_the_leavers_turn(network.server, monkeypatch)
    scenario = network.start_check()
    network.run_until(lambda: any(each.type == action for each in network.messages))
    assert available(network)
    scenario.stop(network.now)
    network.run_until(lambda: scenario.finished)
    assert available(network) == []


@pytest.mark.parametrize(("unanswered", "outcome"), [(0, "pass"), (1, "skip"), (4, "fail")])
def test_calls_that_get_no_answer_are_not_a_pass(network, unanswered, outcome):
    session, answer, calls = (
        network.add(CinemaniaSession(Peer(SERVER))),
        network.server.answer,
        count(),
    )
    network.server.answer = lambda *call: None if 0 < next(calls) <= unanswered else answer(*call)
    for _ in range(5):
        with suppress(NegativeAnswerError):
            network.run(session.post("list"))
    (verdict,) = [each for each in verdicts(network.messages) if each.rule == "CM-REPLY"]
    assert verdict.verdict == outcome


def test_numbers_from_the_database_are_quoted_as_by_the_real_server(network):
    network.check()

    def first(action):
        answers = (m.content for m in network.messages if m.type == action and not m.from_client)
        return next(each for each in answers if each["success"] and each.get("games", True))

    assert first("new")["game"] == "1"
    assert first("join")["playerid"] == 0
    assert first("available")["games"][0] == {"id": "1", "players": "1"}
    assert [first("data")["game"][key] for key in ("id", "turn", "currentPlayer")] == list("210")
    assert [first("passturn")[key] for key in ("currentPlayer", "turn")] == ["1", 2]
