"""Correct nodes are never blamed, whatever the network or the capture does."""

from dataclasses import replace
from random import Random

import pytest

from netkit.conformance.judge import CheckOptions
from netkit.core.session import Peer
from netkit.games.snake.client.member import SnakeSpectator
from netkit.games.snake.codec.announcements import own_game
from netkit.games.snake.codec.constants import GROUP
from netkit.message import Endpoint
from tests.support import planted
from tests.support.breaches import DEATH, SECOND, SUCCESSOR, clean_game, rewritten
from tests.support.judging import (
    GAME,
    HOST,
    SNAKE,
    findings,
    messages_of,
    packets_of,
    passed,
    rough_game,
    verdicts_on,
)
from tests.support.simulation import Network, Sent
from tests.support.snake import encode, kind_of, parse


@pytest.mark.parametrize("seed", range(200))
def test_a_rough_game_carries_on_and_nobody_is_blamed(seed):
    network = rough_game(seed)
    assert findings(verdicts_on(network.capture)) == {}
    last_seconds = (sent for sent in network.log if sent.time > network.now - 2)
    assert any(kind_of(sent.payload) == "announcement" for sent in last_seconds)


def other_game(prefix="10.0.0", start=0.0):
    network, settings = Network(), replace(GAME, name="other", seed=2, tick=0.2, width=12)
    network.add(f"{prefix}.2:5000", SNAKE.service(settings).server)
    for number in (3, 1):
        network.add(
            f"{prefix}.{number}:5000", SNAKE.guest(replace(settings, name=f"p{number}"), None)
        )
    network.run(6)
    return [sent._replace(time=sent.time + start) for sent in network.log]


def by_time(*logs):
    return sorted((sent for log in logs for sent in log), key=lambda sent: sent.time)


def later(log, seconds):
    return [sent._replace(time=sent.time + seconds) for sent in log]


CAPTURES = {
    "from mid-game": lambda log: [s for s in log if s.time > 5.23],
    "from mid-failover": lambda log: [s for s in log if s.time > DEATH + 0.3],
    "with a hole": lambda log: [s for s in log if not 5.2 < s.time < 8.1],
    "with a hole over the failover": lambda log: [s for s in log if not 9 < s.time < 12],
    "only from the master": lambda log: [s for s in log if s.src == HOST],
    "only to the master": lambda log: [s for s in log if s.dst == HOST],
    "only from the successor": lambda log: [s for s in log if s.src == SUCCESSOR],
    "only to a player": lambda log: [s for s in log if s.dst == SECOND or s.dst.is_group],
    "only one pair": lambda log: [s for s in log if {s.src, s.dst} == {HOST, SUCCESSOR}],
    "without multicast": lambda log: [s for s in log if not s.dst.is_group],
    "a Discover whose reply went elsewhere": lambda log: by_time(
        log, [Sent(8, Endpoint("10.0.0.2:6000"), GROUP, encode("discover"))]
    ),
    "on two interfaces": lambda log: by_time(log, later(log, 2e-5)),
    "two games at once": lambda log: by_time(log, other_game("10.0.1", 3)),
    "two games in turn": lambda log: [*log, *other_game("10.0.1", 20)],
    "another game on the same ports": lambda log: [*log, *other_game(start=25)],
    "the same game again on the same ports": lambda log: [*log, *later(log, 25)],
    "two files joined, the later first": lambda log: [*other_game("10.0.1", 100), *log],
}


@pytest.mark.parametrize("name", CAPTURES)
def test_a_partial_or_crowded_capture(name):
    verdicts = verdicts_on(CAPTURES[name](clean_game()))
    assert [str(each) for each in verdicts if each.verdict in ("fail", "warn")] == []
    assert "WIRE-1" in passed(verdicts)


def test_each_game_in_a_file_is_judged_by_its_own_config():
    verdicts = verdicts_on(CAPTURES["two games at once"](clean_game()))
    for master in (HOST, Endpoint("10.0.1.2:5000")):
        assert passed(verdicts, master) >= {"MOVE-1", "STATE-1", "FOOD-1"}


def test_what_one_side_cannot_show_is_skipped_and_the_rest_is_judged():
    kept = passed(verdicts_on(CAPTURES["only from the master"](clean_game())))
    assert kept >= {"MOVE-1", "SEQ-2", "ANN-2"}
    assert kept & {"ACK-1", "JOIN-3"} == set()


def test_a_state_may_be_resent_long_after_newer_ones():
    log = [sent for sent in clean_game() if sent.time < DEATH]
    first = next(sent for sent in log if sent.dst == SUCCESSOR and kind_of(sent.payload) == "state")
    number = parse(first.payload).msg_seq
    log = rewritten(
        log, lambda d: [] if d.is_a("ack", SUCCESSOR) and d.message.msg_seq == number else None
    )
    resends = [first._replace(time=first.time + n / 20) for n in range(1, 170)]
    assert findings(verdicts_on(by_time(log, resends)), HOST) == {}


