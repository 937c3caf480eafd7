"""Reading a source for the inspector. That takes a thread, since a pipe may keep it waiting."""

import pickle
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from math import inf
from queue import Empty, Queue
from threading import Thread

from netkit.engine.analysis.observing import Observers
from netkit.tools.watch.history import PAGE_LENGTH, Portion
from netkit.tools.watch.source import Source
from netkit.tools.watch.state import WatchState
from netkit.tools.watch.stored import Forms, MessageEntry

CHECKPOINT_SPACING = 1024
"""In messages. A large state is saved less often, and frames count for something too."""

_STATE_BYTES_A_MESSAGE = 32
_FRAME_BYTES_A_MESSAGE = 1024
_QUEUED = 32


def portions(source: Source, forms: Forms) -> Iterator[Portion]:
    """What the source gives, made ready for the history."""
    observers, state, moment, until_checkpoint = None, WatchState(), -inf, 0
    for frames, messages in source.batches():
        if observers is None:  # now that a schema's type is settled
            observers = Observers(source.setup.choice.protocols, source.games)
            state = WatchState(source.games, observers.buttons)
        for start in range(0, len(messages) or int(bool(frames)), PAGE_LENGTH):
            checkpoint, entries = None, list[MessageEntry]()
            if until_checkpoint <= 0:
                checkpoint = pickle.dumps(state)
                until_checkpoint = max(
                    CHECKPOINT_SPACING, len(checkpoint) // _STATE_BYTES_A_MESSAGE
                )
            for message in messages[start : start + PAGE_LENGTH]:
                moment = max(moment, message.packet.time or source.now or 0.0)
                entry = forms.entry_for(message, moment, list(observers.facts(message)))
                state.add(forms.message_of(entry), entry.facts, moment)
                entries.append(entry)
            portion = Portion(() if start else frames, entries, checkpoint)
            until_checkpoint -= len(entries) + portion.size // _FRAME_BYTES_A_MESSAGE
            yield portion


class ReadingThread(AbstractContextManager["ReadingThread"]):
    """Reads until the source ends. The source is its alone meanwhile."""

    def __init__(self, source: Source, forms: Forms) -> None:
        self._source, self._forms = source, forms
        self._queue: Queue[Portion | Exception | None] = Queue(_QUEUED)
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._source.poller.request_stop()
        while self._thread.is_alive() and not self._source.may_block:
            with suppress(Empty):
                self._queue.get(timeout=0.01)

    def __iter__(self) -> Iterator[Portion | None]:
        """Each portion, and None whenever none is ready."""
        while True:
            if self._queue.empty():
                yield None
            elif isinstance(item := self._queue.get(), Exception):
                raise item
            elif item is None:
                return
            else:
                yield item

    def _run(self) -> None:
        try:
            for portion in portions(self._source, self._forms):
                self._queue.put(portion)
            self._queue.put(None)
        except Exception as error:
            self._queue.put(error)
