"""Live checks of servers with planted faults, on a simulated network."""

from dataclasses import replace

import pytest

from netkit.core.commands import Publish
from netkit.games.beadgame.codec import Status
from netkit.games.beadgame.server import BeadServer
from netkit.wire.text import json_object
from tests.support.simulated_http import SERVER, HttpNetwork, findings_in, withdrawn
from tests.support.web import verdicts


def hearing(fault):
    """`fault` gets the room's name and a message, and returns true to drop that message."""

    def plant(server):
        on_publish = server.on_publish

        def faulty(topic, payload, now):
            if not fault(server, topic.rpartition("/")[2], json_object(payload)):
                on_publish(topic, payload, now)

        server.on_publish = faulty

    return plant


def ignores(status, *, from_host):
    return hearing(lambda _, room, m: m.get("status") == status and (m["id"] == room) == from_host)


def answering(call, change):
    def plant(server):
        serve = server._serve
        server._serve = lambda name, *rest: (change if name == call else _same)(serve(name, *rest))

    return plant


def _same(result):
    return result


def closes_for_a_lost_guest(server, room, message):
    if message.get("status") == Status.LOST and message["id"] != room:
        server._rooms.pop(room, None)


def ends_anywhere(server, room, message):
    if message.get("status") == Status.FINISH and room not in server._rooms:
        server.issue(Publish(f"catgirl/room/{room}", b'{"id":"server","command":"end"}', 2))


def no_rematch(server):
    begin_or_end, played = server._begin_or_end, set()

    def faulty(name, command, state):
        if (name, command) not in played:
            played.add((name, command))
            begin_or_end(name, command, state)

    server._begin_or_end = faulty


def start_bears_another_id(server):
    issue = server.issue
    server.issue = lambda command: issue(
        replace(
            command, payload=command.payload.replace(b'"server","command":"s', b'"x","command":"s')
        )
    )


def listing(**values):
    return answering("roomlist", lambda rooms: [room | values for room in rooms])


FAULTS = {
    "ST-03: only the guest's cancel": [ignores(Status.CANCEL, from_host=False)],
    "ST-05: only the guest's finish": [ignores(Status.FINISH, from_host=False)],
    "ST-02: only a rematch": [no_rematch],
    "ST-07: only status 8": [hearing(closes_for_a_lost_guest)],
    "MQTT-06: an unknown room": [hearing(ends_anywhere)],
    "ST-02: a start that bears another id": [start_bears_another_id],
    "ROOM-01 ST-06: past a bad time": [listing(time=5), ignores(Status.LEAVE, from_host=True)],
    "ST-03 ST-06: past a bad cancel": [
        ignores(Status.CANCEL, from_host=True),
        ignores(Status.LEAVE, from_host=True),
    ],
}


@pytest.fixture
def network():
    return HttpNetwork("beadgame", BeadServer(seed=1))


def test_the_reference_server_keeps_every_rule_that_is_tried(network):
    outcomes = network.check()
    unseen = {"CMD-08", *(f"MQTT-0{number}" for number in range(1, 5))}
    as_documented = {f"DIFF-0{number}" for number in (1, 2, 3, 5, 6, 8)}
    skipped = {rule[3:] for rule, each in outcomes.items() if each.verdict != "pass"}
    assert (skipped, findings_in(outcomes)) == (unseen | as_documented, set())


def test_a_check_closes_its_rooms(network):
    network.check()
    assert network.server._rooms == {}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_for_good_and_nothing_else_is_blamed(network, name):
    for plant in FAULTS[name]:
        plant(network.server)
    assert findings_in(network.check()) == {f"BG-{rule}" for rule in name.partition(":")[0].split()}
    assert withdrawn(network, parts=2) == set()


def test_an_id_that_names_a_room_is_not_new(network):
    rooms = network.server._rooms
    answering("uid", lambda new: {"id": next(iter(rooms))} if rooms else new)(network.server)
    assert "BG-HTTP-02" in findings_in(network.check())


def test_a_command_still_owed_when_the_subscriber_falls_silent_is_not_a_pass(network):
    no_rematch(network.server)
    network.check()
    last_ready = max(m.time for m in network.messages if m.content.get("status") == "1")
    seen = [m for m in network.messages if m.time <= last_ready or m.connection.server == SERVER]
    (verdict,) = [each for each in verdicts(seen) if each.rule == "BG-ST-02"]
    assert (verdict.verdict, verdict.detail[:17]) == ("skip", "It saw no 'start'")
