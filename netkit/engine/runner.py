"""Running nodes on real transports and the real clock."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from netkit.capture.synthesis import Recorder
from netkit.capture.writer import CaptureWriter
from netkit.core.node import NEVER, Node
from netkit.core.session import Peer
from netkit.core.steps import Steps, Task
from netkit.engine.dispatch import Choice, Dispatcher
from netkit.engine.target import Server
from netkit.message import Message
from netkit.net.poller import Poller, Readable
from netkit.net.system.keyboard import Keyboard
from netkit.net.transports import Address, Report, Traffic, Transport, load_class
from netkit.protocol import Protocol
from netkit.registry import with_carriers

if TYPE_CHECKING:
    from netkit.net.transports.loop import LoopThread

GOODBYE_TIME = 2.0

T = TypeVar("T")
Reports = Iterator[tuple[Transport, Report]]


class Monitor:
    """Records and decodes live packets, with the code that reads captures."""

    def __init__(
        self,
        protocol: Protocol,
        server_port: int | None = None,
        writer: CaptureWriter | None = None,
        *,
        shows_secrets: bool = False,
        shows_upkeep: bool = False,
    ) -> None:
        choice = Choice(with_carriers([protocol]), shows_secrets=shows_secrets, is_certain=True)
        self._dispatcher = Dispatcher(replace(choice, shows_upkeep=shows_upkeep))
        if server_port is not None:
            self._dispatcher.note_server_port(server_port)
        self.recorder = Recorder(writer) if writer else None

    def feed(self, traffic: Traffic) -> Sequence[Message]:
        if self.recorder is not None:
            self.recorder.record(traffic.packet)
        return self._dispatcher.decode([traffic.packet])


class Runner(ExitStack):
    """The event loop of one command. Nodes are touched only by the thread that polls it."""

    def __init__(self, *, signals: bool = True) -> None:
        """With `signals`, Ctrl-C and its kin set `poller.stop_requested`."""
        super().__init__()
        self.poller = self.enter_context(Poller(signals=signals))
        self.ready: Sequence[Readable] = ()
        """What was ready in the latest poll."""
        self._monitors: dict[Transport, Monitor | None] = {}
        self._tasks: list[Task[Any]] = []
        self._loop: LoopThread | None = None
        self._loop_stack = self.enter_context(ExitStack())
        self.callback(self._close_all)

    def connect(
        self,
        server: Server,
        make_node: Callable[[Peer], Node],
        monitor: Monitor | None,
        *,
        hears_anyone: bool = False,
    ) -> Transport:
        """Add a client. With `hears_anyone`, its socket takes datagrams from any sender."""
        address = replace(server.address, hears_anyone=hears_anyone)
        transport: Transport = load_class(server.target.transport_class).connect(
            address, lambda local: make_node(server.peer(local)), self._loop_thread
        )
        self._monitors[transport] = monitor
        return transport

    def listen(self, transport_class: str, address: Address, node: Node) -> Transport:
        """Add a server."""
        transport: Transport = load_class(transport_class).listen(address, node, self._loop_thread)
        self._monitors[transport] = None
        return transport

    def observe(self, transport: Transport, monitor: Monitor) -> None:
        self._monitors[transport] = monitor

    def remove(self, transport: Transport) -> None:
        del self._monitors[transport]
        transport.close()

    def start(self, steps: Steps[T]) -> Task[T]:
        self._tasks.append(task := Task(steps))
        return task

    def poll(
        self, until: float, readable: Iterable[Readable] = (), writable: Sequence[Readable] = ()
    ) -> Reports:
        """Do what is due, wait for the next thing to happen but not past `until`, and handle it."""
        now = time.perf_counter()
        for transport in list(self._monitors):
            was_finished = transport.node.finished
            until = min(until, transport.advance(now))
            yield from self._observed(transport, transport.flush())
            if transport.node.finished and not was_finished:
                until = now
        if self._tasks:
            until = min(until, *[task.advance(now) for task in self._tasks])
            self._tasks = [task for task in self._tasks if not task.is_done]
        sources, loop = [*readable], self._loop
        for transport in self._monitors:
            sources += transport.sources
        self.ready = ready = self.poller.wait(
            [*sources, loop] if loop else sources, until, writable
        )
        for transport in self._monitors:
            yield from self._observed(transport, transport.read(ready))
        for transport, job in loop.collect() if loop else ():
            if transport in self._monitors:
                yield from self._observed(transport, job())

    def wait(
        self, readable: Iterable[Readable], until: float, writable: Sequence[Readable] = ()
    ) -> Sequence[Readable]:
        """Poll once for the sake of other sources, and return those that are ready."""
        for _ in self.poll(until, readable, writable):
            pass
        return self.ready

    def flush(self, transport: Transport) -> list[Report]:
        """Carry out a node's actions now."""
        reports = transport.flush()
        if self._monitors[transport] is None:
            return reports
        return [report for _, report in self._observed(transport, reports)]

    def run(
        self, lead: Transport, *, duration: float = NEVER, keyboard: Keyboard | None = None
    ) -> Generator[Report, None, None]:
        """Run until the lead's node finishes, and yield its traffic and events.

        On an interrupt, or after `duration`, the node is asked to stop and given a moment to.
        """
        node, end, is_stopping = lead.node, time.perf_counter() + duration, False
        try:
            while not node.finished and not (is_stopping and time.perf_counter() >= end):
                if not is_stopping and (self.poller.stop_requested or time.perf_counter() >= end):
                    is_stopping, end = True, time.perf_counter() + GOODBYE_TIME
                    node.stop(time.perf_counter())
                    continue
                reports = self.poll(end, [keyboard] if keyboard else ())
                yield from (report for transport, report in reports if transport is lead)
                for key in keyboard.read() if keyboard and keyboard in self.ready else ():
                    if key == "quit":
                        self.poller.request_stop()
                    else:
                        node.press(key, time.perf_counter())
        except GeneratorExit:  # the reader has gone, but the peer is still owed a goodbye
            node.stop(time.perf_counter())
            lead.flush()
            raise
        yield from (report for transport, report in self.end() if transport is lead)

    def end(self) -> Reports:
        """Close every connection in good order."""
        for transport in self._monitors:
            yield from self._observed(transport, transport.flush() + transport.end())
        deadline = time.perf_counter() + GOODBYE_TIME
        while any(each.is_open for each in self._monitors) and time.perf_counter() < deadline:
            yield from self.poll(deadline)

    def _observed(self, transport: Transport, reports: Iterable[Report]) -> Reports:
        monitor = self._monitors[transport]
        for report in reports:
            if monitor is not None and isinstance(report, Traffic):
                report.messages = monitor.feed(report)
                for message in () if report.is_stray else report.messages:
                    transport.node.on_message(message, is_incoming=not report.outgoing)
            yield transport, report

    def _loop_thread(self) -> "LoopThread":
        from netkit.net.transports.loop import LoopThread

        self._loop = self._loop or self._loop_stack.enter_context(LoopThread())
        return self._loop

    def _close_all(self) -> None:
        for transport in list(self._monitors):
            self.remove(transport)
