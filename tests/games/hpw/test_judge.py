from dataclasses import replace

import pytest

from netkit.games.hpw.codec import checksum, encode, read
from netkit.games.hpw.settings import HpwServerSettings
from netkit.message import Endpoint
from netkit.registry import find
from tests.support.judging import HOST, check_master, findings, passed, verdicts_on
from tests.support.simulation import Network, Sent

HPW = find("hpw")
PEER = Endpoint("10.0.0.2:5000")
SETTINGS = HpwServerSettings(rate=30, seed=1)


def sealed(body):
    return body + checksum(body)


def sends(*payloads):
    return [Sent(n / 30, HOST, PEER, payload) for n, payload in enumerate(payloads)]


def frames(*numbers, keys=("up",)):
    return [encode("buttons", frame=number, keys=list(keys)) for number in numbers]


def hears(log, *timed):
    log = [*log, *(Sent(time, PEER, HOST, payload) for time, payload in timed)]
    return sorted(log, key=lambda sent: sent.time)


def probed(dialect="stream", hear=lambda payload: payload, say=lambda payload: payload):
    """The verdicts of a live check, on a lobby whose packets are changed, or dropped for None."""
    lobby = HPW.service(replace(SETTINGS, dialect=dialect)).server
    receive, send = lobby.receive, lobby.send
    lobby.receive = lambda data, *rest: (data := hear(data)) and receive(data, *rest)
    lobby.send = lambda data, to: (data := say(data)) and send(data, to)
    network = check_master(lobby, protocol=HPW)
    return verdicts_on(network.log, HPW) + network.scenario.extra_verdicts


def without(kind):
    return lambda payload: None if (each := read(payload).layout) and each.type == kind else payload


HELLO, PAUSE, RESUME = encode("connected"), encode("pause"), encode("need_sync", frame=999)
STRAGGLING = [number for n in range(100, 160) for number in (n, n - 50)]

BROKEN_CAPTURES = {
    "HPW-CHECKSUM wrong": sends(HELLO[:-1] + b"\x55"),
    "HPW-LENGTH long": sends(sealed(PAUSE[:-4] + b"\0")),
    "HPW-LENGTH short": sends(sealed(PAUSE[:-5])),
    "HPW-SIZE long chat": sends(encode("chat", text="x" * 124)),
    "HPW-NICKNAME long": sends(sealed(b"\2\0\x33\0\0\0" + b"a\0\0\0" * 51 + bytes(4))),
    "HPW-NICKNAME whose padding reads like another problem": sends(
        encode("client_info", nickname="a\0in a datagram")
    ),
    "HPW-VALUE bool": sends(sealed(b"\x05\x02")),
    "HPW-FRAMES two key sets": sends(*frames(1, 2), *frames(2, keys=["bomb"])),
    "HPW-FRAMES counting down": sends(*frames(*range(40, 0, -1))),
    "HPW-FRAMES old frames unasked": hears(sends(*frames(*STRAGGLING)), (0, HELLO)),
    "HPW-PAUSE its own": sends(*frames(1), PAUSE, *frames(*range(2, 30)), RESUME),
}
BROKEN_LOBBIES = {
    "HPW-PING": {"hear": without("ping")},
    "HPW-PAUSE": {"hear": without("pause")},
    "HPW-LOBBY": {"say": without("connected")},
    "HPW-IGNORE": {"hear": lambda payload: sealed(payload[:-4])},
}
CORRECT = {
    "neighbours swapped": sends(*frames(*(n ^ 1 for n in range(200)))),
    "duplicates, and gaps": sends(*frames(*(n // 2 * 3 for n in range(200)))),
    "one very late": hears(sends(*frames(*range(2, 90), 1, 90)), (0, HELLO)),
    "a new round at once": hears(
        sends(*frames(*range(60)), *frames(*range(90), keys=["bomb"])), (0, HELLO)
    ),
    "old frames that were asked for": hears(
        sends(*frames(*STRAGGLING)), *((0, encode("need_sync", frame=n)) for n in range(50, 110))
    ),
    "old frames, with the requests out of sight": sends(*frames(*STRAGGLING)),
    "a PAUSE that was lost": hears(sends(*frames(*range(90))), (1, PAUSE), (2, RESUME)),
    "a NEED_SYNC that was not captured": sends(
        *frames(1), PAUSE, *[HELLO] * 30, *frames(*range(2, 60)), RESUME
    ),
    "a tag with no layout": sends(sealed(b"\x63")),
}


@pytest.mark.parametrize("name", BROKEN_CAPTURES)
def test_a_capture_breaks_one_rule(name):
    assert list(findings(verdicts_on(BROKEN_CAPTURES[name], HPW))) == name.split()[:1]


@pytest.mark.parametrize("rule", BROKEN_LOBBIES)
def test_a_lobby_breaks_one_rule(rule):
    assert list(findings(probed(**BROKEN_LOBBIES[rule]), HOST)) == [rule]


def test_the_older_dialect_is_only_warned_about_connected():
    verdicts = probed("struct", say=without("connected"))
    assert next(each.verdict for each in verdicts if each.rule == "HPW-LOBBY") == "warn"


@pytest.mark.parametrize("dialect", ["struct", "stream"])
def test_the_reference_lobby_keeps_every_rule(dialect):
    assert passed(probed(dialect), HOST) == {"ALIVE", *(rule.id for rule in HPW.rules())}


@pytest.mark.parametrize("name", CORRECT)
def test_the_network_and_the_capture_are_not_held_against_a_node(name):
    assert findings(verdicts_on(CORRECT[name], HPW)) == {}


@pytest.mark.parametrize("seed", range(10))
def test_a_rough_game_with_pauses(seed):
    network = Network(seed, loss=0.15, duplication=0.1, jitter=0.2)
    network.add(HOST, HPW.service(SETTINGS).server)
    for number in (2, 3):
        network.add(f"10.0.0.{number}:5000", HPW.guest(SETTINGS, HOST))
    for payload in (PAUSE, RESUME) * 3:
        network.run(2)
        network.nodes[PEER].receive(payload, HOST, network.now)  # as if its player had asked
        network.inject(PEER, HOST, payload)
    for capture in (network.log, network.arrivals):
        assert findings(verdicts_on(capture, HPW)) == {}
