"""A byte stream inside a WebSocket, for a library that expects a plain connection."""

import asyncio
from contextlib import suppress
from typing import Any

from aiohttp import ClientError, ClientWebSocketResponse, WSMsgType

from netkit.net.transports import Address
from netkit.net.transports.http import HANDSHAKE_TIME, HttpClient, explaining_errors
from netkit.net.transports.library import LibraryTransport
from netkit.net.transports.websocket import LARGEST_MESSAGE


class WebSocketTunnel:
    def __init__(self, transport: LibraryTransport, address: Address, subprotocol: str) -> None:
        self._http = HttpClient(transport, address)
        self._http.session.headers.pop("Authorization", None)  # the login is the library's
        self.dialer = self._http.dialer
        self._path, self._subprotocol = address.websocket_path or "/", subprotocol
        self._work: list[asyncio.Task[None]] = []

    async def connect(self, library: asyncio.Protocol) -> None:
        async with explaining_errors(HANDSHAKE_TIME):
            socket = await self._http.session.ws_connect(
                self._http.url(self._path),
                protocols=[self._subprotocol],
                max_msg_size=LARGEST_MESSAGE,
            )
        writer = _FrameWriter()
        library.connection_made(writer)
        self._work += map(asyncio.create_task, (writer.send_on(socket), _read(socket, library)))

    async def finish(self, seconds: float) -> None:
        """Give what the library wrote that long to leave, and then close."""
        try:
            if self._work:
                await asyncio.wait(self._work, timeout=seconds)
        finally:
            for task in self._work:
                task.cancel()
            await self._http.close(seconds)


class _FrameWriter(asyncio.Transport):
    """The library's transport. A write cannot wait, so it is queued."""

    def __init__(self) -> None:
        super().__init__()
        self._unsent: asyncio.Queue[bytes | None] = asyncio.Queue()

    def write(self, data: Any) -> None:
        self._unsent.put_nowait(bytes(data))

    def close(self) -> None:
        self._unsent.put_nowait(None)

    async def send_on(self, socket: "ClientWebSocketResponse[Any]") -> None:
        with suppress(ClientError, OSError):  # of which the reader learns too
            while (data := await self._unsent.get()) is not None:
                await socket.send_bytes(data)
            await socket.close()


async def _read(socket: "ClientWebSocketResponse[Any]", library: asyncio.Protocol) -> None:
    while (frame := await socket.receive()).type is WSMsgType.BINARY:
        library.data_received(frame.data)
    library.connection_lost(None)
