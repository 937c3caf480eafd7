"""What was found on the player's way to a game, from the name to the delay."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from typing import Literal

from netkit.core.distribution import Distribution
from netkit.message import Endpoint
from netkit.net.system.neighbours import NeighbourState
from netkit.net.system.nftables import Chain
from netkit.tools.doctor.finding import Verdict
from netkit.tools.doctor.hosting import port_label
from netkit.tools.doctor.machine import Link, Machine
from netkit.tools.doctor.measurements import Count, Measurements, Side

Outcome = Literal["open", "closed", "rejected", "unreachable", "no_route", "forbidden", "silent"]
"""`closed` is how a host says that nothing listens; only a firewall says `rejected`."""

SLOW_MS, TOO_SLOW_MS = 50, 100


@dataclass(frozen=True)
class Attempt:
    """What came of trying one port."""

    endpoint: Endpoint
    outcome: Outcome
    times_ms: tuple[float, ...] = ()
    pings: int = 0
    """How many were sent in the game's protocol. With none, the times are of connecting."""
    reporter: str | None = None
    """Who sent the ICMP error."""
    other_source: Endpoint | None = None
    """Where replies came from, if not from the port that was tried."""
    reason: str = ""
    is_refused: bool = False
    """Whether the server turned the ping or its login down, and so is not hung."""
    remarks: tuple[str, ...] = ()
    """What is odd about the answers, as words that follow "the server"."""

    @property
    def is_answered(self) -> bool:
        return self.outcome == "open" and bool(self.times_ms or not self.pings)

    @property
    def is_from_host(self) -> bool:
        """Whether the host itself said anything at all."""
        has_spoken = self.outcome in ("open", "closed") or self.other_source is not None
        return has_spoken or self.reporter == self.endpoint.host

    @property
    def count(self) -> Count:
        return Count(self.pings, len(self.times_ms) if self.pings else 0)

    @property
    def delay(self) -> Distribution:
        return Distribution.of(self.times_ms)

    @property
    def speed(self) -> Verdict:
        median, jitter = self.delay.median_ms, self.delay.jitter_ms or 0
        if median is None:
            return "unknown"
        if median > TOO_SLOW_MS:
            return "fail"
        return "warn" if max(median, jitter) > SLOW_MS else "pass"

    @property
    def is_slow(self) -> bool:
        return self.speed in ("fail", "warn")


@dataclass(frozen=True)
class GamePath:
    """The part of the way that is one game's own."""

    scheme: str
    transport: str
    port: int | None
    attempt: Attempt | None = None
    """None if the port is unknown, or nothing may be sent to it."""
    preferred: Attempt | None = None
    """The attempt at the name's first address, if that is of the other IP version."""
    groups: tuple[Endpoint, ...] = ()
    """Where it should show itself to a server list, if anywhere."""
    announces: bool = True
    """If not, it answers a query to its groups."""
    heard_at: tuple[Endpoint, ...] = ()
    title: str = ""
    takes_any_bytes: bool = False
    """Whether its protocol is unknown, so that it may well ignore a ping."""
    is_presumed: bool = False
    """Whether it is only the host's one program, which may be no game."""
    other_host: str | None = None
    """If it was not heard: another address that announces such a game on the same port."""
    dropped_by: tuple[Chain, ...] | None = ()
    """This machine's chains that drop its traffic, or None if the rules do not tell."""
    announcement_dropped_by: tuple[Chain, ...] | None = ()

    @property
    def label(self) -> str:
        return port_label(self.transport, self.port)

    @property
    def name(self) -> str:
        return "the game" if self.scheme == self.transport else self.scheme

    @property
    def is_announced(self) -> bool:
        return any(group in self.heard_at for group in self.groups)

    @property
    def is_answered(self) -> bool:
        return self.attempt is not None and self.attempt.is_answered


@dataclass(frozen=True)
class PlayerPath:
    name: str
    """The host, as it was typed."""
    addresses: tuple[IPv4Address | IPv6Address, ...]
    """The first of each IP version that the name gives, in the system's order."""
    here: Side
    tcp_test: Attempt
    """A TCP connection to doctor's port, which any host without a firewall refuses."""
    games: tuple[GamePath, ...] = ()
    """The game that was named, or else those that were found."""
    is_game_named: bool = True
    is_own: bool = False
    arp: NeighbourState | None = None
    """The ARP state of the host, or of the gateway if the host is behind that."""
    is_routed: bool = False
    gateway: Attempt | None = None
    drops_all_inbound: bool = False
    """Whether this machine's firewall drops every announcement, and doctor's own group too."""
    measured: Measurements | None = None
    """What was measured with a listener on the host."""
    outer: Machine | None = None
    """Another listener, which has the host's address on a network inside itself."""

    @property
    def host(self) -> IPv4Address | IPv6Address:
        """The address that is examined: IPv4 if there is one, as LAN games use."""
        return min(self.addresses, key=lambda address: address.version)

    @property
    def there(self) -> Side | None:
        """What the host has reported of itself."""
        return self.here if self.is_own else self.measured.there if self.measured else None

    @property
    def link(self) -> Link | None:
        return self.here.link

    @property
    def is_reached(self) -> bool:
        """Whether anything that was sent to the host alone was answered by it."""
        attempts = filter(None, [self.tcp_test, *(game.attempt for game in self.games)])
        has_echo = bool(self.measured and self.measured.round_trips)
        return has_echo or any(each.is_from_host for each in attempts)

    @property
    def is_heard(self) -> bool:
        return self.measured is not None or any(game.heard_at for game in self.games)

    def url(self, game: GamePath, host: object = None) -> str:
        place = Endpoint.of(str(host or self.host), game.port or 0)
        return f"{game.scheme}://{place if game.port else place.removesuffix(':0')}"
