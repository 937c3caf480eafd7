import pytest

from netkit.output.formats.rows import spreadsheet_cell


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("\t=1", r"\t=1"),
        ("a;=1", "a;'=1"),
        (["+x", "y"], "'+x,y"),
        ("a-b", "a-b"),
        (-2, "-2"),
        (None, ""),
    ],
)
def test_no_cell_is_a_formula(value, cell):
    assert spreadsheet_cell(value) == cell
