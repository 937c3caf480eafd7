"""Standing up a web game's reference server."""

from collections.abc import Iterator
from contextlib import ExitStack
from time import monotonic
from typing import Self

from netkit.carriers.protocol import WebProtocol
from netkit.core.node import Event
from netkit.engine.dispatch import Choice, Dispatcher
from netkit.engine.target import Target, url
from netkit.errors import NetkitError
from netkit.message import Endpoint, Message, Packet
from netkit.net.poller import Poller
from netkit.net.system.interfaces import reachable_address
from netkit.net.system.mosquitto import private_broker
from netkit.net.transports.dialer import Address
from netkit.net.transports.http_server import Hosting, Report
from netkit.net.transports.loop import LoopThread
from netkit.registry import with_carriers
from netkit.tools.web.stage import address_of


class WebHost(ExitStack):
    def __init__(
        self,
        protocol: WebProtocol,
        settings: object,
        local: Endpoint,
        broker: Target | None,
        *,
        shows: bool,
    ) -> None:
        super().__init__()
        self._protocol, self._settings, self._shows = protocol, settings, shows
        self.local, self._broker = local, address_of(broker) if broker else None
        self.broker_url = str(broker) if broker else None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._protocol.needs_broker and self._broker is None:
                self._broker = Address(stack.enter_context(private_broker()))
                self.broker_url = f"mqtt://{self._broker.endpoint}"
            self._background: LoopThread[Report] = stack.enter_context(LoopThread())
            hosting = Hosting(
                self._protocol.backend(self._settings), self._background, shows=self._shows
            )
            stack.callback(lambda: self._background.start(hosting.stop()).result())
            self.local = self._background.start(hosting.start(self.local, self._broker)).result()
            self.push(stack.pop_all())
        return self

    @property
    def target(self) -> str:
        return url(self._protocol, Endpoint.of(reachable_address(self.local.host), self.local.port))

    def run(self, duration: float, poller: Poller) -> Iterator[Event | Message]:
        dispatcher = Dispatcher(Choice(with_carriers([self._protocol])))
        dispatcher.note_server_port(self.local.port)
        end = monotonic() + duration
        while not poller.stop_requested and monotonic() < end:
            poller.wait([self._background], end)
            for report in self._background.collect():
                if isinstance(report, NetkitError):
                    if not poller.stop_requested:  # Ctrl-C reaches a private broker too
                        raise report
                elif isinstance(report, Packet):
                    yield from dispatcher.decode([report])
                else:
                    yield report
