"""Playing recorded clients to a live server, on new connections."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from urllib.parse import urlencode

from netkit.carriers.messages import CarrierMessage
from netkit.core import commands
from netkit.message import Fields
from netkit.wire.mqtt import payload_of, topic_of
from netkit.wire.socketio import with_bytes

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage
    from netkit.carriers.websocket.decoder import WebSocketMessage

UPKEEP = "upkeep, which the live connection does for itself"

_CONNECTION_HEADERS = re.compile(
    r"host|connection|upgrade|keep-alive|expect|te|(content|transfer|accept)-encoding"
    r"|content-length|sec-websocket-(key|version|extensions)"
)
_HANDSHAKE_PARAMETERS = ("EIO", "transport", "t", "sid", "b64")
_WORD = re.compile(r"[\w-]+", re.ASCII)

ClientKey = Hashable
"""One recorded client: a session, a connection, or a host that makes HTTP requests."""


class Hazard(NamedTuple):
    reason: str
    is_ever_sent: bool = True
    """With --intrusive."""


class CarrierReplayAdapter:
    """It adapts by pairing what the recorded and the live server hand out, in order."""

    patience = 5.0
    """How long the live server may take to hand out what the recorded one had by then."""

    def __init__(self, *, adapts: bool) -> None:
        self.adapts = adapts
        self._recorded: defaultdict[Hashable, list[Any]] = defaultdict(list)
        self._live: defaultdict[Hashable, list[Any]] = defaultdict(list)
        self._behind: set[Hashable] = set()
        self.substitutes: dict[Any, Any] = {}

    def handed_out(self, message: CarrierMessage) -> Iterable[tuple[str, Any]]:
        """The values in a server's message that a client will send back, each with its kind."""
        if message.protocol == "socketio" and message.type == "connect" and message.session:
            yield "socket id", message.session.socket_ids.get(message.content["namespace"])

    def is_servers_own(self, message: CarrierMessage) -> bool:
        """Whether this shows that its sender, though a client of something, is the server."""
        return False

    def hazard(self, message: CarrierMessage) -> Hazard | None:
        return None

    def hear(self, actor: ClientKey, message: CarrierMessage, *, is_live: bool) -> bool:
        """Whether the message hands out anything."""
        values = list(self.handed_out(message)) if self.adapts else []
        for kind, value in values:
            slot = actor, kind
            recorded, live = self._recorded[slot], self._live[slot]
            (live if is_live else recorded).append(value)
            while recorded and live:
                self.pair(actor, kind, recorded.pop(0), live.pop(0))
            (self._behind.add if recorded else self._behind.discard)(slot)
        return bool(values)

    def pair(self, actor: ClientKey, kind: str, recorded: Any, live: Any) -> None:
        if isinstance(recorded, str) and isinstance(live, str):
            self.substitutes[recorded] = live

    @property
    def has_caught_up(self) -> bool:
        return not self._behind

    def map_client(self, actor: ClientKey, message: CarrierMessage) -> ClientKey | None:
        """Who sends this message live, if anyone still can."""
        return actor

    def adapt(self, actor: ClientKey, call: commands.Command) -> commands.Command:
        match call:
            case commands.HttpRequest(_, path, _, body):
                return replace(call, path=self._swap(path), body=self._swap(body))
            case commands.Publish(topic, payload):
                return replace(call, topic=self._swap(topic), payload=self._swap(payload))
            case commands.Subscribe(topic) | commands.Unsubscribe(topic):
                return replace(call, topic=self._swap(topic))
            case commands.OpenMqtt(client_id, _, will):
                will = will and cast(commands.Publish, self.adapt(actor, will))
                return replace(call, client_id=self._swap(client_id), will=will)
            case commands.SocketIoPacket():
                return replace(call, data=self._swap(call.data))
        return call

    def _swap(self, value: Any) -> Any:
        if not self.substitutes:
            return value
        if isinstance(value, str):
            return _WORD.sub(lambda word: self.substitutes.get(word[0], word[0]), value)
        if isinstance(value, bytes):
            text = value.decode(errors="surrogateescape")
            return self._swap(text).encode(errors="surrogateescape")
        if isinstance(value, dict):
            return {key: self._swap(item) for key, item in value.items()}
        return [self._swap(item) for item in value] if isinstance(value, list) else value


