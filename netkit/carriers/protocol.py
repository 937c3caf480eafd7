"""The base classes that give a carrier, or a protocol on one, its live commands.

Each verb imports its own modules, which keeps them out of the start-up of `decode`.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import fields
from functools import cached_property, partial
from typing import TYPE_CHECKING

from netkit.errors import UsageError
from netkit.protocol import Pingable, Playable, Replayable

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from types import UnionType

    from netkit.carriers.client import CarrierSession
    from netkit.carriers.send import CarrierSend
    from netkit.core.discovery import Game
    from netkit.core.facts import Observer
    from netkit.core.replay import ReplayAdapter, ReplayOptions
    from netkit.core.session import Peer, Plan, SendOptions
    from netkit.core.steps import Steps
    from netkit.message import Fields

HTTP_SERVER = "netkit.net.transports.http_server:HttpServerTransport"


class CommandProtocol(Playable, Pingable, Replayable):
    """A protocol whose session sends commands. The live verbs follow from that session."""

    transport = "tcp"
    tls_port: int | None = 443
    transport_class = "netkit.net.transports.library:LibraryTransport"

    @cached_property
    def route_keys(self) -> Mapping[str, type | UnionType]:
        """What a route on this carrier may give, with the kind of each. Its options, by default."""
        return {each.name: type(each.default) for each in fields(self.client_settings)}

    @abstractmethod
    def session(self, peer: Peer) -> CarrierSession: ...

    def template(self, message_type: str) -> Fields:
        from netkit.core.session import Peer

        session = self.session(Peer())
        return session.templates[session.known_type(message_type)]

    def plan(self, options: SendOptions) -> Plan:
        return plan_send(self.name, self.session, options)

    def plan_bytes(self, payload: bytes, options: SendOptions) -> Plan:
        return plan_send(self.name, self.session, options, payload)

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.carriers.observer import WebObserver

        return WebObserver()

    def pinger(self, peer: Peer) -> CarrierSession:
        return self.session(peer)

    def replay_adapter(self, options: ReplayOptions) -> ReplayAdapter:
        from netkit.carriers.replay.adapter import CarrierReplayAdapter

        return CarrierReplayAdapter(self.name, options, self)


def plan_send(
    name: str,
    new_session: Callable[[Peer], CarrierSession],
    options: SendOptions,
    payload: bytes | None = None,
    send_class: type[CarrierSend] | None = None,
) -> Plan:
    """The plan of a `send` of the message in `options`, or else of exactly `payload`."""
    from netkit.carriers.send import CarrierSend
    from netkit.core.session import Peer, Plan

    def compose(session: CarrierSession) -> Steps[None]:
        if payload is None:
            return session.compose_arguments(options)
        return session.compose_bytes(payload)

    def start(peer: Peer) -> CarrierSend:
        session = new_session(peer)
        session.take_options(options)
        return (send_class or CarrierSend)(name, session, partial(compose, session), options)

    if options.keys:
        raise UsageError(f"{name} is not played with --keys")
    compose(start(Peer(transport=options.transport, path=options.path)).session)  # to check it
    return Plan(start)


class CarriedProtocol(CommandProtocol):
    """A protocol that only encodes its messages, and leaves the sending to a carrier."""

    carrier: CommandProtocol
    route: Fields
    """Where on the carrier its payloads go: a `path`, or a `topic` and one to `subscribe` to."""

    @cached_property
    def over(self) -> tuple[str, ...]:
        return (self.carrier.name,)

    @abstractmethod
    def encode(self, message_type: str, fields: Fields) -> bytes: ...

    @abstractmethod
    def template(self, message_type: str) -> Fields: ...

    def session(self, peer: Peer) -> CarrierSession:
        from netkit.carriers.codec_session import CodecSession

        return CodecSession(peer, self.encode, self.carrier, self.route)

    def replay_adapter(self, options: ReplayOptions) -> ReplayAdapter:
        from netkit.carriers.replay.adapter import CarrierReplayAdapter

        return CarrierReplayAdapter(self.name, options, self.carrier)
