"""Locating the fields of the web's messages: JSON, HTTP and MQTT."""

import re
from collections.abc import Iterator
from typing import Any

from netkit.message import AnnotatedValue, Fields
from netkit.wire.json_ranges import json_ranges
from netkit.wire.mqtt import payload_of
from netkit.wire.mqtt_values import MqttCursor
from netkit.wire.ranges import FieldPath, FieldRange, FieldRanges, shifted
from netkit.wire.secrets import MASK
from netkit.wire.text import json_or_none, text_of

WHOLE_PAYLOAD = ("body", "body_hex", "form", "hex", "payload", "payload_hex", "text")
"""The fields in which a carrier shows all of its payload."""
END_OF_HEAD = re.compile(rb"\r?\n\r?\n")

_REQUEST_LINE = re.compile(rb"(?P<method>[A-Z-]+) (?P<path>\S+) (?P<version>HTTP/\S+)")
_STATUS_LINE = re.compile(rb"(?P<version>HTTP/\S+) (?P<status>\d+)")
_HEADER = re.compile(rb"\n([^\s:]+):[ \t]*((?:[^\r\n]|\r?\n[ \t])*+)")
_SOCKET_IO_PREFIX = re.compile(rb"\d(?:\d+-)?(?:/[^,]*,)?\d*")


def children(value: Any) -> Iterator[tuple[str | int, Any]]:
    """What a value in a tree holds, by key or by index."""
    value = value.value if isinstance(value, AnnotatedValue) else value
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        yield from enumerate(value)


def locate_payload(data: bytes, tree: Fields) -> FieldRanges:
    """A carrier's payload, which its tree has as text or hex, and perhaps as `json` too."""
    whole = [FieldRange(0, 0, len(data))]
    ranges: FieldRanges = {(name,): whole for name in WHOLE_PAYLOAD if tree.get(name)}
    return ranges | _locate_json(data, tree, {("json",): ()})


def locate_game_json(data: bytes, tree: Fields) -> FieldRanges:
    return _locate_json(data, tree, {(): ()})


def locate_socket_io(data: bytes, tree: Fields) -> FieldRanges:
    """An event is an array of its name and its arguments. Any other packet has `data`."""
    prefix = _SOCKET_IO_PREFIX.match(data)
    start, first = prefix.end() if prefix else 0, int("event" in tree)
    places: dict[FieldPath, FieldPath] = {("event",): (0,), ("data",): ()}
    places |= {("args", n): (first + int(n),) for n, _ in children(tree.get("args"))}
    return shifted(_locate_json(data[start:], tree, places), start)


def locate_game_event(data: bytes, tree: Fields) -> FieldRanges:
    """A game on Socket.IO has an event's first argument as its fields."""
    prefix = _SOCKET_IO_PREFIX.match(data)
    start = prefix.end() if prefix else 0
    return shifted(_locate_json(data[start:], tree, {(): (1,)}), start)


def locate_http(data: bytes, tree: Fields) -> FieldRanges:
    head = END_OF_HEAD.search(data)
    end = head.end() if head else len(data)
    ranges = shifted(locate_payload(data[end:], tree), end)
    if line := _STATUS_LINE.match(data) or _REQUEST_LINE.match(data):
        for name in line.groupdict():
            ranges[name,] = [FieldRange(line.start(name), *line.span(name))]
    for header in _HEADER.finditer(data, 0, end):
        for path in (("headers",), ("headers", header[1].decode("latin-1").lower())):
            ranges.setdefault(path, []).append(FieldRange(header.start(1), *header.span(2)))
    return ranges


def locate_mqtt(data: bytes, tree: Fields) -> FieldRanges:
    """A publish's topic and payload, and any packet's id."""
    cursor, ranges = MqttCursor(data, 1), FieldRanges()
    cursor.varint()
    start = cursor.position
    if "topic" in tree:
        cursor.binary()
        ranges["topic",] = [FieldRange(start, start + 2, cursor.position)]
        ranges["qos",] = ranges["retain",] = [FieldRange(0, 0, 1)]
        start = cursor.position
    if tree.get("packet_id") is not None:
        ranges["packet_id",] = [FieldRange(start, start, start + 2)]
        start += 2
    if "topic" in tree:
        cursor.position = start
        # In version 5, a publish with no properties has a zero for their length.
        if "properties" in tree or _zeros(data[start:]) > _zeros(payload_of(tree)):
            size = cursor.varint()
            ranges["properties",] = [FieldRange(start, cursor.position, cursor.position + size)]
            start = cursor.position + size
        ranges |= shifted(locate_payload(data[start:], tree), start)
    return ranges


def _zeros(data: bytes) -> int:
    return len(data) - len(data.lstrip(b"\0"))


def _locate_json(data: bytes, tree: Fields, places: dict[FieldPath, FieldPath]) -> FieldRanges:
    """`places` says where parts of the tree should be in the JSON. Only what agrees is located."""
    if (document := json_or_none(text_of(data))) is None:
        return {}
    in_json, ranges = json_ranges(data), FieldRanges()

    def compare(shown: Any, found: Any, path: FieldPath, json_path: FieldPath) -> None:
        members = dict(children(found))
        is_container = isinstance(shown, dict | list) and isinstance(found, dict | list)
        if json_path in in_json and (is_container or shown == found or MASK in str(shown)):
            ranges[path] = in_json[json_path]
        for key, item in children(shown):
            if key in members:
                compare(item, members[key], (*path, key), (*json_path, key))

    for path, json_path in places.items():
        for shown in _value_at(tree, path):
            for found in _value_at(document, json_path):
                compare(shown, found, path, json_path)
    return ranges


def _value_at(value: Any, path: FieldPath) -> list[Any]:
    """The value, or none if nothing is there."""
    values = [value]
    for step in path:
        values = [item for each in values for key, item in children(each) if key == step]
    return values
