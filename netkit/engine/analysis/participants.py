"""Who takes part, and when they were last heard."""

from collections.abc import Iterator
from dataclasses import dataclass

from netkit.core.cache import LruCache
from netkit.core.facts import GONE, Identity
from netkit.core.node import NEVER
from netkit.message import Endpoint

MAX_PARTICIPANTS = 1024

_LAST_MOMENT = 0.2


@dataclass(eq=False)
class Participant:
    endpoint: Endpoint
    protocol: str
    name: str | None = None
    role: str | None = None
    server: Endpoint | None = None
    timeout: float = NEVER
    score: int | None = None
    last_heard: float | None = None
    last_frame: int | None = None
    membership_changes: int = 0
    """How many times they have joined or left."""

    @property
    def label(self) -> str:
        return self.name or self.endpoint

    def is_silent(self, now: float) -> bool:
        return (
            self.role != GONE
            and self.last_heard is not None
            and now - self.last_heard > self.timeout
        )

    def is_absent(self, now: float) -> bool:
        return self.role == GONE or self.is_silent(now)

    def may_have_gone(self, end: float) -> bool:
        """Whether it may have left, in a capture that ends too soon after to tell."""
        is_quiet = self.last_heard is not None and end - self.last_heard > _LAST_MOMENT
        return self.role == GONE or (is_quiet and self.timeout < NEVER)


class Participants:
    def __init__(self) -> None:
        self._participants: LruCache[Endpoint, Participant] = LruCache(MAX_PARTICIPANTS)

    def __iter__(self) -> Iterator[Participant]:
        return iter(self._participants.values())

    def find(self, who: Endpoint) -> Participant | None:
        return self._participants.get(who, 0)

    def label(self, who: Endpoint) -> str:
        participant = self.find(who)
        return participant.label if participant else who

    def get_or_add(self, who: Endpoint, protocol: str) -> Participant:
        participant = self.find(who) or Participant(who, protocol)
        self._participants.put(who, participant, 0)
        return participant

    def identify(self, identity: Identity, protocol: str) -> None:
        participant = self.get_or_add(identity.who, protocol)
        for part, value in zip(Identity._fields[1:], identity[1:], strict=True):
            if value is not None:
                setattr(participant, part, value)
