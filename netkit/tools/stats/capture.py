"""`stats`: one pass over a capture's files."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from netkit.capture.source import CaptureSource
from netkit.engine.decoding import Decoding, require_messages
from netkit.engine.sampling import DecodeSetup, names_a_protocol
from netkit.errors import DamagedCaptureError
from netkit.tools.stats import Stats

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from netkit.profile import ProtobufGame


class StatsResult(NamedTuple):
    stats: Stats
    remarks: list[str]
    message_count: int
    ending: BaseException | None
    """What cut the reading short. The figures are for what came before it."""

    def require_complete(self) -> None:
        if self.ending is not None:
            raise self.ending
        require_messages(self.message_count, len(self.stats.conversations))


def measure_capture(
    paths: Sequence[str],
    requests: Sequence[str],
    profile: ProtobufGame | None,
    where: str | None,
    hint: Callable[[str], None],
    update: Callable[[str, float | None], None],
) -> StatsResult:
    ending = None
    with CaptureSource(paths) as source:
        setup = DecodeSetup(requests, profile, where, rest_as_raw=not names_a_protocol(requests))
        batches = setup.settle(source.batches(), hint)
        decoding, stats = Decoding(setup.choice), Stats(setup.choice.protocols, setup.matches)
        try:
            for messages in decoding.messages(batches):
                for message in messages:
                    stats.add(message, decoding.start_time)
                update(source.name, source.fraction_done())
        except (DamagedCaptureError, KeyboardInterrupt) as error:
            ending = error
    stats.finish()
    remarks = [*source.remarks(), *decoding.remarks()]
    return StatsResult(stats, remarks, decoding.message_count, ending)
