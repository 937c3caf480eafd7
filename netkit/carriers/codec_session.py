"""The client of a protocol that only encodes its messages, on any carrier or on a bare socket."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.arguments import check_fields
from netkit.carriers.client import CarrierSession, PayloadCarrier
from netkit.carriers.route import merged, route_of_options, route_of_target
from netkit.core.commands import Command, Subscribe, Write
from netkit.core.session import Peer, Pinger, SendOptions, Session
from netkit.core.steps import Steps, in_turn
from netkit.errors import NegativeAnswerError, UsageError

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from netkit.message import Fields, Message


class _SocketSession(CarrierSession):
    """The session that is used in place of a carrier's on bare UDP, TCP or TLS."""

    def wrap(self, payload: bytes, route: Fields) -> Command:
        return Write(payload, self.peer.endpoint)


class CodecSession(CarrierSession):
    """Sends encoded messages. A message's route overrides the user's, which overrides `route`."""

    def __init__(
        self,
        peer: Peer,
        encode: Callable[[str, Fields], bytes],
        carrier: PayloadCarrier | None = None,
        route: Fields | None = None,
        pinger: Pinger | None = None,
    ) -> None:
        super().__init__(peer)
        self.carrier, self.pinger, self._encode = carrier, pinger, encode
        # The carrier's own client is asked for commands, and never run.
        self._commands = carrier.session(peer) if carrier else _SocketSession(peer)
        self.usual_route, self.given_route = route or {}, route_of_target(peer.path)
        self.receives_before_sending = carrier is None and peer.transport == "tcp"

    def _forget_connection(self) -> None:
        super()._forget_connection()
        self._opened: list[Command] = []
        self._opened_route: Fields | None = None

    @property
    def is_connectionless(self) -> bool:
        return self.carrier is None and self.peer.transport == "udp"

    @property
    def needs_opening(self) -> bool:
        return self.is_disconnected or self._opened_route is None

    def route_for(self, message_type: str, own: Fields | None = None) -> Fields:
        return merged(self.usual_route, self.given_route, self.checked_route(own or {}))

    def checked_route(self, route: Fields) -> Fields:
        if route and self.carrier is None:
            raise UsageError(f"a route is for a carrier, and this is bare {self.peer.transport}")
        check_fields(route, self.carrier.route_keys if self.carrier else {}, noun="route key")
        return route

    def take_options(self, options: SendOptions) -> None:
        self.given_route = merged(self.given_route, route_of_options(options.given_settings))

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        return self.compose_routed(message_type, fields, {})

    def compose_routed(self, message_type: str, fields: Fields, route: Fields) -> Steps[None]:
        route = self.route_for(message_type, route)
        return self._sending(self._encode(message_type, fields), route)

    def compose_bytes(self, payload: bytes) -> Steps[None]:
        return self._sending(payload, self.route_for(""))

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        if options.arguments:
            raise UsageError(f"give the fields of {options.type} with --data (see --template)")
        return super().compose_arguments(options)

    def join(self, options: Fields) -> Steps[Fields]:
        """On a carrier, to join is to connect, by the route in `options`."""
        if self.carrier is None:
            return super().join(options)
        self.given_route = merged(self.given_route, self.checked_route(options))
        self.check_opening()
        return self.open_to_join()

    def opening(self) -> Sequence[Command]:
        return self.opening_for(self.route_for(""))

    def opening_for(self, route: Fields) -> Sequence[Command]:
        return self._commands.opening_for(route)

    def wrap(self, payload: bytes, route: Fields) -> Command:
        return self._commands.wrap(payload, route)

    def ping(self, number: int) -> Command:
        return self._commands.ping_on(self.route_for(""), number)

    def rejection(self, answer: Message) -> str:
        return self._commands.rejection(answer)

    def remark(self, answer: Message) -> str:
        return self._commands.remark(answer)

    def is_shown(self, message: Message, name: str) -> bool:
        """Show the carrier's other payloads too, since one may be a reply."""
        is_carriers = self.carrier is not None and message.protocol == self.carrier.name
        return message.protocol == name or (is_carriers and bool(message.inner()))

    def open(self) -> Steps[None]:
        return self.open_route(self.route_for(""))

    def open_route(self, route: Fields) -> Steps[None]:
        """Connect, or add to the connection what a message's route needs, as by subscribing."""
        if self._opened_route is not None:
            usual = self.route_for("")
            route = self._opened_route | {k: v for k, v in route.items() if usual.get(k) != v}
        opening = self.opening_for(route)
        if self._opened and opening[0] != self._opened[0]:
            raise UsageError("that route needs a connection of its own; use another peer for it")
        for command in (each for each in opening if each not in self._opened):
            self.refusal = None
            yield from self.call(command)
            if self.refusal is not None:
                what = (
                    f" a subscription to {command.topic}" if isinstance(command, Subscribe) else ""
                )
                raise NegativeAnswerError(f"the server refused{what}: {self.refusal}")
            self._opened.append(command)
        self._opened_route = route if self._opened_route is None else self._opened_route

    def confirm_alive(self) -> Steps[None]:
        if self._opened and not any(each.invites_messages for each in self._opened):
            raise UsageError("the client subscribes to nothing, so nothing can come to it")
        return super().confirm_alive() if self.carrier else Session.confirm_alive(self)

    def _sending(self, payload: bytes, route: Fields) -> Steps[None]:
        self.opening_for(route)  # which checks it
        return in_turn(self.open_route(route), self.call(self.wrap(payload, route)))
