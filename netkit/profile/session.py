"""A profile's client on any carrier: its routes, login, keep-alive, ids and ping."""

from __future__ import annotations

from base64 import b64encode
from collections import deque
from typing import TYPE_CHECKING

from netkit.carriers.client import LoginError, PayloadCarrier
from netkit.carriers.codec_session import CodecSession
from netkit.carriers.route import merged
from netkit.core.facts import Reply, Request
from netkit.core.node import NEVER
from netkit.core.steps import Steps, Wait, in_turn
from netkit.errors import NegativeAnswerError, UsageError, unknown_name
from netkit.profile.routes import route_of_type, usual_route
from netkit.profile.session_rules import ExpectStep, SendStep, SessionRules, masked_summary
from netkit.profile.type_table import is_of_type
from netkit.profile.writer import OutgoingMessage

if TYPE_CHECKING:
    from netkit.core.commands import Command
    from netkit.core.session import Peer, SendOptions
    from netkit.message import Fields, Message
    from netkit.profile.pinger import ProfilePinger
    from netkit.profile.type_table import TypeRef, TypeTable

_MAX_UNREAD = 10_000
_MOST_QUOTED = 3
_MOST_UPKEEP = 64


class ProfileSession(CodecSession):
    """A profile's client. It logs in before its first message, unless that is the login's own."""

    pinger: ProfilePinger | None

    def __init__(
        self,
        peer: Peer,
        types: TypeTable,
        rules: SessionRules,
        carrier: PayloadCarrier | None,
        pinger: ProfilePinger | None,
        login_fields: Fields,
    ) -> None:
        self._types, self._rules = types, rules
        self._keys = carrier.route_keys if carrier else {}
        self._ids: Fields = {}
        """What the server has handed out, by the name of the field that takes each back."""
        if pinger is not None:
            pinger.ids = self._ids
        super().__init__(peer, self._framed, carrier, usual_route(types, self._keys), pinger)
        self.example_identity = _as_json(
            {name: each.path.field.default_value for name, each in self._rules.ids.items()}
        )
        self._login_fields = login_fields
        self._logs_in = self._keeps_alive = True
        self._latest_ping = 0
        self._upkeep: deque[Message] = deque(maxlen=_MOST_UPKEEP)
        """The latest keep-alives, and their replies."""
        self._unread: deque[Message] = deque(maxlen=_MAX_UNREAD)
        """What has come for the login to read. A script empties the inbox when it sends."""

    def _forget_connection(self) -> None:
        super()._forget_connection()
        self._ids.clear()
        self._has_begun = self.is_in_game = False
        self._keep_alive_due: float | None = None
        self._departing_keep_alives = self._unanswered_keep_alives = 0

    @property
    def is_connectionless(self) -> bool:
        return super().is_connectionless and not self._rules.login

    @property
    def needs_opening(self) -> bool:
        return super().needs_opening or not self._has_begun

    def route_for(self, message_type: str, own: Fields | None = None) -> Fields:
        route = super().route_for(message_type, own)
        if not message_type:
            return route
        root, given = self._types.find(message_type).root, self.given_route | (own or {})
        return route | route_of_type(self._types, root, self._keys, given)

    def take_options(self, options: SendOptions) -> None:
        super().take_options(options)
        self._logs_in = self._keeps_alive = options.join

    def join(self, options: Fields) -> Steps[Fields]:
        """Each option is a field of the login, or else a part of the route."""
        if not (self._rules.login or self.carrier):
            raise UsageError("the profile has no login under [session]; send its own messages")
        known = {name for step in self._rules.login_sends for name in step.members}
        self._logs_in = options.get("login") is not False
        options = {k: v for k, v in options.items() if self._logs_in or k != "login"}
        for name in options.keys() - known - self._keys.keys():
            raise unknown_name("option of a join", name, [*sorted(known), *self._keys])
        self._login_fields = self._login_fields | {k: v for k, v in options.items() if k in known}
        route = {name: value for name, value in options.items() if name not in known}
        self.given_route = merged(self.given_route, self.checked_route(route))
        self.check_opening()
        return self._join()

    def check_opening(self) -> None:
        self.opening_for(self._first_route())
        self._check_upkeep()

    def compose_routed(self, message_type: str, fields: Fields, route: Fields) -> Steps[None]:
        ref, route = self._types.find(message_type), self.route_for(message_type, route)
        self._check(ref, fields, route)
        if any(step.ref == ref for step in self._rules.login_sends):
            self._logs_in = False
        self._check_upkeep()
        return in_turn(self.open_route(route), self._send(message_type, fields, route))

    def compose_bytes(self, payload: bytes) -> Steps[None]:
        self._check_upkeep()
        return super().compose_bytes(payload)

    def open(self) -> Steps[None]:
        return self.open_route(self._first_route())

    def open_route(self, route: Fields) -> Steps[None]:
        if self.is_disconnected and self.carrier is None:
            raise NegativeAnswerError(self._closed)
        yield from super().open_route(route)
        if self._logs_in and not self._has_begun and self._rules.login:
            self.is_logging_in = True
            try:
                yield from self._log_in()
            finally:
                self.is_logging_in = False
            self.is_in_game = True
        self._has_begun = True
        self._unread.clear()

    def advance(self, now: float) -> float:
        step, period = self._rules.keep_alive, self._rules.spec.keep_alive_period
        if step is None or not (self._has_begun and self._keeps_alive) or self.is_disconnected:
            return NEVER
        if self._keep_alive_due is not None and now >= self._keep_alive_due:
            self._keep_alive_due = None
            message = self._filled(step.ref, step.fields)
            if not self._lacking(message):
                self._departing_keep_alives += 1
                self._unanswered_keep_alives += self._is_ping(step.ref)
                self.issue(
                    self.wrap(message.framed(self.peer.transport), self.route_for(step.type))
                )
        if self._keep_alive_due is None:
            self._keep_alive_due = now + period
        return self._keep_alive_due

    def ping(self, number: int) -> Command:
        if self.pinger is None:
            return super().ping(number)
        if number and self._rules.keep_alive and self._is_ping(self._rules.keep_alive.ref):
            self._keeps_alive = False  # whose replies would be taken for the probes'
        self._latest_ping = number
        payload = self.pinger.request(number)
        return self.wrap(payload, self.route_for(self.pinger.request_type))

    def exchange_in(self, message: Message, *, is_incoming: bool) -> Request | Reply | None:
        if self.pinger is None:
            return super().exchange_in(message, is_incoming=is_incoming)
        if not is_incoming:
            if not self.pinger.is_request(message):
                return None
            return Request(self.pinger.number_of(message) or self._latest_ping)
        if reply := self.pinger.reply_in(message):
            return Reply(self._latest_ping if reply.number is None else reply.number)
        return Reply(self._latest_ping) if self.refusal_in(message) else None

    def rejection(self, answer: Message) -> str:
        if self.pinger is None:
            return super().rejection(answer)
        refusal = None if self.pinger.reply_in(answer) else self.refusal_in(answer)
        return f"the server refused: {refusal}" if refusal else ""

    def refusal_in(self, message: Message) -> str | None:
        return super().refusal_in(message) or self._rules.refusal_in(message)

    def is_shown(self, message: Message, name: str) -> bool:
        is_upkeep = self.is_logging_in or message in self._upkeep
        return not is_upkeep and super().is_shown(message, name)

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        if is_incoming:
            self._ids.update(self._rules.ids_in(message))
            # A ping's reply is a sign of life, even with fields that the schema lacks.
            self.heard += bool(message.problems and self.pinger and self.pinger.reply_in(message))
            if not self._has_begun:
                self._unread.append(message)
        elif self._departing_keep_alives and self._is_keep_alive(message):
            self._departing_keep_alives -= 1
            self._upkeep.append(message)
        super().on_message(message, is_incoming=is_incoming)
        if self.inbox and self.inbox[-1] is message and self._answers_keep_alive(message):
            self._upkeep.append(self.inbox.pop())

    def disconnected(self, now: float, fault: str | None = None) -> None:
        """On a bare socket, a close after the login counts as a fault."""
        is_dropped = self.is_in_game and self.carrier is None
        super().disconnected(now, self._closed if is_dropped else fault)

    @property
    def _closed(self) -> str:
        return f"{self.peer.endpoint} closed the connection"

    def _first_route(self) -> Fields:
        """The route of a connection that is made before the user has sent anything."""
        types = [each.type for each in self._rules.login_sends if self._logs_in]
        types += [self.pinger.request_type] if self.pinger else []
        return self.route_for(next(iter(types), ""))

    def _join(self) -> Steps[Fields]:
        yield from self.open()
        return _as_json(self._ids)

    def _send(self, message_type: str, fields: Fields, route: Fields) -> Steps[None]:
        def lacking() -> list[str]:
            return self._lacking(self._filled(self._types.find(message_type), fields))

        if lacking():
            yield Wait(self._rules.spec.timeout, lambda: self.is_disconnected or not lacking())
        for name in lacking():
            source = self._rules.ids[name].text
            raise NegativeAnswerError(f"the message needs {name}, and no {source} has come")
        yield from self.call(self.wrap(self._framed(message_type, fields), route))

    def _log_in(self) -> Steps[None]:
        for step in self._rules.login:
            if isinstance(step, ExpectStep):
                yield from self._expect(step)
            elif self.is_disconnected:
                raise LoginError(f"the login failed: {self._closed}")
            else:
                route = self.route_for(step.type)
                yield from super().open_route(route)
                yield from self._send(step.type, self._fields_of(step), route)

    def _expect(self, step: ExpectStep) -> Steps[None]:
        passed: deque[Message] = deque(maxlen=_MOST_QUOTED)
        found: list[Message] = []

        def is_over() -> bool:
            while self._unread and not found:
                message = self._unread.popleft()
                (found if step.matches(message) else passed).append(message)
            return bool(found or self.refusal or self.is_disconnected)

        seconds = self._rules.spec.timeout
        yield Wait(seconds, is_over)
        if is_over() and found:
            return
        if self.refusal is not None:
            raise LoginError(f"the server refused the login: {self.refusal}")
        how = "before the connection closed" if self.is_disconnected else f"in {seconds:g} s"
        said = ", ".join(repr(masked_summary(each)) for each in passed)
        came = f"the server sent {said}" if said else f"{self.peer.endpoint} sent nothing"
        raise LoginError(f"the login failed: no {step.type} came {how}; {came}")

    def _fields_of(self, step: SendStep) -> Fields:
        return step.fields | {k: v for k, v in self._login_fields.items() if k in step.members}

    def _check_upkeep(self) -> None:
        """Raise if the login or the keep-alive could not be sent."""
        for step in self._rules.login_sends if self._logs_in and not self._has_begun else ():
            self._check(step.ref, self._fields_of(step), self.route_for(step.type))
        if not self._has_begun and (keep_alive := self._rules.keep_alive):
            self._check(keep_alive.ref, keep_alive.fields, self.route_for(keep_alive.type))

    def _check(self, ref: TypeRef, fields: Fields, route: Fields) -> None:
        """Raise if the message could not be sent, whatever ids the server hands out."""
        message = OutgoingMessage(ref, fields)
        message.fill(dict.fromkeys(self._rules.ids))
        self.opening_for(route)
        self.wrap(message.framed(self.peer.transport), route)

    def _framed(self, message_type: str, fields: Fields) -> bytes:
        return self._filled(self._types.find(message_type), fields).framed(self.peer.transport)

    def _filled(self, ref: TypeRef, fields: Fields) -> OutgoingMessage:
        message = OutgoingMessage(ref, fields)
        message.fill(self._ids)
        return message

    def _lacking(self, message: OutgoingMessage) -> list[str]:
        """The ids that a message requires, and that have not been handed out."""
        unset = message.unset_fields(self._rules.ids)
        return [field.name for _, field in unset if field.is_required]

    def _is_ping(self, ref: TypeRef) -> bool:
        return self.pinger is not None and self.pinger.request_ref == ref

    def _is_keep_alive(self, message: Message) -> bool:
        step = self._rules.keep_alive
        return step is not None and is_of_type(message, step.ref)

    def _answers_keep_alive(self, message: Message) -> bool:
        reply = self._unanswered_keep_alives and self.pinger and self.pinger.reply_in(message)
        is_answer = bool(reply and not reply.number)
        self._unanswered_keep_alives -= is_answer
        return is_answer


def _as_json(ids: Fields) -> Fields:
    return {k: b64encode(v).decode() if isinstance(v, bytes) else v for k, v in ids.items()}
