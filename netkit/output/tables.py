"""The look that netkit's tables share."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text

from netkit.output.escape import printable


def new_table(*headings: str, right: Iterable[str] = (), whole: Iterable[str] = ()) -> Table:
    """Columns named in `right` are numbers; those in `whole` are to be copied, so never wrap."""
    table = Table(box=None, header_style="bold underline", padding=(0, 1), pad_edge=False)
    for heading in headings:
        table.add_column(
            heading,
            justify="right" if heading in right else "left",
            no_wrap=heading in whole or heading in right,
            overflow="fold",
        )
    return table


def cell(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def labelled(label: Text, headline: Text, note: Text) -> Table:
    """Lay out a verdict: a label, a headline beside it, and any note under the headline."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(label, headline)
    if note:
        grid.add_row("", note)
    return grid
