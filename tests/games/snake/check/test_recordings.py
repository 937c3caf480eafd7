import csv
from functools import cache

import pytest

from netkit.api import check_capture
from tests.support.needs import SHARED

TABLE = SHARED / "recordings/snake/expected.tsv"
ROWS = (
    list(csv.DictReader(TABLE.read_text().splitlines(), delimiter="\t")) if TABLE.exists() else []
)


@cache
def verdicts_on(name):
    return check_capture(TABLE.with_name(name))


@pytest.mark.parametrize("row", ROWS, ids=lambda r: f"{r['capture']} {r['rule']} {r['host']}")
def test_real_programs_get_the_verdicts_that_their_frames_show(row):
    outcomes = {
        each.verdict
        for each in verdicts_on(row["capture"])
        if (each.rule, each.subject.host) == (row["rule"], row["host"])
    }
    assert outcomes
    assert bool(outcomes & {"fail", "warn"}) == (row["expect"] == "broken")
