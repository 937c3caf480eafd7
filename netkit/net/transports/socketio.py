"""A Socket.IO client, through python-engineio and python-socketio."""

from dataclasses import replace
from typing import Any

import engineio
from socketio.packet import Packet

from netkit.core.commands import OpenEngineIo, SocketIoPacket
from netkit.errors import NegativeAnswerError
from netkit.net.failures import CLOSED
from netkit.net.transports.http import HANDSHAKE_TIME, OverHttpClient, explaining_errors
from netkit.net.transports.loop import SILENT

_PACKET_TYPES = {"connect": 0, "disconnect": 1, "event": 2, "ack": 3}


def allow_large_polls() -> None:
    """Raise python-engineio's global limit of 16 packets in a poll, which real peers pass."""
    engineio.payload.Payload.max_decode_packets = 4096


class SocketIoClient(OverHttpClient):
    _session: Any = None

    async def do(self, command: OpenEngineIo | SocketIoPacket) -> None:
        async with explaining_errors(HANDSHAKE_TIME):
            await (
                self._open(command) if isinstance(command, OpenEngineIo) else self._emit(command)
            )

    async def _say_goodbye(self) -> None:
        if self._session is not None and self._session.read_loop_task is not None:
            await self._session.disconnect()

    async def _open(self, command: OpenEngineIo) -> None:
        allow_large_polls()
        route, mark, query = command.path.partition("?")
        first, *rest = command.transports
        self._session = engineio.AsyncClient(
            http_session=self._http.session, handle_sigint=False, logger=SILENT
        )
        self._session.on("disconnect", lambda *_: self.report_end(CLOSED))
        try:
            await self._session.connect(
                self._http.origin + mark + query, dict(command.headers), [first, *rest], route
            )
        except (engineio.exceptions.ConnectionError, LookupError, TypeError, ValueError) as error:
            was_refused = len(error.args) > 1  # by a status, as opposed to in another revision
            if not (rest and (was_refused or first == "websocket")):
                raise NegativeAnswerError(
                    f"{route} opens no Engine.IO 4 session by {first}"
                ) from None
            await self._open(replace(command, transports=rest))

    async def _emit(self, command: SocketIoPacket) -> None:
        if self._session is None or self._session.state != "connected":
            raise ConnectionResetError
        kind = _PACKET_TYPES[command.type]
        parts = Packet(kind, command.data, command.namespace, command.ack_id).encode()
        for part in parts if isinstance(parts, list) else [parts]:
            await self._session.send(part)
        await self._session.queue.join()
