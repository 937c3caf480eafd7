"""H.P.W packets: a tag, a body and a checksum."""

from typing import Literal, NamedTuple

from netkit.games.hpw.codec import values
from netkit.games.hpw.codec.constants import MAX_CHAT, MAX_LISTED_PLAYERS, MAX_NICKNAME
from netkit.games.hpw.codec.values import (
    F64,
    U16,
    U32,
    BodyCursor,
    BoolValue,
    HpwProblem,
    ListValue,
    RecordValue,
    UnreadableError,
)
from netkit.message import Fields, counted
from netkit.wire.ranges import FieldRanges

Dialect = Literal["struct", "stream"]


class PacketLayout(NamedTuple):
    tag: int
    type: str
    dialect: Dialect | None
    """The dialect, or None for netkit's own packets, which are the same in both."""
    body: RecordValue

    def locate(self, payload: bytes, fields: Fields) -> FieldRanges:
        ranges: FieldRanges = {}
        self.body.locate(BodyCursor(payload, 1), (), ranges)
        return ranges


_NICKNAME, _PADDED = values.TextValue(MAX_NICKNAME, "nickname"), values.PaddedNickname()
_PLAYERS = ListValue(
    RecordValue(nickname=_NICKNAME, ip=values.AddressValue(), connected=BoolValue()),
    MAX_LISTED_PLAYERS,
)
_MAX_KEYS = 1000

LAYOUTS = (
    PacketLayout(
        2,
        "connection_info",
        "stream",
        RecordValue(is_server=BoolValue(), nickname=_NICKNAME, players=_PLAYERS),
    ),
    PacketLayout(3, "disconnect", "stream", RecordValue(disconnect_you=BoolValue())),
    PacketLayout(4, "connected", "stream", RecordValue()),
    PacketLayout(
        3, "client_info", "struct", RecordValue(nickname=_PADDED, version=values.VersionValue())
    ),
    PacketLayout(
        4,
        "server_info",
        "struct",
        RecordValue(nickname=_PADDED, connected_players=U16, version=values.VersionValue()),
    ),
    PacketLayout(5, "disconnect", "struct", RecordValue(disconnect_you=BoolValue())),
    PacketLayout(6, "connected", "struct", RecordValue()),
    PacketLayout(7, "ping", None, RecordValue(time=F64, resend=BoolValue())),
    PacketLayout(8, "need_sync", None, RecordValue(frame=U32)),
    PacketLayout(
        9, "buttons", None, RecordValue(frame=U32, keys=ListValue(values.KeyValue(), _MAX_KEYS))
    ),
    PacketLayout(10, "pause", None, RecordValue(frame=U32)),
    PacketLayout(11, "chat", None, RecordValue(frame=U32, text=values.TextValue(MAX_CHAT))),
)
TYPES = tuple(dict.fromkeys(layout.type for layout in LAYOUTS))
HIGHEST_TAG = max(layout.tag for layout in LAYOUTS)

# Tags 3 and 4 mean one thing in each dialect: a few bytes in stream, over 200 in struct.
_SHORT = {layout.tag: layout for layout in reversed(LAYOUTS)}
_LONG = {layout.tag: layout for layout in LAYOUTS}
_LONG_FROM = 100
_CHECKSUM_SIZE = 4


class Reading(NamedTuple):
    layout: PacketLayout | None
    """The layout, or None if the body could not be read."""
    fields: Fields
    problems: list[str]
    is_authentic: bool
    """Whether the packet has a right checksum, whatever else is wrong."""


def checksum(data: bytes) -> bytes:
    value = 0xFFFF
    for byte in data:
        value = (value * 255 + byte + 1) & 0xFFFFFFFF
    return value.to_bytes(_CHECKSUM_SIZE, "little")


def layout_of(message_type: str, dialect: Dialect) -> PacketLayout:
    """Return a type's layout. A type that only one dialect has is written in that one."""
    layouts = [layout for layout in LAYOUTS if layout.type == message_type]
    return next((layout for layout in layouts if layout.dialect == dialect), layouts[0])


def encode(message_type: str, dialect: Dialect = "struct", /, **fields: object) -> bytes:
    layout = layout_of(message_type, dialect)
    data = bytes([layout.tag]) + layout.body.write(fields, message_type)
    return data + checksum(data)


def ping_reply(request: Fields) -> bytes:
    return encode("ping", time=request["time"], resend=False)


def read(payload: bytes) -> Reading:
    fields: Fields = {}
    cursor = BodyCursor(payload[:-_CHECKSUM_SIZE], 1)
    try:
        if len(payload) <= _CHECKSUM_SIZE:
            raise UnreadableError(
                f"{counted(len(payload), 'byte')} cannot hold a tag and a checksum", "length"
            )
        layout = (_LONG if len(payload) >= _LONG_FROM else _SHORT).get(payload[0])
        if layout is None:
            raise UnreadableError(f"offset 0: tag {payload[0]} has no layout", "tag")
        for name, value in layout.body.members.items():
            fields[name] = value.read(cursor, name)
    except UnreadableError as error:
        return Reading(None, fields, [*cursor.problems, error.problem], _ends_in_checksum(payload))

    end, problems = cursor.offset, cursor.problems
    found, expected = payload[end : end + _CHECKSUM_SIZE], checksum(payload[:end])
    extra = payload[end + _CHECKSUM_SIZE :]
    is_authentic = found == expected or (bool(extra) and _ends_in_checksum(payload))
    if found != expected and is_authentic:
        surplus = payload[end:-_CHECKSUM_SIZE]
        text = f"offset {end}: {counted(len(surplus), 'byte')} too many: {surplus.hex()}"
        problems.append(HpwProblem(text, "surplus"))
    else:
        if found != expected:
            text = f"offset {end}: the checksum is {found.hex()}, not {expected.hex()}"
            problems.append(HpwProblem(text, "checksum"))
        if extra:
            text = f"{counted(len(extra), 'byte')} after the checksum: {extra.hex()}"
            problems.append(HpwProblem(text, "length"))
    return Reading(layout, fields, problems, is_authentic)


def accept(datagram: bytes) -> tuple[str, Fields]:
    """The type and fields of a packet that a node can act on. A bad one has no type."""
    layout, fields, problems, _ = read(datagram)
    return ("", {}) if layout is None or problems else (layout.type, fields)


def _ends_in_checksum(payload: bytes) -> bool:
    return (
        len(payload) > _CHECKSUM_SIZE
        and checksum(payload[:-_CHECKSUM_SIZE]) == payload[-_CHECKSUM_SIZE:]
    )