def client_key(message: CarrierMessage) -> ClientKey:
    base = carrier_of(message)
    is_upgrade = base.protocol == "http" and "upgrade" in base.content.get("headers", ())
    return message.session or (
        message.client if base.protocol == "http" and not is_upgrade else message.connection
    )


def carrier_of(message: CarrierMessage) -> CarrierMessage:
    """Itself, unless it is a game's."""
    is_carrier = message.protocol in ("http", "websocket", "mqtt", "engineio", "socketio")
    return message if is_carrier or message.carrier is None else message.carrier


def opening_for(message: CarrierMessage) -> Sequence[commands.Command]:
    """What must come before a client's first message."""
    if message.protocol == "websocket":
        request = cast("HttpMessage | None", message.connection.opening)
        return [
            commands.OpenWebSocket(request.content["path"], _headers(request))
            if request
            else commands.OpenWebSocket("/")
        ]
    if message.session is None:
        return []
    lowest = message
    while lowest.carrier is not None:
        lowest = lowest.carrier
    asked = cast(
        "HttpMessage | None", lowest if lowest.protocol == "http" else lowest.connection.opening
    )
    session = commands.OpenEngineIo()
    if asked is not None:
        query = {k: v for k, v in asked.query.items() if k not in _HANDSHAKE_PARAMETERS}
        path = f"{asked.route}?{urlencode(query)}".removesuffix("?")
        headers = {k: v for k, v in _headers(asked).items() if k != "content-type"}
        transports = session.transports if "sid" in asked.query else ("websocket",)
        session = commands.OpenEngineIo(path, transports, headers)
    base = carrier_of(message)
    if base.type == "connect":
        return [session]
    return [session, commands.SocketIoPacket("connect", None, base.content.get("namespace", "/"))]


def commands_for(message: CarrierMessage) -> Sequence[commands.Command]:
    """What a live client does to send the like of a recorded client's message."""
    base = carrier_of(message)
    content = base.content
    match base.protocol, base.type:
        case "http", "request":
            request = cast("HttpMessage", base)
            if "upgrade" not in request.unit.headers:
                return [
                    commands.HttpRequest(
                        content["method"], content["path"], _headers(request), request.unit.body
                    )
                ]
            is_carrier = "EIO" in request.query or "mqtt" in str(
                content["headers"].get("sec-websocket-protocol")
            )
            return (
                [] if is_carrier else [commands.OpenWebSocket(content["path"], _headers(request))]
            )
        case "websocket", "text" | "binary":
            return [commands.WebSocketFrame(cast("WebSocketMessage", base).data)]
        case ("websocket" | "engineio", "close") | ("mqtt", "disconnect"):
            return [commands.Close()]
        case "socketio", kind:
            data: Any = content.get("args", content.get("data"))
            data = with_bytes([content["event"], *data] if kind == "event" else data)
            return [
                commands.SocketIoPacket(kind, data, content["namespace"], content.get("ack_id"))
            ]
        case "mqtt", "connect":
            will = _publish(content["will"]) if "will" in content else None
            login = content.get("username"), content.get("password"), content["keep_alive"]
            return [commands.OpenMqtt(content["client_id"], content["version"], will, *login)]
        case "mqtt", "publish":
            return [_publish(content)]
        case "mqtt", "subscribe":
            return [
                commands.Subscribe(each["topic"], each["qos"]) for each in content["subscriptions"]
            ]
        case "mqtt", "unsubscribe":
            return [commands.Unsubscribe(topic) for topic in content["topics"]]
    return []


def _publish(fields: Fields) -> commands.Publish:
    return commands.Publish(topic_of(fields), payload_of(fields), fields["qos"], fields["retain"])


def _headers(request: "HttpMessage") -> dict[str, str]:
    return {k: v for k, v in request.unit.headers.items() if not _CONNECTION_HEADERS.fullmatch(k)}
