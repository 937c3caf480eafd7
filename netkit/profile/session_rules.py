"""A profile's `[session]`, resolved against its schema."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from netkit.carriers.protobuf.messages import TypedMessage
from netkit.errors import UsageError
from netkit.message import Fields, Message
from netkit.profile.field_path import FieldPath
from netkit.profile.session_spec import ExpectSpec, SendSpec, SessionSpec
from netkit.profile.type_table import TypeRef, TypeTable, is_of_type
from netkit.profile.writer import OutgoingMessage
from netkit.wire.protobuf.shapes import members_to_send

Matcher = Callable[[Message], bool]
MatcherFactory = Callable[[TypeRef, str | None, str], Matcher]
"""Given a type, any filter that narrows it, and the key under which that filter is."""


class SendStep(NamedTuple):
    type: str
    ref: TypeRef
    fields: Fields

    @property
    def members(self) -> dict[str, Any]:
        """The shape of each field that it can have."""
        return dict(members_to_send(self.ref.root.descriptor, self.ref.member))


class ExpectStep(NamedTuple):
    type: str
    matches: Matcher


class IdSource(NamedTuple):
    """Where the server hands out a value."""

    text: str
    ref: TypeRef
    path: FieldPath


class SessionRules:
    def __init__(self, spec: SessionSpec, types: TypeTable, matcher: MatcherFactory) -> None:
        self.spec, self._types, self._matcher = spec, types, matcher
        self.login = [
            self._send(each) if isinstance(each, SendSpec) else self._expect(each)
            for each in spec.login
        ]
        self.login_sends = [each for each in self.login if isinstance(each, SendStep)]
        self.keep_alive = self._send(spec.keep_alive) if spec.keep_alive else None
        self._refusals = [types.find(each, from_client=False) for each in spec.refusals]
        self.ids = {name: self._id_source(text) for name, text in spec.ids.items()}

    def refusal_in(self, message: Message) -> str | None:
        is_refusal = any(is_of_type(message, each) for each in self._refusals)
        return masked_summary(message) if is_refusal else None

    def ids_in(self, message: Message) -> Iterator[tuple[str, Any]]:
        """The values that a server's message hands out, each by the field that takes it back."""
        for name, source in self.ids.items():
            if is_of_type(message, source.ref) and source.path.is_in(message):
                yield name, source.path.read(message)

    def is_login(self, message: TypedMessage) -> bool:
        return any(is_of_type(message, step.ref) for step in self.login_sends)

    def _send(self, spec: SendSpec) -> SendStep:
        ref = self._types.find(spec.type)
        OutgoingMessage(ref, spec.fields)  # which checks them
        return SendStep(spec.type, ref, spec.fields)

    def _expect(self, spec: ExpectSpec) -> ExpectStep:
        ref = self._types.find(spec.type, from_client=False)
        wanted = spec.type if spec.where is None else f"{spec.type} where {spec.where}"
        return ExpectStep(wanted, self._matcher(ref, spec.where, "where in session.login"))

    def _id_source(self, text: str) -> IdSource:
        name, dot, path = text.partition(".")
        if not dot:
            raise UsageError(f"write each of session.ids as TYPE.FIELD, and not as '{text}'")
        ref = self._types.find(name, from_client=False)
        source = IdSource(text, ref, FieldPath(path, ref))
        if source.path.field.is_repeated or source.path.field.message_type is not None:
            raise UsageError(f"each of session.ids must be a single value, and {text} is not")
        return source


def masked_summary(message: Message) -> str:
    """A summary for an error's text, though a script is shown the message's secrets."""
    is_revealed = message.shows_secrets
    message.conceal_secrets()
    summary = message.summary()
    if is_revealed:
        message.reveal_secrets()
    return summary
