"""A clean game with a failover, rewritten so that one node breaks one rule."""

from dataclasses import replace

import pytest

from netkit.games.snake.codec.constants import GROUP
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, VIEWER, GameMessage
from netkit.message import Endpoint
from tests.support.breaches import (
    DEATH,
    OUTSIDER,
    SECOND,
    SUCCESSOR,
    THIRD,
    WATCHER,
    Datagram,
    clean_game,
    rewritten,
)
from tests.support.judging import HOST, findings, passed, verdicts_on
from tests.support.snake import encode, parse

HOST_ID, SUCCESSOR_ID, SECOND_ID, THIRD_ID, WATCHER_ID = range(1, 6)
REWRITES = []


def breaks(rule, *culprits, until=99):
    def register(change):
        REWRITES.append(pytest.param(rule, culprits, until, change, id=f"{rule} {change.__name__}"))

    return register


def also(datagram, src, dst, payload, delay=0.001):
    return [datagram, Datagram(datagram.time + delay, src, dst, parse(payload))]


@breaks("NET-2", GROUP_PORT := Endpoint("10.0.0.6:9192"))
def sends_from_the_groups_port(d):
    d.src, d.dst = (GROUP_PORT if end == OUTSIDER else end for end in (d.src, d.dst))


@breaks("NET-3", HOST)
def multicasts_states(d):
    return [d, replace(d, dst=GROUP)] if d.is_a("state", HOST, SUCCESSOR) else None


@breaks("NET-4", SECOND, until=DEATH)
def pings_another_player(d):
    return [d, replace(d, dst=THIRD)] if d.is_a("ping", SECOND) and d.time > 5 else None


@breaks("STEER-1", SECOND, until=DEATH)
def steers_at_another_player(d):
    return [d, replace(d, dst=THIRD)] if d.is_a("steer", SECOND) and d.time > 4 else None


@breaks("ACK-2", THIRD)
def numbers_its_acks_afresh(d):
    d.message.msg_seq += 10**6 * d.is_a("ack", THIRD)
    is_resent = d.is_a("state", dst=THIRD) or d.is_a("role_change", dst=THIRD)
    return [d, replace(d, time=d.time + 0.05)] if is_resent else None


@breaks("ACK-3", HOST)
def acknowledges_a_discover(d):
    return also(d, HOST, OUTSIDER, encode("ack")) if d.is_a("discover", dst=HOST) else None


@breaks("ACK-3", THIRD)
def acknowledges_acks(d):
    if d.is_a("ack", HOST, THIRD):
        return also(d, THIRD, HOST, encode("ack", d.message.msg_seq, THIRD_ID, HOST_ID))
    return None


@breaks("ACK-6", THIRD)
def ignores_a_resend(d):
    return [d, replace(d, time=d.time + 0.05)] if d.is_a("state", HOST, THIRD) else None


@breaks("PING-1", HOST, WATCHER)  # an Ack is traffic too, so it takes two to leave a link idle
def never_ping_each_other(d):
    is_ping = is_in_exchange(d, "ping", HOST, WATCHER) or is_in_exchange(d, "ping", WATCHER, HOST)
    return [] if is_ping else None


@breaks("TIME-2", HOST, until=7.2)
def drops_a_player_who_is_in_touch(d):
    if d.time > 6.9 and THIRD_ID in d.players:
        d.players[THIRD_ID].role = VIEWER
        for snake in d.state.snakes:
            snake.state = "ZOMBIE" if snake.player_id == THIRD_ID else "ALIVE"


@breaks("TIME-2", SUCCESSOR, SECOND)
def give_up_on_a_living_master(d):
    d.time -= 0.35 * (d.time > DEATH + 0.3)


@breaks("ANN-2", HOST)
def announces_three_times_a_second(d):
    if d.is_a("announcement", HOST, GROUP):
        return [replace(d, time=d.time + n / 3) for n in range(3) if d.time + n / 3 < DEATH]
    return None


@breaks("ANN-6", SECOND, until=DEATH)
def announces_its_masters_game(d):
    if d.is_a("announcement", HOST, GROUP) and d.time > 4:
        return [d, replace(d, src=SECOND)]
    return None


@breaks("ANN-7", RIVAL := Endpoint("10.0.1.1:6000"), until=DEATH)
def takes_a_name_that_is_in_use(d):
    if d.is_a("announcement", HOST, GROUP) and d.time > 4:
        return [d, replace(d, time=d.time + 0.4, src=RIVAL)]
    return None


