"""An MQTT client, through paho, on the asyncio loop."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, cast

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion

from netkit.core.commands import MqttCommand, OpenMqtt, PingBroker, Publish, Subscribe, Unsubscribe
from netkit.errors import NegativeAnswerError, UsageError
from netkit.net.transports.dialer import Dialer
from netkit.net.transports.library import LibraryClient, LibraryTransport

if TYPE_CHECKING:
    from netkit.net.transports.websocket_tunnel import WebSocketTunnel

_TIMEOUT = 5.0
_KEEP_ALIVE_CHECK = 0.5
_PINGREQ = b"\xc0\x00"
_VERSIONS = {"3.1": paho.MQTTv31, "3.1.1": paho.MQTTv311, "5": paho.MQTTv5}
_CLOSED = "the broker closed the connection"


class _PahoSocket(asyncio.Protocol):
    """An asyncio connection, with the methods that paho calls on a socket."""

    def __init__(self, on_input: Callable[[], None]) -> None:
        self._on_input = on_input
        self.unread = bytearray()
        self.is_closed = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.unread += data
        self._on_input()

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_closed = True
        self._on_input()

    def recv(self, size: int) -> bytes:
        if not (self.unread or self.is_closed):
            raise BlockingIOError
        data = bytes(self.unread[:size])
        del self.unread[:size]
        return data

    def send(self, data: bytes) -> int:
        self._transport.write(data)
        return len(data)

    def close(self) -> None:
        self._transport.close()

    def setblocking(self, flag: bool) -> None:
        """Do nothing, since this socket never blocks."""


class _PahoClient(paho.Client):
    connection: _PahoSocket

    def _create_socket(self) -> Any:
        return self.connection


class MqttClient(LibraryClient):
    def __init__(self, transport: LibraryTransport) -> None:
        super().__init__(transport)
        address = transport.address
        broker = address.broker() if address.broker else address
        self._websocket: WebSocketTunnel | None = None
        if broker.websocket_path is None:
            self.dialer = transport.dialer(broker)
        else:
            from netkit.net.transports import websocket_tunnel

            self._websocket = websocket_tunnel.WebSocketTunnel(transport, broker, "mqtt")
            self.dialer = self._websocket.dialer
        self._connection: BrokerConnection | None = None

    async def do(self, command: MqttCommand) -> None:
        if isinstance(command, OpenMqtt) or self._connection is None:
            if self._connection is not None:
                self._connection.close()
            login = command if isinstance(command, OpenMqtt) else OpenMqtt()
            self._connection = BrokerConnection(self.dialer, login, self.report_end)
            await self._connection.connect(self._websocket.connect if self._websocket else None)
        await self._connection.do(command)

    async def close(self, seconds: float) -> None:
        if self._connection is not None:
            self._connection.close()
        if self._websocket is not None:
            await self._websocket.finish(seconds)


class BrokerConnection:
    def __init__(
        self,
        dialer: Dialer,
        login: OpenMqtt,
        on_loss: Callable[[str], object],
        on_message: Callable[[str, bytes], None] | None = None,
    ) -> None:
        self._dialer, self._login, self._on_loss = dialer, login, on_loss
        self._changed = asyncio.Event()
        self._is_answered = self.is_open = False
        self._failure: str | None = None
        self._socket = _PahoSocket(self._read)
        self._client = client = _PahoClient(
            CallbackAPIVersion.VERSION2,
            login.client_id,
            protocol=_VERSIONS[login.version],
            reconnect_on_failure=False,
        )
        client.connection = self._socket
        client.max_queued_messages_set(10_000)
        user = login if dialer.address.username is None else dialer.address
        if user.username is not None:
            client.username_pw_set(user.username, user.password)
        if will := login.will:
            client.will_set(will.topic, will.payload, will.qos, will.retain)
        client.on_connect = self._on_connect
        client.on_disconnect = lambda *_: self._fail(_CLOSED)
        client.on_subscribe = client.on_unsubscribe = self._on_answer
        if on_message is not None:
            client.on_message = lambda _, __, message: on_message(
                message.topic, bytes(message.payload)
            )

    async def connect(
        self, dial: Callable[[asyncio.Protocol], Awaitable[object]] | None = None
    ) -> None:
        await (dial or self._dialer.connect)(self._socket)
        endpoint = self._dialer.address.endpoint
        self._client.connect(endpoint.host, endpoint.port, self._login.keep_alive)
        self._keep_alive()
        self._read()  # the peer may have spoken, or closed, already
        await self._until(lambda: self.is_open, "did not answer the connection")

    async def do(self, command: MqttCommand) -> None:
        self._require_connection()
        match command:
            case Publish():
                if (receipt := self.queue(command)).rc:
                    raise NegativeAnswerError("the broker did not take the message")
                await self._until(receipt.is_published, "did not take the message")
            case Subscribe(topic, qos):
                await self._ask("the subscription", lambda: self._client.subscribe(topic, qos))
            case Unsubscribe(topic):
                await self._ask("the unsubscription", lambda: self._client.unsubscribe(topic))
            case PingBroker():  # paho pings only when it is idle, but takes any answer
                self._socket.send(_PINGREQ)

    def queue(self, message: Publish) -> paho.MQTTMessageInfo:
        try:
            return self._client.publish(message.topic, message.payload, message.qos, message.retain)
        except ValueError as error:
            raise UsageError(f"cannot publish on '{message.topic}': {error}") from None

    def close(self) -> None:
        self.is_open = False
        self._client.disconnect()

    async def _ask(self, what: str, send: Callable[[], object]) -> None:
        self._is_answered = False
        try:
            send()
        except ValueError as error:
            raise UsageError(f"bad topic: {error}") from None
        await self._until(lambda: self._is_answered, f"did not answer {what}")

    async def _until(self, is_done: Callable[[], bool], complaint: str) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT):
                while not is_done():
                    self._require_connection()
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise NegativeAnswerError(f"the broker {complaint}") from None

    def _require_connection(self) -> None:
        if self._failure is not None:
            raise NegativeAnswerError(self._failure)

    def _read(self) -> None:
        try:
            while self._client.socket() and (self._socket.unread or self._socket.is_closed):
                self._client.loop_read()
                self._client.loop_write()
        except Exception:  # paho fails in many ways on a packet that is malformed
            self._fail("the answer is not valid MQTT")
            self._socket.close()
        self._changed.set()

    def _keep_alive(self) -> None:
        if self._client.loop_misc() == paho.MQTT_ERR_SUCCESS:
            asyncio.get_running_loop().call_later(_KEEP_ALIVE_CHECK, self._keep_alive)

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        self.is_open = not reason.is_failure
        if reason.is_failure:
            self._fail(f"the broker refused the connection: {str(reason).lower()}")

    def _on_answer(self, *_: Any) -> None:
        self._is_answered = True

    def _fail(self, reason: str) -> None:
        was_open, self.is_open = self.is_open, False
        self._failure = self._failure or reason
        self._changed.set()
        if was_open:
            self._on_loss(reason)
