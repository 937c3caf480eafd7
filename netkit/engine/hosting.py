"""Standing up a server, real or fake."""

from collections.abc import Sequence
from dataclasses import replace

from netkit.core.node import Node
from netkit.engine.runner import Runner
from netkit.errors import CannotRunError
from netkit.message import Endpoint
from netkit.net.system.interfaces import Interface, reachable_address
from netkit.net.transports import Address
from netkit.net.transports.sockets import SocketTransport
from netkit.protocol import SOCKETS, Protocol


class Host:
    """A node at an address of this machine, which hears its protocol's queries on the LAN."""

    def __init__(
        self,
        runner: Runner,
        protocol: Protocol,
        node: Node,
        address: Address,
        *,
        transport_class: str = SOCKETS,
        interfaces: Sequence[Interface] | None = None,
        overhears: bool = False,
        group: Endpoint | None = None,
    ) -> None:
        """With `overhears`, the node gets announcements even if the protocol has no query."""
        discovery = protocol.discovery
        groups = (group,) if group else discovery.addresses if discovery else ()
        shares_port = any(each.port == address.endpoint.port for each in groups)
        address = replace(address, shares_port=shares_port)
        self.transport = transport = runner.listen(transport_class, address, node)
        self.local = transport.local
        self.endpoint = Endpoint.of(reachable_address(self.local.host), self.local.port)
        """Where clients reach it."""
        self.interfaces: Sequence[Interface] = ()
        """Where it announces."""
        self.warnings: list[str] = []
        if discovery is not None and isinstance(transport, SocketTransport):
            transport.moved_groups = discovery.moved_to(group)
            if interfaces is not None:
                transport.interfaces = interfaces
            self.interfaces = transport.interfaces
            try:
                transport.join_groups(groups if overhears or discovery.query is not None else ())
            except CannotRunError as error:
                self.warnings.append(f"nothing sent to the group will be heard: {error}")
