"""MQTT 3.1, 3.1.1 and 5, read passively."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from netkit.message import CaptureProblem, Fields
from netkit.wire.mqtt_values import MqttCursor
from netkit.wire.parsing import (
    KEPT_OF_OVERSIZED,
    MAX_MESSAGE,
    Parser,
    TooLargeError,
    oversized,
    whole_characters,
)

MqttUnit = tuple[str, Fields, list[str], str | None]
"""The type, the fields, the problems, and the version if that is a guess."""

TYPES = (
    *("connect", "connack", "publish", "puback", "pubrec", "pubrel", "pubcomp"),
    *("subscribe", "suback", "unsubscribe", "unsuback", "pingreq", "pingresp"),
    *("disconnect", "auth"),
)
MALFORMED = "malformed"
"""The type of a packet that is bad inside. The stream stays in sync after it."""

_WITH_FLAGS_OF_2 = ("pubrel", "subscribe", "unsubscribe")
_PUBLISH, _ANY_PACKET_ID = 3, b"\0\1"
_ACKS = {0x40: "puback", 0x50: "pubrec", 0x62: "pubrel", 0x70: "pubcomp"}
_VERSIONS = {3: "3.1", 4: "3.1.1", 5: "5"}
_MAX_ALIASES = 1024
_LONGEST_HEAD = 2**18  # what is read of a packet that is over the limit
_PUBLISH_PROPERTIES = {
    *("payload_format_indicator", "message_expiry_interval", "content_type", "response_topic"),
    *("correlation_data", "subscription_identifiers", "topic_alias", "user_properties"),
}


@dataclass
class Dialect:
    """A connection's version. Both directions share it, as only CONNECT and CONNACK give it."""

    has_properties: bool | None = None
    inferred: bool | None = None
    """A guess at `has_properties`, from the latest packet that fitted only one version."""


def frame_end(data: bytes | bytearray, start: int) -> int | None:
    """Where the packet at `start` ends, or None until its header is whole."""
    if start + 1 < len(data) and (length := data[start + 1]) < 0x80:  # as most are
        return start + 2 + length
    length = 0
    for index, byte in enumerate(data[start + 1 : start + 5]):
        length |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return start + 2 + index + length
    if len(data) >= start + 5:
        raise ValueError("offset 1: a length of more than four bytes")
    return None


