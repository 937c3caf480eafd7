"""The bytes that are shown for a message, with their fields' places and without their secrets."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from netkit.carriers.http.decoder import HttpMessage
from netkit.carriers.messages import CarrierMessage
from netkit.carriers.protobuf.messages import GuessedMessage, TypedMessage
from netkit.message import AnnotatedValue, Fields, Message, Undecoded
from netkit.tools.watch import locators
from netkit.wire.protobuf.ranges import SchemaLocator, locate_guesses
from netkit.wire.protobuf.raw_type import RawType
from netkit.wire.ranges import (
    FieldPath,
    FieldRange,
    FieldRanges,
    LocatableMessage,
    Locator,
    shifted,
)
from netkit.wire.secrets import MASK, masked_bytes, starred
from netkit.wire.secrets.text import replaced, secret_spans

MAX_LOCATED = 2**18
"""The fields of a longer message are not located, which would hold up the keys."""
HEADER = "(header)"

_IN_PAYLOAD = (*locators.WHOLE_PAYLOAD, "json", "data", "event", "args")


class Secret(NamedTuple):
    """A value that the tree masks."""

    path: FieldPath
    pieces: Sequence[bytes]
    """What was masked of it, as it would be in text."""
    is_whole: bool


class Excerpt(NamedTuple):
    """A message's bytes as they were sent, and the part of them that holds its fields."""

    data: bytes
    name: str = "Bytes"
    start: int = 0
    end: int | None = None


class ShownBytes(NamedTuple):
    name: str
    data: bytes
    ranges: FieldRanges


def excerpt_of(message: Message) -> tuple[Excerpt, Locator | None]:
    if isinstance(message, LocatableMessage):
        return Excerpt(message.packet.payload), message.locator()
    if isinstance(message, TypedMessage | GuessedMessage):
        return _framed(message), _protobuf_locator(message)
    if isinstance(message, Undecoded):  # which masks its own
        return Excerpt(bytes.fromhex(message.fields()["hex"])), locators.locate_payload
    if isinstance(message, CarrierMessage):
        return _carried(message)
    return Excerpt(message.packet.payload), None


def secrets_of(message: Message, tree: Fields, excerpt: Excerpt) -> list[Secret]:
    """What the tree masks that may be in the excerpt."""
    if message.shows_secrets or isinstance(message, Undecoded):
        return []
    message.reveal_secrets()
    revealed = message.tree()
    message.conceal_secrets()
    if revealed == tree:
        return []
    names = [name for name in tree if name != HEADER]
    if isinstance(message, CarrierMessage) and not message.is_game:
        if excerpt.name == "Payload":
            names = [name for name in names if name in _IN_PAYLOAD]
        elif message.type == "response":
            names.remove("path")  # which is its request's
    secrets = [each for n in names for each in _differences(tree[n], revealed.get(n), (n,))]
    if isinstance(message, TypedMessage | GuessedMessage) and message.headers:
        secrets += _differences(message.headers[1], message.headers[0], (HEADER,))
    return secrets


def shown_bytes(
    excerpt: Excerpt, locator: Locator | None, tree: Fields, secrets: Sequence[Secret] | None
) -> ShownBytes:
    """With None for `secrets`, nothing is masked."""
    data, name, start, end = excerpt
    ranges: FieldRanges = {}
    if locator is not None and len(data) <= MAX_LOCATED:
        ranges = shifted(locator(data[start:end], tree), start)
    framing = [FieldRange(a, a, b) for a, b in ((0, start), (end or len(data), len(data))) if a < b]
    if framing:
        ranges[HEADER,] = framing
    if secrets is not None:
        spans = [span for each in secrets for span in _spans_of(each, data, ranges)]
        data = starred(masked_bytes(data), spans)
    return ShownBytes(name, data, ranges)


