"""The registry. A protocol is one package and one line here, and is imported when first used."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module

from netkit.errors import unknown_name
from netkit.protocol import Protocol

# By name, as `module:class`. Traffic is offered to them in this order.
_RECOGNISED = {
    "snake": "games.snake:Snake",
    "hpw": "games.hpw:Hpw",
    "beadgame": "games.beadgame:BeadGame",
    "duxit": "games.duxit:Duxit",
    "cinemania": "games.cinemania:Cinemania",
    "http": "carriers.http:Http",
    "websocket": "carriers.websocket:WebSocket",
    "mqtt": "carriers.mqtt:Mqtt",
    "engineio": "carriers.engineio:EngineIo",
    "socketio": "carriers.socketio:SocketIo",
    "tls": "carriers.tls:Tls",
}
# These take whatever they are given, so they are used only when named.
_ON_REQUEST = {
    "protobuf": "profile:ProtobufGame",
    "raw": "carriers.raw:Raw",
}

_ALIASES = {"ws": "websocket"}

DEFAULT = "snake"


def find(name: str, own: Protocol | None = None) -> Protocol:
    """`own` is the user's game, which answers to its own name and to `protobuf`."""
    if own is not None and name.lower() in (own.name, "protobuf"):
        return own
    locations = _RECOGNISED | _ON_REQUEST
    known = _ALIASES.get(name.lower(), name.lower())
    if known not in locations:
        raise unknown_name("protocol", name, [*([own.name] if own else []), *locations])
    return _load(locations[known])


@cache
def _load(location: str) -> Protocol:
    module, _, class_name = location.partition(":")
    protocol: Protocol = getattr(import_module(f"netkit.{module}"), class_name)()
    return protocol


def names() -> list[str]:
    return [*_RECOGNISED, *_ON_REQUEST]


def recognised() -> list[Protocol]:
    """The protocols that can be told from their traffic."""
    return [find(name) for name in _RECOGNISED]


def with_carriers(protocols: Iterable[Protocol]) -> list[Protocol]:
    named = {each.name: each for each in protocols}
    below = (find(name) for each in named.values() for name in each.carriers if name not in named)
    return list(dict.fromkeys([*named.values(), *below]))
