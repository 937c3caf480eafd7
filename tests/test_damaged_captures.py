"""However a capture is damaged, the programs in it are not blamed.

NETKIT_SEEDS=300 pytest -n0 tests/test_damaged_captures.py tries more.
"""

import os
from dataclasses import replace
from functools import cache
from random import Random

import pytest

from netkit.capture.synthesis import frame_for
from tests.support import damage
from tests.support.captures import frames_in
from tests.support.judging import GAME, HOST, SNAKE, packets_of
from tests.support.needs import CAPTURES
from tests.support.simulation import Network

SEEDS = range(int(os.environ.get("NETKIT_SEEDS", "6")))
GAMES = ("snake", "hpw-game.pcap", "duxit-game.pcap", "beadgame-game.pcap", "cinemania-game.pcapng")
CASES = dict.fromkeys(
    [
        *((game, seed) for game in GAMES for seed in SEEDS),
        ("duxit-game.pcap", 937),  # only new connections follow a step of the clock
        ("snake", 490),  # RoleChanges are removed together with their Acks
        ("snake", 665),  # and so is a Steer
        ("cinemania-game.pcapng", 696),
    ]
)


@cache
def frames_of(game):
    """The recorded Snake programs all break rules, so that game is netkit's own."""
    if game != "snake":
        return frames_in(CAPTURES / game)
    network = Network(jitter=0.002)
    network.add(HOST, SNAKE.service(GAME).server)
    for number in range(2, 5):
        network.add(f"10.0.0.{number}:5000", SNAKE.guest(replace(GAME, name=f"p{number}"), None))
        network.run(0.7)
    network.run(6)
    del network.nodes[HOST]
    network.run(4)
    return [frame_for(replace(each, time=each.time + 1e9)) for each in packets_of(network.log)]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return cache(lambda game: damage.examine(damage.save_in_parts(frames_of(game), folder)))


@pytest.fixture(scope="module", params=list(CASES), ids=str)
def case(request, whole, tmp_path_factory):
    game, seed = request.param
    random, frames = Random(f"{game} {seed}"), frames_of(game)
    chosen = random.sample(damage.DAMAGES, random.choice([1, 1, 2, 3]))
    for each in sorted(chosen, key=damage.DAMAGES.index):
        frames = each(frames, random)
    # Files are put in order by their times, so a stepped clock is left in one.
    cut_count = 0 if damage.step_clock in chosen else random.randrange(3)
    cuts = [len(frames) * n // 3 + random.randrange(9) for n in range(1, cut_count + 1)]
    paths = damage.save_in_parts(frames, tmp_path_factory.mktemp("damaged"), cuts)
    return whole(game), damage.examine(paths), chosen


def test_check_gains_no_failure(case):
    (before, _), (after, _), chosen = case
    assert {rule for rule, _ in damage.failures(after)} <= {
        rule for rule, _ in damage.failures(before)
    }, chosen


def test_stats_invents_no_loss(case):
    """A datagram that was removed cannot be told from one that was lost, so it is not invented."""
    (_, before), (_, after), chosen = case
    real = damage.unanswered(before)
    invented = {k: v for k, v in damage.unanswered(after).items() if v > real.get(k, 0)}
    is_datagrams = after.conversations and after.conversations[0].transport == "udp"
    assert not invented or (is_datagrams and damage.remove in chosen), chosen


def test_stats_blames_nobody_for_a_faulty_message(case):
    (_, before), (_, after), chosen = case
    assert after.problems.total() <= before.problems.total(), chosen


def test_no_tick_is_negative(case):
    _, (_, after), chosen = case
    gaps = [gap for each in after.conversations if each.ticks for gap in each.ticks.gaps_ms]
    assert min(gaps, default=0) >= 0, chosen
