"""What doctor is asked about: a host, and perhaps one game on it."""

import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import TYPE_CHECKING

from netkit.engine.dispatch import choose
from netkit.engine.target import Access, Target, parse_target, split_address, without_password
from netkit.errors import UsageError
from netkit.message import Endpoint
from netkit.net.addresses import endpoint_of
from netkit.net.system.interfaces import is_own, usable_interfaces
from netkit.protocol import Identifiable, Protocol, Servable
from netkit.tools.doctor.destinations import Destinations

if TYPE_CHECKING:
    from netkit.profile import Profile

_NAME_TIME = 3.0


@dataclass(frozen=True)
class Wanted:
    name: str
    addresses: tuple[IPv4Address | IPv6Address, ...]
    """The first of each IP version, in the order in which a program would try them."""
    targets: Sequence[Target]
    """The game that was named, or else each that the host may have, at its usual port."""
    is_game_named: bool
    destinations: Destinations
    own_games: Sequence[Protocol] = ()
    """Those of the user's profiles."""
    are_games_chosen: bool = False
    """Whether --protocol or --profile gave the targets, so that their ports are no guesses."""

    @property
    def host(self) -> IPv4Address | IPv6Address:
        """The address that is examined: IPv4 if there is one, as LAN games use."""
        return min(self.addresses, key=lambda address: address.version)

    @cached_property
    def is_own(self) -> bool:
        return is_own(Endpoint.of(str(self.host), 0))

    @property
    def port(self) -> int | None:
        """The port that was named. A game's usual one is not, since it may announce another."""
        target = self.targets[0]
        is_usual = target.port == target.protocol.default_port
        return target.port if self.is_game_named and not is_usual else None

    @property
    def is_unknown_udp(self) -> bool:
        """Whether it is a plain UDP port, whose game is first looked for so as to speak to it."""
        return _is_unknown_udp(self.targets[0])


def games_for(names: Sequence[str], profile: "Profile | None") -> list[Protocol]:
    """The games that are named, or else all that can be told from other programs."""
    chosen = choose(names, profile).protocols
    if not (names or profile):
        return [each for each in chosen if each.discovery or isinstance(each, Identifiable)]
    if not (testable := [each for each in chosen if each.discovery or each.default_port]):
        raise UsageError(
            f"{chosen[0].name} has no port or group to test; a profile gives them"
            " as ports and under [discovery]"
        )
    return testable


def destinations_for(names: Sequence[str], profile: "Profile | None", port: int) -> Destinations:
    """Unless it is named, a web game is left out, since any program may have its port."""
    games = games_for(names, profile)
    return Destinations(tuple(g for g in games if g.discovery or names or profile), port)


def parse_wanted(
    text: str, names: Sequence[str], profile: "Profile | None", access: Access, port: int
) -> Wanted:
    """A target names its game. A bare HOST leaves the games to be found."""
    place, _, path = text.partition("/")
    host, given_port = ("", None) if "://" in text else _split(place if names or profile else text)
    if "://" in text or given_port is not None or path:
        scheme = f"{names[0]}://" if names and host else ""
        target = parse_target(scheme + text, profile, access, sends="")
        if target.port is None and target.protocol.discovery is None:
            raise UsageError(f"{target} needs a port: {target}:PORT")
        games = games_for((), None) if _is_unknown_udp(target) else [target.protocol]
        destinations = Destinations(tuple(each for each in games if each.discovery), port)
        targets, is_named = [target], True
    else:
        targets, is_named = [], False
        for game in games_for(names, profile):
            usual = Target(game, host, game.default_port, game.name, game.transport)
            usual = replace(usual, is_tls=game.needs_tls)
            ports: Sequence[int | None] = [game.default_port]
            if profile and game in profile.specs and profile.specs[game].ports:
                ports = profile.specs[game].ports
                address = Endpoint.of(host, ports[0] or 0)
                usual = parse_target(f"{game.name}://{address}", profile, sends="")
            if isinstance(game, Servable) and game.serving_port:
                ports = [*ports, game.serving_port]
            targets += (replace(usual, port=each, access=access) for each in ports)
        destinations = destinations_for(names, profile, port)
    name, own_games = targets[0].host, profile.services if profile else ()
    addresses = _resolve(name, without_password(text))
    return Wanted(
        name, addresses, targets, is_named, destinations, own_games, bool(names or profile)
    )


def _split(text: str) -> tuple[str, int | None]:
    bad, advice = f"bad HOST '{without_password(text)}'", "give a name or an IPv4 address"
    try:
        host, port = split_address(text.strip().removesuffix("/"))
    except ValueError as error:
        reason = "a login goes in a URL" if "@" in text else error  # the error may quote it
        raise UsageError(f"{bad}: {reason}; {advice}, or a target") from None
    if not host:
        raise UsageError(f"{bad}: {advice}, or a target")
    return host, port


def _is_unknown_udp(target: Target) -> bool:
    return (target.protocol.name, target.transport) == ("raw", "udp")


def _resolve(name: str, text: str) -> tuple[IPv4Address | IPv6Address, ...]:
    by_version: dict[int, IPv4Address | IPv6Address] = {}
    for address in map(ip_address, _look_up(name)):
        by_version.setdefault(address.version, address)
    subnets = {each for own in usable_interfaces() for each in own.broadcast_addresses}
    for address in by_version.values():
        if (
            str(address) in subnets
            or address.is_unspecified
            or Endpoint.of(str(address), 0).is_group
        ):
            raise UsageError(
                f"bad HOST '{text}': give the address that `doctor` prints on the server"
            )
    return tuple(by_version.values())


def _look_up(name: str) -> list[str]:
    """A name's addresses in the system's order. The resolver itself may wait for half a minute."""
    found: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            entries = socket.getaddrinfo(name, 0, type=socket.SOCK_DGRAM)
            found.set_result([endpoint_of(entry[4]).host for entry in entries])
        except (OSError, UnicodeError) as error:
            found.set_exception(error)

    threading.Thread(target=look_up, daemon=True).start()
    try:
        return found.result(_NAME_TIME)
    except TimeoutError:
        reason = "the name server does not answer"
    except (OSError, UnicodeError) as error:
        reason = (getattr(error, "strerror", None) or "not a valid name").lower()
    raise UsageError(
        f"cannot resolve '{name}': {reason}; give the address that `doctor` prints on the server"
    )
