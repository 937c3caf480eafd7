"""A message's fields on one line, as in `id=7 at={x=1 y=2} tags=[a, b]`.

Only as much of a message is read as there is room for, since most of a large one is never shown.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field

from netkit.wire.protobuf.mapping import is_empty, json_key, list_fields, plain_plan
from netkit.wire.protobuf.redaction import is_plain_message, is_secret, masked_plan
from netkit.wire.secrets import MASK

Writer = Callable[[Any, int], str]
"""Gives a value as text, which is right only as far as the room that it is given."""

_MAX_ITEMS = 100
_INTEGERS = (Field.CPPTYPE_INT32, Field.CPPTYPE_INT64, Field.CPPTYPE_UINT32, Field.CPPTYPE_UINT64)


class Summariser:
    def __init__(self, *, shows_secrets: bool) -> None:
        self._plan = plain_plan if shows_secrets else masked_plan
        self._known: dict[Field, tuple[str, Writer | None]] = {}
        """Each field's label, and its Writer unless it is a plain integer."""

    def pairs(self, proto: Any, room: int, member: Field | None = None) -> str:
        """Each field as ` name=value`. Those of an envelope's `member` come first, in its place."""
        text = ""
        for field, value in list_fields(proto):
            try:
                label, write = self._known[field]
            except KeyError:
                label, write = self._known[field] = f" {json_key(field)}=", self._writer(field)
            if write is None:
                text = f"{text}{label}{value}"
            elif field is member:
                text = text if write is _nothing else self.pairs(value, room) + text
            elif len(text) <= room:
                text = f"{text}{label}{write(value, room - len(text) - len(label))}"
        return text

    def _writer(self, field: Field) -> Writer | None:
        if is_plain_message(field):
            if not field.is_repeated and field.message_type and is_empty(field.message_type):
                return _nothing
            return self._messages if field.is_repeated else self._message
        if field.cpp_type in _INTEGERS and not (field.is_repeated or is_secret(field)):
            return None
        _, convert = self._plan(field)
        return lambda value, _: brief(value if convert is None else convert(value))

    def _message(self, proto: Any, room: int) -> str:
        return f"{{{self.pairs(proto, room)[1:]}}}"

    def _messages(self, protos: Iterable[Any], room: int) -> str:
        text = ""
        for proto in protos:
            text += f", {self._message(proto, room - len(text))}"
            if len(text) > room:
                break
        return f"[{text[2:]}]"


def _nothing(proto: Any, room: int) -> str:
    return "{}"


def brief(value: Any) -> str:
    """A JSON value in the same style."""
    if isinstance(value, str):
        is_word = value.replace("_", "").removeprefix("-").isalnum() or value == MASK
        return value if is_word else _encode(value)
    if isinstance(value, dict):
        return "{" + " ".join([f"{name}={brief(item)}" for name, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(brief, value[:_MAX_ITEMS])) + "]"
    return _encode(value) if value is None or isinstance(value, bool) else repr(value)


_encode = json.JSONEncoder(ensure_ascii=False).encode
