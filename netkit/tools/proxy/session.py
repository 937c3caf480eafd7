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
        self,
        target: Target,
        server: Endpoint,
        local: Endpoint,
        inspector: Inspector,
        *,
        announces: bool,
    ) -> None:
        super().__init__()
        self._inspector = inspector
        self._relay: Relay
        self._due = -NEVER
        listen_socket = None
        _refuse_loop(local, server)
        if target.transport == "tcp":
            self._relay = TcpRelay(local, server, inspector)
        else:
            UdpSocket.address_facing(server)  # so that having no route is known at once
            groups = target.protocol.discovery.addresses if target.protocol.discovery else ()
            is_shared = any(group.port == local.port for group in groups)
            listen_socket = self.enter_context(UdpSocket.bound(local, beside_listeners=is_shared))
            self._relay = UdpRelay(listen_socket, server, inspector)
        self.callback(self._relay.close)
        self.local = self._relay.local
        _refuse_loop(self.local, server)  # a free port may be that of a server yet to start
        host = reachable_address(local.host)
        self.url = replace(target, host=host).url(Endpoint.of(host, self.local.port))
        self.announcer = None
        if announces:
            listen_socket = listen_socket or self.enter_context(
                UdpSocket.bound(Endpoint.of(local.host, 0))
            )
            self.announcer = self.enter_context(
                AnnouncementRelay(
                    target.protocol, server, listen_socket, self.local.port, inspector.warn
                )
            )

    def run(self, poller: Poller, seconds: float) -> None:
        """For that long, but at least one turn."""
        relay, announcer, end = self._relay, self.announcer, time.monotonic() + seconds
        while True:
            readers = [*relay.readers(), *announcer.sockets] if announcer else relay.readers()
            ready = poller.wait(readers, min(end, self._due), relay.writers())
            self._due = min(relay.handle(ready), announcer.handle(ready) if announcer else NEVER)
            self._inspector.save()
            if time.monotonic() >= end:
                return


def _refuse_loop(local: Endpoint, server: Endpoint) -> None:
    is_everywhere = local.host == ("::" if server.is_ipv6 else "0.0.0.0")
    if local.port == server.port and (
        local == server or (is_everywhere and (server.is_loopback or is_own(server)))
    ):
        raise UsageError(f"{server} would be the proxy itself; give --listen another port")