@pytest.mark.parametrize(
    ("kind", "src", "dst"),
    [
        ("steer", SECOND, HOST),
        ("steer", SECOND, SUCCESSOR),
        ("role_change", HOST, SUCCESSOR),
        ("role_change", SUCCESSOR, SECOND),
    ],
)
def test_a_message_may_be_missing_together_with_its_ack(kind, src, dst):
    sent = [s for s in clean_game() if (kind_of(s.payload), s.src, s.dst) == (kind, src, dst)]
    numbers = {parse(s.payload).msg_seq for s in sent if s.time == sent[0].time}
    log = [
        s
        for s in clean_game()
        if {s.src, s.dst} != {src, dst} or parse(s.payload).msg_seq not in numbers
    ]
    assert findings(verdicts_on(log)) == {}


@pytest.mark.parametrize(
    "outages",
    [{(planted.WATCHER, HOST): (1.9, 4.9)}, {(HOST, planted.LEAVER): (13.1, 16.1)}],
    ids=["over a Join", "over a goodbye"],
)
def test_a_link_may_be_down_for_three_seconds(outages):
    assert findings(verdicts_on(planted.eventful_game(outages=outages))) == {}


def test_the_link_from_the_only_other_host_may_be_down_over_a_join():
    first, second = Endpoint("10.0.0.2:5000"), Endpoint("10.0.0.2:5001")
    network = Network(outages={(first, HOST): (8, 12), (second, HOST): (8, 12)})
    network.add(HOST, SNAKE.service(GAME).server)
    for address in (first, second):
        network.add(address, SnakeSpectator(Peer(HOST, address, [own_game(GAME)])))
        network.run(8.7)
    log = by_time(network.log, other_game("10.0.1", 7))  # a lull would be taken for a hole
    assert findings(verdicts_on(log)) == {}


def test_a_missing_steer_that_turns_nothing_only_warns():
    def steer_straight_on(d):
        if d.is_a("steer", SECOND, HOST) and d.time > DEATH:
            d.message.steer.direction = "RIGHT"
        return d.withheld() if d.is_a("steer", SECOND, SUCCESSOR) else None

    verdicts = verdicts_on(rewritten(clean_game(), steer_straight_on))
    assert [v.verdict for v in verdicts if (v.rule, v.subject) == ("FAIL-4", SECOND)] == ["warn"]


@pytest.mark.parametrize("is_captured", [True, False], ids=["lost on the way", "never sent"])
def test_a_player_who_is_dropped_just_before_its_snake_dies_is_owed_no_notice(is_captured):
    rival, silence = planted.RIVALS[1], (11.52, 11.93)  # the rivals collide at 12 s
    log = planted.eventful_game(outages={(rival, HOST): silence})
    seen = [s for s in log if is_captured or s.src != rival or not silence[0] < s.time < silence[1]]
    assert findings(verdicts_on(seen), HOST) == {}


def test_a_new_master_owes_no_states_to_a_player_whom_the_old_one_dropped():
    players = planted.HEIR, planted.PLAYER, planted.WATCHER, planted.LEAVER, *planted.RIVALS
    outages = {(each, HOST): (15.6, 16.6) for each in players}
    assert findings(verdicts_on(planted.eventful_game(jitter=0.07, outages=outages))) == {}


@pytest.mark.parametrize("is_busy", [False, True])
def test_resends_are_not_timed_while_netkits_machine_is_busy(is_busy):
    judge = SNAKE.judge(CheckOptions())
    for message in messages_of(planted.eventful_game(planted.PLANTED["ACK-4"])):
        if is_busy:
            judge.note_delay()
        judge.observe(message)
    assert ("ACK-4" in findings(judge.verdicts())) != is_busy


def test_a_capture_with_no_times():
    judge, decoder = SNAKE.judge(CheckOptions()), SNAKE.decoder()
    for packet in packets_of(clean_game()):
        judge.observe(*decoder.decode(replace(packet, time=None)))
    assert findings(judge.verdicts()) == {}


def garbled(seed):
    random, ends = Random(seed), sorted({sent.src for sent in clean_game()})
    chance, cut = random.choice([0.003, 0.03, 0.3]), random.choice(ends)
    payloads = [
        sent.payload for sent in clean_game() if kind_of(sent.payload) not in ("ping", "ack")
    ]
    for sent in clean_game():
        if random.random() < chance:
            payload = bytearray(random.choice([sent.payload, random.choice(payloads)]))
            payload[random.randrange(len(payload))] = random.choice([0, 1, 2, 3, 100, 127])
            yield sent._replace(payload=bytes(payload))
            yield sent._replace(src=random.choice(ends), payload=random.choice(payloads))
        elif sent.src != cut or random.random() < 0.5:
            yield sent


@pytest.mark.parametrize("seed", range(10))
def test_garbled_traffic_gets_verdicts_and_no_crash(seed):
    assert findings(verdicts_on(garbled(seed)))
