"""Live callers of one server, and their traffic as messages."""

import socket
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from typing import Any

from netkit.capture.synthesis import Recorder
from netkit.capture.writer import CaptureWriter
from netkit.carriers.caller import Caller, Stage
from netkit.carriers.messages import CarrierMessage
from netkit.carriers.replay import carrier_of
from netkit.core import commands
from netkit.core.node import NEVER
from netkit.engine.dispatch import Choice, Dispatcher
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError
from netkit.message import Endpoint, Message, Packet
from netkit.net.failures import UnreachableError
from netkit.net.transports.dialer import Address, tls_context
from netkit.net.transports.library import Agent
from netkit.net.transports.loop import LoopThread, clock

_GLANCE = 0.1
_LASTING = (
    commands.OpenWebSocket,
    commands.OpenEngineIo,
    commands.OpenMqtt,
    commands.Publish,
    commands.Subscribe,
)
_INVITING = (commands.OpenWebSocket, commands.OpenEngineIo, commands.Subscribe, commands.PingBroker)


def address_of(target: Target, family: int = socket.AF_UNSPEC) -> Address:
    assert target.port is not None
    access = target.access
    tls = tls_context(access.ca_file, verifies=not access.insecure) if target.is_tls else None
    endpoint = Endpoint.of(target.address(family), target.port)
    return Address(endpoint, target.host, tls, target.username, target.password)


class LiveStage(Stage, ExitStack):
    """Messages are decoded only while someone waits, and on that thread."""

    def __init__(
        self,
        target: Target,
        *,
        writer: CaptureWriter | None = None,
        shows_secrets: bool = False,
        patience: float = NEVER,
        family: int = socket.AF_UNSPEC,
    ) -> None:
        super().__init__()
        self.target, self.server = target, address_of(target, family)
        self.listener: Callable[[LiveCaller, Message], object] = lambda *_: None
        self.is_called_off: Callable[[], bool] = lambda: False
        self.bytes_received = 0
        self._patience = patience
        self._broker = cache(lambda: address_of(target.broker, family))
        self._dispatcher = Dispatcher(Choice(target.protocols, shows_secrets=shows_secrets))
        self._dispatcher.note_server_port(self.server.endpoint.port)
        self.recorder = Recorder(writer) if writer else None
        self._frame_count = 0
        self.background: LoopThread[tuple[LiveCaller, Packet]] = self.enter_context(LoopThread())
        self._callers: set[LiveCaller] = set()
        self.callback(self.hang_up)

    @property
    def now(self) -> float:
        return clock()

    def caller(self) -> "LiveCaller":
        def show(packet: Packet) -> bool:
            return self.background.post((caller, packet))

        caller = LiveCaller(self, Agent(self.server, self._broker, show))
        return caller

    def wait(self, seconds: float, until: Callable[[], object] | None = None) -> None:
        end = clock() + seconds
        self.pump(0)
        while not (until and until()) and (left := end - clock()) > 0 and not self.is_called_off():
            self.pump(min(left, _GLANCE))

    def pump(self, seconds: float) -> None:
        for caller, packet in self.background.collect(seconds):
            packet.frame = self._frame_count = self._frame_count + 1
            if self.recorder is not None:
                self.recorder.record(packet)
            is_incoming = packet.stream is not None and not packet.stream.from_client
            self.bytes_received += len(packet.payload) * is_incoming
            for message in self._dispatcher.decode([packet]):
                if is_incoming:
                    caller.inbox.append(message)
                    caller.was_dismissed |= _is_dismissal(message)
                self.listener(caller, message)

    def begin(self, caller: "LiveCaller", call: commands.Command) -> "Future[Any]":
        (self._callers.discard if isinstance(call, commands.Close) else self._callers.add)(caller)
        return self.background.start(caller.agent.do(call))

    def finish(self, work: "Future[Any]") -> Any:
        self.wait(self._patience, work.done)
        if not work.done():
            work.cancel()
            raise NegativeAnswerError(f"{self.server.endpoint}: no answer")
        self.pump(0)
        try:
            return work.result()
        except UnreachableError as error:
            if error.peer != self.server.endpoint and self.target.access.broker is None:
                raise NegativeAnswerError(f"the broker at {error}; name it with --broker") from None
            raise

    def hang_up(self) -> None:
        self.is_called_off = lambda: False
        goodbyes = [self.begin(each, commands.Close()) for each in list(self._callers)]
        with suppress(NegativeAnswerError):
            for goodbye in goodbyes:
                self.finish(goodbye)


class LiveCaller(Caller):
    def __init__(self, stage: LiveStage, agent: Agent) -> None:
        super().__init__()
        self._stage, self.agent = stage, agent
        self.has_invited_news = self.was_dismissed = False

    @property
    def loss(self) -> str | None:
        """How a lasting connection broke. A server that said goodbye did not break it."""
        return None if self.was_dismissed else self.agent.loss

    def do(self, call: commands.Command) -> None:
        self._stage.finish(self._stage.begin(self, call))
        self.has_begun |= isinstance(call, _LASTING)
        self.has_invited_news |= isinstance(call, _INVITING)
        if isinstance(call, commands.Close):
            self.has_begun = self.has_invited_news = False
            self.socket_ids.clear()

    def ask(self, request: commands.HttpRequest) -> commands.HttpResponse:
        work = self._stage.begin(self, replace(request, wants_body=True))
        response: commands.HttpResponse = self._stage.finish(work)
        return response

    def wait(self, seconds: float, until: Callable[[], object] | None = None) -> None:
        self._stage.wait(seconds, until)


def _is_dismissal(message: Message) -> bool:
    base = carrier_of(message) if isinstance(message, CarrierMessage) else message
    return (base.protocol, base.type) == ("socketio", "disconnect")
