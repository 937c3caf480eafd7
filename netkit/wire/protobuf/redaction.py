"""Masking the fields that have a secret's name, hold a key or are marked `debug_redact`."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field

from netkit.wire.protobuf.mapping import (
    Plan,
    fields_converter,
    fields_of,
    fields_within,
    for_each,
    has_special_form,
    is_map,
    json_key,
    plain_plan,
    remembered,
    wire_type_of,
)
from netkit.wire.protobuf.records import (
    FIXED_SIZES,
    MalformedError,
    WireType,
    read_varint,
    write_varint,
)
from netkit.wire.protobuf.schemaless import Guess
from netkit.wire.secrets import (
    MASK,
    is_secret_name,
    masked,
    masked_bytes,
    masked_entry,
    masked_text,
    masked_under,
    starred,
)
from netkit.wire.secrets.names import names_key_material

Mask = Callable[[Any], Any]


def masked_fields(descriptor: Descriptor, fields: dict[str, Any]) -> dict[str, Any]:
    """A message's JSON, masked. Only fields that can lead to text or a secret are visited."""
    masks = _masks(descriptor)
    shown = fields | {name: mask(fields[name]) for name, mask in masks.items() if name in fields}
    return masked_entry(shown) if "value" in shown else shown


def masked_plan(field: Field) -> Plan:
    """The plan that gives a field's JSON as `masked_fields` would leave it."""
    name, convert = plain_plan(field)
    if (mask := _masks(field.containing_type).get(name)) is None:
        return name, convert
    if is_plain_message(field):
        return name, for_each(to_masked_fields) if field.is_repeated else to_masked_fields
    convert_and_mask = mask if convert is None else lambda value: mask(convert(value))
    is_one_text = field.type == Field.TYPE_STRING and not field.is_repeated
    return name, remembered(convert_and_mask) if is_one_text else convert_and_mask


to_masked_fields = fields_converter(masked_plan)


def is_plain_message(field: Field) -> bool:
    """Whether a field's JSON is its message's fields, with no more masked than each one needs."""
    held = field.message_type
    return held is not None and not (has_special_form(held) or label_of(held) or is_secret(field))


def label_of(descriptor: Descriptor) -> str | None:
    """The field that names a message's `value`, as in a map's entry or a list of headers."""
    fields = descriptor.fields_by_name
    return next((name for name in ("key", "name") if name in fields and "value" in fields), None)


def masked_guesses(guesses: list[Guess]) -> list[Guess]:
    return [_masked_guess(guess) if guess.may_be_secret else guess for guess in guesses]


def is_secret(field: Field) -> bool:
    """A flag or an enum is no secret, whatever its name."""
    is_choice = field.enum_type is not None or field.type == Field.TYPE_BOOL
    return is_redacted(field) or (not is_choice and is_secret_name(field.name))


def is_redacted(field: Field) -> bool:
    """Whether it takes the schema to tell that a field is a secret, and not only its name."""
    is_key = field.type == Field.TYPE_BYTES and names_key_material(field.name)
    return is_key or bool(field.GetOptions().debug_redact)


def redacted_names(fields: Iterable[Field]) -> frozenset[str]:
    """The names, in both spellings, of the fields that only the schema shows to be secrets."""
    return frozenset(name for f in filter(is_redacted, fields) for name in (f.name, f.json_name))


@cache
def holds_secrets(field: Field) -> bool:
    return any(map(is_secret, fields_within([field])))


def secret_fields(descriptors: Iterable[Descriptor]) -> list[Field]:
    """The secret fields of these messages, at any depth."""
    roots = [field for descriptor in descriptors for field in fields_of(descriptor)]
    return list(filter(is_secret, fields_within(roots)))


def bytes_mask(secrets: Iterable[Field]) -> Callable[[bytes], bytes]:
    """A mask for bytes that do not parse, which stars what follows these fields' tags."""
    tags = {
        re.escape(write_varint(field.number << 3 | wire_type))
        for field in secrets
        for wire_type in {WireType.BYTES, wire_type_of(field)}
    }
    if not tags:
        return masked_bytes
    pattern = re.compile(b"|".join(tags))
    return lambda data: starred(masked_bytes(data), _after_tags(data, pattern))


def _after_tags(data: bytes, tags: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
    """The spans after the tags. A match may be false, so the search goes on inside each value."""
    covered = 0
    for tag in tags.finditer(data):
        with suppress(MalformedError):
            start, wire_type = tag.end(), tag[0][0] & 7
            if wire_type in FIXED_SIZES:
                end = start + FIXED_SIZES[wire_type]
            else:
                number, end = read_varint(data, start, len(data))
                if wire_type == WireType.BYTES:
                    start, end = end, end + number
            if (end := min(end, len(data))) > covered:
                yield max(start, covered), end
                covered = end


@cache
def _masks(descriptor: Descriptor) -> dict[str, Mask]:
    """The masks for a message's JSON, by the keys that need one."""
    return {
        json_key(field): _mask(field)
        for field in fields_of(descriptor)
        if any(each.cpp_type == Field.CPPTYPE_STRING for each in fields_within([field]))
        or holds_secrets(field)
    }


def _mask(field: Field) -> Mask:
    if is_redacted(field):
        return _for_each(field, lambda _: MASK)
    mask = _for_each(field, _item_mask(field))
    return (lambda value: masked_under(field.name, mask(value))) if is_secret(field) else mask


def _for_each(field: Field, mask: Mask) -> Mask:
    if is_map(field):
        return lambda entries: {key: _entry(key, mask(item)) for key, item in entries.items()}
    return (lambda items: list(map(mask, items))) if field.is_repeated else mask


def _entry(key: str, value: Any) -> Any:
    return masked_under(key, value) if is_secret_name(key) else value


def _item_mask(field: Field) -> Mask:
    inner = field.message_type
    if inner is None:
        return _SCALAR_MASKS.get(field.type, masked)
    if is_map(field):
        return _item_mask(inner.fields_by_name["value"])
    if inner.full_name == "google.protobuf.Any":
        return partial(_masked_any, inner)
    return masked if has_special_form(inner) else partial(masked_fields, inner)


def _masked_any(descriptor: Descriptor, value: dict[str, Any]) -> Any:
    if "@type" not in value:  # its type is not in the schema
        return masked_fields(descriptor, value)
    held = descriptor.file.pool.FindMessageTypeByName(value["@type"].rpartition("/")[2])
    return masked(value) if has_special_form(held) else masked_fields(held, value)


def _masked_base64(text: str) -> str:
    return b64encode(masked_bytes(b64decode(text))).decode()


_SCALAR_MASKS: dict[int, Mask] = {Field.TYPE_BYTES: _masked_base64, Field.TYPE_STRING: masked_text}


def _masked_guess(guess: Guess) -> Guess:
    if guess.is_nested:
        value: Any = masked_guesses(guess.value)
    else:
        value = masked_under("hex", guess.value) if guess.kind == "bytes" else masked(guess.value)
    # The other readings are of the same bytes.
    others = masked(guess.alternatives) if value == guess.value else {}
    is_unchanged = value == guess.value and others == guess.alternatives
    return guess if is_unchanged else Guess(guess.number, guess.kind, value, others)
