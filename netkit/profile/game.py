"""One protobuf protocol: from a profile, from a bare schema, or from nothing at all."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from netkit.carriers.protocol import CommandProtocol, plan_send
from netkit.errors import UsageError, unknown_name
from netkit.profile.config import CARRIERS, ServiceSpec, Sides
from netkit.profile.decoder import ProfileDecoder
from netkit.profile.session_rules import Matcher, SessionRules
from netkit.profile.session_spec import SessionSpec
from netkit.profile.type_table import TypeRef, TypeTable, is_of_type
from netkit.profile.writer import template_of
from netkit.protocol import ANY_CARRIER, TRANSPORTS, Announceable, Pingable, Playable, Replayable
from netkit.shape import ANY, TEXT, Shape, Vocabulary, object_of
from netkit.wire.protobuf.redaction import redacted_names
from netkit.wire.protobuf.shapes import members_to_send, shape_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.core.discovery import Game
    from netkit.core.facts import Observer
    from netkit.core.node import Node
    from netkit.core.replay import ReplayAdapter, ReplayOptions
    from netkit.core.session import Peer, Plan, SendOptions
    from netkit.message import Endpoint, Fields, Message
    from netkit.profile.discovery import AnnouncerSettings
    from netkit.profile.pinger import ProfilePinger
    from netkit.profile.session import ProfileSession
    from netkit.protocol import Protocol
    from netkit.wire.protobuf.schema import Schema


class ProtobufGame(Playable, Pingable, Replayable, Announceable):
    carrier: CommandProtocol | None = None
    """What its live commands ride on, or None for a bare socket."""

    def __init__(self, spec: ServiceSpec | None = None, schema: Schema | None = None) -> None:
        self.spec = spec = spec or ServiceSpec()
        self.schema = schema
        self.name = spec.name
        self.transport = spec.transport
        self.needs_tls = spec.carrier == "tls"
        self.has_framing = spec.layout.message.is_delimited
        self.default_port = next(iter(spec.ports), None)
        self.types = TypeTable(spec, schema)
        self._announcements = None
        if spec.discovery is not None:
            from netkit.profile.discovery import Announcements, AnnouncerSettings

            self._announcements = Announcements(spec.discovery, self.types)
            self.discovery = self._announcements.discovery
            self.announcer_settings = AnnouncerSettings
        self.session_rules = SessionRules(spec.session, self.types, self._matcher)
        self.login_fields: Fields = {}
        """What the user gives in place of the profile's."""
        if spec.ping is not None:  # so that a mistake there is found on loading
            self.new_pinger(self.transport).request(1)

    @cached_property
    def over(self) -> tuple[str, ...]:
        if (carrier := self.spec.carrier) is None:
            return (*TRANSPORTS, ANY_CARRIER)
        # Live traffic is read, and saved, above TLS.
        usual = {"tls": ("tcp", "tls"), "http": ("http", "http2")}.get(carrier, (carrier,))
        return (*usual, "udp") if self.spec.discovery else usual

    @property
    def lacks_type(self) -> bool:
        """Whether there is a schema, but the type that is sent is not yet known."""
        return self.schema is not None and not self.types.roots

    def with_types(self, names: Sequence[str], *, are_detected: bool = False) -> ProtobufGame:
        spec = replace(self.spec, types=Sides(names, names), has_detected_types=are_detected)
        return ProtobufGame(spec, self.schema)

    def on_carrier(self, carrier: str) -> ProtobufGame:
        spec = replace(self.spec, carrier=carrier, transport=CARRIERS[carrier])
        return ProtobufGame(spec, self.schema)

    def has_type(self, name: str) -> bool:
        try:
            return self.types.find(name).root in self.types.roots
        except UsageError:
            return False

    def for_sending(self, message_type: str) -> ProtobufGame:
        """The game for live use. With no type given, a reply is read as the best fit."""
        if self.schema is None or not self.lacks_type:
            return self
        sent = [self.types.find(message_type).root.descriptor] if message_type else []
        return self.with_types([each.full_name for each in (*sent, *self.schema.roots())])

    def riding(self, protocols: Sequence[Protocol]) -> ProtobufGame:
        """The game for a live target, with the ports, options and transport of its carrier."""
        from netkit.carriers.arguments import check_fields

        carriers = [each for each in protocols if isinstance(each, CommandProtocol)]
        carrier = next((each for each in carriers if each.name == self.spec.carrier), None)
        # A target may name another carrier than the one that the route was written for.
        kinds = {k: v for each in (*carriers, carrier) if each for k, v in each.route_keys.items()}
        check_fields(self.spec.route, kinds, noun="key of [route]")
        if carrier is None:
            return self
        game = copy(self)
        game.carrier, game.client_settings = carrier, carrier.client_settings
        game.transport_class, game.takes_query = carrier.transport_class, carrier.takes_query
        game.default_port = self.default_port or carrier.default_port
        has_own = carrier.tls_port and self.default_port and carrier.tls_port not in self.spec.ports
        game.tls_port = self.default_port if has_own else carrier.tls_port
        return game

    def with_login(self, fields: Fields) -> Playable:
        if (shape := self.login_shape()) is None:
            return super().with_login(fields)
        for name in fields.keys() - shape.members().keys():
            raise unknown_name("field of the login", name, shape.members())
        game = copy(self)
        game.login_fields = fields
        return game

    def login_shape(self) -> Shape | None:
        steps = self.session_rules.login_sends
        return (
            object_of(**{k: v for each in steps for k, v in each.members.items()})
            if steps
            else None
        )

    def decoder(self) -> ProfileDecoder:
        return ProfileDecoder(self.types)

    def vocabulary(self) -> Vocabulary:
        roots = self.types.roots
        types = tuple(name for root in roots for name in (root.descriptor.name, *root.members))
        shapes = tuple(shape_of(root.descriptor) for root in roots)
        embedded = replace(object_of(path=TEXT, message=TEXT, fields=ANY), is_repeated=True)
        return Vocabulary(
            (*types, "message"),
            shapes or (ANY,),
            self.types.header_shape,
            record_keys=object_of(message=TEXT, embedded=embedded) if roots else None,
        )

    def pinger(self, peer: Peer) -> ProfilePinger | ProfileSession:
        """A session if pinging needs a carrier or a login, and otherwise a plain pinger."""
        if self.carrier or (self.spec.ping and self.spec.session.login):
            return self.session(peer)
        return self.new_pinger(peer.transport)

    def new_pinger(self, transport: str) -> ProfilePinger:
        from netkit.profile.pinger import ProfilePinger

        if self.spec.ping is None:
            raise UsageError(
                f"{self.name} has no ping; describe one under [ping] in a profile,"
                " or ping a plain udp:// or tcp:// target"
            )
        return ProfilePinger(self.spec.ping, self.types, self._matcher, transport)

    def observer(self, games: Sequence[Game] = ()) -> Observer | None:
        return self.new_pinger(self.transport) if self.spec.ping else None

    def games(self, message: Message) -> Sequence[Game]:
        game = self._announcements and self._announcements.game_in(message)
        return [game] if game else []

    def announcer(
        self, settings: AnnouncerSettings, interval: float | None, count: int | None
    ) -> Node:
        from netkit.profile.discovery import ProfileAnnouncer

        if self._announcements is None:
            raise UsageError(f"the profile of {self.name} has no [discovery]")
        return ProfileAnnouncer(self._announcements, settings.name, interval, count)

    def session(self, peer: Peer) -> ProfileSession:
        from netkit.profile.session import ProfileSession

        pinger = self.new_pinger(peer.transport) if self.spec.ping else None
        return ProfileSession(
            peer, self.types, self.session_rules, self.carrier, pinger, self.login_fields
        )

    def template(self, message_type: str) -> Fields:
        return template_of(self.types.find(message_type))

    def shape_to_send(self, message_type: str) -> Shape:
        ref = self.types.find(message_type)
        members = {"header": self.types.header_shape}
        return object_of(**members | members_to_send(ref.root.descriptor, ref.member))

    def secret_names(self) -> frozenset[str]:
        return redacted_names(self.types.secrets)

    def plan(self, options: SendOptions) -> Plan:
        return self._plan(options, None)

    def plan_bytes(self, payload: bytes, options: SendOptions) -> Plan:
        return self._plan(options, payload)

    def replay_adapter(self, options: ReplayOptions) -> ReplayAdapter:
        from netkit.profile.replay import ProfilePayloadAdapter, ProfileReplayAdapter

        if options.adapts and not self.spec.session.ids:
            raise UsageError(f"{self.name} has no ids under [session] for --adapt to rewrite")
        if self.carrier is None and self.spec.session == SessionSpec():
            return ProfilePayloadAdapter(self.types.spec.layout, options)
        return ProfileReplayAdapter(self.types, self.session_rules, options, self.carrier)

    def server_in(self, message: Message) -> Endpoint | None:
        packet = message.packet
        ends = [end for end in (packet.src, packet.dst) if end.port in self.spec.ports]
        return ends[0] if len(ends) == 1 and not ends[0].is_group else None

    def _plan(self, options: SendOptions, payload: bytes | None) -> Plan:
        from netkit.profile.send import ProfileSend

        return plan_send(self.name, self.session, options, payload, ProfileSend)

    def _matcher(self, ref: TypeRef, where: str | None, key: str) -> Matcher:
        if where is None:
            return lambda message: is_of_type(message, ref)
        from netkit.query.paths import Scope
        from netkit.query.where import compile_filter

        matches = compile_filter(where, Scope([self], [ANY]), name=key)
        return lambda message: is_of_type(message, ref) and matches(message)
