"""Listening to multicast and broadcast."""

import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from ipaddress import IPv4Address
from weakref import WeakValueDictionary

from netkit.errors import CannotRunError
from netkit.message import BROADCAST, Endpoint
from netkit.net.system.interfaces import Interface, usable_interfaces
from netkit.net.system.ports import is_free
from netkit.net.udp import Datagram, UdpSocket


class GroupListener(UdpSocket):
    """Hears one group on one interface, beside any game on this machine that does too.

    It binds the group's address, so it never takes a unicast datagram that was meant for such a
    game. Each interface has its own, since Linux lets one socket join only twenty groups.
    """

    def __init__(self, interface: Interface, group: Endpoint, address: str) -> None:
        super().__init__()
        self.interface = interface
        self.group = group
        self.share_port()
        self.report_arrival()
        self.bind(Endpoint.of(address if can_bind(address) else "0.0.0.0", group.port))
        if group.host == BROADCAST:
            return
        try:
            self.join(group.host, interface)
        except OSError as error:
            self.raw.close()
            reason = f"cannot join {group.host} on {interface.name}: {error.strerror}"
            raise CannotRunError(f"{reason}; choose others with --interface") from None

    def receive(self) -> Iterator[Datagram]:
        for datagram in super().receive():
            name = datagram.interface or self._arrival_interface(datagram.source)
            yield datagram._replace(interface=name)

    def _arrival_interface(self, source: Endpoint) -> str | None:
        """Windows does not say. It gives a socket only its own groups, but every broadcast."""
        if self.group.host != BROADCAST:
            return self.interface.name
        sender = IPv4Address(source.host)
        for interface in (self.interface, *self._all_interfaces):
            if any(sender in own.network for own in interface.addresses):
                return interface.name
        return None

    @cached_property
    def _all_interfaces(self) -> list[Interface]:
        return usable_interfaces()

    def receive_here(self) -> Iterator[Datagram]:
        """Yield what arrived on this interface. Linux also delivers what came by the others."""
        own = self.interface.name.partition(":")[0]  # eth0:1 is another address on eth0
        return (datagram for datagram in self.receive() if datagram.interface in (own, None))


_latest_listeners: WeakValueDictionary[Endpoint, GroupListener] = WeakValueDictionary()


def can_bind(group_address: str) -> bool:
    """Windows binds no group's address, and macOS not the all-hosts broadcast address."""
    return sys.platform != "win32" and (sys.platform, group_address) != ("darwin", BROADCAST)


def listeners_for(group: Endpoint, interfaces: Sequence[Interface]) -> Iterator[GroupListener]:
    is_ours = (latest := _latest_listeners.get(group)) is not None and latest.fileno() >= 0
    if group.host == BROADCAST and not (can_bind(BROADCAST) or is_ours or is_free(group.port)):
        raise CannotRunError(
            f"port {group.port} is in use, and on this system a listener for broadcasts"
            " could take that program's traffic; listen from another machine"
        )
    for interface in interfaces:
        addresses = {group.host}
        if group.host == BROADCAST and can_bind(BROADCAST):  # or else 0.0.0.0 hears them all
            addresses.update(interface.broadcast_addresses)
        for address in addresses:
            _latest_listeners[group] = listener = GroupListener(interface, group, address)
            yield listener
