"""Announcing a fake server."""

from collections import Counter
from collections.abc import Iterator, Sequence

from netkit.core.node import Event
from netkit.engine.hosting import Host
from netkit.errors import CannotRunError
from netkit.message import Endpoint
from netkit.net.poller import Poller
from netkit.net.system.interfaces import Interface
from netkit.net.transports.sockets import Traffic
from netkit.protocol import Protocol

_MAX_RESPONDERS = 1000


class Broadcast(Host):
    def __init__(
        self,
        protocol: Protocol,
        settings: object,
        interfaces: Sequence[Interface],
        interval: float | None,
        count: int | None,
    ) -> None:
        announcer = protocol.announcer(settings, interval, count)
        # Confined to loopback, it should not be reachable from anywhere else.
        host = "127.0.0.1" if all(each.is_loopback for each in interfaces) else "0.0.0.0"
        try:  # clients may answer to the usual port, whichever one the announcement came from
            super().__init__(
                protocol, announcer, Endpoint.of(host, protocol.default_port or 0), interfaces
            )
        except CannotRunError:
            super().__init__(protocol, announcer, Endpoint.of(host, 0), interfaces)
        self.sent: Counter[str] = Counter()
        self.responders: dict[Endpoint, None] = {}

    def announce(self, duration: float, poller: Poller) -> Iterator[Event]:
        for item in self.traffic(duration, poller):
            if isinstance(item, Traffic):
                if item.interface is not None:
                    self.sent[item.interface] += 1
                continue
            if item.kind == "response" and len(self.responders) < _MAX_RESPONDERS:
                self.responders[item.details["src"]] = None
            yield item
