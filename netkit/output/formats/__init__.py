"""Output formats. `FORMATS` names the views of messages; `html` and `junit` report verdicts."""

from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from netkit.engine.dispatch import scope_of
from netkit.output.formats.messages import MessageView
from netkit.output.screen import Screen
from netkit.protocol import Protocol


class Format(NamedTuple):
    """A format's views, each as `module.Class`, so that only the one in use is imported."""

    rows: str
    """The view of the columns that `--fields` names."""
    messages: str | None = None
    """The view of whole messages. A format with none shows the usual columns."""


FORMATS = {
    "text": Format("rows.TextRowView", "messages.LineView"),
    "json": Format("rows.JsonRowView", "messages.JsonView"),
    "csv": Format("rows.CsvRowView"),
}
_TEXT_ON_A_TERMINAL = Format("rows.TableRowView", "message_table.TableView")
_USUAL_COLUMNS = "frame,time,src,dst,protocol,type,length,summary,problems"


def message_view(
    screen: Screen,
    format_name: str | None = None,
    *,
    verbose: bool = False,
    fields: str | None = None,
    protocols: Sequence[Protocol] = (),
) -> MessageView:
    """The view for a format, by default the screen's. `fields` are those of the `protocols`."""
    name = format_name or ("json" if screen.json else "text")
    views = _TEXT_ON_A_TERMINAL if screen.is_rich else FORMATS[name]
    if fields is None and views.messages:
        return _view(views.messages, screen, verbose=verbose)
    from netkit.query.columns import Columns

    names = (_USUAL_COLUMNS if fields is None else fields).split(",")
    return _view(views.rows, screen, columns=Columns(names, scope_of(protocols)))


def _view(path: str, screen: Screen, **options: object) -> MessageView:
    module, name = path.split(".")
    view: MessageView = getattr(import_module(f"{__name__}.{module}"), name)(screen, **options)
    return view
