"""One run of the proxy."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from netkit.core.node import NEVER
from netkit.engine.dispatch import Choice, choose
from netkit.engine.target import Target
from netkit.errors import UsageError
from netkit.message import Endpoint
from netkit.net.poller import Poller
from netkit.net.system.interfaces import is_own, reachable_address
from netkit.net.udp import UdpSocket
from netkit.protocol import Protocol
from netkit.tools.proxy.announcements import AnnouncementRelay
from netkit.tools.proxy.inspector import Inspector
from netkit.tools.proxy.relay import Relay
from netkit.tools.proxy.tcp import TcpRelay
from netkit.tools.proxy.udp import UdpRelay


def choice_for(
    target: Target, port: int, requests: Sequence[str], profile: Protocol | None, *, show_all: bool
) -> Choice:
    """A datagram is read as its target's game, flaws and all. A stream tells what it carries."""
    name = target.protocol.name
    if not requests and name != "raw" and (profile or target.transport == "udp"):
        return choose([name, f"{name}:{port}"], profile)
    return choose(requests, profile, rest_as_raw=show_all or not requests)


class Proxy(ExitStack):
    def __init__(
        self, target: Target, server: Endpoint, local: Endpoint, tap: Inspector, *, announces: bool
    ) -> None:
        super().__init__()
        self._tap = tap
        self._relay: Relay
        self._due = -NEVER
        front = None
        _refuse_loop(local, server)
        if target.transport == "tcp":
            self._relay = TcpRelay(local, server, tap)
        else:
            UdpSocket.address_facing(server)  # so that having no route is known at once
            groups = target.protocol.discovery.addresses if target.protocol.discovery else ()
            is_shared = any(group.port == local.port for group in groups)
            front = self.enter_context(UdpSocket.bound(local, beside_listeners=is_shared))
            self._relay = UdpRelay(front, server, tap)
        self.callback(self._relay.close)
        self.local = self._relay.local
        _refuse_loop(self.local, server)  # a free port may be that of a server yet to start
        host = reachable_address(local.host)
        self.url = replace(target, host=host).url(Endpoint.of(host, self.local.port))
        self.herald = None
        if announces:
            mouth = front or self.enter_context(UdpSocket.bound(Endpoint.of(local.host, 0)))
            self.herald = self.enter_context(
                AnnouncementRelay(target.protocol, server, mouth, self.local.port, tap.warn)
            )

    def run(self, poller: Poller, seconds: float) -> None:
        """For that long, but at least one turn."""
        relay, herald, end = self._relay, self.herald, time.monotonic() + seconds
        while True:
            readers = [*relay.readers(), *herald.sockets] if herald else relay.readers()
            ready = poller.wait(readers, min(end, self._due), relay.writers())
            self._due = min(relay.handle(ready), herald.handle(ready) if herald else NEVER)
            self._tap.save()
            if time.monotonic() >= end:
                return


def _refuse_loop(local: Endpoint, server: Endpoint) -> None:
    is_everywhere = local.host == ("::" if server.is_ipv6 else "0.0.0.0")
    if local.port == server.port and (
        local == server or (is_everywhere and (server.is_loopback or is_own(server)))
    ):
        raise UsageError(f"{server} would be the proxy itself; give --listen another port")
