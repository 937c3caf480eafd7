"""The first inputs of each target. `python -m tests.fuzz` goes on from there."""

import pytest

from tests.fuzz.running import TARGETS, run

SLOW = {"snake": 10, "hpw": 10, "web_bytes": 8, "web_values": 8, "reassembly": 30, "framing": 20}
SLOW |= {"learn_protocol": 6, "learn_carrier": 6}


@pytest.mark.parametrize("name", TARGETS)
def test_bad_input_is_read_or_refused(name):
    accepted = [run(name, seed) for seed in range(SLOW.get(name, 60))]
    assert any(accepted), "nothing got past the first check"


def test_an_object_given_as_a_rooms_name_keeps_its_secret():
    assert run("web_values", 6098)
