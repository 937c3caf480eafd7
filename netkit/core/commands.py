"""What a web client or server can do, as data. Protocols choose these; `net.web` does them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class HttpRequest:
    method: str
    path: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    wants_body: bool = False
    """Whether the Response needs its body. If not, only the decoder reads that."""


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: bytes = b""
    content_type: str = "application/json"


@dataclass(frozen=True)
class OpenWebSocket:
    path: str
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class WebSocketFrame:
    data: str | bytes
    is_ping: bool = False


@dataclass(frozen=True)
class OpenEngineIo:
    """An Engine.IO handshake, by the first transport that works. Polling then upgrades."""

    path: str = "/socket.io/"
    transports: Sequence[str] = ("polling", "websocket")
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SocketIoPacket:
    type: str
    data: Any = None
    namespace: str = "/"
    ack_id: int | None = None


@dataclass(frozen=True)
class Publish:
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False


@dataclass(frozen=True)
class OpenMqtt:
    client_id: str = ""
    version: str = "3.1.1"
    will: Publish | None = None
    username: str | None = None
    password: str | None = None
    keep_alive: int = 60


@dataclass(frozen=True)
class Subscribe:
    topic: str
    qos: int = 2


@dataclass(frozen=True)
class Unsubscribe:
    topic: str


@dataclass(frozen=True)
class PingBroker:
    pass


@dataclass(frozen=True)
class Close:
    is_abrupt: bool = False
    """With no goodbye, as when a program dies."""


Command = (
    HttpRequest
    | OpenWebSocket
    | WebSocketFrame
    | OpenEngineIo
    | SocketIoPacket
    | OpenMqtt
    | Publish
    | Subscribe
    | Unsubscribe
    | PingBroker
    | Close
)