@breaks("ANN-7", SUCCESSOR)
def renames_the_game(d):
    if d.is_a("announcement", SUCCESSOR):
        d.message.announcement.games[0].game_name = "mine"


@breaks("DISC-2", HOST)
def ignores_a_discover_on_the_group(d):
    return d.withheld() if d.is_a("announcement", HOST, OUTSIDER) and d.time > 6 else None


@breaks("JOIN-1", OUTSIDER)
def joins_the_groups_port(d):
    if d.is_a("join", THIRD):
        return [d, replace(d, src=OUTSIDER, dst=Endpoint("10.0.0.1:9192"))]
    return None


@breaks("JOIN-2", OUTSIDER)
def asks_to_be_the_master(d):
    if d.is_a("join", THIRD):
        request = {"player_name": "x", "game_name": "netkit", "requested_role": MASTER}
        return also(d, OUTSIDER, HOST, encode("join", **request))
    return None


@breaks("JOIN-4", HOST, until=3.3)
def hands_out_an_id_twice(d):
    if d.is_a("ack", HOST, WATCHER):
        d.message.receiver_id = SECOND_ID


@breaks("JOIN-8", HOST, until=DEATH)
def admits_a_resent_join(d):
    if d.is_a("join", WATCHER):
        return [
            *also(d, HOST, WATCHER, encode("ack", 1, HOST_ID, 77), 0.03),
            replace(d, time=d.time + 0.02),
        ]
    if WATCHER_ID in d.players and d.is_a("state"):
        d.state.players.players.append(d.players[WATCHER_ID])
        d.state.players.players[-1].id = 77
    return None


@breaks("PLR-5", HOST)
def lists_a_player_with_no_snake(d):
    if d.src == HOST and d.players:
        listing = d.state if d.is_a("state") else d.message.announcement.games[0]
        listing.players.players.add(
            name="ghost", id=50, role=NORMAL, score=0, ip_address="10.0.0.50", port=1
        )
        if SUCCESSOR_ID not in d.players:
            del listing.players.players[-1]


@breaks("ROLE-1", HOST, until=DEATH)
def lists_two_masters(d):
    if d.is_a("state") and d.time > 6:
        d.players[THIRD_ID].role = MASTER


@breaks("ROLE-1", THIRD)
def takes_over_without_being_the_deputy(d):
    if d.is_a("role_change", SUCCESSOR, THIRD):
        claim = encode("role_change", 10**6, THIRD_ID, SECOND_ID, sender_role=MASTER)
        return also(d, THIRD, SECOND, claim)
    return None


@breaks("ROLE-5", HOST, until=7)
def makes_a_viewer_the_deputy(d):
    if d.is_a("state") and d.time > 6:
        d.players[SUCCESSOR_ID].role, d.players[WATCHER_ID].role = NORMAL, DEPUTY


@breaks("LEAVE-2", HOST)
def hands_over_without_leaving(d):
    if d.is_a("state", HOST, SUCCESSOR) and d.time > DEATH - 0.2:
        change = {"sender_role": MASTER, "receiver_role": MASTER}
        return also(
            d, HOST, SUCCESSOR, encode("role_change", 10**6, HOST_ID, SUCCESSOR_ID, **change), 0.09
        )
    return None


@breaks("FAIL-2", HOST, until=DEATH)
def does_without_a_deputy(d):
    if d.time > 6 and SUCCESSOR_ID in d.players:
        d.players[SUCCESSOR_ID].role = NORMAL


@breaks("FAIL-3", SUCCESSOR)
def never_takes_over(d):
    if d.time > DEATH + 0.3 and d.src == SUCCESSOR:
        return [
            Datagram(
                d.time, SUCCESSOR, HOST, GameMessage(msg_seq=2**40 + round(d.time * 1e4), ping={})
            )
        ]
    return [] if d.time > DEATH + 0.3 and d.is_a("ack") else None


@breaks("FAIL-3", SUCCESSOR)
def takes_over_without_a_word(d):
    return d.withheld() if d.is_a("role_change", SUCCESSOR, THIRD) else None


@breaks("FAIL-4", SECOND)
def forgets_its_steers(d):
    if d.is_a("steer", SECOND, HOST) and d.time > DEATH:
        d.message.steer.direction = "DOWN"  # which the snake never goes
    return d.withheld() if d.is_a("steer", SECOND, SUCCESSOR) else None