def _framed(message: TypedMessage | GuessedMessage) -> Excerpt:
    """A datagram may hold several messages, and only this one's share is shown."""
    payload, unit = message.packet.payload, message.unit
    if unit is None:
        return Excerpt(payload)
    data = payload[unit.end - message.length : unit.end]
    end = len(data) - unit.trailing_size
    return Excerpt(data, start=end - len(unit.body), end=end)


def _protobuf_locator(message: TypedMessage | GuessedMessage) -> Locator | None:
    if isinstance(message, GuessedMessage):
        return locate_guesses
    if isinstance(message.root, RawType):
        return _locate_only_field
    embedded = tuple(
        (tuple(each.steps), each.root.descriptor)
        for each in message.embedded
        if each.proto is not None and not isinstance(each.root, RawType)
    )
    return SchemaLocator(message.root.descriptor, embedded)


def _locate_only_field(data: bytes, tree: Fields) -> FieldRanges:
    return {(name,): [FieldRange(0, 0, len(data))] for name in tree if name != HEADER}


def _carried(message: CarrierMessage) -> tuple[Excerpt, Locator | None]:
    """HTTP and MQTT are shown whole. The others mask, compress or interleave their payloads."""
    wire = message.packet.payload
    if message.protocol == "mqtt":
        return Excerpt(wire), locators.locate_mqtt if len(wire) == message.length else None
    if isinstance(message, HttpMessage) and message.protocol == "http":
        head = locators.END_OF_HEAD.search(wire)
        data = wire[: head.end()] + message.unit.body if head else wire
        return Excerpt(data, "Bytes" if data == wire else "Decoded bytes"), locators.locate_http
    holder = message.carrier if message.is_game and message.carrier else message
    locator = locators.locate_game_json if message.is_game else locators.locate_payload
    if holder.protocol == "socketio" and holder.carrier:  # whose own payloads are written afresh
        holder = holder.carrier
        locator = locators.locate_game_event if message.is_game else locators.locate_socket_io
    return Excerpt(b"".join(each.payload for each in holder.inner()), "Payload"), locator


def _differences(shown: Any, real: Any, path: FieldPath) -> Iterator[Secret]:
    shown, real = (
        each.value if isinstance(each, AnnotatedValue) else each for each in (shown, real)
    )
    if shown == real:
        return
    shown_items, real_items = dict(locators.children(shown)), dict(locators.children(real))
    if shown_items and shown_items.keys() == real_items.keys():
        for key, item in shown_items.items():
            yield from _differences(item, real_items[key], (*path, key))
    elif shown == MASK or not isinstance(real, str):
        yield Secret(path, [_encoded(str(real))], is_whole=True)
    elif str(path[-1]).endswith("hex") and len(shown) == len(real):
        runs = groupby(zip(*map(bytes.fromhex, (real, shown)), strict=True), lambda p: p[0] != p[1])
        pieces = [bytes(byte for byte, _ in run) for is_starred, run in runs if is_starred]
        yield Secret(path, pieces, is_whole=False)
    else:
        spans = list(secret_spans(real))
        pieces = [_encoded(real[a:b]) for a, b in spans] if replaced(real, spans) == shown else []
        yield Secret(path, pieces, is_whole=False)


def _spans_of(secret: Secret, data: bytes, ranges: FieldRanges) -> Iterator[tuple[int, int]]:
    """A secret that cannot be found takes with it the field around it, or else all the bytes."""
    path, pieces, is_whole = secret
    if pieces and not (is_whole and path in ranges) and all(p and p in data for p in pieces):
        for piece in pieces:
            start = data.find(piece)
            while start >= 0:
                yield start, start + len(piece)
                start = data.find(piece, start + len(piece))
        if path[0] != HEADER:  # where a number is not text, though its digits may be elsewhere
            return
    while path and path not in ranges:
        path = path[:-1]
    for each in ranges[path] if path else [FieldRange(0, 0, len(data))]:
        yield each.value_start, each.end


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
