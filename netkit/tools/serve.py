"""Running a game's reference server, or a player in someone else's game."""

from collections.abc import Iterator
from contextlib import ExitStack

from netkit.core.node import Event
from netkit.engine.hosting import Host
from netkit.engine.locate import locate
from netkit.engine.runner import Monitor, Runner
from netkit.engine.target import (
    Access,
    Server,
    Target,
    parse_broker,
    parse_group,
    parse_target,
    url,
)
from netkit.errors import NegativeAnswerError, NetkitError, UsageError
from netkit.message import Endpoint, Message
from netkit.net.system.mosquitto import private_broker
from netkit.net.transports import Address
from netkit.protocol import Joinable, Servable


class Serving(ExitStack):
    def __init__(
        self,
        protocol: Servable,
        settings: object,
        local: Endpoint,
        *,
        join: str | None = None,
        broker: str | None = None,
        group: str | None = None,
    ) -> None:
        """`join` is a target or `any`. With no `broker`, a game that needs one gets its own."""
        super().__init__()
        self._protocol = protocol
        self.broker: Target | None = None
        own_group = parse_group(group, protocol)
        server = None if join is None else _server_to_join(join, protocol, local, own_group)
        service = protocol.service(settings) if join is None else None
        node = service.server if service else protocol.require(Joinable).guest(settings, server)
        with ExitStack() as stack:
            if protocol.needs_broker:
                self.broker = parse_broker(
                    broker or stack.enter_context(private_broker()), Access()
                )
            broker_address = Server.at(self.broker).address if self.broker else None
            self._runner = stack.enter_context(Runner())
            self.host = Host(
                self._runner,
                protocol,
                node,
                Address(local, broker=(lambda: broker_address) if broker_address else None),
                transport_class=protocol.server_transport_class,
                overhears=join is not None and server is None,
                group=own_group,
            )
            self.target = url(protocol, self.host.endpoint)
            for make_bot in service.bots if service else ():
                itself = Server.at(parse_target(self.target))
                self._runner.connect(itself, make_bot, None, hears_anyone=True)
            self.push(stack.pop_all())

    def run(self, duration: float, *, decodes: bool) -> Iterator[Event | Message]:
        """Yield what happens, then raise if the node failed."""
        transport = self.host.transport
        if decodes:
            self._runner.observe(transport, Monitor(self._protocol, transport.local.port))
        try:
            for report in self._runner.run(transport, duration=duration):
                yield from [report] if isinstance(report, Event) else report.messages
        except NetkitError:
            if not self._runner.poller.stop_requested:  # Ctrl-C reaches a private broker too
                raise
        if transport.node.failure is not None:
            raise NegativeAnswerError(transport.node.failure)


def _server_to_join(
    text: str, protocol: Servable, local: Endpoint, group: Endpoint | None
) -> Endpoint | None:
    if text.lower() == "any":
        return None
    target = parse_target(text if "://" in text else f"{protocol.name}://{text}")
    if target.protocol is not protocol:
        raise UsageError(f"{text} is not a {protocol.name} target")
    server = locate(target, group=group).endpoint
    if local.is_loopback and not server.is_loopback:
        raise UsageError(f"to play with {server}, open this player to the LAN: --bind 0.0.0.0")
    return server
