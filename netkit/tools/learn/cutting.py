"""Cutting a service's payloads into messages, with a framing that may be wrong."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from netkit.profile.layout import Layout
from netkit.tools.learn.fields import fields_in
from netkit.tools.learn.traffic import Run
from netkit.wire.framing import Framing, IncompleteError, Unit
from netkit.wire.protobuf.records import MalformedError


class Piece(NamedTuple):
    """A message with its framing, or bytes that are none."""

    data: bytes
    run: Run
    is_message: bool = True
    is_first: bool = False
    """Whether it is the first that its end sent on a connection."""


def cut(run: Run, layout: Layout, *, is_stream: bool) -> Iterator[Piece]:
    if is_stream and layout.message.is_delimited:
        yield from _cut_stream(run, layout.message)
        return
    for index, payload in enumerate(run.payloads):
        try:
            units = list(units_in(payload, layout))
        except MalformedError:
            yield Piece(payload, run, is_message=False)
            continue
        for start, unit in units:
            yield Piece(payload[start : unit.end], run, True, run.is_start and index == 0 == start)


def units_in(data: bytes, layout: Layout) -> Iterator[tuple[int, Unit]]:
    """Each message and where it begins, then MalformedError unless they fill the data."""
    start = len(data) - len(layout.datagram.read(data).body) if layout.datagram.parts else 0
    while True:
        yield start, (unit := layout.message.read(data, start))
        if (start := unit.end) == len(data):
            return


def _cut_stream(run: Run, framing: Framing) -> Iterator[Piece]:
    """Like the decoder, it finds its place at the next payload that begins with a message.

    A capture begins and ends inside messages, so up to a message's worth is no loss at each end.
    """
    data, starts = b"".join(run.payloads), list(accumulate(map(len, run.payloads)))
    position = longest = lead = 0
    is_synced = run.is_start
    while position < len(data):
        try:
            unit = framing.read(data, position)
        except IncompleteError as error:
            if is_synced and longest and (error.end or 0) - position <= 16 * longest:
                break
            unit = None
        except MalformedError:
            unit = None
        if unit is not None and (is_synced or fields_in(unit.body)):
            yield Piece(data[position : unit.end], run, True, run.is_start and position == 0)
            position, longest, is_synced = unit.end, max(longest, unit.end - position), True
            continue
        end = starts[bisect_right(starts, position)]
        if longest or run.is_start:
            yield Piece(data[position:end], run, is_message=False)
        else:
            lead = end
        position, is_synced = end, False
    if lead > longest:
        yield Piece(data[longest:lead], run, is_message=False)
