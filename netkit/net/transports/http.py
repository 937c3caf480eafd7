"""HTTP, WebSocket and Socket.IO as a client, through aiohttp and python-socketio."""

import asyncio
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from netkit import __version__
from netkit.core.commands import (
    HttpRequest,
    HttpResponse,
    OpenEngineIo,
    OpenWebSocket,
    SocketIoPacket,
    WebSocketFrame,
)
from netkit.errors import NegativeAnswerError, UsageError
from netkit.net.failures import UnreachableError
from netkit.net.transports.dialer import Dialer
from netkit.net.transports.loop import SILENT

PATIENCE = 30.0

_HANDSHAKE_TIME = 10.0
_LARGEST_BODY = 16 * 2**20
_LARGEST_FRAME = 64 * 2**20
_PACKET_TYPES = {"connect": 0, "disconnect": 1, "event": 2, "ack": 3}
_CLOSED = "the server closed the connection"
_BROKEN = "the server sent a WebSocket frame that cannot be read"
_DATA_FRAMES = (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY)
_SERVER_FAILURE_CODES = (1001, 1011, 1012, 1013, 1014)  # going away, an error, a restart...
_URL_MARKS = "!#$%&'()*+,/:;=?@[]~"


class _Connector(aiohttp.BaseConnector):
    """Sends every request to the dialer's address, even one that is redirected elsewhere."""

    def __init__(self, dialer: Dialer) -> None:
        super().__init__()
        self._dialer = dialer

    async def _create_connection(self, *_: Any, **__: Any) -> ResponseHandler:
        try:
            return await self._dialer.connect(ResponseHandler(asyncio.get_running_loop()))
        except UnreachableError as error:
            raise aiohttp.ClientConnectionError from error


class Browser:
    def __init__(self, dialer: Dialer, on_loss: Callable[[str], None]) -> None:
        server, self._on_loss = dialer.address, on_loss
        self._origin = f"{'https' if server.tls else 'http'}://{server.authority}"
        headers = {"Host": server.authority, "User-Agent": f"netkit/{__version__}"}
        headers["Accept-Encoding"] = "gzip"
        if server.username is not None:
            login = f"{server.username}:{server.password or ''}".encode()
            headers["Authorization"] = f"Basic {b64encode(login).decode()}"
        self._http = aiohttp.ClientSession(
            connector=_Connector(dialer),
            headers=headers,
            cookie_jar=aiohttp.CookieJar(unsafe=True),  # which lets an IP address set cookies
            skip_auto_headers=("Content-Type",),
        )
        self._socket: aiohttp.ClientWebSocketResponse[Any] | None = None
        self._reader: asyncio.Task[None] | None = None
        self._session: Any = None

    @property
    def is_listening(self) -> bool:
        has_socket = self._socket is not None and not self._socket.closed
        return has_socket or (self._session is not None and self._session.state == "connected")

    async def do(
        self, call: HttpRequest | OpenWebSocket | WebSocketFrame | OpenEngineIo | SocketIoPacket
    ) -> HttpResponse | None:
        patience = PATIENCE if isinstance(call, HttpRequest) else _HANDSHAKE_TIME
        try:
            async with asyncio.timeout(patience):
                match call:
                    case HttpRequest():
                        return await self._request(call)
                    case OpenWebSocket():
                        await self._open_socket(call)
                    case WebSocketFrame():
                        await self._send_frame(call)
                    case OpenEngineIo():
                        await self._open_session(call)
                    case SocketIoPacket():
                        await self._emit(call)
        except TimeoutError:
            raise NegativeAnswerError(f"no whole answer in {patience:g} s") from None
        except aiohttp.WSServerHandshakeError as error:
            raise NegativeAnswerError(
                f"it refused a WebSocket, with status {error.status}"
            ) from None
        except aiohttp.ClientResponseError:
            raise NegativeAnswerError("the answer is not HTTP") from None
        except (aiohttp.ClientError, OSError):
            raise NegativeAnswerError(_CLOSED) from None
        except ValueError as error:
            raise UsageError(f"that cannot be sent: {error}") from None
        return None

    async def close(self, seconds: float) -> None:
        self._on_loss = lambda _: None
        with suppress(TimeoutError, aiohttp.ClientError, OSError):
            async with asyncio.timeout(seconds):
                if self._session is not None and self._session.read_loop_task is not None:
                    await self._session.disconnect()
                if self._socket is not None:
                    await self._socket.close()
        await self._http.close()

    def _url(self, path: str) -> URL:
        return URL(self._origin + quote(path, safe=_URL_MARKS), encoded=True)

    async def _request(self, request: HttpRequest) -> HttpResponse:
        async with self._http.request(
            request.method,
            self._url(request.path),
            headers=request.headers,
            data=request.body or None,
            allow_redirects=False,
            auto_decompress=request.wants_body,
        ) as response:
            body = bytearray()
            while chunk := await response.content.readany():
                if request.wants_body and len(body) < _LARGEST_BODY:
                    body += chunk
            return HttpResponse(response.status, bytes(body), response.content_type)

    async def _open_socket(self, call: OpenWebSocket) -> None:
        headers = {name.lower(): value for name, value in call.headers.items()}
        offered = headers.pop("sec-websocket-protocol", "").replace(",", " ").split()
        self._socket = socket = await self._http.ws_connect(
            self._url(call.path), headers=headers, protocols=offered, max_msg_size=_LARGEST_FRAME
        )

        async def answer_pings() -> None:
            while (frame := await socket.receive()).type in _DATA_FRAMES:
                pass
            if frame.type is not aiohttp.WSMsgType.CLOSE:
                self._on_loss(_CLOSED if frame.type is not aiohttp.WSMsgType.ERROR else _BROKEN)
            elif frame.data in _SERVER_FAILURE_CODES:
                self._on_loss(f"{_CLOSED}, with code {frame.data}")

        self._reader = asyncio.create_task(answer_pings())

    async def _send_frame(self, frame: WebSocketFrame) -> None:
        if self._socket is None or self._socket.closed:
            raise ConnectionResetError
        if isinstance(frame.data, str):
            await self._socket.send_str(frame.data)
        else:
            await (self._socket.ping if frame.is_ping else self._socket.send_bytes)(frame.data)

    async def _open_session(self, call: OpenEngineIo) -> None:
        import engineio

        engineio.payload.Payload.max_decode_packets = 4096  # a busy server sends more than its 16
        route, mark, query = call.path.partition("?")
        self._session = engineio.AsyncClient(
            http_session=self._http, handle_sigint=False, logger=SILENT
        )
        self._session.on("disconnect", lambda *_: self._on_loss(_CLOSED))
        try:
            await self._session.connect(
                self._origin + mark + query, dict(call.headers), list(call.transports), route
            )
        except (engineio.exceptions.ConnectionError, LookupError, TypeError, ValueError) as error:
            was_refused = len(error.args) > 1  # by a status, as opposed to in another revision
            if len(call.transports) == 1 or not (was_refused or call.transports[0] == "websocket"):
                way = call.transports[0]
                raise NegativeAnswerError(
                    f"{route} opens no Engine.IO 4 session by {way}"
                ) from None
            await self._open_session(OpenEngineIo(call.path, call.transports[1:], call.headers))

    async def _emit(self, call: SocketIoPacket) -> None:
        from socketio.packet import Packet

        if not self.is_listening:
            raise ConnectionResetError
        parts = Packet(_PACKET_TYPES[call.type], call.data, call.namespace, call.ack_id).encode()
        for part in parts if isinstance(parts, list) else [parts]:
            await self._session.send(part)
        await self._session.queue.join()
