"""Looking at the start of a capture, to learn which of a schema's messages it holds."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from netkit.capture.dissect import Dissector
from netkit.capture.omissions import Omissions
from netkit.engine.dispatch import Choice, Dispatcher
from netkit.errors import DamagedCaptureError, UsageError
from netkit.message import Frame, Packet
from netkit.profile.choosing import TypeChooser
from netkit.protocol import Protocol

MAX_FRAMES = 20_000


def settle_type(
    game: Protocol,
    batches: Iterable[list[Frame]],
    tell: Callable[[str], None],
    *,
    is_live: bool,
    rescue: Callable[[list[Frame]], None] | None = None,
) -> tuple[Protocol, Iterable[list[Frame]]]:
    """The game with its type chosen, and all the batches, those that were looked at included.

    A live source is not kept waiting once a type has a clear lead. If none has, `rescue`
    gets the frames that were read, which cannot be read again.
    """
    chooser, dissector = TypeChooser(game), Dissector(Omissions())
    dispatcher = Dispatcher(Choice([game]))
    source, seen = iter(batches), list[Frame]()
    try:
        for frames in source:
            seen += frames
            chooser.add(dispatcher.decode(dissector.dissect(frames)))
            if chooser.has_enough or len(seen) >= MAX_FRAMES or (is_live and chooser.leader()):
                break
    except DamagedCaptureError as damage:
        source = _raising(damage)
    chooser.add(dispatcher.decode(dissector.finish()))
    try:
        return chooser.conclude(tell, dispatcher.bare[game].advice()), chain([seen], source)
    except UsageError:
        if is_live and rescue is not None:
            rescue(seen)
        raise


def settle_type_of(game: Protocol, packet: Packet, tell: Callable[[str], None]) -> Protocol:
    chooser, dispatcher = TypeChooser(game), Dispatcher(Choice([game]))
    chooser.add(dispatcher.decode([packet]))
    return chooser.conclude(tell, dispatcher.bare[game].advice())


def _raising(error: Exception) -> Iterator[list[Frame]]:
    yield []
    raise error
