"""The commands that send a recorded message again."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlencode

from netkit.carriers.messages import CarrierMessage, carrier_of
from netkit.core import commands
from netkit.message import Fields
from netkit.wire.mqtt import payload_of, topic_of
from netkit.wire.socketio import with_bytes

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage
    from netkit.carriers.websocket.decoder import WebSocketMessage

_CONNECTION_HEADERS = re.compile(
    r"host|connection|upgrade|keep-alive|expect|te|(content|transfer|accept)-encoding"
    r"|content-length|sec-websocket-(key|version|extensions)"
)
WEB_CARRIERS = ("http", "websocket", "mqtt", "engineio", "socketio")
"""The carriers whose own messages are repeated. Of any other, only the payloads are."""
_HANDSHAKE_PARAMETERS = ("EIO", "transport", "t", "sid", "b64")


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
    lowest = message.lowest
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
    """The commands with which a live client repeats a recorded client's message."""
    base = carrier_of(message)
    content = base.content
    match base.protocol, base.type:
        case "http", "request":
            request = cast("HttpMessage", base)
            path, headers = content["path"], _headers(request)
            if "upgrade" not in request.unit.headers:
                return [commands.HttpRequest(content["method"], path, headers, request.unit.body)]
            is_mqtt = "mqtt" in str(content["headers"].get("sec-websocket-protocol"))
            is_carrier = is_mqtt or "EIO" in request.query
            return [] if is_carrier else [commands.OpenWebSocket(path, headers)]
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


def with_payload(command: commands.Command, payload: bytes) -> commands.Command:
    """The same command, with another payload of the protocol that rides on it."""
    match command:
        case commands.HttpRequest():
            return replace(command, body=payload)
        case commands.WebSocketFrame():
            return replace(command, data=payload)
        case commands.Publish():
            return replace(command, payload=payload)
    return command


def _publish(fields: Fields) -> commands.Publish:
    return commands.Publish(topic_of(fields), payload_of(fields), fields["qos"], fields["retain"])


def _headers(request: "HttpMessage") -> dict[str, str]:
    return {k: v for k, v in request.unit.headers.items() if not _CONNECTION_HEADERS.fullmatch(k)}
