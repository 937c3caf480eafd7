"""Listening for servers, and asking for them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress

from netkit.core.cache import LruCache
from netkit.core.discovery import Discovery, Game
from netkit.core.timer import Timer
from netkit.engine.runner import Runner
from netkit.engine.server_table import MAX_GAMES, Change, Found, ServerTable
from netkit.engine.stream_query import StreamQuery
from netkit.engine.target import url
from netkit.errors import CannotRunError, UsageError
from netkit.message import BROADCAST, NOWHERE, Endpoint, Packet
from netkit.net.failures import UnreachableError, explain
from netkit.net.groups import GroupListener, listeners_for
from netkit.net.system.interfaces import Interface, is_own
from netkit.net.udp import Datagram, UdpSocket
from netkit.protocol import Protocol

_PERIODS_TO_HEAR_ALL = 1.25
_POLL_INTERVAL = 0.25
_MAX_CONNECTIONS = 64


class Search(ExitStack):
    """The sockets and results of one search. With `host`, only that host's games count."""

    def __init__(
        self,
        protocols: Sequence[Protocol],
        interfaces: Sequence[Interface],
        *,
        query: bool = False,
        host: str | None = None,
        port: int | None = None,
        also: Sequence[Endpoint] = (),
    ) -> None:
        """`also` are more groups to listen on, for every protocol that announces."""
        super().__init__()
        self.table = ServerTable()
        self.interfaces = interfaces
        self.listening: list[Endpoint] = []
        self.listen_errors: list[str] = []
        """Why an address could not be listened to."""
        self.failures: list[str] = []
        self._discoveries = {each: each.discovery for each in protocols if each.discovery}
        if not self._discoveries:
            raise UsageError(
                f"{protocols[0].name} has no discovery;"
                " try ping, or describe it in a profile under [discovery]"
            )
        self._host, self._port, self._asks = host, port, query
        self._sockets: dict[UdpSocket, Protocol] = {}
        self._queries: list[tuple[UdpSocket, Discovery]] = []
        self._connections: list[StreamQuery] = []
        self._asked: set[Endpoint] = set()
        """The servers that have had a connection or a follow-up since the latest query."""
        self._told: LruCache[Endpoint, Game] = LruCache(MAX_GAMES, 2 * self.time_to_hear_all)
        """What servers said on a connection, which is more than they announce."""
        self.callback(self._hang_up)
        for protocol, discovery in self._discoveries.items():
            if discovery.announces:
                self._listen(protocol, discovery, also)
            if query and discovery.query is not None:
                anywhere = "::" if host and ":" in host else "0.0.0.0"
                sock = self.enter_context(UdpSocket.bound(Endpoint.of(anywhere, 0)))
                sock.report_arrival()
                self._sockets[sock] = protocol
                self._queries.append((sock, discovery))
        if self.listen_errors and not self.listening and not self._queries:
            self.close()
            raise CannotRunError(self.listen_errors[0])

    @property
    def time_to_hear_all(self) -> float:
        return _PERIODS_TO_HEAR_ALL * max(each.period for each in self._discoveries.values())

    @property
    def sought(self) -> list[Protocol]:
        """The protocols whose servers it can find."""
        return [p for p, each in self._discoveries.items() if each.announces or self._asks]

    @property
    def where(self) -> str:
        if not self.listening or not self.interfaces:
            return "for a reply"
        interfaces = ", ".join(f"{each.name} ({each.address})" for each in self.interfaces)
        ports: dict[str, list[str]] = {}
        for group in self.listening:
            host = "broadcast" if group.host == BROADCAST else group.host
            ports.setdefault(host, []).append(str(group.port))
        groups = " and ".join(f"{host}:{','.join(numbers)}" for host, numbers in ports.items())
        return f"to {groups} on {interfaces}"

    def run(
        self, duration: float, runner: Runner, *, expire: bool = False
    ) -> Iterator[list[Change]]:
        """Yield what changed, which may be nothing, several times a second."""
        end = time.perf_counter() + duration
        queries, is_over = Timer(self.time_to_hear_all), False
        while not runner.poller.stop_requested and not is_over:
            now = time.perf_counter()
            is_over = now >= end  # one more turn reads what came in time, while this was busy
            if not is_over and queries.fires(now):
                self._send_queries()
            changes = self.table.expire(now) if expire else []
            connecting = [each for each in self._connections if not each.is_connected]
            connected = [each for each in self._connections if each.is_connected]
            until = min(end, now + _POLL_INTERVAL)
            for sock in runner.wait([*self._sockets, *connected], until, connecting):
                if isinstance(sock, StreamQuery):
                    changes += self._continue(sock)
                elif isinstance(sock, UdpSocket):
                    for datagram in self._receive(sock):
                        changes += self._decode(datagram, sock)
            yield changes

    def _receive(self, sock: UdpSocket) -> Iterator[Datagram]:
        # A host is welcome by any interface: a server on this machine may not announce on loopback.
        if isinstance(sock, GroupListener) and self._host is None:
            return sock.receive_here()
        return sock.receive()

    def _listen(self, protocol: Protocol, discovery: Discovery, also: Sequence[Endpoint]) -> None:
        for group in dict.fromkeys([*discovery.addresses, *discovery.strays, *also]):
            try:
                for listener in listeners_for(group, self.interfaces):
                    self._sockets[self.enter_context(listener)] = protocol
            except CannotRunError as error:
                if group in discovery.addresses:
                    self.listen_errors.append(str(error))
            else:
                if group in discovery.addresses:
                    self.listening.append(group)

    def _send_queries(self) -> None:
        self._hang_up()
        self._asked.clear()
        for sock, discovery in self._queries:
            query = discovery.query or b""
            for group in discovery.addresses if self._host is None else ():
                for interface in self.interfaces:
                    self._try_sending(f"on {interface.name}", sock.send_on, interface, query, group)
            for to in self._places_on_host(discovery):
                self._try_sending(f"to {self._host}", sock.send, query, to)
        for protocol in self._discoveries:
            if self._host is not None and (port := self._port or protocol.default_port):
                self._connect(protocol, Endpoint.of(self._host, port))

    def _places_on_host(self, discovery: Discovery) -> list[Endpoint]:
        if self._host is None:
            return []
        if self._port and discovery.game_port_answers:
            return [Endpoint.of(self._host, self._port)]
        return [Endpoint.of(self._host, group.port) for group in discovery.addresses]

    def _may_ask(self, server: Endpoint) -> bool:
        """Whether to ask a server, which is done once for each query, whatever it sends."""
        if not self._asks or server in self._asked or len(self._asked) >= MAX_GAMES:
            return False
        self._asked.add(server)
        return True

    def _connect(self, protocol: Protocol, server: Endpoint) -> None:
        query = self._discoveries[protocol].stream_query
        if query and len(self._connections) < _MAX_CONNECTIONS and self._may_ask(server):
            with suppress(UnreachableError):
                self._connections.append(StreamQuery(protocol, server, query(server)))

    def _continue(self, connection: StreamQuery) -> Iterator[Change]:
        for game in connection.take_step():
            self._told.put(game.endpoint, game, time.perf_counter())
            yield from self.table.add(self._found(connection.protocol, game))
        if connection.is_closed:
            self._connections.remove(connection)
            connection.close()

    def _hang_up(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def _try_sending(self, where: str, send: Callable[..., None], *arguments: object) -> None:
        try:
            send(*arguments)
        except OSError as error:
            if (failure := f"cannot send the query {where}: {explain(error)}") not in self.failures:
                self.failures.append(failure)

    def _decode(self, datagram: Datagram, sock: UdpSocket) -> Iterator[Change]:
        protocol = self._sockets[sock]
        sent_to = sock.group if isinstance(sock, GroupListener) else NOWHERE
        discovery, source = self._discoveries[protocol], datagram.source
        if not sent_to and (query := discovery.follow_up(datagram.payload)):
            if self._host in (None, source.host) and self._may_ask(source):
                self._try_sending(f"to {source.host}", sock.send, query, source)
            return
        packet = Packet(None, None, source, sent_to or discovery.addresses[0], datagram.payload)
        for message in protocol.decoder().decode(packet):
            for game in filter(self._is_wanted, protocol.games(message)):
                self._connect(protocol, game.endpoint)
                told = discovery.stream_query and self._told.get(game.endpoint, time.perf_counter())
                found = self._found(protocol, told or game)
                found.interfaces = [datagram.interface] if datagram.interface else []
                found.addresses, found.ttl = {sent_to}, sock.latest_ttl
                yield from self.table.add(found)

    def _found(self, protocol: Protocol, game: Game) -> Found:
        discovery = self._discoveries[protocol]
        return Found(game, url(protocol, game.endpoint), discovery, time.perf_counter())

    def _is_wanted(self, game: Game) -> bool:
        if self._host is None:
            return True
        if self._port not in (None, game.endpoint.port):
            return False
        wants_this_machine = Endpoint.of(self._host, 0).is_loopback
        return game.endpoint.host == self._host or (wants_this_machine and is_own(game.endpoint))
