"""The inspector's model on a capture, with no thread and no terminal."""

from contextlib import ExitStack

from netkit.capture.source import CaptureSource
from netkit.engine.decode_setup import DecodeSetup
from netkit.tools.watch.history import HistoryLimit, MessageHistory
from netkit.tools.watch.inspection import Inspection
from netkit.tools.watch.locators import children
from netkit.tools.watch.playback import Playback, PlaybackMode
from netkit.tools.watch.reading import portions
from netkit.tools.watch.scratch import ScratchFiles
from netkit.tools.watch.source import Source
from netkit.tools.watch.stored import Forms


class Inspections(ExitStack):
    def unread(self, path, *requests, profile=None, where=None, limit=None, **options):
        """With a limit on its history, the capture passes for live traffic."""
        setup, forms = DecodeSetup(requests, profile, where, **options), Forms()
        source = self.enter_context(Source(CaptureSource([str(path)], setup.keys), setup))
        source.is_live = limit is not None
        history = MessageHistory(self.enter_context(ScratchFiles()), forms, limit or HistoryLimit())
        playback = Playback(history, PlaybackMode.PAUSED, 1)
        return Inspection(source, history, portions(source, forms), playback)

    def read(self, *arguments, **options):
        return settled(self.unread(*arguments, **options))

    def messages(self, *arguments, **options):
        history = self.read(*arguments, **options).history
        return [history[index] for index in range(history.end)]


def settled(inspection):
    while inspection.work():
        pass
    return inspection


def values_in(tree, path=()):
    """Every value at any depth, with its path."""
    for key, item in children(tree):
        yield (*path, key), item
        yield from values_in(item, (*path, key))
