"""A profile's announcements: reading a server's, and making our own."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass

from netkit.core.announcer import Announcer
from netkit.core.discovery import Discovery, Game
from netkit.core.settings import setting
from netkit.errors import UsageError
from netkit.message import Endpoint, Message, Packet
from netkit.profile.config import DiscoverySpec
from netkit.profile.decoder import ProfileDecoder
from netkit.profile.field_path import field_path
from netkit.profile.type_table import TypeTable, is_of_type
from netkit.profile.writer import OutgoingMessage


@dataclass(frozen=True)
class AnnouncerSettings:
    name: str | None = setting(None, "The game's name.  [default: the profile's, or netkit]")


class Announcements:
    def __init__(self, spec: DiscoverySpec, types: TypeTable) -> None:
        self.spec, self.types = spec, types
        self._default_port = next(iter(types.spec.ports), None)
        self._ref = ref = types.find(spec.announcement, from_client=False)
        self._name = field_path("discovery.name_field", spec.name_field, ref, "text")
        self._port = field_path("discovery.port_field", spec.port_field, ref, "number")
        self._players = field_path(
            "discovery.players_field", spec.players_field, ref, "number", "list"
        )
        self._query = None if spec.query is None else types.find(spec.query)
        query = None
        if self._query is not None:
            query = OutgoingMessage(self._query, spec.query_fields).framed("udp")
        self.discovery = Discovery((spec.address,), spec.period, query)
        OutgoingMessage(ref, spec.fields)  # so that a mistake there is found on loading

    def game_in(self, message: Message) -> Game | None:
        if not is_of_type(message, self._ref):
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
        return self._query is not None and is_of_type(message, self._query)

    def payload(self, name: str | None) -> bytes:
        if name is not None and self._name is None:
            raise UsageError("--name needs discovery.name_field in the profile")
        message = OutgoingMessage(self._ref, self.spec.fields)
        for target, default in ((self._name, "netkit"), (self._port, self._default_port)):
            if target is not None and default is not None and not target.is_set(message):
                target.write(message, default)
        if name is not None and self._name is not None:
            self._name.write(message, name)
        return message.framed("udp")


class ProfileAnnouncer(Announcer):
    def __init__(
        self,
        announcements: Announcements,
        name: str | None,
        interval: float | None,
        limit: int | None,
    ) -> None:
        super().__init__(announcements.spec.address, interval or announcements.spec.period, limit)
        self._announcements, self._decoder = announcements, ProfileDecoder(announcements.types)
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
        return self._decoder.decode(Packet(None, None, source, self._address, payload))
