"""A WebSocket client, through aiohttp."""

import asyncio
from typing import Any

from aiohttp import ClientWebSocketResponse, WSMsgType

from netkit.core.commands import OpenWebSocket, WebSocketFrame
from netkit.net.failures import CLOSED
from netkit.net.transports.http import HANDSHAKE_TIME, OverHttpClient, explaining_errors

LARGEST_MESSAGE = 64 * 2**20
_SERVER_FAILURE_CODES = (1001, 1011, 1012, 1013, 1014)  # going away, an error, a restart...


class WebSocketClient(OverHttpClient):
    _socket: "ClientWebSocketResponse[Any] | None" = None

    async def do(self, command: OpenWebSocket | WebSocketFrame) -> None:
        async with explaining_errors(HANDSHAKE_TIME):
            if isinstance(command, OpenWebSocket):
                await self._open(command)
            elif self._socket is None or self._socket.closed:
                raise ConnectionResetError
            elif isinstance(command.data, str):
                await self._socket.send_str(command.data)
            elif command.is_ping:
                await self._socket.ping(command.data)
            else:
                await self._socket.send_bytes(command.data)

    async def _say_goodbye(self) -> None:
        if self._socket is not None:
            await self._socket.close()

    async def _open(self, command: OpenWebSocket) -> None:
        headers = {name.lower(): value for name, value in command.headers.items()}
        offered = headers.pop("sec-websocket-protocol", "").replace(",", " ").split()
        self._socket = await self._http.session.ws_connect(
            self._http.url(command.path),
            headers=headers,
            protocols=offered,
            max_msg_size=LARGEST_MESSAGE,
        )
        self._reader = asyncio.create_task(self._read(self._socket))

    async def _read(self, socket: "ClientWebSocketResponse[Any]") -> None:
        """Read until the end. aiohttp answers pings only while someone reads."""
        while (frame := await socket.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            pass
        if frame.type is WSMsgType.CLOSE:
            has_failed = frame.data in _SERVER_FAILURE_CODES
            self.report_end(f"{CLOSED}, with code {frame.data}" if has_failed else None)
        else:
            is_broken = frame.type is WSMsgType.ERROR
            self.report_end("the server sent a frame that cannot be read" if is_broken else CLOSED)
