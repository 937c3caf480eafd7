"""A gRPC client on HTTP/2."""

import asyncio
from base64 import b64encode
from dataclasses import replace
from math import ceil
from urllib.parse import quote

from netkit import __version__
from netkit.core.commands import GrpcRequest
from netkit.errors import NegativeAnswerError
from netkit.net.transports.http2 import ClientConnection, ClientStream
from netkit.net.transports.library import LibraryClient, LibraryTransport
from netkit.wire.grpc import MEDIA_TYPE
from netkit.wire.grpc_status import GrpcStatus, implied, status_in, status_of_reset
from netkit.wire.http2_headers import status_code

_HANDSHAKE_TIME = 5.0
_LONGEST_TIMEOUT = 10**8 - 1  # in its unit


class GrpcClient(LibraryClient):
    def __init__(self, transport: LibraryTransport) -> None:
        super().__init__(transport)
        self.dialer = transport.dialer(replace(transport.address, alpn=("h2",)))
        self._connection: ClientConnection | None = None
        self._connecting = asyncio.Lock()
        self._open_calls: dict[int | None, tuple[ClientConnection, ClientStream]] = {}

    async def do(self, command: GrpcRequest) -> GrpcStatus | None:
        connection, stream = self._open_calls.pop(command.call, (None, None))
        try:
            async with asyncio.timeout(command.deadline):
                connection = connection or await self._connect()
                stream = stream or await connection.open_stream(self._headers(command))
                if not command.ends:
                    self._open_calls[command.call] = connection, stream
                was_over = stream.is_over
                await connection.send(stream, command.body, ends=command.ends)
                if not (command.waits or was_over):
                    return None
                await connection.end_of(stream)
        except (TimeoutError, asyncio.CancelledError) as error:
            if connection and stream:
                connection.cancel(stream)
            if isinstance(error, asyncio.CancelledError):
                raise
            return implied("DEADLINE_EXCEEDED", f"it did not end in {command.deadline:g} s")
        if stream.reset is not None:
            return status_of_reset(stream.reset, "server")
        return status_in(stream.headers, status_code(stream.headers))

    async def close(self, seconds: float) -> None:
        await super().close(seconds)
        if self._connection is not None:
            self._connection.close()

    async def _connect(self) -> ClientConnection:
        async with self._connecting:
            if self._connection is None or not self._connection.takes_streams:
                self._connection = await self.dialer.connect(ClientConnection())
            try:
                async with asyncio.timeout(_HANDSHAKE_TIME):
                    await self._connection.ready()
            except TimeoutError:
                self._connection.close()
                raise NegativeAnswerError(f"no HTTP/2 answer in {_HANDSHAKE_TIME:g} s") from None
            return self._connection

    def _headers(self, command: GrpcRequest) -> list[tuple[str, str]]:
        server = self.dialer.address
        headers = {
            ":method": command.method,
            ":scheme": "https" if server.is_tls else "http",
            ":path": quote(command.path, safe="/%"),
            ":authority": command.headers.get("host", server.authority),
            "content-type": MEDIA_TYPE,
            "te": "trailers",
            "user-agent": f"netkit/{__version__}",
            "grpc-accept-encoding": "gzip,deflate",
        }
        if command.deadline is not None:
            headers["grpc-timeout"] = _timeout_text(command.deadline)
        if server.username is not None:
            login = f"{server.username}:{server.password or ''}".encode()
            headers["authorization"] = f"Basic {b64encode(login).decode()}"
        return [(k, v) for k, v in (headers | dict(command.headers)).items() if k != "host"]


def _timeout_text(seconds: float) -> str:
    if seconds * 1000 < _LONGEST_TIMEOUT:
        return f"{ceil(seconds * 1000)}m"
    return f"{ceil(min(seconds, _LONGEST_TIMEOUT))}S"
