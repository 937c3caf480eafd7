"""Runs a Backend on real sockets and the real clock."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from aiohttp import web

from netkit.core.commands import HttpRequest, OpenMqtt, Publish
from netkit.core.node import NEVER, Event
from netkit.core.server import Backend, Emit
from netkit.errors import CannotRunError, NegativeAnswerError, NetkitError
from netkit.message import Endpoint, Packet
from netkit.net.addresses import endpoint_of
from netkit.net.failures import bind_failure
from netkit.net.poller import allow_open_files
from netkit.net.transports.dialer import Address, Dialer
from netkit.net.transports.loop import SILENT, LoopThread, clock
from netkit.net.transports.tap import Tap

if TYPE_CHECKING:
    from netkit.net.transports.mqtt import BrokerLine
    from netkit.net.transports.socketio_server import SocketIoServer

MAX_CONNECTIONS = 2000
MAX_BODY = 2**18

Report = Event | Packet | NetkitError


class _Doorkeeper(asyncio.Protocol):
    """Hands a new connection to aiohttp, which has no limit of its own, or else drops it."""

    def __init__(self, server: web.Server, show: Callable[[Packet], bool] | None) -> None:
        self._server, self._show = server, show

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if len(self._server.connections) >= MAX_CONNECTIONS:
            transport.close()
        else:
            handler: asyncio.Protocol = self._server()
            if self._show is not None:
                handler = Tap(handler, self._show, is_client=False)
            transport.set_protocol(handler)
            handler.connection_made(transport)


class Hosting:
    """The backend is touched only from the loop."""

    def __init__(self, backend: Backend, background: LoopThread[Report], *, shows: bool) -> None:
        self._backend, self._background, self._shows = backend, background, shows
        self._stack = AsyncExitStack()
        self._line: BrokerLine | None = None
        self._socketio: SocketIoServer | None = None
        self._alarm: asyncio.TimerHandle | None = None

    async def start(self, local: Endpoint, broker: Address | None) -> Endpoint:
        if broker is not None and self._backend.broker_login is not None:
            await self._join_broker(broker, self._backend.broker_login)
        app = web.Application(client_max_size=MAX_BODY)
        app.on_response_prepare.append(self._add_headers)
        if self._backend.has_socketio:
            from netkit.net.transports.socketio_server import SocketIoServer

            self._socketio = SocketIoServer(app, self._backend, self._settle)
        app.router.add_route("*", "/{path:.*}", self._answer)
        runner = web.AppRunner(app, access_log=None, logger=SILENT, shutdown_timeout=0.1)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        try:
            return await self._listen(runner, local)
        except OSError as error:
            raise bind_failure(local, error) from None

    async def stop(self) -> None:
        await self._stack.aclose()

    async def _listen(self, runner: web.AppRunner, local: Endpoint) -> Endpoint:
        server, show = runner.server, self._show if self._shows else None
        assert server is not None
        allow_open_files(2 * MAX_CONNECTIONS)
        listener = await asyncio.get_running_loop().create_server(
            lambda: _Doorkeeper(server, show), local.host, local.port
        )
        self._stack.callback(listener.close)
        return endpoint_of(listener.sockets[0].getsockname())

    async def _join_broker(self, broker: Address, login: OpenMqtt) -> None:
        from netkit.net.transports.mqtt import BrokerLine

        def on_message(topic: str, payload: bytes) -> None:
            self._settle(lambda now: self._backend.on_publish(topic, payload, now))

        def on_loss(_: str) -> None:
            self._background.post(CannotRunError(f"lost the broker at {broker.endpoint}"))

        login = replace(login, username=broker.username, password=broker.password)
        dialer, self._line = Dialer(broker, self._show), BrokerLine(login, on_loss, on_message)
        # Leaving with no goodbye has the broker send the will, which is how players find out.
        self._stack.callback(dialer.abort)
        try:
            await self._line.connect(dialer)
            for topic in self._backend.topics:
                await self._line.subscribe(topic, 0)
        except NegativeAnswerError as error:
            raise CannotRunError(f"cannot use the broker: {error}") from None

    def _show(self, packet: Packet) -> bool:
        return not self._shows or self._background.post(packet)

    async def _add_headers(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.setdefault("Access-Control-Allow-Origin", "*")
        response.headers.update(self._backend.headers)

    async def _answer(self, request: web.Request) -> web.Response:
        await self._background.room()
        headers = {name.lower(): value for name, value in request.headers.items()}
        if request.method == "OPTIONS":
            allowed = {"Access-Control-Allow-Methods": "*", "Access-Control-Allow-Headers": "*"}
            return web.Response(status=204, headers=allowed)
        asked = HttpRequest(request.method, request.raw_path, headers, await request.read())
        answer = self._backend.answer(asked, clock())
        self._settle(None)
        return web.Response(
            status=answer.status,
            body=answer.body,
            content_type=answer.content_type,
            charset="utf-8",
        )

    def _settle(self, change: Callable[[float], None] | None) -> None:
        """Make a change to the backend, and carry out what follows from it."""
        if change is not None:
            change(clock())
        due = self._backend.advance(clock())
        if self._alarm is not None:
            self._alarm.cancel()
        if due != NEVER:
            self._alarm = asyncio.get_running_loop().call_later(due - clock(), self._settle, None)
        for action in self._backend.take_actions():
            if isinstance(action, Event):
                self._background.post(action)
            elif isinstance(action, Emit) and self._socketio is not None:
                self._socketio.emit(action)
            elif isinstance(action, Publish) and self._line is not None:
                self._line.queue(action)
