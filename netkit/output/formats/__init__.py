"""The output formats, one module each: for streams of messages, and for reports of verdicts."""

from netkit.output.formats.messages import JsonView, LineView, MessageView
from netkit.output.screen import Screen


def message_view(screen: Screen, *, verbose: bool = False) -> MessageView:
    if screen.is_rich:
        from netkit.output.formats.message_table import TableView

        return TableView(screen, verbose=verbose)
    return (JsonView if screen.json else LineView)(screen, verbose=verbose)
