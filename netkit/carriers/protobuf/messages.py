"""Protobuf messages, read with a schema or guessed without one."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from netkit.carriers.masking import MaskedMessage
from netkit.message import AnnotatedValue, Fields, Packet, counted
from netkit.shape import ANY, Shape
from netkit.wire.protobuf.mapping import to_fields
from netkit.wire.protobuf.redaction import masked_fields, masked_guesses
from netkit.wire.protobuf.root_type import RootType
from netkit.wire.protobuf.schemaless import Guess
from netkit.wire.protobuf.shapes import shape_of
from netkit.wire.secrets import MASK

_SUMMARY_LENGTH = 100
_REMARK_LENGTH = 60


class TypedMessage(MaskedMessage):
    def __init__(
        self, packet: Packet, protocol: str, root: RootType, proto: Any, problems: Sequence[str]
    ) -> None:
        self.packet, self.protocol, self.problems = packet, protocol, problems
        self.type = root.type_of(proto)
        self.root = root
        self.proto = proto

    def fields(self) -> Fields:
        fields = to_fields(self.proto)
        return fields if self.shows_secrets else masked_fields(self.root.descriptor, fields)

    def shape(self) -> Shape:
        return shape_of(self.root.descriptor)

    def summary(self) -> str:
        fields = self.fields()
        if self.type in self.root.members and isinstance(fields[self.type], dict):
            fields = fields.pop(self.type) | fields
        return _cut(f"{self.type} {_brief(fields)[1:-1]}".rstrip(), _SUMMARY_LENGTH)

    def record(self) -> Fields:
        return super().record() | {"message": self.root.descriptor.full_name}


class GuessedMessage(MaskedMessage):
    needs_tree = True

    def __init__(self, packet: Packet, protocol: str, body: bytes, guesses: list[Guess]) -> None:
        self.packet, self.protocol, self.problems = packet, protocol, ()
        self.type = "message"
        self.body = body
        self._guesses = guesses

    def fields(self) -> Fields:
        return _by_number(self._visible(), lambda guess, value: value)

    def tree(self) -> Fields:
        return self._header_tree() | _by_number(self._visible(), _remarked)

    def shape(self) -> Shape:
        return ANY

    def summary(self) -> str:
        return f"message with {counted(len(self._guesses), 'field')}; the types are guesses"

    def record(self) -> Fields:
        return super().record() | {"guesses": dict(_by_path(self._visible(), ""))}

    def _visible(self) -> list[Guess]:
        return self._guesses if self.shows_secrets else masked_guesses(self._guesses)


def _grouped(guesses: list[Guess]) -> dict[str, list[Guess]]:
    groups = defaultdict(list)
    for guess in guesses:
        groups[str(guess.number)].append(guess)
    return groups


def _by_number(guesses: list[Guess], present: Callable[[Guess, Any], Any]) -> Fields:
    fields = {}
    for number, group in _grouped(guesses).items():
        values = [
            present(g, _by_number(g.value, present) if g.is_nested else g.value) for g in group
        ]
        fields[number] = values if len(values) > 1 else values[0]
    return fields


def _by_path(guesses: list[Guess], prefix: str) -> Iterator[tuple[str, Fields]]:
    for number, group in _grouped(guesses).items():
        for index, guess in enumerate(group):
            path = prefix + number + (f"[{index}]" if len(group) > 1 else "")
            yield path, {"guess": guess.kind, "or": guess.alternatives}
            if guess.is_nested:
                yield from _by_path(guess.value, path + ".")


def _remarked(guess: Guess, value: Any) -> AnnotatedValue:
    others = (
        "also parses as a message"
        if name == "message"
        else f"or {name} {_cut(_brief(other), _REMARK_LENGTH)}"
        for name, other in guess.alternatives.items()
    )
    return AnnotatedValue(value, " ".join([f"{guess.kind}?", *others]))


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + " ".join(f"{name}={_brief(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_brief, value[:_SUMMARY_LENGTH])) + "]"
    if value == MASK:
        return MASK
    is_word = isinstance(value, str) and value.replace("_", "").removeprefix("-").isalnum()
    return value if is_word else json.dumps(value, ensure_ascii=False)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."
