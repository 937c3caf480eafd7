"""What a client can ask of a carrier, as data. `net.transports` carries the commands out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from netkit.message import Endpoint


class Command:
    client_class: ClassVar[str]
    """The library client that carries it out, as `module:Class`."""
    opens_connection: ClassVar[bool] = False
    """Whether a connection stays open after it."""
    invites_messages: ClassVar[bool] = False
    """Whether the server may go on sending after it is done."""


@dataclass(frozen=True)
class Close(Command):
    """Close all of the client's connections."""

    is_abrupt: bool = False
    """With no goodbye, as when a program dies."""


@dataclass(frozen=True)
class Write(Command):
    """A payload for a bare socket, which needs no library."""

    invites_messages = True

    payload: bytes
    to: Endpoint


@dataclass(frozen=True)
class HttpRequest(Command):
    client_class = "netkit.net.transports.http:HttpClient"

    method: str
    path: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    wants_body: bool = False
    """Whether the HttpResponse needs its body. If not, only the decoder reads that."""


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: bytes = b""
    content_type: str = "application/json"


@dataclass(frozen=True)
class GrpcRequest(HttpRequest):
    """Some of a call's messages, each with its length prefix. The result is the call's status."""

    client_class = "netkit.net.transports.grpc:GrpcClient"

    call: int | None = None
    """Commands with the same number make one call, until one of them `ends` its requests."""
    ends: bool = True
    waits: bool = True
    """Whether it is done only when the call is. If not, a result means that it had ended."""
    deadline: float | None = None


class _WebSocketCommand(Command):
    client_class = "netkit.net.transports.websocket:WebSocketClient"


@dataclass(frozen=True)
class OpenWebSocket(_WebSocketCommand):
    opens_connection = invites_messages = True

    path: str
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class WebSocketFrame(_WebSocketCommand):
    data: str | bytes
    is_ping: bool = False


class _SocketIoCommand(Command):
    client_class = "netkit.net.transports.socketio:SocketIoClient"


@dataclass(frozen=True)
class OpenEngineIo(_SocketIoCommand):
    """An Engine.IO handshake, by the first transport that works. Polling then upgrades."""

    opens_connection = invites_messages = True

    path: str = "/socket.io/"
    transports: Sequence[str] = ("polling", "websocket")
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SocketIoPacket(_SocketIoCommand):
    type: str
    data: Any = None
    namespace: str = "/"
    ack_id: int | None = None


class MqttCommand(Command):
    """A command for the broker. The first one connects to it."""

    client_class = "netkit.net.transports.mqtt:MqttClient"
    opens_connection = True


@dataclass(frozen=True)
class Publish(MqttCommand):
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False


@dataclass(frozen=True)
class OpenMqtt(MqttCommand):
    client_id: str = ""
    version: str = "3.1.1"
    will: Publish | None = None
    username: str | None = None
    password: str | None = None
    keep_alive: int = 60


@dataclass(frozen=True)
class Subscribe(MqttCommand):
    invites_messages = True

    topic: str
    qos: int = 2


@dataclass(frozen=True)
class Unsubscribe(MqttCommand):
    topic: str


@dataclass(frozen=True)
class PingBroker(MqttCommand):
    invites_messages = True


@dataclass(frozen=True)
class OpenKcp(Command):
    client_class = "netkit.wire.kcp_link:KcpLink"
    opens_connection = invites_messages = True

    conv: int


@dataclass(frozen=True)
class OpenEnet(Command):
    client_class = "netkit.wire.enet_link:EnetLink"
    opens_connection = invites_messages = True

    connect_id: int
    data: int = 0
    has_checksum: bool = False


class _ArqCommand(Command):
    client_class = "netkit.wire.arq.link:ArqLink"


@dataclass(frozen=True)
class SendPayload(_ArqCommand):
    """A message on KCP or ENet. A reliable one is done once it is acknowledged."""

    payload: bytes
    channel: int = 0
    is_reliable: bool = True


@dataclass(frozen=True)
class ArqPing(_ArqCommand):
    is_timed: bool = True
    """If not, more follow it until the server answers."""


@dataclass(frozen=True)
class Emit(Command):
    """A server's Socket.IO event."""

    to: str
    """A Socket.IO id."""
    event: str
    argument: Any
