"""`scenario.pcapng.gz` is `netkit check --write` of `netkit serve beadgame`."""

import json
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from netkit.carriers.http.decoder import HttpMessage
from netkit.games.beadgame.check.rules import RULES
from netkit.games.beadgame.codec import LOG
from tests.support.captures import decode, frames_in
from tests.support.needs import CAPTURES
from tests.support.web import DOWN, UP, Log, findings, mqtt, read, verdicts

SCENARIO, REAL_GAME = (
    Path(__file__).with_name("scenario.pcapng.gz"),
    CAPTURES / "beadgame-game.pcap",
)


def answer(kind, was, now, nth=0, status=200):
    """An HTTP answer gets another body."""

    def tamper(log):
        found = log.all(kind, where=lambda m: was in (None, m.carrier.text, m.header["status"]))
        edited = log.edit(found[nth])
        http = edited.carrier
        unit = replace(http.unit, body=now.encode(), status=status)
        edited.carrier = HttpMessage(http.packet, http.connection, unit, http.length)
        edited.carrier.request = http.request
        edited.content = edited.carrier.json or {"result": now}

    return tamper


def listed(change, after=None):
    """Alters the first room list after a status, at that status's room; or else the very first."""

    def tamper(log):
        status = after and after(log)
        lists = log.all("roomlist", where=lambda m: not status or m.time > status.time + 0.5)
        name = status and status.topic.rpartition("/")[2]

        def edit(content):
            rooms = content["rooms"]
            change(
                next((r for r in rooms if r["roomname"] == name), rooms[1] if not status else None),
                rooms,
                name,
            )

        log.edit(lists[0], edit)

    return tamper


def status(number, by=None, nth=0):
    def is_by(message):
        return by is None or (by == "host") == message.topic.endswith(message.content["id"])

    return lambda log: log.all("status", where=is_by, status=number)[nth]


def setting(**values):
    return lambda room, rooms, name: room.update(values)


def still_there(room, rooms, name):
    rooms.append(rooms[0] | {"roomname": name, "player1": name})


def removed(room, rooms, name):
    rooms.remove(room)


def without(kind, where=None):
    return lambda log: log.drop(log.all(kind, where=where) + log.all(kind, UP, where))


def header(kind, way=DOWN, **values):
    def tamper(log):
        edited = log.edit(log.first(kind, way))
        edited.header = edited.header | values

    return tamper


def reply(after, kind, **content):
    def tamper(log):
        cause = after(log)
        added = log.add(
            cause,
            cause,
            kind,
            **(cause.content if kind == "echo" else {"id": "server"}),
            command=kind,
        )
        added.carrier.content = added.carrier.content | {"payload": json.dumps(added.content)}

    return tamper


def with_login(change):
    def tamper(log):
        log[:] = decode(frames_in(REAL_GAME))[0]  # afresh, since links remember their CONNECT
        change(log.first("connect", UP).content)

    return tamper


def real(tamper):
    def on_real_game(log):
        log[:] = Log(REAL_GAME)
        tamper(log)

    return on_real_game


def from_player(*turns):
    return lambda log: log.extend(read(turns, client="10.9.9.9:1"))


def published(text):
    return mqtt(UP, 0x10, "MQTT", b"\x04\x02\x00\x3c", "me"), mqtt(
        UP, 0x30, "catgirl/room/x", text.encode()
    )


def same_uid_twice(log):
    unused = log.all("uid")[1].content["id"]
    answer("uid", None, json.dumps({"id": unused}), 2)(log)


