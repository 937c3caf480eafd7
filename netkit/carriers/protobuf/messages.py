"""Protobuf messages, read with a schema or guessed without one."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor

from netkit.carriers.masking import MaskedMessage
from netkit.message import AnnotatedValue, Fields, Message, Packet, counted
from netkit.shape import ANY, Shape
from netkit.wire.protobuf.mapping import to_fields
from netkit.wire.protobuf.raw_type import RawType
from netkit.wire.protobuf.redaction import (
    is_plain_message,
    label_of,
    masked_guesses,
    secret_fields,
    to_masked_fields,
)
from netkit.wire.protobuf.root_type import RootType
from netkit.wire.protobuf.schemaless import Guess, Labelled, labelled
from netkit.wire.protobuf.shapes import shape_of
from netkit.wire.protobuf.summary import Summariser, brief
from netkit.wire.secrets import MASK, masked_entry

_SUMMARY_LENGTH = 100
_REMARK_LENGTH = 60
_SUMMARISERS = {shows: Summariser(shows_secrets=shows) for shows in (False, True)}
_ROUTE = {
    **dict.fromkeys(("topic", "event", "status", "method", "path"), "{}"),
    "channel": "channel {}",
    "conv": "conv {}",
}


class Embedded(NamedTuple):
    """A message that was read from another's bytes field."""

    steps: Sequence[str | int]
    root: RootType
    proto: Any
    """None if it is malformed."""

    @property
    def path(self) -> str:
        return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in self.steps)[1:]

    @property
    def has_secrets(self) -> bool:
        if self.proto is None:
            return bool(secret_fields([self.root.descriptor]))
        return masked_entry(to_masked_fields(self.proto)) != to_fields(self.proto)


class TypedMessage(MaskedMessage):
    embedded: Sequence[Embedded] = ()

    def __init__(
        self, packet: Packet, protocol: str, root: RootType, proto: Any, problems: Sequence[str]
    ) -> None:
        self.packet, self.protocol, self.problems = packet, protocol, problems
        self.type = root.type_of(proto)
        self.root = root
        self.proto = proto

    def fields(self) -> Fields:
        if self.shows_secrets:
            return to_fields(self.proto)
        fields = to_masked_fields(self.proto)
        for each in self.embedded:
            if each.has_secrets:  # which are in its bytes too
                _replace(fields, each.steps, MASK)
        return masked_entry(fields) if "value" in fields else fields

    def is_a(self, type_name: str) -> bool:
        """An envelope matches its own name as well as its member's."""
        return super().is_a(type_name) or type_name.lower() == self.root.descriptor.name.lower()

    def shape(self) -> Shape:
        return shape_of(self.root.descriptor)

    def tree(self) -> Fields:
        return self._header_tree() | self._expanded()

    def summary(self) -> str:
        members = _plain_members(self.root)
        if self.embedded or self.type not in members:
            text = self._summary_of_json()
        else:
            summariser = _SUMMARISERS[self.shows_secrets]
            text = self.type + summariser.pairs(self.proto, _SUMMARY_LENGTH, members[self.type])
        if len(text) > _SUMMARY_LENGTH:
            text = _cut(text, _SUMMARY_LENGTH)
        return text if self.packet.carrier is None else _route_of(self.packet) + text

    def _summary_of_json(self) -> str:
        fields = self._expanded()
        if _is_raw_bytes(self.root) and MASK not in fields.values():
            return f"{self.type} {self.root.body_of(self.proto)[:_SUMMARY_LENGTH].hex()}".rstrip()
        if self.type in self.root.members:
            member = fields.pop(self.type, {})
            fields = (member if isinstance(member, dict) else {self.type: member}) | fields
            for name, value in self.root.enum_for(self.type).items():
                fields = {key: each for key, each in fields.items() if (key, each) != (name, value)}
        return f"{self.type} {brief(fields)[1:-1]}".rstrip()

    def record(self) -> Fields:
        record = Message.record(self)  # super() takes as long as the rest
        if name := self.root.shown_name:
            record["message"] = name
        if self.embedded:
            record["embedded"] = self.embedded_records()
        return record

    def embedded_records(self) -> list[Fields]:
        return [
            {"path": e.path, **_name_of(e.root), "fields": self._fields_of(e.proto)}
            for e in self.embedded
            if e.proto is not None
        ]

    def _fields_of(self, proto: Any) -> Fields:
        return to_fields(proto) if self.shows_secrets else masked_entry(to_masked_fields(proto))

    def _expanded(self) -> Fields:
        """The fields, with each embedded message in place of its bytes."""
        fields = self.fields()
        for each in self.embedded:
            if each.proto is not None:
                _replace(fields, each.steps, self._fields_of(each.proto))
        return fields


