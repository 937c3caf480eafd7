"""A client that talks through carriers, by commands."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import UnionType
from typing import Any, ClassVar, Protocol

from netkit.carriers.messages import CarrierMessage, as_carrier_message, carrier_of
from netkit.carriers.observer import exchange_in
from netkit.core.commands import Close, Command, HttpRequest, HttpResponse
from netkit.core.facts import Reply, Request
from netkit.core.node import NEVER
from netkit.core.session import Peer, SendOptions, Session
from netkit.core.steps import Steps, Wait
from netkit.errors import NegativeAnswerError, UsageError, refused_path, unknown_name
from netkit.message import Fields, Message

TIMEOUT = 5.0
"""The seconds to wait for an answer on which the carrier has no time limit of its own."""
_GATEWAY_ERRORS = (502, 503, 504)
_HARMLESS_CLOSE_CODES = (None, 1000, 1001, 1005)

Matcher = Callable[[CarrierMessage], object]


class LoginError(NegativeAnswerError):
    """The server refused a protocol's own login, or did not answer it."""


class CarrierSession(Session):
    """A session that issues commands. A subclass knows a protocol's messages."""

    templates: ClassVar[Mapping[str, Fields]] = {}
    """The fields of each type that it can send."""
    upkeep: ClassVar[Sequence[str]] = ()
    """The types that `send` shows only with --all."""
    receives_before_sending = False
    """False, since a carrier's client connects only when it first sends."""
    is_logging_in = False
    """Whether it awaits the answer to a login of the protocol's own, which has a time limit."""

    def __init__(self, peer: Peer) -> None:
        super().__init__()
        self.peer, self.path = peer, peer.path
        self.refusal: str | None = None
        """The server's reason for the first thing that it refused."""
        self._requests: list[float] | None = None
        self._forget_connection()

    def _forget_connection(self) -> None:
        self.has_connected = False
        """Whether it has opened a lasting connection."""
        self.has_invited_messages = self.is_disconnected = self._was_dismissed = False
        self.fault: str | None = None
        """How the lasting connection broke, if it did."""

    @property
    def is_connectionless(self) -> bool:
        return False

    @property
    def needs_opening(self) -> bool:
        return bool(self.opening()) and (self.is_disconnected or not self.has_connected)

    def take_options(self, options: SendOptions) -> None:
        """Take the options of `send` that apply to all that it sends."""

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        raise unknown_name("message type", message_type, self.templates)

    def compose_bytes(self, payload: bytes) -> Steps[None]:
        raise UsageError("this protocol takes no bare bytes; a tcp:// target does")

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        """Send a message, given in the shorter form of the command line."""
        return self.compose(options.type, options.data or {})

    def opening(self) -> Sequence[Command]:
        """The commands that open its lasting connection, if it needs one."""
        return ()

    def check_opening(self) -> None:
        """Raise if the user's options are such that it could never be opened."""
        self.opening()

    def opening_for(self, route: Fields) -> Sequence[Command]:
        """The commands that make this carrier ready for another protocol's payloads.

        The first makes the connection. An equal route gives equal commands.
        """
        return ()

    def wrap(self, payload: bytes, route: Fields) -> Command:
        """The command that sends another protocol's payload on this carrier."""
        raise UsageError("this protocol carries no other's payloads")

    def ping(self, number: int) -> Command:
        """A harmless command that the server must answer, once the connection is open."""
        raise UsageError("this protocol has no ping")

    def ping_on(self, route: Fields, number: int) -> Command:
        """The carrier's own ping, for a protocol that rides on it."""
        return self.ping(number)

    def exchange_in(self, message: Message, *, is_incoming: bool) -> Request | Reply | None:
        """The client's request or the server's reply that a message is, for pairing pings."""
        exchange = exchange_in(carried) if (carried := as_carrier_message(message)) else None
        return exchange if isinstance(exchange, Reply) == is_incoming else None

    def refusal_in(self, message: Message) -> str | None:
        """The server's reason, if its message is a refusal."""
        return carriers_refusal(message)

    def is_shown(self, message: Message, name: str) -> bool:
        """Whether `send` shows a message without --all. `name` is the protocol's."""
        return message.protocol == name and message.type not in self.upkeep

    def rejection(self, answer: Message) -> str:
        """Why the answer to a ping does not count. Empty if it does."""
        return ""

    def remark(self, answer: Message) -> str:
        """What is odd about the answer to a ping, as words that follow "the server"."""
        return ""

    def call(self, command: Command, timeout: float = NEVER) -> Steps[Any]:
        """Carry out a command, and return its result. Its transport has time limits too."""
        call = self.issue(command)
        try:
            yield Wait(timeout, lambda: call.is_done)
        finally:
            if call.cancel is not None:
                call.cancel()
        if call.error is not None or not call.is_done:
            raise call.error or NegativeAnswerError(
                f"{self.peer.endpoint}: no answer in {timeout:g} s"
            )
        self.has_connected |= command.opens_connection
        self.has_invited_messages |= command.invites_messages
        if isinstance(command, Close):
            self._forget_connection()
        return call.result

    def request(self, request: HttpRequest) -> Steps[HttpResponse]:
        return self.call(replace(request, wants_body=True))

    def open(self) -> Steps[None]:
        for command in () if self.has_connected else self.opening():
            yield from self.call(command)

    def open_to_join(self) -> Steps[Fields]:
        """Join by connecting, for a protocol whose server gives no identity."""
        yield from self.open()
        return {}

    def close(self, *, abruptly: bool = False) -> Steps[None]:
        return self.call(Close(abruptly))

    def leave(self) -> Steps[None]:
        return self.close()

    def find(self, message_type: str, matches: Matcher | None = None) -> CarrierMessage | None:
        of_type = (
            m for m in self.inbox if m.type == message_type and isinstance(m, CarrierMessage)
        )
        return next(filter(matches, of_type), None)

    def take(self, message_type: str, matches: Matcher | None = None) -> CarrierMessage | None:
        if message := self.find(message_type, matches):
            self.inbox.remove(message)
        return message

    def known_type(self, typed: str) -> str:
        name = typed.lower().replace("_", " ")
        if name not in self.templates:
            raise unknown_name("message type", typed, self.templates)
        return name

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        if carried := as_carrier_message(message):
            base = carrier_of(carried)
            self._was_dismissed |= (base.protocol, base.type) == ("socketio", "disconnect")
        if is_incoming and self.refusal is None:
            self.refusal = self.refusal_in(message)
        if self._requests is not None:
            match self.exchange_in(message, is_incoming=is_incoming):
                case Request(key):
                    self._requests.append(key)
                case Reply(key) if key in self._requests:
                    self._ping_answer: Message | None = message
                    return
        if not message.is_upkeep:
            super().on_message(message, is_incoming=is_incoming)

    def disconnected(self, now: float, fault: str | None = None) -> None:
        self.is_disconnected, self.fault = True, None if self._was_dismissed else fault

    def confirm_alive(self) -> Steps[None]:
        if not self.is_disconnected:
            yield from self.open()
            self._requests, self._ping_answer = [], None
            call = self.issue(self.ping(0))
            try:
                yield Wait(TIMEOUT, lambda: self._ping_answer or call.error or self.is_disconnected)
            finally:
                self._requests = None
            if not self.is_disconnected:
                self._require_answer(self._ping_answer, call.error)
        if self.fault is not None:
            raise NegativeAnswerError(self.fault)

    def refuse_gateway_error(self, status: int) -> None:
        """Raise if the status is a proxy's way to say that the server behind it is down."""
        if status in _GATEWAY_ERRORS:
            raise NegativeAnswerError(
                f"{self.peer.endpoint}: only a gateway answers, with status {status}"
            )

    def _require_answer(self, answer: Message | None, error: Exception | None) -> None:
        if answer is None:
            raise error or NegativeAnswerError(f"no answer in {TIMEOUT:g} s")
        self.refuse_gateway_error(status_of(answer))
        if rejection := self.rejection(answer):
            raise NegativeAnswerError(rejection)


