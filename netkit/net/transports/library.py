"""A node whose commands are carried out by libraries, on the asyncio thread."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, Self, TypeVar

from netkit.core.commands import Close, Command
from netkit.core.node import Call, Event, Node
from netkit.errors import NegativeAnswerError, NetkitError
from netkit.message import NOWHERE, Endpoint
from netkit.net.failures import ServerError
from netkit.net.transports import Address, Report, Traffic, Transport, load_class
from netkit.net.transports.dialer import Dialer
from netkit.net.transports.loop import LoopThread
from netkit.net.transports.tls import tls_context

_CLOSING_TIME = 1.0

C = TypeVar("C", bound="LibraryClient")


class LibraryClient(ABC):
    """One carrier's client. It only sends, since replies are read from its Tap."""

    dialer: Dialer

    def __init__(self, transport: "LibraryTransport") -> None:
        self._transport = transport
        self._is_closing = False

    @abstractmethod
    async def do(self, command: Any) -> Any:
        """Return once it is sent, and answered if the carrier answers it."""

    async def close(self, seconds: float) -> None:
        """Close in good order, taking at most `seconds`."""
        self._is_closing = True

    def report_end(self, fault: str | None) -> None:
        """Tell the node that the server has ended the connection, and how if it broke."""
        if not self._is_closing:
            fault = self.dialer.failure.reason if fault and self.dialer.failure else fault
            self._transport.report_end(fault and f"{self.dialer.address.endpoint}: {fault}")


class LibraryTransport(Transport):
    def __init__(self, node: Node, address: Address, loop: LoopThread) -> None:
        super().__init__(node)
        self.address, self._loop = address, loop
        self._clients: dict[type[LibraryClient], Any] = {}
        self._dialers: list[Dialer] = []
        self._work: set[Future[Any]] = set()
        if address.is_tls:
            tls_context(address.tls, address.alpn)  # which checks the files

    @classmethod
    def connect(
        cls, address: Address, make_node: Callable[[Endpoint], Node], loop: Callable[[], Any]
    ) -> Self:
        return cls(make_node(NOWHERE), address, loop())

    @property
    def connect_seconds(self) -> float | None:
        return next((each.connect_seconds for each in self._dialers), None)

    def flush(self) -> list[Report]:
        events: list[Report] = []
        for action in self.node.take_actions():
            if isinstance(action, Call):
                self._start(action, lambda: None)
            elif isinstance(action, Event):
                events.append(action)
        return events

    def end(self) -> list[Report]:
        self._cancel()
        self._start(Call(Close()), super().end)
        return []

    def close(self) -> None:
        self._cancel()
        self._loop.start(self._close(is_abrupt=True)).result()

    def client(self, kind: type[C]) -> C:
        """The node's client of that kind. Only the asyncio thread calls this."""
        if kind not in self._clients:
            self._clients[kind] = kind(self)
        client: C = self._clients[kind]
        return client

    def dialer(self, address: Address) -> Dialer:
        self._dialers.append(Dialer(address, self._show))
        return self._dialers[-1]

    def report_end(self, fault: str | None) -> None:
        def notify() -> list[Report]:
            self.node.disconnected(time.perf_counter(), fault)
            return []

        self._loop.post(self, notify)

    def _show(self, traffic: Traffic) -> bool:
        return self._loop.post(self, lambda: [traffic])

    def _start(self, call: Call, then: Callable[[], object]) -> None:
        def complete(work: "Future[Any]") -> list[Report]:
            self._work.discard(work)
            try:
                call.result = None if work.cancelled() else work.result()
            except NetkitError as error:
                call.error = error
            call.is_done = True
            then()
            return []

        work = self._loop.start(self._do(call.command))
        self._work.add(work)
        call.cancel = work.cancel
        # Through the mailbox, so that the node has the answer's messages before the outcome.
        work.add_done_callback(lambda _: self._loop.post(self, partial(complete, work)))

    def _cancel(self) -> None:
        for work in self._work:
            work.cancel()

    async def _do(self, command: Command) -> Any:
        if isinstance(command, Close):
            return await self._close(is_abrupt=command.is_abrupt)
        client = self.client(load_class(command.client_class))
        try:
            return await client.do(command)
        except NegativeAnswerError as error:
            address, failure = client.dialer.address, client.dialer.failure
            if failure and address.is_guessed:
                raise NegativeAnswerError(
                    f"the broker at {failure}; name it with --broker"
                ) from None
            raise failure or ServerError(address.endpoint, str(error)) from None

    async def _close(self, *, is_abrupt: bool) -> None:
        clients, dialers = list(self._clients.values()), self._dialers
        self._clients, self._dialers = {}, []
        try:
            for dialer in dialers if is_abrupt else ():
                dialer.abort()
            # One that rides on another goes first.
            for client in reversed(clients):
                await client.close(0 if is_abrupt else _CLOSING_TIME)
            for dialer in dialers:
                await dialer.drain(_CLOSING_TIME / 4)
        finally:
            for dialer in dialers:
                dialer.abort()
