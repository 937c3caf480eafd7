"""The built-in protocols and the installed ones. Each is imported when first used."""

import sys
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from itertools import takewhile
from pathlib import Path

from netkit.carriers.base import Carrier, StreamCarrier
from netkit.errors import UsageError, unknown_name
from netkit.protocol import ANY_CARRIER, TRANSPORTS, Protocol

# By name, as `module:Class` under netkit. Traffic is offered to them in this order.
_GAMES = {
    "snake": "games.snake:Snake",
    "hpw": "games.hpw:Hpw",
    "beadgame": "games.beadgame:BeadGame",
    "duxit": "games.duxit:Duxit",
    "cinemania": "games.cinemania:Cinemania",
    "minecraft": "games.minecraft:Minecraft",
    "a2s": "games.a2s:A2s",
    "quake3": "games.quake3:Quake3",
}
_CARRIERS = {
    "http": "carriers.http:Http",
    "http2": "carriers.http2:Http2",
    "websocket": "carriers.websocket:WebSocket",
    "mqtt": "carriers.mqtt:Mqtt",
    "engineio": "carriers.engineio:EngineIo",
    "socketio": "carriers.socketio:SocketIo",
    "tls": "carriers.tls:Tls",
    "kcp": "carriers.kcp:Kcp",
    "enet": "carriers.enet:Enet",
}
_RECOGNISED = _GAMES | {"grpc": "carriers.grpc:Grpc"} | _CARRIERS
# These take whatever they are given, so they are used only when named.
_ON_REQUEST = {
    "protobuf": "profile.game:ProtobufGame",
    "raw": "carriers.raw:Raw",
}
_ALIASES = {"ws": "websocket"}
_PLUGIN_GROUP = "netkit.protocols"
DEFAULT = "snake"


def find(name: str, others: Iterable[str] = ()) -> Protocol:
    """A protocol by name. `others` are more names that the user may have meant."""
    known = _ALIASES.get(name.lower(), name.lower())
    if location := _RECOGNISED.get(known) or _ON_REQUEST.get(known):
        return _load(location)
    if known not in _plugins():
        raise unknown_name("protocol", name, [*others, *names()])
    return _plugins()[known]


def names() -> list[str]:
    return [*_RECOGNISED, *_plugins(), *_ON_REQUEST]


def recognised() -> list[Protocol]:
    """The protocols that can be told from their traffic."""
    return [*map(find, _RECOGNISED), *_plugins().values()]


def carriers() -> list[Carrier]:
    candidates = (*map(find, _CARRIERS), *_plugins().values())
    return [each for each in candidates if isinstance(each, Carrier)]


def over(protocol: Protocol) -> list[Carrier]:
    """The carriers that a protocol names."""
    return _carriers_named(protocol.over)


def carriers_of(protocol: Protocol) -> list[Protocol]:
    """The carriers that a protocol names before `udp` or `tcp`, and theirs, from the lowest up."""
    usual = _carriers_named(tuple(takewhile(lambda name: name not in TRANSPORTS, protocol.over)))
    return list(dict.fromkeys(each for c in usual for each in (*carriers_of(c), c)))


def _carriers_named(names: Sequence[str]) -> list[Carrier]:
    if all(name in TRANSPORTS for name in names):  # so that a UDP game loads no carrier
        return []
    takes_any = ANY_CARRIER in names
    return [c for c in carriers() if c.name in names or (takes_any and c.takes_any_payload)]


def with_carriers(protocols: Iterable[Protocol]) -> list[Protocol]:
    named = {each.name: each for each in protocols}
    below = (c for each in named.values() for c in carriers_of(each) if c.name not in named)
    return list(dict.fromkeys([*named.values(), *below]))


@cache
def _load(location: str) -> Protocol:
    module, _, class_name = location.partition(":")
    protocol: Protocol = getattr(import_module(f"netkit.{module}"), class_name)()
    return protocol


@cache
def _plugins() -> dict[str, Protocol]:
    """The installed protocols. A broken one is left out, with a line in the `netkit` log."""
    if not _any_plugin_is_declared():
        return {}
    from importlib.metadata import entry_points
    from logging import getLogger

    def leave_out(name: str, reason: str) -> None:
        getLogger("netkit").warning("netkit: plug-in %r is left out: %s", name, reason)

    found: dict[str, Protocol] = {}
    for entry in sorted(entry_points(group=_PLUGIN_GROUP), key=lambda entry: entry.name):
        try:
            found[entry.name] = _checked(entry.load()(), entry.name, taken=found)
        except (Exception, SystemExit) as error:  # a plug-in may fail in any way
            leave_out(entry.name, str(error) if isinstance(error, UsageError) else repr(error))
    installed = [name for name, each in found.items() if isinstance(each, Carrier)]
    for name, protocol in list(found.items()):
        if unknown := set(protocol.over) - {*TRANSPORTS, ANY_CARRIER, *_CARRIERS, *installed}:
            leave_out(name, f"its `over` names {min(unknown)!r}, which is no carrier")
            del found[name]
    return found


def _checked(protocol: object, name: str, taken: Iterable[str]) -> Protocol:
    if not isinstance(protocol, Protocol):
        raise UsageError("it is not a netkit.protocol.Protocol")
    if protocol.name != name or name != name.lower():
        raise UsageError(f"its name is {protocol.name!r}; give both the same, in lower case")
    if name in (*_RECOGNISED, *_ON_REQUEST, *_ALIASES, "udp", "tcp", *taken):
        raise UsageError("another protocol has that name")
    if not protocol.over or isinstance(protocol.over, str):
        raise UsageError("its `over` is not a tuple of names")
    protocol.vocabulary()
    if not isinstance(protocol, StreamCarrier):
        protocol.decoder()
    return protocol


def _any_plugin_is_declared() -> bool:
    """A quick look, since importlib.metadata would add a quarter to the start-up time."""
    for folder in sys.path:
        for path in Path(folder).glob("*-info/entry_points.txt"):
            if _PLUGIN_GROUP.encode() in path.read_bytes():
                return True
    return False
