"""Runs a Backend on real sockets and the real clock."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from aiohttp import web

from netkit.backend import Backend, Emit
from netkit.calls import OpenMqtt, Publish, Request
from netkit.errors import CannotRunError, NegativeAnswerError, NetkitError
from netkit.message import Endpoint, Packet
from netkit.net.addresses import endpoint_of
from netkit.net.failures import bind_failure
from netkit.net.waiting import allow_open_files
from netkit.net.web.loop import SILENT, Background, clock
from netkit.net.web.tap import MAX_CONNECTIONS, Address, Tap
from netkit.node import NEVER, Event

if TYPE_CHECKING:
    from netkit.net.web.mqtt import BrokerLine
    from netkit.net.web.socketio_server import SocketIoServer

MAX_BODY = 2**18

Report = Event | Packet | NetkitError


class _Doorkeeper(asyncio.Protocol):
    """Hands a new connection to aiohttp, which has no limit of its own, or else drops it."""

    def __init__(self, server: web.Server) -> None:
        self._server = server

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if len(self._server.connections) >= MAX_CONNECTIONS:
            transport.close()
        else:
            transport.set_protocol(handler := self._server())
            handler.connection_made(transport)


class Hosting:
    """The backend is touched only from the loop."""

    def __init__(self, backend: Backend, background: Background[Report], *, shows: bool) -> None:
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
            from netkit.net.web.socketio_server import SocketIoServer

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
        host, port = ("127.0.0.1", 0) if self._shows else (local.host, local.port)
        server = runner.server
        assert server is not None
        allow_open_files(4 * MAX_CONNECTIONS)  # through the tap, a connection takes three
        listener = await asyncio.get_running_loop().create_server(
            lambda: _Doorkeeper(server), host, port
        )
        self._stack.callback(listener.close)
        bound = endpoint_of(listener.sockets[0].getsockname())
        if not self._shows:
            return bound
        tap = Tap(Address(bound), self._show, serves=True)
        self._stack.callback(tap.cut)
        return await tap.open(local.host, local.port)

    async def _join_broker(self, broker: Address, login: OpenMqtt) -> None:
        from netkit.net.web.mqtt import BrokerLine

        loop = asyncio.get_running_loop()

        async def deliver(topic: str, payload: bytes) -> None:
            self._settle(lambda now: self._backend.on_publish(topic, payload, now))

        def on_message(topic: str, payload: bytes) -> None:
            # Waiting here leaves a flood queued at the broker, and not in this process.
            asyncio.run_coroutine_threadsafe(deliver(topic, payload), loop).result()

        def on_loss() -> None:
            self._background.post(CannotRunError(f"lost the broker at {broker.endpoint}"))

        login = replace(login, username=broker.username, password=broker.password)
        tap, line = Tap(broker, self._show), BrokerLine(login, on_message, on_loss)
        self._line = line
        # Leaving with no goodbye has the broker send the will, which is how players find out.
        self._stack.push_async_callback(asyncio.to_thread, line.close)
        self._stack.callback(tap.cut)
        try:
            await asyncio.to_thread(line.connect, await tap.open())
            for topic in self._backend.topics:
                await asyncio.to_thread(line.subscribe, topic, 0)
        except NegativeAnswerError as error:
            raise CannotRunError(f"cannot use the broker: {tap.failure or error}") from None

    async def _show(self, packet: Packet) -> None:
        if self._shows:
            self._background.post(packet)
            await self._background.room()

    async def _add_headers(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.setdefault("Access-Control-Allow-Origin", "*")
        response.headers.update(self._backend.headers)

    async def _answer(self, request: web.Request) -> web.Response:
        await self._background.room()
        headers = {name.lower(): value for name, value in request.headers.items()}
        if request.method == "OPTIONS":
            allowed = {"Access-Control-Allow-Methods": "*", "Access-Control-Allow-Headers": "*"}
            return web.Response(status=204, headers=allowed)
        asked = Request(request.method, request.raw_path, headers, await request.read())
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
