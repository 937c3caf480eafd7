"""`--announce`: the server's own announcement, repeated from the proxy's address."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from netkit.carriers.status import StatusProtocol
from netkit.core.timer import Timer
from netkit.engine.server_table import PERIODS_TO_EXPIRY
from netkit.errors import UsageError
from netkit.message import Endpoint, Message, Packet
from netkit.net.failures import explain
from netkit.net.groups import GroupListener, listeners_for
from netkit.net.poller import Readable
from netkit.net.system.interfaces import interfaces_bound_by, interfaces_toward, is_own
from netkit.net.udp import UdpSocket
from netkit.protocol import Protocol


class AnnouncementRelay(ExitStack):
    """Repeats what the server announces, or what it answers to a query if it is on another LAN.

    Announcements leave from `listen_socket`, since clients join the address that they come from.
    """

    def __init__(
        self,
        protocol: Protocol,
        server: Endpoint,
        listen_socket: UdpSocket,
        port: int,
        warn: Callable[[str], None],
    ) -> None:
        super().__init__()
        if protocol.discovery is None or isinstance(protocol, StatusProtocol):
            raise UsageError(
                f"{protocol.name} has no discovery to relay, so there is nothing to --announce"
            )
        self._protocol, self._discovery, self._server = protocol, protocol.discovery, server
        self._listen_socket, self._local = listen_socket, listen_socket.local
        self._port, self._warn = port, warn
        self._group = self._discovery.addresses[0]
        self.interfaces = interfaces_bound_by(self._local.host)
        if not self.interfaces:
            raise UsageError("discovery needs IPv4, so --announce needs --listen to be IPv4")
        self._timer = Timer(self._discovery.period)
        self._announcement: bytes | None = None
        self._heard_at = time.perf_counter()
        self._query_types = {each.type for each in self._decode(self._discovery.query, self._local)}
        self._query_socket = self.enter_context(UdpSocket.facing(server))
        nearby = list(dict.fromkeys([*self.interfaces, *interfaces_toward(server.host)]))
        self.sockets: list[UdpSocket] = [self._query_socket]
        for group in self._discovery.addresses:
            self.sockets += map(self.enter_context, listeners_for(group, nearby))

    def handle(self, ready: Sequence[Readable]) -> float:
        """Read what is ready, announce if that is due, and return when to be called again."""
        now = time.perf_counter()
        for sock in filter(ready.__contains__, self.sockets):
            heard = sock.receive_here() if isinstance(sock, GroupListener) else sock.receive()
            for payload, source, _ in heard:
                self._receive(payload, source, sock, now)
        if self._timer.fires(now):
            self._announce(now)
        return self._timer.due

    def _receive(self, payload: bytes, source: Endpoint, sock: UdpSocket, now: float) -> None:
        for message in () if source == self._local else self._decode(payload, source):
            if any(self._is_server(game.endpoint) for game in self._protocol.games(message)):
                self._learn(payload, sock, now)
            elif (
                message.type in self._query_types
                and self._announcement is not None
                and isinstance(sock, GroupListener)
                and sock.interface in self.interfaces
            ):
                self._try(self._listen_socket.send, self._announcement, source)

    def _is_server(self, endpoint: Endpoint) -> bool:
        """A server reached by loopback may announce from another of this machine's addresses."""
        server = self._server
        return endpoint == server or (
            endpoint.port == server.port and server.is_loopback and is_own(endpoint)
        )

    def _learn(self, payload: bytes, sock: UdpSocket, now: float) -> None:
        self._heard_at = now
        games = (
            g for each in self._decode(payload, self._local) for g in self._protocol.games(each)
        )
        if any(game.endpoint.port != self._port for game in games):
            self._warn(
                "not announcing: this game's announcement names the server's port, so the proxy"
                f" needs that port on another address, as in --listen 127.0.0.2:{self._server.port}"
            )
            return
        if self._announcement is None:
            self._timer.due = now
        self._announcement = payload
        if isinstance(sock, GroupListener):
            self._group = sock.group  # of several ports, the one that this version uses

    def _announce(self, now: float) -> None:
        discovery = self._discovery
        silence = (now - self._heard_at) / discovery.period
        if silence > PERIODS_TO_EXPIRY:
            self._announcement = None
            self._warn(f"not announcing while no announcement is heard from {self._server}")
        if discovery.query is not None and (self._announcement is None or silence > 1.5):
            port = self._server.port if discovery.game_port_answers else self._group.port
            self._try(
                self._query_socket.send, discovery.query, Endpoint.of(self._server.host, port)
            )
        if self._announcement is not None:
            for interface in self.interfaces:
                self._try(self._listen_socket.send_on, interface, self._announcement, self._group)

    def _decode(self, payload: bytes | None, source: Endpoint) -> Sequence[Message]:
        if payload is None:
            return ()
        return self._protocol.decoder().decode(Packet(None, None, source, self._group, payload))

    def _try(self, send: Callable[..., None], *arguments: object) -> None:
        try:
            send(*arguments)
        except OSError as error:
            self._warn(f"cannot announce: {explain(error)}")
