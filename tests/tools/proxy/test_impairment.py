from math import sqrt
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netkit.core.node import NEVER
from netkit.tools.proxy.delay_line import MAX_HELD, REORDER_TIMEOUT, DelayLine
from netkit.tools.proxy.impairment import Impairment

DRAWS = 5000


def effects(client=1, direction="to-server", size=10, **amounts):
    impairment = Impairment(**amounts)
    rng = impairment.rng_for(client, direction)
    return [impairment.draw(rng, size) for _ in range(DRAWS)]


@pytest.mark.parametrize("percent", [0.5, 20, 100])
@pytest.mark.parametrize(
    ("option", "effect"),
    [
        ("loss", "dropped"),
        ("duplicate", "duplicated"),
        ("reorder", "reordered"),
        ("corrupt", "corrupted_byte"),
    ],
)
def test_a_rate_has_its_own_effect_that_often_and_no_other(option, effect, percent):
    names = [name for each in effects(**{option: percent}) for name in each.record()]
    share = percent / 100
    assert set(names) == {effect}
    assert abs(len(names) - DRAWS * share) <= 4 * sqrt(DRAWS * share * (1 - share))


def test_jitter_spreads_the_delay_both_ways_but_never_below_zero():
    delays = [effect.delay for effect in effects(delay=0.05, jitter=0.02)]
    assert min(delays) == pytest.approx(0.03, abs=0.001)
    assert mean(delays) == pytest.approx(0.05, abs=0.001)
    assert max(delays) == pytest.approx(0.07, abs=0.001)
    assert min(effect.delay for effect in effects(delay=0.01, jitter=0.02)) == 0


def test_corruption_flips_one_bit_anywhere():
    damaged = {effect.applied_to(bytes(3))[0] for effect in effects(corrupt=100, size=3)}
    assert damaged == {(1 << bit).to_bytes(3) for bit in range(24)}
    assert effects(corrupt=100, size=0)[0].applied_to(b"") == [b""]


def test_each_seed_client_and_direction_has_its_own_fates():
    usual = effects(loss=20)
    assert effects(loss=20) == usual
    for change in ({"seed": 1}, {"client": 2}, {"direction": "to-client"}):
        assert effects(loss=20, **change) != usual


def test_adding_an_impairment_leaves_the_losses_where_they_were():
    losses = [[effect.dropped for effect in effects(loss=20, corrupt=rate)] for rate in (0, 50)]
    assert losses[0] == losses[1]


def taken(line, now):
    return b"".join(payload for _, payload in line.take_due(now))


def test_datagrams_leave_when_due_and_in_order_if_due_together():
    line = DelayLine()
    for payload, due in [(b"c", 2), (b"b", 1), (b"a", 1)]:
        line.add("flow", payload, due)
    assert [taken(line, now) for now in (0.9, 1, 5)] == [b"", b"ba", b"c"]
    assert line.deadline == NEVER


def test_one_that_gives_way_follows_the_next_on_its_own_flow():
    line = DelayLine()
    line.add("flow", b"a", 1, reorder=True)
    line.add("other", b"x", 1.01)
    line.add("flow", b"b", 1.02)
    assert [taken(line, now) for now in (1.01, 1.02, 9)] == [b"x", b"ba", b""]


def test_it_does_not_wait_for_ever_to_be_overtaken():
    line = DelayLine()
    line.add("flow", b"a", 1, reorder=True)
    assert taken(line, 1) == b""
    assert line.deadline == 1 + REORDER_TIMEOUT
    assert taken(line, line.deadline) == b"a"


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0, 1), st.booleans()), max_size=50))
def test_everything_leaves_once_and_never_early(datagrams):
    line, left = DelayLine(), []
    for number, (flow, due, reorder) in enumerate(datagrams):
        line.add(flow, bytes([number]), due, reorder=reorder)
    while (now := line.deadline) < NEVER:
        for flow, (number,) in line.take_due(now):
            own_flow, due, _ = datagrams[number]
            assert flow == own_flow
            assert due <= now <= due + REORDER_TIMEOUT
            left.append(number)
    assert sorted(left) == list(range(len(datagrams)))


def test_a_full_line_has_room_again_once_it_drains():
    line = DelayLine()
    line.add("flow", bytes(MAX_HELD), 1, reorder=True)
    assert line.is_full
    taken(line, 2)
    assert not line.is_full
