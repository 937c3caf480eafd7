"""Socket.IO packets, with their binary attachments put back in place."""

import re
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


class Assembler:
    """Joins packets and their attachments, for one direction of one session."""

    def __init__(self) -> None:
        self._waiting: tuple[str, Fields] | None = None
        self._expected = self.held = self.size = 0
        self._attachments: list[bytes] = []

    def abandon(self) -> tuple[str, Fields] | None:
        """The packet that still waits for attachments, with its placeholders left in."""
        waiting, self._waiting, self._attachments, self.held = self._waiting, None, [], 0
        return waiting

    def add(self, data: str | bytes) -> tuple[str, Fields] | None:
        """The packet that this Engine.IO message completes, if any."""
        waiting, self._waiting = self._waiting, None
        if isinstance(data, str):
            kind, fields, self._expected = _parse(data)
            waiting, self._attachments, self.held = (kind, fields), [], 0
        elif waiting is None:
            raise StrayAttachmentError("an attachment that no packet announced")
        else:
            self._attachments.append(data)
        self.size = self.held = self.held + len(data)
        if self.held > MAX_MESSAGE:
            self._attachments, self.held = [], 0
            raise TooLargeError
        if len(self._attachments) < self._expected:
            self._waiting = waiting
            return None
        attachments, self._attachments, self.held = self._attachments, [], 0
        if not attachments:
            return waiting
        return waiting[0], _filled(waiting[1], [each.hex() for each in attachments], set())


def with_bytes(value: Any) -> Any:
    """The reverse of decoding: each `{"$hex": ...}` becomes bytes."""
    if isinstance(value, list):
        return [with_bytes(item) for item in value]
    if isinstance(value, dict) and value.keys() == {HEX}:
        return parse_hex(str(value[HEX]))
    if isinstance(value, dict):
        return {key: with_bytes(item) for key, item in value.items()}
    return value


def _parse(text: str) -> tuple[str, Fields, int]:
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
    return kind, fields, int(header["attachments"] or 0)


def _filled(value: Any, attachments: list[str], used: set[int]) -> Any:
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
    return {HEX: attachments[number]}
