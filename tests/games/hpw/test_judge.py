from dataclasses import replace
from itertools import pairwise

import pytest

from netkit.games.hpw.codec import checksum, encode, read
from netkit.games.hpw.codec.constants import BROADCASTS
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
GOODBYE = encode("disconnect", disconnect_you=False)
STRAGGLING = [number for n in range(100, 160) for number in (n, n - 50)]


def pinged(count, echoed, change=lambda echo: echo):
    """A node that is pinged twice a second, and has something to say each time."""
    log = [Sent(n / 2 + 0.2, HOST, PEER, HELLO) for n in range(count + 1)]
    log += [
        Sent(n / 2 + 0.1, HOST, PEER, change(encode("ping", time=n, resend=False))) for n in echoed
    ]
    return hears(log, *((n / 2, encode("ping", time=n, resend=True)) for n in range(count)))


def lobby(periods, connected):
    announcement, hello = (encode("connection_info", is_server=each) for each in (True, False))
    log = [Sent(1.5 * n + 0.2, HOST, BROADCASTS[0], announcement) for n in range(periods)]
    log += [Sent(0.1, HOST, PEER, announcement)]
    log += [Sent(1.5 * n + 0.3, HOST, PEER, HELLO) for n in range(connected)]
    return hears(log, *((1.5 * n, hello) for n in range(periods)))


UNPROVEN = {
    "HPW-PING the last few": pinged(26, echoed=range(20)),
    "HPW-LOBBY the last few": lobby(7, connected=2),
    "HPW-LOBBY the first few": lobby(5, connected=0),
    "HPW-FRAMES stuck": sends(*frames(1, 2, *[3] * 60)),
    "HPW-PAUSE of a node that had stopped": hears(sends(*frames(1)), (5, PAUSE), (7, RESUME)),
    "HPW-PAUSE never ended": hears(
        sends(*frames(1), *[HELLO] * 30, *frames(*range(2, 30)), PAUSE, *frames(*range(30, 90))),
        *[(0.01, PAUSE), (1, RESUME)],
    ),
    "HPW-IGNORE with no echo afterwards": hears(
        pinged(2, range(2)), (5, encode("ping", time=99, resend=True)[:-1] + b"\x55")
    ),
}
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
    "HPW-FRAMES counting down, late": sends(*frames(*range(500), *range(498, 460, -1))),
    "HPW-PING stops": pinged(40, echoed=range(20)),
    "HPW-PING stops for a while": pinged(60, echoed=[*range(20), *range(50, 60)]),
    "HPW-CHECKSUM of every echo": pinged(20, range(20), lambda echo: echo[:-1] + b"\x55"),
    "HPW-PAUSE after one that it obeyed": hears(
        sends(*frames(1), *[HELLO] * 30, *frames(*range(2, 120))),
        *[(0.01, PAUSE), (1, RESUME), *[(2, PAUSE)] * 5, (3, RESUME)],
    ),
    "HPW-LOBBY stops": lobby(14, connected=2),
    "HPW-LOBBY until it says goodbye": [*lobby(8, connected=0), Sent(13, HOST, PEER, GOODBYE)],
    "HPW-LOBBY for a long time": [*lobby(8, connected=0), Sent(13, HOST, PEER, HELLO)],
    "HPW-FRAMES old frames unasked, and then asked": hears(
        sends(*frames(*STRAGGLING), *frames(*range(60))),
        (0, HELLO),
        *((3.99, encode("need_sync", frame=n)) for n in range(60)),
    ),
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
    "an outage": [
        each for each in pinged(60, range(60)) if each.src == PEER or not 5 < each.time < 20
    ],
    "two echoes in three lost": pinged(90, range(0, 90, 3)),
    "the first CONNECTEDs lost": [*lobby(5, connected=0), Sent(7, HOST, PEER, HELLO)],
    "a tag with no layout": sends(sealed(b"\x63")),
}


@pytest.mark.parametrize("name", BROKEN_CAPTURES)
def test_a_capture_breaks_one_rule(name):
    assert list(findings(verdicts_on(BROKEN_CAPTURES[name], HPW))) == name.split()[:1]


@pytest.mark.parametrize("name", BROKEN_CAPTURES | UNPROVEN | CORRECT)
def test_a_finding_is_never_withdrawn(name):
    log = (BROKEN_CAPTURES | UNPROVEN | CORRECT)[name]
    ends = *range(0, len(log), len(log) // 8 + 1), len(log) - 1, len(log)
    for part, more in pairwise(findings(verdicts_on(log[:end], HPW)).keys() for end in ends):
        assert part <= more


@pytest.mark.parametrize("name", UNPROVEN)
def test_what_may_be_a_fault_is_not_a_pass(name):
    outcomes = {v.rule: v.verdict for v in verdicts_on(UNPROVEN[name], HPW) if v.subject == HOST}
    assert outcomes[name.split()[0]] == "skip"


def test_a_lobby_that_a_pause_ends_fails_alive_at_that_probe():
    heard = []
    verdicts = probed(
        hear=lambda payload: heard.append(payload) or payload,
        say=lambda payload: None if PAUSE in heard else payload,
    )
    assert "'pausing'" in findings(verdicts, HOST)["ALIVE"]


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