class PayloadCarrier(Protocol):
    """What a protocol needs of the CommandProtocol that it rides on."""

    name: str

    @property
    def route_keys(self) -> Mapping[str, type | UnionType]: ...

    def session(self, peer: Peer) -> CarrierSession: ...


def carriers_refusal(message: Message) -> str | None:
    """The server's reason, if a message is a refusal in its carrier's terms."""
    carried = as_carrier_message(message)
    # A refused Engine.IO transport is followed by another, or else the command itself fails.
    if carried is None or carried.protocol == "engineio" or carried.from_client:
        return None
    if carried.protocol == "http" and carried.refusal and (path := carried.content.get("path")):
        return refused_path(status_of(carried), carried.excerpt(path.partition("?")[0]))
    code = carried.content.get("code") if carried.protocol == "websocket" else None
    return carried.refusal if code in _HARMLESS_CLOSE_CODES else f"close code {code}"


def status_of(answer: Message) -> int:
    """The HTTP status of a response, or of the one that carried it. 0 for any other message."""
    base = carrier_of(carried) if (carried := as_carrier_message(answer)) else None
    return (base.content.get("status") or 0) if base and base.protocol == "http" else 0


def foreign_answer(answer: Message) -> str:
    """The rejection of an answer that came from a proxy, or from another kind of server."""
    return f"the answer, with status {status_of(answer)}, is not the game's"
