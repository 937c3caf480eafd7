"""The protocols and the filter of a decode, and detecting the type that a schema sends."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from itertools import chain
from typing import TYPE_CHECKING

from netkit.capture.dissect import Dissector
from netkit.capture.key_log import KeyLog
from netkit.capture.omissions import Omissions
from netkit.carriers.decryption import Decryption
from netkit.engine.dispatch import Dispatcher, choose, scope_of
from netkit.errors import DamagedCaptureError, UsageError
from netkit.message import Frame, Message, Packet

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

    from netkit.profile import Profile
    from netkit.protocol import Protocol

    Batches = Iterable[list[Frame]]
    Hint = Callable[[str], None]
    Save = Callable[[list[Frame]], None]

MAX_FRAMES = 20_000


@dataclass
class DecodeSetup:
    """One command's protocols and filter. If a schema names no type, `settle` completes them."""

    requests: Sequence[str]
    profile: Profile | None
    where: str | None
    _: KW_ONLY
    rest_as_raw: bool = False
    shows_secrets: bool = False
    where_name: str = "--where"
    keys: KeyLog = field(default_factory=KeyLog)

    def __post_init__(self) -> None:
        self._use(self.profile)

    @property
    def is_settled(self) -> bool:
        return self._untyped is None

    def settle(
        self, batches: Batches, hint: Hint, *, is_live: bool = False, save: Save | None = None
    ) -> Batches:
        """Choose the schema's type if it has none, and give back all the batches.

        A live source is not kept waiting once a type has a clear lead. If no type fits, `save`
        gets the frames that were read from it, since they cannot be read again.
        """
        if self._untyped is None:
            return batches
        sample = _Sample(self._untyped, self.keys, self.requests)
        seen, rest = sample.read(iter(batches), is_live=is_live)
        try:
            self._use(sample.conclude(hint))
        except UsageError:
            if is_live and save is not None:
                save(seen)
            raise
        return chain([seen], rest)

    def force(self, protocol: Protocol, port: int) -> None:
        """Read a port's traffic as this protocol, as `--protocol NAME:PORT` does."""
        self.requests = [*self.requests, f"{protocol.name}:{port}"]
        self._use(self.profile)

    def settle_on(self, packet: Packet, hint: Hint) -> None:
        if self.profile is not None and not (packet.src or self.requests):
            self._use(self.profile.for_bare_bytes())
        if self._untyped is not None:
            sample = _Sample(self._untyped, self.keys)
            sample.add([packet])
            self._use(sample.conclude(hint))

    def _use(self, profile: Profile | None) -> None:
        self.profile = profile
        self._untyped = profile if profile is not None and profile.untyped else None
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


class _Sample:
    def __init__(self, profile: Profile, keys: KeyLog, requests: Sequence[str] = ()) -> None:
        from netkit.profile.detection import TypeDetector

        self._profile, self._games = profile, profile.untyped
        self.detectors = [TypeDetector(each.schema) for each in self._games if each.schema]
        self._unread = Omissions()
        choice = choose([each for each in requests if ":" in each], profile)
        self._dispatcher = Dispatcher(choice, Decryption(keys, self._unread.add))
        self.has_calls = False
        """Whether it has the gRPC calls that a bare schema declares, which may be all there is."""

    def read(self, batches: Iterator[list[Frame]], *, is_live: bool) -> tuple[list[Frame], Batches]:
        """Add frames until there are enough, and return those and the rest."""
        dissector, seen = Dissector(Omissions()), list[Frame]()
        try:
            for frames in batches:
                seen += frames
                self.add(dissector.dissect(frames))
                is_enough = all(d.has_enough or (is_live and d.leader()) for d in self.detectors)
                if is_enough or (is_live and self.has_calls) or len(seen) >= MAX_FRAMES:
                    break
        except DamagedCaptureError as damage:
            batches = _raising(damage)
        self.add(dissector.finish())
        return seen, batches

    def add(self, packets: Iterable[Packet]) -> None:
        messages = self._dispatcher.decode(packets)
        if implied := self._profile.implied:
            self.has_calls |= any(each.protocol == implied.name for each in messages)
        for game, detector in zip(self._games, self.detectors, strict=True):
            detector.add(each for each in messages if each.protocol == game.name)

    def conclude(self, hint: Hint) -> Profile:
        if self.has_calls and not any(each.leader() for each in self.detectors):
            return self._profile.without(self._games)
        bare, unread = self._dispatcher.bare, self._unread.sentences()
        types = {
            game: detector.conclude(hint, (bare[game].advice() if game in bare else []) + unread)
            for game, detector in zip(self._games, self.detectors, strict=True)
        }
        return self._profile.with_types(types)


def _raising(error: Exception) -> Iterator[list[Frame]]:
    yield []
    raise error
