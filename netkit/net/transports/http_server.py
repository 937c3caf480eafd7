"""An HttpServer node behind aiohttp, with its Socket.IO and its broker."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from typing import Any, Self

from aiohttp import web

from netkit.core.commands import Command, Emit, HttpRequest, HttpResponse, Publish, Subscribe
from netkit.core.node import Call, Event, Node
from netkit.core.server import HttpServer
from netkit.errors import CannotRunError, NegativeAnswerError
from netkit.message import Endpoint
from netkit.net.addresses import endpoint_of
from netkit.net.clock import EPOCH_OFFSET, clock
from netkit.net.failures import bind_failure
from netkit.net.poller import allow_open_files
from netkit.net.transports import Address, Report, Traffic, Transport
from netkit.net.transports.dialer import Dialer
from netkit.net.transports.loop import SILENT, LoopThread
from netkit.net.transports.tap import Tap

MAX_CONNECTIONS = 2000
MAX_BODY = 2**18


class _ConnectionLimit(asyncio.Protocol):
    """Hands a new connection to aiohttp, which has no limit of its own, or else drops it."""

    def __init__(self, server: web.Server, show: Callable[[Traffic], bool]) -> None:
        self._server, self._show = server, show

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if len(self._server.connections) >= MAX_CONNECTIONS:
            transport.close()
        else:
            transport.set_protocol(tap := Tap(self._server(), self._show, is_client=False))
            tap.connection_made(transport)


class HttpServerTransport(Transport):
    node: HttpServer

    def __init__(self, node: Node, loop: LoopThread) -> None:
        super().__init__(node)
        self._loop = loop
        self._stack = AsyncExitStack()
        self._senders: dict[type[Command], Callable[[Any], object]] = {}

    @classmethod
    def listen(cls, address: Address, node: Node, loop: Callable[[], Any]) -> Self:
        transport = cls(node, loop())
        try:
            transport.local = transport._loop.start(transport._start(address)).result()
        except BaseException:
            transport.close()
            raise
        return transport

    def advance(self, now: float) -> float:
        return self.node.advance(now + EPOCH_OFFSET) - EPOCH_OFFSET

    def flush(self) -> list[Report]:
        actions = self.node.take_actions()
        if commands := [each.command for each in actions if isinstance(each, Call)]:
            self._loop.loop.call_soon_threadsafe(self._send, commands)
        return [each for each in actions if isinstance(each, Event)]

    def close(self) -> None:
        self._loop.start(self._stack.aclose()).result()

    async def _start(self, address: Address) -> Endpoint:
        if address.broker is not None:
            await self._join_broker(address.broker())
        app = web.Application(client_max_size=MAX_BODY)
        app.on_response_prepare.append(self._add_headers)
        if self.node.has_socketio:
            from netkit.net.transports.socketio_server import SocketIoServer

            self._senders[Emit] = SocketIoServer(app, self.node, self._apply).emit
        app.router.add_route("*", "/{path:.*}", self._answer)
        runner = web.AppRunner(app, access_log=None, logger=SILENT, shutdown_timeout=0.1)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        server, local = runner.server, address.endpoint
        assert server is not None
        allow_open_files(2 * MAX_CONNECTIONS)
        try:
            listener = await self._loop.loop.create_server(
                lambda: _ConnectionLimit(server, self._show), local.host, local.port
            )
        except OSError as error:
            raise bind_failure(local, error) from None
        self._stack.callback(listener.close)
        return endpoint_of(listener.sockets[0].getsockname())

    async def _join_broker(self, broker: Address) -> None:
        from netkit.net.transports.mqtt import BrokerConnection

        def on_message(topic: str, payload: bytes) -> None:
            self._apply(lambda now: self.node.on_publish(topic, payload, now))

        def fail(_: float) -> None:
            raise CannotRunError(f"lost the broker at {broker.endpoint}")

        dialer, login = Dialer(broker, self._show), self.node.broker_login
        connection = BrokerConnection(dialer, login, lambda _: self._apply(fail), on_message)
        self._senders[Publish] = connection.queue
        # Leaving with no goodbye has the broker send the will, which is how players find out.
        self._stack.callback(dialer.abort)
        try:
            await connection.connect()
            for topic in self.node.topics:
                await connection.do(Subscribe(topic, 0))
        except NegativeAnswerError as error:
            raise CannotRunError(f"cannot use the broker: {error}") from None

    async def _add_headers(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.setdefault("Access-Control-Allow-Origin", "*")
        response.headers.update(self.node.headers)

    async def _answer(self, request: web.Request) -> web.Response:
        headers = {name.lower(): value for name, value in request.headers.items()}
        if request.method == "OPTIONS":
            allowed = {"Access-Control-Allow-Methods": "*", "Access-Control-Allow-Headers": "*"}
            return web.Response(status=204, headers=allowed)
        asked = HttpRequest(request.method, request.raw_path, headers, await request.read())
        answer: HttpResponse = await asyncio.wrap_future(
            self._apply(lambda now: self.node.answer(asked, now))
        )
        return web.Response(
            status=answer.status,
            body=answer.body,
            content_type=answer.content_type,
            charset="utf-8",
        )

    def _apply(self, change: Callable[[float], Any]) -> "Future[Any]":
        """Have the runner's thread make a change to the node, and carry out what follows."""
        outcome: Future[Any] = Future()
        outcome.set_running_or_notify_cancel()

        def job() -> list[Report]:
            result = change(clock())
            self.node.advance(clock())
            reports = self.flush()
            outcome.set_result(result)
            return reports

        self._loop.post(self, job)
        return outcome

    def _send(self, commands: list[Command]) -> None:
        for command in commands:
            self._senders[type(command)](command)

    def _show(self, traffic: Traffic) -> bool:
        return self._loop.post(self, lambda: [traffic])
