"""Listening for servers, and asking for them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from netkit.core.discovery import Discovery, Game
from netkit.core.timer import Timer
from netkit.engine.runner import Runner
from netkit.engine.server_table import Change, Found, ServerTable
from netkit.engine.target import url
from netkit.errors import CannotRunError, UsageError
from netkit.message import BROADCAST, NOWHERE, Endpoint, Packet
from netkit.net.failures import explain
from netkit.net.groups import GroupListener, listeners_for
from netkit.net.system.interfaces import Interface, is_own
from netkit.net.udp import Datagram, UdpSocket
from netkit.protocol import Protocol

_PERIODS_TO_HEAR_ALL = 1.25
_POLL_INTERVAL = 0.25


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
    ) -> None:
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
        self._host, self._port = host, port
        self._sockets: dict[UdpSocket, Protocol] = {}
        self._queries: list[tuple[UdpSocket, Discovery]] = []
        for protocol, discovery in self._discoveries.items():
            self._listen(protocol, discovery)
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
        end = time.monotonic() + duration
        queries = Timer(self.time_to_hear_all)
        while not runner.poller.stop_requested and (now := time.monotonic()) < end:
            if queries.fires(now):
                self._send_queries()
            changes = self.table.expire(now) if expire else []
            for sock in runner.wait(self._sockets, min(end, now + _POLL_INTERVAL)):
                if isinstance(sock, UdpSocket):
                    for datagram in self._receive(sock):
                        changes += self._decode(datagram, sock)
            yield changes

    def _receive(self, sock: UdpSocket) -> Iterator[Datagram]:
        # A host is welcome by any interface: a server on this machine may not announce on loopback.
        if isinstance(sock, GroupListener) and self._host is None:
            return sock.receive_here()
        return sock.receive()

    def _listen(self, protocol: Protocol, discovery: Discovery) -> None:
        for group in (*discovery.addresses, *discovery.strays):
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
        for sock, discovery in self._queries:
            query, group = discovery.query or b"", discovery.addresses[0]
            if self._host is not None:
                port = self._port if self._port and discovery.game_port_answers else group.port
                to = Endpoint.of(self._host, port)
                self._try_sending(f"to {to}", sock.send, query, to)
                continue
            for interface in self.interfaces:
                self._try_sending(f"on {interface.name}", sock.send_on, interface, query, group)

    def _try_sending(self, where: str, send: Callable[..., None], *arguments: object) -> None:
        try:
            send(*arguments)
        except OSError as error:
            if (failure := f"cannot send the query {where}: {explain(error)}") not in self.failures:
                self.failures.append(failure)

    def _decode(self, datagram: Datagram, sock: UdpSocket) -> Iterator[Change]:
        protocol = self._sockets[sock]
        sent_to, interface = NOWHERE, datagram.interface
        if isinstance(sock, GroupListener):
            sent_to, interface = sock.group, interface or sock.interface.name
        discovery, now = self._discoveries[protocol], time.monotonic()
        group = sent_to or discovery.addresses[0]
        packet = Packet(None, None, datagram.source, group, datagram.payload)
        for message in protocol.decoder().decode(packet):
            for game in filter(self._is_wanted, protocol.games(message)):
                target, names = url(protocol, game.endpoint), [interface] if interface else []
                yield from self.table.add(Found(game, target, discovery, now, names, {sent_to}))

    def _is_wanted(self, game: Game) -> bool:
        if self._host is None:
            return True
        if self._port not in (None, game.endpoint.port):
            return False
        wants_this_machine = Endpoint.of(self._host, 0).is_loopback
        return game.endpoint.host == self._host or (wants_this_machine and is_own(game.endpoint))
