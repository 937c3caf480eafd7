"""What must hold of the datagram games' tables of rules. Each web game tests its own."""

from graphlib import TopologicalSorter

from netkit.games.snake.server.faults import FAULTS
from netkit.registry import find
from tests.games.hpw.test_judge import BROKEN_CAPTURES, BROKEN_LOBBIES
from tests.games.snake.check.test_breaches import REWRITES
from tests.games.snake.check.test_ticks import BROKEN
from tests.support.planted import PLANTED

RULES = [*find("snake").rules(), *find("hpw").rules()]


def test_every_rule_has_a_test_in_which_it_fails():
    tables = [
        FAULTS,
        PLANTED,
        BROKEN,
        [each.id for each in REWRITES],
        BROKEN_CAPTURES,
        BROKEN_LOBBIES,
    ]
    tested = {name.split()[0] for table in tables for name in table}
    assert tested == {rule.id for rule in RULES if rule.is_checkable}


def test_no_rules_hide_each_other_in_a_circle():
    order = TopologicalSorter({rule.id: rule.follows for rule in RULES}).static_order()
    assert set(order) == {rule.id for rule in RULES}
