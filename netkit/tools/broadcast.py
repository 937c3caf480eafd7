"""Announcing a fake server."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from netkit.core.node import Event, Node
from netkit.engine.hosting import Host
from netkit.engine.runner import Runner
from netkit.errors import CannotRunError
from netkit.message import Endpoint
from netkit.net.system.interfaces import Interface
from netkit.net.transports import Address
from netkit.protocol import Protocol

_MAX_RESPONDERS = 1000


class Broadcast(ExitStack):
    def __init__(
        self, protocol: Protocol, announcer: Node, interfaces: Sequence[Interface]
    ) -> None:
        super().__init__()
        self._runner = self.enter_context(Runner())

        def host_on(port: int) -> Host:
            # Confined to loopback, it should not be reachable from anywhere else.
            address = "127.0.0.1" if all(each.is_loopback for each in interfaces) else "0.0.0.0"
            local = Address(Endpoint.of(address, port))
            return Host(self._runner, protocol, announcer, local, interfaces=interfaces)

        try:  # clients may answer to the usual port, whichever one the announcement came from
            self.host = host_on(protocol.default_port or 0)
        except CannotRunError:
            self.host = host_on(0)
        self.sent: Counter[str] = Counter()
        self.responders: dict[Endpoint, None] = {}

    def announce(self, duration: float) -> Iterator[Event]:
        for report in self._runner.run(self.host.transport, duration=duration):
            if isinstance(report, Event):
                if report.kind == "response" and len(self.responders) < _MAX_RESPONDERS:
                    self.responders[report.details["src"]] = None
                yield report
            elif report.interface is not None:
                self.sent[report.interface] += 1
