"""One protobuf protocol: from a profile, from a bare schema, or from nothing at all."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat

from netkit.core.discovery import Game
from netkit.core.exchange import Exchange, PlainSession, plan_exchange
from netkit.core.facts import Observer
from netkit.core.node import Node
from netkit.core.session import Peer, Plan, SendOptions, Session
from netkit.errors import UsageError
from netkit.message import Endpoint, Fields, Message, Packet, Stream
from netkit.profile.config import CARRIERS, ServiceSpec, Sides
from netkit.profile.decoder import ProfileDecoder
from netkit.profile.discovery import Announcements, AnnouncerSettings, ProfileAnnouncer
from netkit.profile.pinger import ProfilePinger
from netkit.profile.type_table import TypeTable
from netkit.profile.writer import OutgoingMessage, template_of
from netkit.protocol import ANY_CARRIER, TRANSPORTS, Announceable, Pingable, Playable
from netkit.shape import ANY, TEXT, Shape, Vocabulary, object_of
from netkit.wire.protobuf.schema import Schema
from netkit.wire.protobuf.shapes import members_to_send, shape_of


class ProtobufGame(Playable, Pingable, Announceable):
    def __init__(self, spec: ServiceSpec | None = None, schema: Schema | None = None) -> None:
        self.spec = spec = spec or ServiceSpec()
        self.schema = schema
        self.name = spec.name
        self.transport = spec.transport
        self.needs_tls = spec.carrier == "tls"
        self.has_framing = spec.layout.message.is_delimited
        self.default_port = next(iter(spec.ports), None)
        self._types = TypeTable(spec, schema)
        self._announcements = None
        if spec.discovery is not None:
            self._announcements = Announcements(spec.discovery, self._types)
            self.discovery = self._announcements.discovery
            self.announcer_settings = AnnouncerSettings
        if spec.ping is not None:  # so that a mistake there is found on loading
            self.pinger(Peer(transport=self.transport)).request(1)

    @cached_property
    def over(self) -> tuple[str, ...]:
        if (carrier := self.spec.carrier) is None:
            return (*TRANSPORTS, ANY_CARRIER)
        # Live traffic is read, and saved, above TLS.
        usual = {"tls": ("tcp", "tls"), "http": ("http", "http2")}.get(carrier, (carrier,))
        return (*usual, "udp") if self.spec.discovery else usual

    @property
    def lacks_type(self) -> bool:
        """Whether there is a schema, but no word yet on which of its messages is sent."""
        return self.schema is not None and not self._types.roots

    def with_types(self, names: Sequence[str]) -> "ProtobufGame":
        return ProtobufGame(replace(self.spec, types=Sides(names, names)), self.schema)

    def on_carrier(self, carrier: str) -> "ProtobufGame":
        spec = replace(self.spec, carrier=carrier, transport=CARRIERS[carrier])
        return ProtobufGame(spec, self.schema)

    def has_type(self, name: str) -> bool:
        try:
            return self._types.find(name).root in self._types.roots
        except UsageError:
            return False

    def for_sending(self, message_type: str) -> "ProtobufGame":
        """The game for live use. With no type given, a reply is read as the best fit."""
        if self.schema is None or not self.lacks_type:
            return self
        sent = [self._types.find(message_type).root.descriptor] if message_type else []
        return self.with_types([each.full_name for each in (*sent, *self.schema.roots())])

    def decoder(self) -> ProfileDecoder:
        return ProfileDecoder(self._types)

    def vocabulary(self) -> Vocabulary:
        roots = self._types.roots
        types = tuple(name for root in roots for name in (root.descriptor.name, *root.members))
        shapes = tuple(shape_of(root.descriptor) for root in roots)
        embedded = replace(object_of(path=TEXT, message=TEXT, fields=ANY), is_repeated=True)
        return Vocabulary(
            (*types, "message"),
            shapes or (ANY,),
            self._types.header_shape,
            record_keys=object_of(message=TEXT, embedded=embedded) if roots else None,
        )

    def pinger(self, peer: Peer) -> ProfilePinger:
        if self.spec.ping is None:
            raise UsageError(
                f"{self.name} has no ping; describe one under [ping] in a profile,"
                " or ping a plain udp:// or tcp:// target"
            )
        return ProfilePinger(self.spec.ping, self._types, peer.transport)

    def observer(self, games: Sequence[Game] = ()) -> Observer | None:
        return self.pinger(Peer(transport=self.transport)) if self.spec.ping else None

    def games(self, message: Message) -> Sequence[Game]:
        game = self._announcements and self._announcements.game_in(message)
        return [game] if game else []

    def announcer(
        self, settings: AnnouncerSettings, interval: float | None, count: int | None
    ) -> Node:
        if self._announcements is None:
            raise UsageError(f"the profile of {self.name} has no [discovery]")
        return ProfileAnnouncer(self._announcements, settings.name, interval, count)

    def session(self, peer: Peer) -> Session:
        def encode(message_type: str, fields: Fields) -> bytes:
            return OutgoingMessage(self._types.find(message_type), fields).framed(peer.transport)

        return PlainSession(peer, encode, self.pinger(peer) if self.spec.ping else None)

    def template(self, message_type: str) -> Fields:
        return template_of(self._types.find(message_type))

    def shape_to_send(self, message_type: str) -> Shape:
        ref = self._types.find(message_type)
        members = {"header": self._types.header_shape}
        return object_of(**members | members_to_send(ref.root.descriptor, ref.member))

    def secret_names(self) -> frozenset[str]:
        marked = [field for field in self._types.secrets if field.GetOptions().debug_redact]
        return frozenset(name for field in marked for name in (field.name, field.json_name))

    def plan(self, options: SendOptions) -> Plan:
        ref = self._types.find(options.type)
        if options.arguments or options.keys:
            raise UsageError(f"give the fields of {options.type} with --data (see --template)")
        payload = OutgoingMessage(ref, options.data or {}).framed(options.transport)
        if self.spec.ping is None or self._types.find(self.spec.ping.request) != ref:
            return plan_exchange([payload], options)
        payloads = repeat(payload, options.count)
        pinger = self.pinger(Peer(transport=options.transport))
        stream = Stream(from_client=False) if options.transport == "tcp" else None

        def start(peer: Peer) -> Exchange:
            def answers(data: bytes) -> bool:
                packet = Packet(None, None, peer.endpoint, peer.local, data, stream=stream)
                return bool(list(pinger.replies(packet)))

            return Exchange(peer.endpoint, payloads, options, reply_is_due=True, answers=answers)

        return Plan(start)

    def server_in(self, message: Message) -> Endpoint | None:
        packet = message.packet
        ends = [end for end in (packet.src, packet.dst) if end.port in self.spec.ports]
        return ends[0] if len(ends) == 1 and not ends[0].is_group else None
