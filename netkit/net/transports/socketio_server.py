"""python-socketio, made to answer as the JavaScript server does where clients can tell."""

import asyncio
from collections.abc import Callable
from typing import Any

import socketio
from aiohttp import web

from netkit.core.commands import Emit
from netkit.core.server import HttpServer
from netkit.net.transports.loop import SILENT
from netkit.net.transports.socketio import allow_large_polls

MAX_SESSIONS = 1000

_LARGEST_MESSAGE = 2**18
_LONGEST_BACKLOG = 4096
_REFUSALS = ("Transport unknown", "Session ID unknown", "Bad handshake method")


class SocketIoServer:
    def __init__(
        self,
        app: web.Application,
        node: HttpServer,
        apply: Callable[[Callable[[float], None]], object],
    ) -> None:
        self._node, self._apply = node, apply
        allow_large_polls()
        self._server = server = socketio.AsyncServer(
            async_mode="aiohttp",
            async_handlers=False,
            namespaces="*",
            cors_allowed_origins="*",
            ping_interval=25,
            ping_timeout=5,
            max_http_buffer_size=_LARGEST_MESSAGE,
            logger=SILENT,
            engineio_logger=SILENT,
        )
        server.on("connect", self._admit)
        server.on("connect", self._refuse, namespace="*")
        server.on("disconnect", self._on_departure)
        server.on("*", self._on_event)
        app.router.add_route("*", "/socket.io/", self._handle)
        self._outbox: asyncio.Queue[Emit] = asyncio.Queue()
        self._sender = asyncio.create_task(self._send_in_order())

    def emit(self, emit: Emit) -> None:
        self._outbox.put_nowait(emit)

    async def _send_in_order(self) -> None:
        while True:
            emit = await self._outbox.get()
            to = emit.to
            session = self._server.eio.sockets.get(self._server.manager.eio_sid_from_sid(to, "/"))
            if session is not None and session.queue.qsize() > _LONGEST_BACKLOG:
                await session.close(wait=False, abort=True)  # it has stopped reading
            elif session is not None:
                await self._server.emit(emit.event, emit.argument, to=to)
            self._outbox.task_done()

    def _admit(self, *_: Any) -> None:
        """Admit a client to the main namespace, which would otherwise fall to `_refuse`."""

    def _refuse(self, *_: Any) -> None:
        raise socketio.exceptions.ConnectionRefusedError("Invalid namespace")

    def _on_departure(self, sender: str, *_: Any) -> None:
        self._apply(lambda now: self._node.on_departure(sender, now))

    async def _on_event(self, event: Any, sender: str, *arguments: Any) -> Any:
        self._apply(lambda now: self._node.on_event(sender, str(event), arguments, now))
        if self._outbox.qsize() > _LONGEST_BACKLOG // 4:
            await self._outbox.join()
        return self._server.not_handled  # so that nothing is acknowledged

    async def _handle(self, request: web.Request) -> Any:
        query, sessions = request.query, self._server.eio.sockets
        flaws = (
            query.get("transport") not in ("polling", "websocket"),
            "sid" in query and query["sid"] not in sessions,
            "sid" not in query and request.method != "GET",
        )
        if request.method != "OPTIONS" and any(flaws):
            code = flaws.index(True)
            return web.json_response({"code": code, "message": _REFUSALS[code]}, status=400)
        if "sid" not in query and len(sessions) >= MAX_SESSIONS:
            return web.Response(status=503, text=f"the limit of {MAX_SESSIONS} sessions is reached")
        if query.get("EIO") != "4" and "upgrade" not in request.headers:
            request = request.clone(rel_url=request.rel_url.update_query(EIO="4"))
        try:
            response = await self._server.handle_request(request)
        except Exception:
            await self._end_session_of(request)
            raise
        if request.method == "POST" and response.status == 200:
            response.body = b"ok"
        return response

    async def _end_session_of(self, request: web.Request) -> None:
        """End the session of a WebSocket that a bad frame has ended, which Engine.IO would keep."""
        opened = (s for s, env in self._server.environ.items() if env["aiohttp.request"] is request)
        session = self._server.eio.sockets.pop(request.query.get("sid") or next(opened, None), None)
        if session is not None:
            await session.close(wait=False, abort=True)
            session.queue.put_nowait(None)  # which ends its writer
