"""The games that have been heard, as of a given time."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from netkit.core.discovery import Discovery, Game
from netkit.message import Endpoint

MAX_GAMES = 2000
PERIODS_TO_EXPIRY = 3.5
"""After this many periods with no announcement, a server is taken to have gone."""

_ASKED_DIRECTLY = Discovery((), period=0)


@dataclass
class Found:
    game: Game
    target: str
    discovery: Discovery = _ASKED_DIRECTLY
    last_heard: float = 0.0
    interfaces: list[str] = field(default_factory=list)
    addresses: set[Endpoint] = field(default_factory=set)
    """Where its announcements were sent."""
    ttl: int | None = None
    """The TTL that its latest datagram came with, where the system says."""
    only_on: str | None = None
    """The loopback address that it is bound to, if it is on this machine and has no other."""

    @property
    def notes(self) -> list[str]:
        proper = self.discovery.addresses
        # Another port means another revision, which the game's own notes explain.
        strays = [
            a for a in self.discovery.strays if a in self.addresses and a.port == proper[0].port
        ]
        notes = list(self.game.notes)
        if strays and not self.addresses.intersection(proper):
            notes.append(f"heard only on {strays[0]}; clients listen on {proper[0]}")
        if self.only_on:
            notes.append(f"listens only on {self.only_on}, so no other machine can reach it")
        return notes

    @property
    def expiry(self) -> float:
        return self.last_heard + PERIODS_TO_EXPIRY * self.discovery.period


class Change(NamedTuple):
    kind: Literal["appeared", "changed", "expired"]
    found: Found


class ServerTable:
    def __init__(self) -> None:
        self._servers: dict[tuple[str, str], Found] = {}
        self.has_heard_any = False
        self.left_out = 0
        """The announcements of games for which there was no room."""

    @property
    def servers(self) -> list[Found]:
        return [self._servers[key] for key in sorted(self._servers)]

    def add(self, heard: Found) -> list[Change]:
        self.has_heard_any = True
        key = heard.target, heard.game.name
        known = self._servers.get(key)
        if known is None:
            if len(self._servers) >= MAX_GAMES:
                self.left_out += 1
                return []
            self._servers[key] = heard
            return [Change("appeared", heard)]
        new_interfaces = [name for name in heard.interfaces if name not in known.interfaces]
        has_changed = known.game != heard.game or bool(new_interfaces)
        known.game, known.last_heard = heard.game, heard.last_heard
        known.ttl = known.ttl if heard.ttl is None else heard.ttl
        known.interfaces += new_interfaces
        known.addresses |= heard.addresses
        return [Change("changed", known)] if has_changed else []

    def expire(self, now: float) -> list[Change]:
        expired = [key for key, found in self._servers.items() if now >= found.expiry]
        return [Change("expired", self._servers.pop(key)) for key in expired]
