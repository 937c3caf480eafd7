import json
from random import Random

import pytest

from netkit.core.commands import HttpRequest
from netkit.games.cinemania import server
from netkit.games.cinemania.check.rules import CLIENT_RULES, SERVER_RULES
from netkit.games.cinemania.codec import ACTIONS, path_of, read_form
from netkit.games.cinemania.model import new_state
from netkit.games.cinemania.server import CinemaniaServer
from tests.games.cinemania.test_probes import REAL_BUGS
from tests.support.captures import CLIENT, SERVER, decode, frames_in
from tests.support.needs import CAPTURES, outside_files
from tests.support.web import Log, findings, read, request, response, verdicts

GAME = CAPTURES / "cinemania-game.pcapng"


def answered(kind, was, **now):
    return lambda log: log.edit(
        log.first(kind, error=was), lambda content: (content.clear(), content.update(now))
    )


def call(action, body, **reply):
    return request("POST", path_of("", action), body.encode()), response({"success": 1} | reply)


def passing(state, device="a"):
    body = f"device={device}&game=7&data={json.dumps(state, ensure_ascii=False)}"
    return call("passturn", body, currentPlayer="0", turn="2", currentDeviceId=device)


def seated(**game):
    state = new_state(Random(0))
    state["players"][0]["id"], state["players"][1]["id"] = "a", "b"
    state["game"] |= {"player": "a", "id": 7} | game
    return state


TAMPERINGS = {
    "CM-REPLY": answered("new", None, success=1),
    "CM-MISSING": answered("register", "missing key", success=1, message="registered"),
    "CM-DEVICE": lambda log: log.edit(
        log.first("register", message="updated"), message="registered"
    ),
    "CM-JOIN": answered("join", "game is already full", success=1, playerid=3),
    "CM-MEMBER": answered("data", None, success=0, error="not authorised"),
    "CM-TURN": lambda log: log.edit(log.first("passturn", success=1), currentPlayer=2),
    "CM-DATA": lambda log: log.edit(
        log.all("data", success=1)[2], lambda c: c["game"]["data"]["players"][0].update(money=1)
    ),
    "CM-AVAILABLE": lambda log: log.edit(log.all("available")[-1], games=[{"id": 1, "players": 2}]),
    "CM-SENDER": lambda log: log.extend(read(passing(seated(player="b")))),
    "CM-FORM": lambda log: log.extend(
        read(
            passing(seated() | {"players": [p | {"name": "Tom & Co"} for p in seated()["players"]]})
        )
    ),
    "CM-HISTORY": lambda log: log.extend(
        read([*passing(seated(turn=3, year=2)), *passing(seated())])
    ),
}


def of_server(log):
    return {each.rule: each.verdict for each in verdicts(log) if each.subject.endswith(":8080")}


def test_the_sample_game_breaks_no_rule():
    assert set(of_server(Log(GAME)).values()) == {"pass", "skip"}


@pytest.mark.parametrize("path", outside_files("faults/web/cinemania-*.pcap"))
def test_the_real_server_is_blamed_only_where_it_stalls(path):
    failed = {rule for rule, verdict in of_server(Log(path)).items() if verdict in ("fail", "warn")}
    assert failed == ({"CM-LEAVE"} if "stall" in path.name else set())


@pytest.mark.parametrize("rule", TAMPERINGS)
def test_a_broken_rule_is_found(rule):
    def broken():
        return {(v.rule, v.subject) for v in verdicts(log) if v.verdict in ("fail", "warn")}

    log = Log(GAME)
    before = broken()
    TAMPERINGS[rule](log)
    assert rule in {rule for rule, _ in broken() - before}


def test_every_rule_has_a_test_in_which_it_fails():
    assert {rule.id for rule in (*CLIENT_RULES, *SERVER_RULES)} <= {*TAMPERINGS, *REAL_BUGS}


def test_a_bad_state_is_blamed_on_whoever_uploaded_it_and_not_on_the_server():
    state = seated()
    state["players"][0]["position"] = 99
    served = {"id": "7", "data": json.dumps(state), "turn": "2"}
    messages = read([*passing(state), *call("data", "device=b&game=7", game=served)])
    (failure,) = [each for each in verdicts(messages) if each.verdict == "fail"]
    assert failure.rule == "CM-INDEX"
    assert failure.subject == CLIENT.replace("40000", "*")
    assert "$.players[0].position" in failure.detail
    assert SERVER in {each.subject for each in verdicts(messages)}


@pytest.mark.parametrize(
    "path", outside_files("protocols/cinemania/http_passturn_request_body.txt")
)
def test_the_reference_bodies_decode_twice_and_pass(path):
    served = path.with_name("http_data_response_body.json").read_bytes()
    asked = request("POST", path_of("/base", "data"), b"device=0f1e2d3c4b5a6978&game=7")
    upload = request("POST", path_of("/base", "passturn"), path.read_bytes())
    messages = read([upload, passing({})[1], asked, response(served)])
    assert messages[0].fields()["data"]["board"] == messages[3].fields()["game"]["data"]["board"]
    assert findings(messages) == set()


@pytest.mark.parametrize(
    "body", ['data={"t":"a&b=c+d"}&game=7', "game=7&data=%7B%22t%22%3A%22a%26b%3Dc%2Bd%22%7D"]
)
def test_a_state_is_read_raw_or_encoded(body):
    assert read_form(body) == {"game": "7", "data": '{"t":"a&b=c+d"}'}


def test_it_serves_a_game_after_100_000_wrong_calls(monkeypatch):
    monkeypatch.setattr(server, "MAX_GAMES", 5)
    backend, rng = CinemaniaServer(), Random(0)
    small = json.dumps({"game": {}, "players": [{}] * 4})
    values = ["", "0", "1", "2", "a", "b", "%ff", '{"', "[]", '{"players": 1}', small]

    def post(action, **form):
        body = "&".join(f"{name}={value}" for name, value in form.items()).encode()
        return json.loads(
            backend.answer(HttpRequest("POST", path_of("", action), {}, body), 0).body
        )

    for _ in range(100_000):
        form = {name: rng.choice(values) for name in ("device", "key", "game", "data")}
        assert post(rng.choice(list(ACTIONS)), **form)["success"] in (0, 1)
        backend.take_actions()
    assert len(post("list")["games"]) <= 5
    post("register", device="new", key="k")
    game = post("new", device="new", data=small)["game"]
    assert post("join", device="new", game=game) == {"success": 1, "playerid": 0}


def test_part_of_a_capture_blames_the_server_for_nothing():
    frames, rng = frames_in(GAME), Random(1)
    for _ in range(20):
        start, end = sorted(rng.sample(range(len(frames)), 2))
        for part in (frames[start:end], [each for each in frames if rng.random() > 0.03]):
            assert set(of_server(decode(part)[0]).values()) <= {"pass", "skip"}


def test_a_refusal_with_an_empty_reason_is_still_a_refusal():
    def found(reason):
        log = Log(GAME)
        for passed in log.all("passturn", success=1):
            log.edit(passed, lambda reply: (reply.clear(), reply.update(success=0, error=reason)))
        return findings(log)

    assert found("") == found("no")