class GuessedMessage(MaskedMessage):
    needs_tree = True

    def __init__(self, packet: Packet, protocol: str, body: bytes, guesses: list[Guess]) -> None:
        self.packet, self.protocol, self.problems = packet, protocol, ()
        self.type = "message"
        self.body = body
        self._guesses = guesses

    def fields(self) -> Fields:
        return _by_number(self._visible())

    def tree(self) -> Fields:
        return self._header_tree() | _by_number(self._visible(), _remarked)

    def shape(self) -> Shape:
        return ANY

    def summary(self) -> str:
        count = counted(len(self._guesses), "field")
        return f"{_route_of(self.packet)}message with {count}; the types are guesses"

    def record(self) -> Fields:
        record = super().record()
        record["guesses"] = {}
        _add_readings(record["guesses"], labelled(self._visible()), "")
        return record

    def _visible(self) -> list[Guess]:
        return self._guesses if self.shows_secrets else masked_guesses(self._guesses)


@cache
def _plain_members(root: RootType) -> dict[str, FieldDescriptor | None]:
    """The types that can be summarised with no JSON, and the envelope's field for each."""
    if _is_raw_bytes(root) or label_of(root.descriptor):
        return {}
    members: dict[str, FieldDescriptor | None] = {root.descriptor.name: None}
    for name in root.members:
        members.pop(name, None)
        if is_plain_message(field := root.descriptor.fields_by_name[name]) and not root.enum_for(
            name
        ):
            members[name] = field
    return members


def _is_raw_bytes(root: RootType) -> bool:
    return isinstance(root, RawType) and root.field.type == FieldDescriptor.TYPE_BYTES


def _route_of(packet: Packet) -> str:
    """Where a carrier sent the message, as the start of a summary."""
    if packet.carrier is None:
        return ""
    header = packet.carrier.inner_header()
    words = [
        form.format(header[key]) for key, form in _ROUTE.items() if header.get(key) is not None
    ]
    return f"[{_cut(' '.join(words).partition('?')[0], _SUMMARY_LENGTH)}] " if words else ""


def _name_of(root: RootType) -> Fields:
    return {"message": root.shown_name} if root.shown_name else {}


def _replace(fields: Any, steps: Sequence[str | int], value: Any) -> None:
    """Set a value at any depth, unless what would hold it is masked."""
    for step in steps[:-1]:
        fields = None if fields in (MASK, None) else fields[step]
    if isinstance(fields, dict):
        fields[steps[-1]] = value


def _by_number(guesses: list[Guess], present: Callable[[Guess, Any], Any] | None = None) -> Fields:
    fields: Fields = {}
    for guess in guesses:
        name, value = (
            guess.name,
            _by_number(guess.value, present) if guess.is_nested else guess.value,
        )
        if present is not None:
            value = present(guess, value)
        if name not in fields:
            fields[name] = value
        elif type(fields[name]) is list:
            fields[name].append(value)
        else:
            fields[name] = [fields[name], value]
    return fields


def _add_readings(by_path: Fields, guesses: Labelled, prefix: str) -> None:
    for label, guess in guesses:
        by_path[path := prefix + label] = guess.readings
        if guess.is_nested:
            _add_readings(by_path, guess.parts, path + ".")


def _remarked(guess: Guess, value: Any) -> AnnotatedValue:
    others = (
        "also parses as a message"
        if name == "message"
        else f"or {name} {_cut(brief(other), _REMARK_LENGTH)}"
        for name, other in guess.alternatives.items()
    )
    return AnnotatedValue(value, " ".join([f"{guess.kind}?", *others]))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."