TAMPERINGS = {
    "HTTP-01": answer("test", None, "hello"),
    "HTTP-02": same_uid_twice,
    "HTTP-03": answer("roomlist", None, '{"rooms": 3}'),
    "HTTP-04": answer("createroom", "success", "repeat"),
    "HTTP-05": answer("createroom", "repeat", "success"),
    "HTTP-06": answer("createroom", "error", "success"),
    "HTTP-07": answer("joinroom", "success", "full", -1),
    "HTTP-08": answer("joinroom", "full", "error"),
    "HTTP-09": answer("joinroom", "error", "success"),
    "HTTP-10": without("other", lambda m: m.content.get("payload") == "from netkit"),
    "HTTP-11": answer("createroom", "error", "success", 1),
    "HTTP-12": answer("createroom", 400, "error"),
    "ROOM-01": listed(setting(extra=1)),
    "ROOM-02": listed(setting(p1status=4)),
    "ROOM-03": listed(lambda room, rooms, _: rooms.append(room)),
    "ROOM-04": listed(setting(time="2001-01-01 00:00:00"), status(4)),
    "MQTT-01": with_login(lambda connect: connect.update(clean=False)),
    "MQTT-02": with_login(lambda connect: connect["will"].update(qos=0)),
    "MQTT-03": real(
        lambda log: log.drop(log.all("subscribe", UP, lambda m: m.packet.src.host == "10.77.1.2"))
    ),
    "MQTT-04": header("start", retain=True),
    "MQTT-05": from_player(*published('{"id": "a"}')),
    "MQTT-06": reply(lambda log: log.first("other", payload="not JSON"), "leave"),
    "CMD-01": lambda log: log.drop(log.all("newroom")[-2:]),
    "CMD-02": without("join", lambda m: m.topic != LOG),
    "CMD-03": without("join", lambda m: m.topic == LOG),
    "CMD-04": header("start", qos=0),
    "CMD-05": header("end", topic=LOG),
    "CMD-06": header("leave", qos=1),
    "CMD-07": without("host lost"),
    "CMD-08": reply(status(4), "break"),
    "ST-01": listed(setting(p1status=0), status(1, "host")),
    "ST-02": without("start"),
    "ST-03": listed(setting(p1status="1"), status(0, "host")),
    "ST-04": reply(status(4), "echo"),
    "ST-05": without("end"),
    "ST-06": listed(still_there, status(3, "host")),
    "ST-07": listed(removed, status(3, "other", -1)),
    "ST-08": listed(still_there, status(8)),
    "ST-09": reply(status(2), "start"),
    "ST-10": lambda log: log.edit(log.all("roomlist")[-2], lambda c: c["rooms"].pop(0)),
    "DIFF-04": from_player(
        mqtt(UP, 0x10, "MQTT", b"\x04\x06\x00\x3c", "me", "catgirl/room/x", '{"sataus":"8"}')
    ),
    "DIFF-14": listed(setting(playcou=2, player2="x"), status(3, "other", -1)),
    "DIFF-15": reply(status(5, "other"), "end"),
    "DIFF-16": answer("joinroom", "error", "success", 2),
    "DIFF-17": answer("joinroom", "error", "success", 3),
    "DIFF-18": from_player(*published('{"id": "a", "status": 88}')),
}
AS_DOCUMENTED = {f"BG-DIFF-{number:02}" for number in (1, 2, 3, 5, 6, 8)}


def broken(log, **options):
    return {(v.rule, v.subject) for v in verdicts(log, **options) if v.verdict in ("fail", "warn")}


def test_the_reference_server_keeps_every_rule_that_the_scenario_tries():
    outcomes = {
        each.rule: each.verdict
        for each in verdicts(Log(SCENARIO))
        if each.subject.endswith(":9487")
    }
    unseen = {"BG-CMD-08", *(f"BG-MQTT-0{number}" for number in range(1, 5))}
    assert {
        rule for rule, outcome in outcomes.items() if outcome != "pass"
    } == AS_DOCUMENTED | unseen
    assert set(outcomes.values()) == {"pass", "skip"}


@pytest.fixture(scope="module")
def broken_before():
    return broken(Log(SCENARIO)) | broken(Log(REAL_GAME))


@pytest.mark.parametrize("rule", TAMPERINGS)
def test_a_broken_rule_is_found(rule, broken_before):
    log = Log(SCENARIO)
    TAMPERINGS[rule](log)
    assert f"BG-{rule}" in {rule for rule, _ in broken(log) - broken_before}


def test_the_real_behaviour_differs_from_the_document():
    log = Log(SCENARIO)
    log.edit(log.first("host lost")).problems = ["text follows the JSON"]
    assert findings(Log(REAL_GAME)) == {"BG-DIFF-14"}
    assert (
        findings(log, as_documented=True) | findings(Log(REAL_GAME), as_documented=True)
        >= AS_DOCUMENTED
    )


def test_the_notice_of_a_lost_host_is_read_despite_its_trailing_text():
    notice = '{"id":"catgirl/room/x","status":8}\n 意外斷線'.encode()
    _, message = read([published("")[0], mqtt(DOWN, 0x30, LOG, notice)])
    assert message.type == "host lost"
    assert message.fields()["status"] == 8
    assert len(message.problems) == 1


def test_every_rule_has_a_test_in_which_it_fails():
    tested = {f"BG-{rule}" for rule in TAMPERINGS} | AS_DOCUMENTED
    assert {rule.id for rule in RULES if rule.is_checkable} == tested


@pytest.mark.parametrize("path", [REAL_GAME, SCENARIO], ids=["real", "reference"])
def test_part_of_a_capture_blames_the_server_for_nothing_new(path):
    frames, rng, known = frames_in(path), Random(1), findings(Log(path))
    for _ in range(25):
        start, end = sorted(rng.sample(range(len(frames)), 2))
        assert findings(decode(frames[start:end])[0]) <= known
        assert findings(decode([each for each in frames if rng.random() > 0.02])[0]) <= known


@pytest.mark.parametrize("host", ["10.77.1.2", "10.77.1.3", "10.77.1.11", "10.77.1.12"])
def test_one_machines_view_blames_the_server_for_nothing_new(host):
    seen = [m for m in Log(REAL_GAME) if host in (m.packet.src.host, m.packet.dst.host)]
    assert findings(seen) <= {"BG-DIFF-14"}
    assert sum(each.verdict == "pass" for each in verdicts(seen)) > 5
