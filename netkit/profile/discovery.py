"""A profile's announcements: reading a server's, and making our own."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass

from netkit.core.announcer import Announcer
from netkit.core.discovery import Discovery, Game
from netkit.core.settings import setting
from netkit.errors import UsageError
from netkit.message import Endpoint, Message, Packet
from netkit.profile.config import DiscoverySpec
from netkit.profile.field_path import field_path
from netkit.profile.messages import TypedMessage
from netkit.profile.type_table import TypeTable
from netkit.profile.writer import ProfileWriter
from netkit.protocol import Decoder


@dataclass(frozen=True)
class AnnouncerSettings:
    name: str | None = setting(None, "The game's name.  [default: the profile's, or netkit]")


class Announcements:
    def __init__(
        self, spec: DiscoverySpec, types: TypeTable, writer: ProfileWriter, port: int | None
    ) -> None:
        self._spec, self._writer, self._default_port = spec, writer, port
        self._ref = ref = types.find(spec.announcement, from_client=False)
        self._name = field_path("discovery.name_field", spec.name_field, ref, types, "text")
        self._port = field_path("discovery.port_field", spec.port_field, ref, types, "number")
        self._players = field_path(
            "discovery.players_field", spec.players_field, ref, types, "number", "list"
        )
        self._query = None if spec.query is None else types.find(spec.query)
        query = (
            writer.write(self._query, spec.query_fields, as_datagram=True) if self._query else None
        )
        self.discovery = Discovery((spec.address,), spec.period, query)
        writer.compose(ref, spec.fields)  # so that a mistake there is found on loading

    def game_in(self, message: Message) -> Game | None:
        if not (
            isinstance(message, TypedMessage) and self._ref.describes(message.root, message.type)
        ):
            return None
        source = message.packet.src
        announced_port = self._port.read(message) if self._port else 0
        port = announced_port if 0 < announced_port <= 65535 else self._default_port or source.port
        players = self._players.read(message) if self._players else None
        return Game(
            protocol=message.protocol,
            endpoint=Endpoint.of(source.host, port),
            name=self._name.read(message) if self._name else "",
            player_count=len(players) if isinstance(players, Sized) else players,
            players=tuple(players) if isinstance(players, list) else (),
            details={"fields": message.fields()},
            notes=tuple(message.problems),
        )

    def is_query(self, message: Message) -> bool:
        query = self._query
        return bool(
            query
            and isinstance(message, TypedMessage)
            and query.describes(message.root, message.type)
        )

    def payload(self, name: str | None) -> bytes:
        if name is not None and self._name is None:
            raise UsageError("--name needs discovery.name_field in the profile")
        header, body = self._writer.compose(self._ref, self._spec.fields)
        defaults = ((self._name, "netkit"), (self._port, self._default_port))
        for target, default in defaults:
            if target is not None and default is not None and not target.is_set(header, body):
                target.write(header, body, default)
        if name is not None and self._name is not None:
            self._name.write(header, body, name)
        return self._writer.frame(self._ref, header, body, as_datagram=True)


class ProfileAnnouncer(Announcer):
    def __init__(
        self,
        announcements: Announcements,
        decoder: Decoder,
        name: str | None,
        interval: float | None,
        limit: int | None,
    ) -> None:
        discovery = announcements.discovery
        super().__init__(discovery.addresses[0], interval or discovery.period, limit)
        self._announcements, self._decoder = announcements, decoder
        self._group = discovery.addresses[0]
        self._payload = announcements.payload(name)

    def announcement(self) -> bytes:
        return self._payload

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        for message in self._decode(payload, source):
            self._respond(message, now)

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        for message in filter(self._announcements.is_query, self._decode(payload, source)):
            self._respond(message, now)

    def _respond(self, message: Message, now: float) -> None:
        self.note_response(message.packet.src, message.type, message.summary(), now)
        if self._announcements.is_query(message):
            self.send(self._payload, message.packet.src)

    def _decode(self, payload: bytes, source: Endpoint) -> Sequence[Message]:
        return self._decoder.decode(Packet(None, None, source, self._group, payload))
