"""Checking the fields and arguments that a user gives for a carrier's message."""

from collections.abc import Iterable, Mapping
from types import UnionType
from typing import Any

from netkit.core.session import SendOptions
from netkit.errors import UsageError, unknown_name
from netkit.message import Fields
from netkit.wire.hex import parse_hex
from netkit.wire.text import as_text, parse_json

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded;charset=UTF-8"}
_KINDS: dict[object, str] = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    str | list: "text or a list",
}


def encoded(value: Any) -> bytes:
    """The bytes of a value: text as it is, and anything else as JSON."""
    return as_text(value).encode(errors="surrogateescape")


def hex_field(fields: Fields, name: str) -> bytes:
    return parse_hex(fields[name]) if fields.get(name) else b""


def typed_value(argument: str) -> Any:
    """A command-line argument as JSON if it can be, and otherwise as text."""
    try:
        return parse_json(argument)
    except ValueError:
        return argument


def check_fields(
    fields: Fields,
    kinds: Mapping[str, type | UnionType],
    needed: Iterable[str] = (),
    noun: str = "field",
) -> None:
    for name, value in fields.items():
        if name not in kinds:
            raise unknown_name(noun, str(name), kinds)
        if not isinstance(value, kinds[name]):
            raise UsageError(f"{name} must be {_KINDS.get(kinds[name], 'a mapping')}")
    for name in (name for name in needed if name not in fields):
        raise UsageError(f"the field '{name}' is needed")


def by_position(options: SendOptions, *names: str) -> Fields:
    """The arguments under these names, with --data."""
    if len(options.arguments) > len(names):
        takes = " ".join(f"[{name.upper()}]" for name in names) or "no arguments"
        raise UsageError(f"{options.type} takes {takes}; give other fields with --data")
    return dict(zip(names, options.arguments, strict=False)) | (options.data or {})


def text_or_hex_messages(options: SendOptions, *, is_text: bool) -> list[Fields]:
    """The fields of one message for each argument and one for --data, or else of an empty one."""
    listed: list[Fields] = [{"text" if is_text else "hex": each} for each in options.arguments]
    if options.data is not None:
        listed.append({"json": options.data} if is_text else options.data)
    return listed or [{}]


def parse_headers(lines: Iterable[str]) -> dict[str, str]:
    headers = {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not (colon and name.strip()) or not line.isprintable():
            word = name.replace("=", " ").strip().partition(" ")[0]  # the rest may be a secret
            raise UsageError(f"bad --header '{word}': write 'Name: value'")
        headers[name.strip()] = value.strip()
    return headers
