"""`netkit proxy`: a relay between clients and one server, which shows, records and impairs.

`udp` and `tcp` move the bytes. They show each payload to the `inspector`, which decodes it, records
it, and asks the `impairment` what to do to it.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from netkit.core.node import NEVER
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice, choose, scope_of
from netkit.engine.locate import locate
from netkit.engine.target import parse_address, parse_target
from netkit.errors import UsageError
from netkit.message import Endpoint
from netkit.net.addresses import resolve
from netkit.net.poller import Poller
from netkit.net.system.interfaces import is_own, reachable_address
from netkit.net.udp import UdpSocket
from netkit.query.where import compile_filter
from netkit.tools.proxy.announcements import AnnouncementRelay
from netkit.tools.proxy.impairment import Impairment
from netkit.tools.proxy.inspector import Inspector
from netkit.tools.proxy.tcp import TcpRelay
from netkit.tools.proxy.udp import UdpRelay

if TYPE_CHECKING:
    from netkit.profile import Profile

_CANNOT_READ_TLS = (
    "TLS is relayed as it is, so its messages cannot be shown;"
    " save it with --write, and read that with decode --tls-keylog"
)


@dataclass(eq=False)
class Proxy(ExitStack):
    """Making one checks the options and finds the server. Entering it opens the sockets."""

    impairment: Impairment
    profile: "Profile | None"
    to: str
    listen: Sequence[str]
    where: str | None
    announce: bool
    protocol_requests: Sequence[str]
    show_all: bool
    show_secrets: bool
    quiet: bool

    def __post_init__(self) -> None:
        super().__init__()
        self.target = target = parse_target(self.to, self.profile, sends="")
        self.is_tcp = target.transport == "tcp"
        self.local, impairment = _listen_endpoint(self.listen), self.impairment
        if self.is_tcp and impairment.needs_datagrams:
            raise UsageError(
                "TCP never loses, repeats, reorders or damages; use --delay or --jitter"
            )
        if self.where is not None and not impairment:
            raise UsageError("--where chooses what to impair; add --loss, --delay or the like")
        if self.where is not None and target.is_tls:
            raise UsageError("--where cannot choose among messages that TLS encrypts")
        self.server = server = locate(target).endpoint
        if server.is_group or server.host in ("0.0.0.0", "::"):
            raise UsageError(f"bad --to '{self.to}': give the address of one server")
        choice = replace(self._choice(), shows_secrets=self.show_secrets)
        self.decoding, scope = Decoding(choice), scope_of(choice.protocols)
        where = None if self.where is None else compile_filter(self.where, scope)
        self.inspector = Inspector(impairment, self.decoding, where, is_quiet=self.quiet)
        if target.is_tls:
            self.inspector.warn(_CANNOT_READ_TLS)
        self.announcer: AnnouncementRelay | None = None
        self._due = -NEVER

    def __enter__(self) -> Self:
        protocol, local, server = self.target.protocol, self.local, self.server
        self._relay: TcpRelay | UdpRelay
        sock = None
        _refuse_loop(local, server)
        if self.is_tcp:
            self._relay = TcpRelay(local, server, self.inspector)
        else:
            UdpSocket.address_facing(server)  # so that having no route is known at once
            groups = protocol.discovery.addresses if protocol.discovery else ()
            is_shared = any(group.port == local.port for group in groups)
            sock = self.enter_context(UdpSocket.bound(local, beside_listeners=is_shared))
            self._relay = UdpRelay(sock, server, self.inspector)
        self.callback(self._relay.close)
        self.local = self._relay.local
        _refuse_loop(self.local, server)  # a free port may be that of a server yet to start
        host = reachable_address(local.host)
        self.url = replace(self.target, host=host).url(Endpoint.of(host, self.local.port))
        if self.announce:
            sock = sock or self.enter_context(UdpSocket.bound(Endpoint.of(local.host, 0)))
            self.announcer = self.enter_context(
                AnnouncementRelay(protocol, server, sock, self.local.port, self.inspector.warn)
            )
        return self

    def run(self, poller: Poller, seconds: float) -> None:
        """Relay for that long, and for at least one turn."""
        relay, announcer, end = self._relay, self.announcer, time.perf_counter() + seconds
        while True:
            readers = [*relay.readers(), *announcer.sockets] if announcer else relay.readers()
            ready = poller.wait(readers, min(end, self._due), relay.writers())
            self._due = min(relay.handle(ready), announcer.handle(ready) if announcer else NEVER)
            self.inspector.save()
            if time.perf_counter() >= end:
                return

    def _choice(self) -> Choice:
        """A datagram is decoded as its target's game, flaws and all. A stream is recognised."""
        name, requests = self.target.protocol.name, self.protocol_requests
        if self.target.is_tls:
            return choose(["tls"], rest_as_raw=True)
        if not requests and name != "raw" and (self.profile or not self.is_tcp):
            return choose([name, f"{name}:{self.server.port}"], self.profile)
        return choose(requests, self.profile, rest_as_raw=self.show_all or not requests)


def _listen_endpoint(texts: Sequence[str]) -> Endpoint:
    """The address and the port may come from separate options."""
    hosts, ports = set(), set()
    for text in texts:
        host, port = parse_address("--listen", f":{text}" if text.isdecimal() else text)
        hosts |= {host} if host else set()
        ports |= {port} if port else set()
    if len(hosts) > 1 or len(ports) > 1:
        raise UsageError(f"the proxy listens in one place; keep one of {' and '.join(texts)}")
    local = Endpoint.of(resolve(next(iter(hosts), "127.0.0.1")), next(iter(ports), 0))
    if local.is_group:
        raise UsageError(f"bad --listen: {local.host} is a group; give an address of this machine")
    return local


def _refuse_loop(local: Endpoint, server: Endpoint) -> None:
    is_everywhere = local.host == ("::" if server.is_ipv6 else "0.0.0.0")
    if local.port == server.port and (
        local == server or (is_everywhere and (server.is_loopback or is_own(server)))
    ):
        raise UsageError(f"{server} would be the proxy itself; give --listen another port")