@breaks("ZOMBIE-1", SUCCESSOR)
def keeps_the_old_masters_snake_alive(d):
    for snake in d.state.snakes if d.is_a("state", SUCCESSOR) else ():
        snake.state = "ALIVE"


@breaks("FAIL-5", SUCCESSOR)
def never_announces(d):
    return [] if d.is_a("announcement", SUCCESSOR) else None


@breaks("FAIL-5", SUCCESSOR)
def starts_a_new_field(d):
    if d.is_a("state", SUCCESSOR):
        for cell in (*d.state.foods, *(snake.points[0] for snake in d.state.snakes)):
            cell.x, cell.y = (cell.x + 20) % 40, (cell.y + 7) % 30


@breaks("STATE-1", HOST, until=DEATH)
def announces_a_slower_tick(d):
    if d.is_a("announcement"):
        d.message.announcement.games[0].config.state_delay_ms = 1000


@breaks("STATE-1", HOST, until=DEATH)
def leaves_a_player_out(d):
    return [] if d.time > 5.2 and is_in_exchange(d, "state", HOST, THIRD) else None


@breaks("STATE-2", SUCCESSOR)
def counts_states_from_the_start(d):
    if d.is_a("state", SUCCESSOR):
        d.state.state_order -= 115


@breaks("NET-2", OTHER_PORT := Endpoint("10.0.0.1:9192"), HOST, until=DEATH)
def announces_from_the_groups_port(d):
    d.src = OTHER_PORT if d.is_a("announcement", HOST, GROUP) else d.src


@breaks("ACK-1", HOST, until=DEATH)
def ignores_joins(d):
    if d.is_a("announcement", HOST, GROUP) and d.time > 4:
        request = {"player_name": "x", "game_name": "netkit", "requested_role": NORMAL}
        return also(d, OUTSIDER, HOST, encode("join", **request))
    return None


@breaks("TIME-2", HOST, until=7.2)
def drops_a_player_who_sends_only_acks(d):
    if d.time > 6.9 and SUCCESSOR_ID in d.players:
        d.players[SUCCESSOR_ID].role = VIEWER
        for snake in d.state.snakes:
            snake.state = "ZOMBIE" if snake.player_id == SUCCESSOR_ID else "ALIVE"


@breaks("LEAVE-2", HOST, until=DEATH)
def hands_over_to_a_normal_player(d):
    if d.is_a("state", HOST, THIRD) and d.time > DEATH - 0.2:
        change = {"sender_role": VIEWER, "receiver_role": MASTER}
        return also(d, HOST, THIRD, encode("role_change", 10**6, HOST_ID, THIRD_ID, **change))
    return None


@breaks("ROLE-5", WATCHER, until=DEATH + 1)
def takes_over_though_only_watching(d):
    if d.is_a("role_change", SUCCESSOR, THIRD):
        claim = encode("role_change", 2**40, WATCHER_ID, SECOND_ID, sender_role=MASTER)
        return also(d, WATCHER, SECOND, claim)
    return None


def is_in_exchange(d, kind, src, dst):
    """A message of that kind, or the Ack for one."""
    if not d.is_a("ack", dst, src):
        return d.is_a(kind, src, dst)
    sent = (each for each in clean_game() if (each.src, each.dst) == (src, dst))
    return any(
        (m := parse(each.payload)).msg_seq == d.message.msg_seq and m.HasField(kind)
        for each in sent
        if 0 <= d.time - each.time < 0.01
    )


def test_the_clean_game_is_clean():
    verdicts = verdicts_on(clean_game())
    assert findings(verdicts) == {}
    assert passed(verdicts, SUCCESSOR) >= {"FAIL-3", "FAIL-5"}
    assert passed(verdicts, SECOND) >= {"FAIL-1", "FAIL-4"}


@pytest.mark.parametrize(("rule", "culprits", "until", "change"), REWRITES)
def test_one_bug_gives_one_finding(rule, culprits, until, change):
    verdicts = verdicts_on(rewritten([s for s in clean_game() if s.time < until], change))
    found = {(v.rule, v.subject): v for v in verdicts if v.verdict in ("fail", "warn")}
    assert list(found) == [(rule, each) for each in culprits], list(map(str, found.values()))
    assert all(each.frames for each in found.values())
