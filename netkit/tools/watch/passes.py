"""Decoding the history's frames again: to judge them as `check` does, or to save some of them.

Each is a generator that does a little at a time, and yields the share that it has done.
"""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import NamedTuple

from netkit import registry
from netkit.capture.selection import FrameSelection
from netkit.capture.writer import CaptureWriter
from netkit.conformance.judge import CheckOptions
from netkit.engine.decode_setup import DecodeSetup, names_a_protocol
from netkit.engine.decoding import Decoding
from netkit.message import Frame, counted
from netkit.tools.watch.history import MessageHistory
from netkit.tools.watch.matches import Criteria

_BATCH = 64


class BrokenRule(NamedTuple):
    rule: str
    text: str


class _Rereading:
    def __init__(self, history: MessageHistory) -> None:
        self._history, self.share = history, 0.0

    def __iter__(self) -> Iterator[list[Frame]]:
        for frames, share in self._history.frames():
            self.share = share
            yield from (frames[at : at + _BATCH] for at in range(0, len(frames), _BATCH))


def judge(
    history: MessageHistory, setup: DecodeSetup, *, is_live: bool
) -> Generator[float, None, dict[int, list[BrokenRule]]]:
    """The rules that are broken, by the frames that `check` would give as evidence."""
    from netkit.tools.check.judges import Judges

    candidates = registry.with_carriers(setup.choice.candidates)
    choice = replace(setup.choice, candidates=candidates, shows_secrets=False)
    judges, frames = Judges(choice.protocols, CheckOptions()), _Rereading(history)
    for messages in Decoding(choice, setup.keys, is_live=is_live).messages(frames):
        for at in range(0, len(messages) or 1, _BATCH):
            judges.observe(messages[at : at + _BATCH])
            yield frames.share
    broken: dict[int, list[BrokenRule]] = {}
    for verdict in (each for each in judges.verdicts() if each.is_finding):
        described = {each.packet.frame for each in verdict.example or verdict.evidence}
        opening = f"{verdict.verdict} {verdict.rule} for {verdict.subject}:"
        for frame in verdict.frames:
            detail = verdict.detail if frame in described else "This is further evidence."
            text = f"{opening} {detail} The rule: {verdict.text}"
            broken.setdefault(frame, []).append(BrokenRule(verdict.rule, text))
    return broken


def save(
    history: MessageHistory,
    setup: DecodeSetup,
    criteria: Criteria,
    writer: CaptureWriter,
    *,
    is_live: bool,
) -> Generator[float, None, str]:
    """Write what `decode --where --write` would, and tell how much that was."""
    saves_all = not (criteria.test or criteria.conversation or names_a_protocol(setup.requests))
    decoding, frames = Decoding(setup.choice, setup.keys, is_live=is_live), _Rereading(history)
    selection, count = FrameSelection(is_live=False), 0
    with writer:
        for packets, batch in decoding.packets(frames):
            messages = decoding.decode(packets)
            for message in messages:
                message.origin = history.origin
            kept = list(filter(criteria.accepts, messages))
            count += len(kept)
            for chosen in [batch] if saves_all else selection.select(packets, kept):
                writer.write(chosen)
            yield frames.share
        for chosen in selection.take():
            writer.write(chosen)
    amount = f"{counted(count, 'message')} in {counted(writer.frame_count, 'frame')}"
    return amount + (", without the capture's TLS secrets," if setup.keys.has_embedded else "")
