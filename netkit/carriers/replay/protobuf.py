"""Taking another host's secrets out of a protobuf message."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from netkit.carriers.protobuf.messages import TypedMessage
from netkit.core.replay import ReplayOptions
from netkit.wire.protobuf.mapping import is_map, json_key, plain_plan
from netkit.wire.protobuf.redaction import is_redacted, is_secret, label_of
from netkit.wire.secrets import is_secret_name
from netkit.wire.secrets.overwriting import is_credential


def set_fields(proto: Any) -> Iterator[tuple[Any, Any]]:
    """Each field that is set, at any depth outside a map, with the message that holds it."""
    for field, value in proto.ListFields():
        if field.is_extension:
            continue
        yield proto, field
        if field.message_type is not None and not is_map(field):
            for each in value if field.is_repeated else [value]:
                yield from set_fields(each)


def copy_of(proto: Any) -> Any:
    copy = type(proto)()
    copy.CopyFrom(proto)
    return copy


def clear(holder: Any, field: Any) -> None:
    """Empty a field. An envelope keeps its member, and a required field is still there."""
    if field.message_type is not None and not field.is_repeated:
        inner = getattr(holder, field.name)
        for each, _ in inner.ListFields():
            if not each.is_extension:
                clear(inner, each)
    elif field.is_required:
        setattr(holder, field.name, field.default_value)
    else:
        holder.ClearField(field.name)


class FieldFilter:
    """Withholds the secrets of one message, which was recorded for another host."""

    def __init__(self, recorded: TypedMessage, options: ReplayOptions) -> None:
        self._recorded, self._options = recorded, options
        self._with_secrets: set[str] = set()
        for each in recorded.embedded:
            if each.proto is not None and self._filtered(each.proto) is not None:
                self._with_secrets.add([step for step in each.steps if isinstance(step, str)][-1])

    def body(self) -> bytes | None:
        """The message without its secrets, or None if it has none."""
        proto = self._filtered(self._recorded.proto)
        return None if proto is None else self._recorded.root.body_of(proto)

    def apply(self, holder: Any, field: Any) -> None:
        value = getattr(holder, field.name)
        label = label_of(holder.DESCRIPTOR) if field.name == "value" else None
        name = str(getattr(holder, label)) if label else field.name
        if _is_credential(name, field, value) or self._embeds_secrets(field):
            self._options.withholds([f"the field {name}"], self._recorded)
            clear(holder, field)
        elif is_map(field):
            self._apply_to_map(value)
        elif field.full_name == "google.protobuf.Any.value":
            self._apply_to_any(holder)
        elif field.cpp_type == field.CPPTYPE_STRING:
            items = list(value) if field.is_repeated else [value]
            allowed = [self._options.without_secrets(each, self._recorded) for each in items]
            if allowed != items and field.is_repeated:
                value[:] = allowed
            elif allowed != items:
                setattr(holder, field.name, allowed[0])

    def _filtered(self, proto: Any) -> Any:
        copy = copy_of(proto)
        for holder, field in list(set_fields(copy)):
            self.apply(holder, field)
        return None if copy == proto else copy

    def _embeds_secrets(self, field: Any) -> bool:
        """Whether it is bytes that the profile reads as a message, and that has a secret."""
        return field.type == field.TYPE_BYTES and json_key(field) in self._with_secrets

    def _apply_to_map(self, entries: Any) -> None:
        for key, item in list(entries.items()):
            if isinstance(key, str) and is_credential(key, item):
                self._options.withholds([f"the field {key}"], self._recorded)
                del entries[key]
            elif isinstance(item, str | bytes):
                entries[key] = self._options.without_secrets(item, self._recorded)
            elif (
                not isinstance(item, int | float) and (allowed := self._filtered(item)) is not None
            ):
                item.CopyFrom(allowed)

    def _apply_to_any(self, packed: Any) -> None:
        with suppress(KeyError, DecodeError):  # the schema lacks its type, or it is malformed
            name = packed.type_url.rpartition("/")[2]
            held = GetMessageClass(packed.DESCRIPTOR.file.pool.FindMessageTypeByName(name))
            if (allowed := self._filtered(held.FromString(packed.value))) is not None:
                packed.value = allowed.SerializePartialToString()
        packed.value = self._options.without_secrets(packed.value, self._recorded)


def _is_credential(name: str, field: Any, value: Any) -> bool:
    if is_redacted(field):
        return True
    if not (is_secret(field) if name == field.name else is_secret_name(name)):
        return False
    _, convert = plain_plan(field)
    return is_credential(name, convert(value) if convert else value)