class MqttParser(Parser[MqttUnit]):
    def __init__(self, dialect: Dialect, *, from_start: bool = False) -> None:
        self._dialect, self._knows_aliases = dialect, from_start
        self._aliases: dict[int, str] = {}
        self._partial = bytearray()
        self._partial_size = 0
        self._has_properties = False  # in the packet that is being read

    def feed(self, data: bytes) -> Iterator[tuple[MqttUnit, int]]:
        start, size = 0, len(data)
        while start < size:
            end = None if self._partial_size else frame_end(data, start)
            if end is not None and end <= size and end - start <= MAX_MESSAGE:
                yield self._read(data[start:end]), end
            else:
                unit, end = self._add_piece(data, start)
                if unit is not None:
                    yield unit, end
            start = end

    def read_whole(self, data: bytes) -> MqttUnit | None:
        """A length of one byte or two is quick to tell."""
        size = len(data)
        if size < 2 or data[0] < 0x10:
            return None
        is_whole = data[1] == size - 2 < 0x80 or (
            size > 0x82 and data[2] < 0x80 and frame_end(data, 0) == size
        )
        return self._read(data) if is_whole else None

    def _add_piece(self, data: bytes, start: int) -> tuple[MqttUnit | None, int]:
        """Add to a packet that comes in pieces."""
        size = frame_end(self._partial[:5] + data[start : start + 5], 0)
        end = len(data) if size is None else min(start + size - self._partial_size, len(data))
        is_oversized = size is not None and size > MAX_MESSAGE
        if not is_oversized or len(self._partial) < _LONGEST_HEAD:
            self._partial += data[start:end]
        self._partial_size += end - start
        if self._partial_size != size:
            return None, end
        frame, self._partial, self._partial_size = bytes(self._partial), bytearray(), 0
        return self._read_oversized(frame) if is_oversized else self._read(frame), end

    def _read_oversized(self, start: bytes) -> MqttUnit:
        kind, fields, problems, guess = self._read(start[:_LONGEST_HEAD])
        if kind != "publish":
            return "truncated", {}, [CaptureProblem(TooLargeError("the packet"))], None
        kept = whole_characters(payload_of(fields)[:KEPT_OF_OVERSIZED])
        head = {name: value for name, value in fields.items() if not name.startswith("payload")}
        return kind, _with_payload(head, kept), [*problems, oversized("the packet")], guess

    def _read(self, frame: bytes) -> MqttUnit:
        has_properties = self._dialect.has_properties
        if unit := _usual_unit(frame, has_properties):
            return unit
        if frame[0] < 0x10:
            raise ValueError("offset 0: packet type 0 is reserved")
        unit = self._guess(frame) if has_properties is None else self._parse(frame, has_properties)
        if self._has_properties and unit[0] == "publish":
            self._resolve_alias(unit[1], unit[2])
        return unit

    def _guess(self, frame: bytes) -> MqttUnit:
        """Read a packet as both versions. If both fit it is 5: few payloads pass for properties."""
        old, new = self._parse(frame, False), self._parse(frame, True)
        if old == new or self._dialect.has_properties is not None:
            return new
        old_flaws, new_flaws = ((each[0] == MALFORMED, len(each[2])) for each in (old, new))
        if old_flaws != new_flaws:
            self._dialect.inferred = new_flaws < old_flaws
        self._has_properties = self._dialect.inferred is not False
        kind, fields, problems, _ = new if self._has_properties else old
        return kind, fields, problems, "5" if self._has_properties else "3.1.1"

    def _parse(self, frame: bytes, has_properties: bool) -> MqttUnit:
        kind, flags = TYPES[(frame[0] >> 4) - 1], frame[0] & 0x0F
        cursor, self._has_properties = MqttCursor(frame, 2), has_properties
        if frame[1] & 0x80:
            cursor.position = 1
            cursor.varint()
        try:
            if kind == "publish":
                return kind, self._publish(cursor, flags), cursor.problems, None
            fields = self._body(kind, cursor)
        except ValueError as error:
            return MALFORMED, {}, [str(error)], None
        # In 3.1 these three may be marked as duplicates.
        if flags not in ((2, 10) if kind in _WITH_FLAGS_OF_2 else (0,)):
            cursor.note(0, f"{kind} has the flags {flags:04b}")
        if cursor.has_more:
            cursor.note(cursor.position, f"bytes are left over after {kind}")
        return kind, fields, cursor.problems, None

    def _body(self, kind: str, cursor: MqttCursor) -> Fields:
        match kind:
            case "connect":
                return self._connect(cursor)
            case "connack":
                fields = {"session_present": bool(cursor.byte() & 1), "reason": cursor.byte()}
                if self._dialect.has_properties is None:
                    self._dialect.has_properties = cursor.has_more
                return fields | (self._properties(cursor) if cursor.has_more else {})
            case "pingreq" | "pingresp":
                return {}
            case "disconnect" | "auth":
                return self._reason(cursor)
            case "subscribe" | "suback" | "unsubscribe" | "unsuback":
                head = {"packet_id": cursor.packet_id(), **self._properties(cursor)}
                return head | self._list(kind, cursor)
        return {"packet_id": cursor.packet_id(), **self._reason(cursor)}

    def _connect(self, cursor: MqttCursor) -> Fields:
        cursor.text()
        level, flags = cursor.byte() & 0x7F, cursor.byte()  # a bridge sets the level's top bit
        if level not in _VERSIONS:
            raise ValueError(f"offset {cursor.position - 2}: unknown protocol level {level}")
        self._dialect.has_properties = self._has_properties = level == 5
        if flags & 0x01 or flags & 0x18 == 0x18 or (flags & 0x38 and not flags & 0x04):
            cursor.note(cursor.position - 1, f"connect has the flags {flags:08b}")
        fields = {
            "version": _VERSIONS[level],
            "clean": bool(flags & 0x02),
            "keep_alive": cursor.short(),
            **self._properties(cursor),
            "client_id": cursor.text(),
        }
        if flags & 0x04:
            will = {**self._properties(cursor), "topic": cursor.text()}
            will = _with_payload(will, cursor.binary())
            fields["will"] = will | {"qos": flags >> 3 & 3, "retain": bool(flags & 0x20)}
        # In 3.1 the packet's length overrules these two flags.
        if flags & 0x80 and (cursor.has_more or level > 3):
            fields["username"] = cursor.text()
        if flags & 0x40 and (cursor.has_more or level > 3):
            fields["password"] = cursor.binary().decode(errors="backslashreplace")
        return fields

    def _publish(self, cursor: MqttCursor, flags: int) -> Fields:
        fields = _publish_head(cursor, flags)
        if self._has_properties and (properties := cursor.properties()):
            fields["properties"] = properties
            if not properties.keys() <= _PUBLISH_PROPERTIES:
                cursor.problems.append("it has a property that a publish may not have")
        if not fields["topic"] and "topic_alias" not in fields.get("properties", ()):
            cursor.problems.append("the topic is empty")
        return _with_payload(fields, cursor.data[cursor.position :])

    def _resolve_alias(self, fields: Fields, problems: list[str]) -> None:
        if (alias := fields.get("properties", {}).get("topic_alias")) is None:
            return
        if not fields["topic"]:
            fields["aliased_topic"] = self._aliases.get(alias, "")
            if alias not in self._aliases:
                unknown = CaptureProblem(f"the topic of alias {alias} is not known")
                problems.append(f"alias {alias} was never set" if self._knows_aliases else unknown)
        elif alias in self._aliases or len(self._aliases) < _MAX_ALIASES:
            self._aliases[alias] = fields["topic"]
        else:
            self._knows_aliases = False

    def _list(self, kind: str, cursor: MqttCursor) -> Fields:
        if kind == "unsuback" and not self._has_properties:
            return {"reasons": []}
        if not cursor.has_more:
            cursor.note(cursor.position, f"{kind} has an empty list")
        if kind.endswith("ack"):
            return {"reasons": list(cursor.rest())}
        entries: list[object] = []
        while cursor.has_more:
            entries.append(cursor.text() if kind == "unsubscribe" else self._subscription(cursor))
        return {"topics" if kind == "unsubscribe" else "subscriptions": entries}

    def _subscription(self, cursor: MqttCursor) -> Fields:
        topic, options = cursor.text(), cursor.byte()
        fields = {"topic": topic, "qos": options & 3}
        if options & 3 == 3 or options >= (0x30 if self._has_properties else 4):
            cursor.note(cursor.position - 1, f"a subscription has the options {options:08b}")
        if self._has_properties:
            fields["no_local"] = bool(options & 4)
            fields["retain_as_published"] = bool(options & 8)
            fields["retain_handling"] = options >> 4 & 3
        return fields

    def _reason(self, cursor: MqttCursor) -> Fields:
        """Version 5's reason and properties, which it leaves out when all is well."""
        if not cursor.has_more or not self._has_properties:
            return {}
        return {"reason": cursor.byte(), **(self._properties(cursor) if cursor.has_more else {})}

    def _properties(self, cursor: MqttCursor) -> Fields:
        found = cursor.properties() if self._has_properties else None
        return {"properties": found} if found else {}


