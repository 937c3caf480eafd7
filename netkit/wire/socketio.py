"""Socket.IO packets, with their binary attachments put back in place."""

import re
from dataclasses import dataclass, field
from typing import Any

from netkit.message import Fields
from netkit.wire.hex import parse_hex
from netkit.wire.parsing import MAX_MESSAGE, TooLargeError
from netkit.wire.text import parse_json

TYPES = ("connect", "disconnect", "event", "ack", "connect_error")
HEX = "$hex"
"""Bytes among JSON values are `{"$hex": "0a0b"}`."""

_HEADER = re.compile(
    r"(?:(?P<type>[0-4])|(?P<binary_type>[56])(?P<attachments>[0-9]{1,4})-)"
    r"(?:(?P<namespace>/[^,]*),?)?(?P<ack_id>[0-9]{1,18})?"
)


class StrayAttachmentError(ValueError):
    pass


@dataclass
class SocketIoUnit:
    """A packet. Its fields keep their placeholders until all its attachments have come."""

    type: str
    fields: Fields
    lacking: int
    """How many attachments are still to come."""
    size: int = 0
    attachments: list[bytes] = field(default_factory=list)


def assemble(data: str | bytes, waiting: SocketIoUnit | None) -> SocketIoUnit:
    """The packet that an Engine.IO message begins, or the waiting one with this attachment."""
    unit = _parse(data) if isinstance(data, str) else waiting
    if unit is None:
        raise StrayAttachmentError("an attachment that no packet announced")
    unit.size += len(data)
    if unit.size > MAX_MESSAGE:
        raise TooLargeError
    if isinstance(data, bytes):
        unit.attachments.append(data)
        unit.lacking -= 1
        if not unit.lacking:
            unit.fields = _filled(unit.fields, unit.attachments, set())
    return unit


def with_bytes(value: Any) -> Any:
    """The reverse of decoding: each `{"$hex": ...}` becomes bytes."""
    if isinstance(value, list):
        return [with_bytes(item) for item in value]
    if isinstance(value, dict) and value.keys() == {HEX}:
        return parse_hex(str(value[HEX]))
    if isinstance(value, dict):
        return {key: with_bytes(item) for key, item in value.items()}
    return value


def _parse(text: str) -> SocketIoUnit:
    header = _HEADER.match(text)
    if header is None:
        raise ValueError("not a Socket.IO packet")
    kind = TYPES[int(header["type"] or int(header["binary_type"]) - 3)]
    data = parse_json(text[header.end() :]) if header.end() < len(text) else None
    fields: Fields = {"namespace": header["namespace"] or "/"}
    if kind in ("event", "ack"):
        if not isinstance(data, list) or (kind == "event" and not data):
            raise ValueError(f"an {kind} must be a JSON array")
        if kind == "event":
            fields["event"], *data = data
        fields |= {"args": data, "ack_id": header["ack_id"] and int(header["ack_id"])}
    elif data is not None:
        fields["data"] = data
    return SocketIoUnit(kind, fields, int(header["attachments"] or 0))


def _filled(value: Any, attachments: list[bytes], used: set[int]) -> Any:
    if isinstance(value, list):
        return [_filled(item, attachments, used) for item in value]
    if not isinstance(value, dict):
        return value
    number = value.get("num")
    if value.get("_placeholder") is not True:
        return {key: _filled(item, attachments, used) for key, item in value.items()}
    if not isinstance(number, int):
        raise ValueError("a placeholder's num is not a whole number")
    # Using one many times over would be a way round the limit on size.
    if not 0 <= number < len(attachments) or number in used:
        raise ValueError(f"a placeholder names attachment {number}, which is absent or taken")
    used.add(number)
    return {HEX: attachments[number].hex()}
