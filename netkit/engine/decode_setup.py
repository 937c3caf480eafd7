"""The protocols and the filter of a decode, and detecting the type that a schema sends."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from itertools import chain
from typing import TYPE_CHECKING

from netkit.capture.dissect import Dissector
from netkit.capture.omissions import Omissions
from netkit.engine.dispatch import Choice, Dispatcher, choose, scope_of
from netkit.errors import DamagedCaptureError, UsageError
from netkit.message import Frame, Message, Packet

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

    from netkit.profile import ProtobufGame
    from netkit.protocol import Protocol

    Batches = Iterable[list[Frame]]
    Hint = Callable[[str], None]
    Save = Callable[[list[Frame]], None]

MAX_FRAMES = 20_000


@dataclass
class DecodeSetup:
    """One command's protocols and filter. If a schema names no type, `settle` completes them."""

    requests: Sequence[str]
    profile: ProtobufGame | None
    where: str | None
    _: KW_ONLY
    rest_as_raw: bool = False
    shows_secrets: bool = False
    where_name: str = "--where"

    def __post_init__(self) -> None:
        self._use(self.profile)

    @property
    def is_settled(self) -> bool:
        return self._untyped is None

    def settle(
        self, batches: Batches, hint: Hint, *, is_live: bool = False, save: Save | None = None
    ) -> Batches:
        """Choose the schema's type if it has none, and give back all the batches."""
        if self._untyped is not None:
            game, batches = settle_type(self._untyped, batches, hint, is_live=is_live, save=save)
            self._use(game)
        return batches

    def settle_on(self, packet: Packet, hint: Hint) -> None:
        if self._untyped is not None:
            sample = _Sample(self._untyped)
            sample.add([packet])
            self._use(sample.conclude(hint))

    def _use(self, profile: ProtobufGame | None) -> None:
        self.profile = profile
        self._untyped = profile if profile is not None and profile.lacks_type else None
        self.choice = choose(
            self.requests, profile, rest_as_raw=self.rest_as_raw, shows_secrets=self.shows_secrets
        )
        where = self.where if self.is_settled else None
        self.matches = filter_for(where, self.choice.protocols, self.where_name)


def names_a_protocol(requests: Sequence[str]) -> bool:
    """Whether `--protocol` leaves some traffic out, which NAME:PORT does not."""
    return any(":" not in each for each in requests)


def filter_for(
    where: str | None, protocols: Sequence[Protocol], name: str = "--where"
) -> Callable[[Message], bool] | None:
    if where is None:
        return None
    from netkit.query.where import compile_filter

    return compile_filter(where, scope_of(protocols), name=name)


def settle_type(
    game: ProtobufGame, batches: Batches, hint: Hint, *, is_live: bool, save: Save | None = None
) -> tuple[ProtobufGame, Batches]:
    """The game with its type chosen, and all the batches, those that were looked at included.

    A live source is not kept waiting once a type has a clear lead. If no type fits, `save`
    gets the frames that were read from it, since they cannot be read again.
    """
    sample, dissector = _Sample(game), Dissector(Omissions())
    source, seen = iter(batches), list[Frame]()
    try:
        for frames in source:
            seen += frames
            sample.add(dissector.dissect(frames))
            detector = sample.detector
            if detector.has_enough or len(seen) >= MAX_FRAMES or (is_live and detector.leader()):
                break
    except DamagedCaptureError as damage:
        source = _raising(damage)
    sample.add(dissector.finish())
    try:
        return sample.conclude(hint), chain([seen], source)
    except UsageError:
        if is_live and save is not None:
            save(seen)
        raise


class _Sample:
    def __init__(self, game: ProtobufGame) -> None:
        from netkit.profile.detection import TypeDetector

        assert game.schema is not None
        self._game, self.detector = game, TypeDetector(game.schema)
        self._dispatcher = Dispatcher(Choice([game]))

    def add(self, packets: Iterable[Packet]) -> None:
        self.detector.add(self._dispatcher.decode(packets))

    def conclude(self, hint: Hint) -> ProtobufGame:
        advice = self._dispatcher.bare[self._game].advice()
        return self._game.with_types([self.detector.conclude(hint, advice)])


def _raising(error: Exception) -> Iterator[list[Frame]]:
    yield []
    raise error