def _usual_unit(frame: bytes, has_properties: bool | None) -> MqttUnit | None:
    """Nearly every packet is a flawless publish or ack with no properties, and is quick to read."""
    first_byte, size = frame[0], len(frame)
    if size == 4 and first_byte in _ACKS:
        packet_id = frame[2] << 8 | frame[3]
        is_flawless = packet_id and frame[1] == 2
        return (_ACKS[first_byte], {"packet_id": packet_id}, [], None) if is_flawless else None
    if first_byte >> 4 != _PUBLISH or has_properties is None or size < 5:
        return None
    start = 2 if frame[1] < 0x80 else 3
    if frame[start] or not 0 < frame[start - 1] < 0x80:  # a long topic, or an unusual length
        return None
    topic_end = start + 2 + frame[start + 1]
    end = topic_end + 2 if first_byte & 6 else topic_end
    if end > size or (head := _flawless_head(first_byte, frame[start:topic_end])) is None:
        return None
    fields = head.copy()
    if first_byte & 6:
        fields["packet_id"] = packet_id = frame[end - 2] << 8 | frame[end - 1]
        if not packet_id:
            return None
    if has_properties:
        if end == size or frame[end]:
            return None
        end += 1
    return "publish", _with_payload(fields, frame[end:]), [], None


@lru_cache(maxsize=4096)  # the same topics recur
def _flawless_head(first_byte: int, topic: bytes) -> Fields | None:
    """How every publish with these flags and this topic begins, but for its packet id."""
    cursor = MqttCursor(topic + _ANY_PACKET_ID)
    try:
        fields = _publish_head(cursor, first_byte & 0x0F)
    except ValueError:
        return None
    return fields if fields["topic"] and not cursor.problems else None


def _publish_head(cursor: MqttCursor, flags: int) -> Fields:
    qos, topic = flags >> 1 & 3, cursor.text()
    fields: Fields = {"topic": topic, "qos": qos, "retain": flags & 1 == 1, "dup": flags > 7}
    if qos == 3:
        raise ValueError("offset 0: QoS 3 does not exist")
    if qos:
        fields["packet_id"] = cursor.packet_id()
    elif flags > 7:
        cursor.note(0, "a publish of QoS 0 is marked as a duplicate")
    if "#" in topic or "+" in topic:
        cursor.problems.append("the topic holds a wildcard")
    return fields


def topic_of(fields: Fields) -> str:
    """The topic of a publish, which in version 5 may give only an alias."""
    topic: str = fields["topic"] or fields.get("aliased_topic", "")
    return topic


def payload_of(fields: Fields) -> bytes:
    """The payload of a publish or a will."""
    text: str | None = fields.get("payload")
    return bytes.fromhex(fields["payload_hex"]) if text is None else text.encode()


def topic_matches(pattern: str, topic: str) -> bool:
    wanted, levels = pattern.split("/"), topic.split("/")
    if wanted[-1] == "#":
        wanted, levels = wanted[:-1], levels[: len(wanted) - 1]
    return len(wanted) == len(levels) and all(
        part in ("+", level) for part, level in zip(wanted, levels, strict=True)
    )


def _with_payload(fields: Fields, data: bytes) -> Fields:
    try:
        fields["payload"] = data.decode()
    except UnicodeDecodeError:
        fields["payload_hex"] = data.hex()
    return fields
