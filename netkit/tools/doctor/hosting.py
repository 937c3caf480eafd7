"""The games that run on this machine: their sockets, their announcements and their firewall."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Address, IPv6Address, ip_address

from netkit.engine.discovery import Search
from netkit.engine.runner import Runner
from netkit.errors import CannotRunError
from netkit.message import Endpoint
from netkit.net.system import ports
from netkit.net.system.firewall import Rules
from netkit.net.system.interfaces import Interface, joined_groups
from netkit.net.system.nftables import Chain, FirewallPacket
from netkit.net.system.ports import Holder
from netkit.protocol import Protocol
from netkit.tools.doctor.destinations import Destinations, announced_at
from netkit.tools.doctor.machine import Link, Machine

ANY_PORT = 50000
"""Stands for the port that a client's system picks."""

_MAX_SOCKETS, _MAX_ANNOUNCEMENTS, _MAX_OTHER_GROUPS = 12, 8, 32
_SERVICE_PORTS = {1900, 3306, 3389, 3702, 5353, 5355, 5432, 5900, 6379, 41641}
_NO_GAMES = re.compile(
    r"avahi|chrom|code\b|containerd|cups|discord|dnsmasq|dropbox|firefox|kdeconnect|lsass|mdns"
    r"|msedge|rapportd|rpc\.|rpcbind|services\.exe|spoolsv|spotify|sshd?\b|steam(webhelper)?(\.exe)?$"
    r"|svchost|system|tailscale|wininit|zerotier",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ServerSocket:
    name: str | None
    pid: int | None
    """The program's name and pid are None for another user's. No report has the pid."""
    transport: str
    address: str
    port: int
    game: str | None = None
    """The game that is played on it, if that is known."""
    adapter: str | None = None
    """The adapter that has its address, if it is bound to one."""
    dropped_by: tuple[Chain, ...] | None = ()
    """The chains that drop a player's traffic, or None if the rules do not tell."""

    @property
    def label(self) -> str:
        return port_label(self.transport, self.port)

    @property
    def program(self) -> str:
        if self.name is None:
            return "another user's program"
        return f"{self.name} (pid {self.pid})" if self.pid else self.name

    @property
    def owner(self) -> str:
        if self.game is None:
            return self.program
        pid = f", pid {self.pid}" if self.pid else ""
        return f"{self.game} ({self.name}{pid})" if self.name else self.game

    @property
    def is_on_loopback(self) -> bool:
        return self.address.startswith("127.") or self.address == "::1"

    def takes(self, host: IPv4Address | IPv6Address) -> bool:
        """Whether it gets what is sent to `host`. One on `::` usually takes IPv4 too."""
        return self.address in (str(host), "::") or (self.address, host.version) == ("0.0.0.0", 4)


@dataclass(frozen=True)
class Announcement:
    game: str
    port: int
    groups: tuple[str, ...]
    interfaces: tuple[str, ...]
    ttl: int | None = None


@dataclass(frozen=True)
class Hosting:
    sockets: tuple[ServerSocket, ...] = ()
    is_complete: bool = True
    """Whether every socket on a port that `is_reported` is there."""
    announcements: tuple[Announcement, ...] = ()
    listened_for: tuple[str, ...] = ()
    """The games whose announcements would have been heard."""
    silenced: dict[str, tuple[Chain, ...]] = field(default_factory=dict)
    """For each game, the chains that would keep its announcements in, if there are any."""
    unlisted: dict[str, tuple[Chain, ...] | None] = field(default_factory=dict)
    """The transports of the sockets that a report leaves out, with what they are `dropped_by`."""
    asked: tuple[int, ...] = ()
    """The ports on which a report leaves out no program."""
    shut: tuple[str, ...] = ()
    """The transports on which the firewall drops every socket that a report leaves out."""

    def on(self, transport: str, port: int | None) -> list[ServerSocket]:
        return [each for each in self.sockets if (each.transport, each.port) == (transport, port)]

    def rules_out(self, transport: str, port: int) -> bool:
        is_listed = self.is_complete and (port in self.asked or transport not in self.unlisted)
        return is_listed and is_reported(port) and not self.on(transport, port)

    def of(self, game: str | None) -> list[ServerSocket]:
        """A game's sockets, or with None those of the programs that are no known game."""
        known = {each.pid for each in self.sockets if each.game and each.pid and game is None}
        return [each for each in self.sockets if each.game == game and each.pid not in known]


def port_label(transport: str, port: int | None) -> str:
    return f"{transport.upper()} port {port}"


def is_reported(port: int) -> bool:
    return port in (80, 443) or (port >= 1024 and port not in _SERVICE_PORTS)


class LocalGames(ExitStack):
    """Watches this machine's own games. It sends nothing."""

    def __init__(self, destinations: Destinations) -> None:
        super().__init__()
        self._destinations = destinations
        self._runner = self.enter_context(Runner(signals=False))
        self._announcers = [game for game in destinations.games if announced_at(game)]
        self._search: Search | None = None
        self._opened_at = time.perf_counter()
        self.callback(self.release_ports)

    @property
    def seconds_to_hear_all(self) -> float:
        """How much longer it must listen before silence means anything."""
        needed = self._search.time_to_hear_all if self._search else 0
        return self._opened_at + needed - time.perf_counter()

    def release_ports(self) -> None:
        if self._search is not None:
            self.listen(0.001)
            self._search.close()

    def refresh(self, machine: Machine, interfaces: Sequence[Interface], rules: Rules) -> None:
        """Read the sockets again, and listen again after `release_ports`."""
        self._machine, self._rules, held = machine, rules, ports.listening()
        self._can_list = held is not None
        doctors = {each.pid for each in held or () if each.port == self._destinations.own_port}
        self._held = [
            each
            for each in held or ()
            if is_reported(each.port)
            and each.port != self._destinations.own_port
            and each.pid not in doctors - {None}
            and not _NO_GAMES.match(each.program or "")
        ]
        earlier, self._search = self._search, None
        with suppress(CannotRunError):
            if self._announcers:
                self._search = Search(self._announcers, interfaces, also=self._other_groups())
                self._search.table = earlier.table if earlier else self._search.table

    @property
    def has_programs(self) -> bool:
        return bool(self._held) or not self._can_list

    def listen(self, seconds: float) -> None:
        for _ in self._search.run(seconds, self._runner, expire=True) if self._search else ():
            pass

    def read(self, link: Link | None, player: IPv4Address | None = None) -> Hosting:
        """What a player on that link's network would meet."""
        return self._read(self._held, link, player)

    def report(
        self, link: Link | None, player: IPv4Address | None, asked: Collection[int]
    ) -> Hosting:
        """The same for another machine: only known games and the `asked` ports, with no pids."""
        games = self._games(list(self._announcements()))
        told = [each for each in self._held if each in games or each.port in asked]
        others = [each for each in self._held if each not in told and not _is_for_groups(each)]
        drops = defaultdict(list)
        for each in others:
            drops[each.transport].append(self._socket(each, None, link, player).dropped_by)
        hosting = self._read(told, link, player)
        return replace(
            hosting,
            sockets=tuple(dict.fromkeys(replace(each, pid=None) for each in hosting.sockets)),
            unlisted={transport: _any_of(chains) for transport, chains in drops.items()},
            asked=tuple(asked),
            shut=tuple(transport for transport, chains in drops.items() if all(chains)),
        )

    def _read(
        self, held: Sequence[Holder], link: Link | None, player: IPv4Address | None
    ) -> Hosting:
        announcements = list(self._announcements())
        games = self._games(announcements)
        sockets = dict.fromkeys(
            self._socket(each, games.get(each), link, player)
            for each in sorted(held, key=lambda each: (each not in games, each.port))
            if not _is_for_groups(each)
        )
        return Hosting(
            tuple(sockets)[:_MAX_SOCKETS],
            self._can_list and len(sockets) <= _MAX_SOCKETS,
            tuple(announcements[:_MAX_ANNOUNCEMENTS]),
            tuple(game.name for game in self._announcers if self._would_hear(game, link)),
            {
                game.name: chains
                for game in self._announcers
                if (chains := self._dropping(game, link, is_outbound=True))
            },
        )

    def _would_hear(self, game: Protocol, link: Link | None) -> bool:
        """The machine's own announcements pass its firewall as if they came from the network."""
        is_listening = self._search is not None and announced_at(game)[0] in self._search.listening
        return is_listening and not self._dropping(game, link, is_outbound=False)

    def _dropping(
        self, game: Protocol, link: Link | None, *, is_outbound: bool
    ) -> tuple[Chain, ...]:
        if link is None:
            return ()
        src, group = Endpoint.of(str(link.address.ip), ANY_PORT), announced_at(game)[0]
        return (
            self._rules.dropping(FirewallPacket("udp", src, group, link.device, is_outbound)) or ()
        )

    def _other_groups(self) -> list[Endpoint]:
        """Where a game that has the wrong group may announce: one that this machine has joined."""
        proper = self._destinations.announced_at
        numbers = [group.port for group in proper]
        numbers += [each.port for each in self._held if _is_for_groups(each)]
        own = {group.host for group in self._destinations.own_groups}
        groups = (Endpoint.of(host, n) for host in sorted(joined_groups() - own) for n in numbers)
        known = {group.host for group in proper}
        held = {each.port for each in self._held}
        others = (g for g in groups if g not in proper and (g.host not in known or g.port in held))
        return list(dict.fromkeys(others))[:_MAX_OTHER_GROUPS]

    def _announcements(self) -> Iterator[Announcement]:
        heard = defaultdict(list)
        for found in self._search.table.servers if self._search else ():
            source = ip_address(found.game.endpoint.host)
            if source.is_loopback or source.is_unspecified or self._machine.link_with(source):
                heard[found.game.protocol, found.game.endpoint.port].append(found)
        for (game, port), same in heard.items():
            groups = sorted({str(group) for found in same for group in found.addresses})
            interfaces = sorted({name for found in same for name in found.interfaces})
            yield Announcement(game, port, tuple(groups), tuple(interfaces), same[0].ttl)

    def _games(self, announcements: Sequence[Announcement]) -> dict[Holder, str]:
        return {
            each: game.name
            for game in self._destinations.games
            for each in self._played_on(
                game, [a.port for a in announcements if a.game == game.name]
            )
        }

    def _played_on(self, game: Protocol, announced: Sequence[int]) -> list[Holder]:
        usable = [e for e in self._held if e.transport == game.transport and not _is_for_groups(e)]
        if announced or game.default_port:
            return [e for e in usable if e.port in announced or e.port == game.default_port]
        # A game that chooses its own port is known by the announcements' port, which it has too.
        heard_on = {group.port for group in announced_at(game)}
        pids = {each.pid for each in self._held if each.port in heard_on and each.pid}
        fixed = {port for _, port, _ in self._destinations.ports}
        return [each for each in usable if each.pid in pids and each.port not in fixed]

    def _socket(
        self, held: Holder, game: str | None, link: Link | None, player: IPv4Address | None
    ) -> ServerSocket:
        address = held.address.removeprefix("::ffff:").partition("%")[0]
        adapter = self._machine.link_with(ip_address(address))
        dropped_by: tuple[Chain, ...] | None = ()
        if link is not None:
            src = Endpoint.of(str(player or link.some_neighbour), ANY_PORT)
            dst = Endpoint.of(str(link.address.ip), held.port)
            request = FirewallPacket(held.transport, src, dst, link.device, is_outbound=False)
            dropped_by = self._rules.dropping(request, request.reply())
        return ServerSocket(
            held.program[:32] if held.program else None,
            held.pid,
            held.transport,
            address,
            held.port,
            game,
            str(adapter) if adapter else None,
            dropped_by,
        )


def _any_of(drops: Sequence[tuple[Chain, ...] | None]) -> tuple[Chain, ...] | None:
    known = tuple(dict.fromkeys(chain for chains in drops for chain in chains or ()))
    return known or (None if None in drops else ())


def _is_for_groups(held: Holder) -> bool:
    return ip_address(held.address).is_multicast or held.address.endswith(".255")
