"""ENet 1.3's datagrams, as its protocol.h lays them out."""

from enum import IntEnum
from struct import Struct
from typing import NamedTuple
from zlib import crc32

SEQUENCE_BITS = 16
CONTROL_CHANNEL = 0xFF
"""The channel of the commands that carry no message."""
NO_PEER = 0xFFF
"""The peer id of a client's datagrams until the server has given it one."""

_SENT_TIME, _COMPRESSED, _RECIPIENT = 0x8000, 0x4000, 0x3FFF
_WANTS_ACK, _UNSEQUENCED = 0x80, 0x40
_COMMAND_HEADER = Struct(">BBH")
_CHECKSUM_SIZE = 4


class EnetKind(IntEnum):
    ACK = 1
    CONNECT = 2
    VERIFY = 3
    DISCONNECT = 4
    PING = 5
    RELIABLE = 6
    UNRELIABLE = 7
    FRAGMENT = 8
    UNSEQUENCED = 9
    BANDWIDTH_LIMIT = 10
    THROTTLE = 11
    UNRELIABLE_FRAGMENT = 12


class _CommandLayout:
    """The fields of one kind of command, each as `name:format`."""

    def __init__(self, flags: int, fields: str) -> None:
        self.flags = flags
        pairs = [each.split(":") for each in fields.split()]
        self.names = [name for name, _ in pairs]
        self.struct = Struct(">" + "".join(code for _, code in pairs))
        self.has_payload = "length" in self.names


_BANDWIDTH = "incoming_bandwidth:I outgoing_bandwidth:I"
_THROTTLE = "throttle_interval:I throttle_acceleration:I throttle_deceleration:I"
_HANDSHAKE = (
    "peer_id:H incoming_session:B outgoing_session:B mtu:I window:I channels:I"
    f" {_BANDWIDTH} {_THROTTLE} connect_id:I"
)
_FRAGMENT = "start:H length:H count:I index:I total:I offset:I"
_LAYOUTS = {
    EnetKind.ACK: _CommandLayout(0, "sequence:H sent_time:H"),
    EnetKind.CONNECT: _CommandLayout(_WANTS_ACK, f"{_HANDSHAKE} data:I"),
    EnetKind.VERIFY: _CommandLayout(_WANTS_ACK, _HANDSHAKE),
    EnetKind.DISCONNECT: _CommandLayout(_WANTS_ACK, "data:I"),
    EnetKind.PING: _CommandLayout(_WANTS_ACK, ""),
    EnetKind.RELIABLE: _CommandLayout(_WANTS_ACK, "length:H"),
    EnetKind.UNRELIABLE: _CommandLayout(0, "start:H length:H"),
    EnetKind.FRAGMENT: _CommandLayout(_WANTS_ACK, _FRAGMENT),
    EnetKind.UNSEQUENCED: _CommandLayout(_UNSEQUENCED, "start:H length:H"),
    EnetKind.BANDWIDTH_LIMIT: _CommandLayout(_WANTS_ACK, _BANDWIDTH),
    EnetKind.THROTTLE: _CommandLayout(_WANTS_ACK, _THROTTLE),
    EnetKind.UNRELIABLE_FRAGMENT: _CommandLayout(0, _FRAGMENT),
}
_BY_FIRST_BYTE = {kind | layout.flags: (kind, layout) for kind, layout in _LAYOUTS.items()}
# A disconnect that waits for no answer.
_BY_FIRST_BYTE[EnetKind.DISCONNECT | _UNSEQUENCED] = _BY_FIRST_BYTE[
    EnetKind.DISCONNECT | _WANTS_ACK
]

MAX_HEADER = 4 + _CHECKSUM_SIZE
ACK_SIZE = _COMMAND_HEADER.size + _LAYOUTS[EnetKind.ACK].struct.size
FRAGMENT_HEADER = _COMMAND_HEADER.size + _LAYOUTS[EnetKind.FRAGMENT].struct.size


class EnetCommand(NamedTuple):
    kind: EnetKind
    channel: int
    sequence: int
    """Its reliable number. An unreliable one has that of the channel's latest reliable one."""
    fields: dict[str, int]
    """`start` is an unreliable or unsequenced message's number, or a first fragment's."""
    payload: bytes = b""
    wants_ack: bool = False

    def encode(self) -> bytes:
        layout, fields = _LAYOUTS[self.kind], self.fields | {"length": len(self.payload)}
        header = _COMMAND_HEADER.pack(self.kind | layout.flags, self.channel, self.sequence)
        return header + layout.struct.pack(*(fields[name] for name in layout.names)) + self.payload


class EnetDatagram(NamedTuple):
    recipient: int
    """The receiver's peer id and session, which tell its connections apart."""
    sent_time: int | None
    commands: list[EnetCommand]
    flaw: str | None = None
    """What is wrong after those commands."""
    is_compressed: bool = False
    has_checksum: bool = False


def read_datagram(data: bytes, *, has_checksum: bool) -> EnetDatagram:
    first, position = int.from_bytes(data[:2]), _header_size(data)
    sent_time = int.from_bytes(data[2:4]) if first & _SENT_TIME else None
    position += _CHECKSUM_SIZE if has_checksum else 0
    is_compressed = bool(first & _COMPRESSED)
    commands, flaw = ([], None) if is_compressed else _read_commands(data, position)
    return EnetDatagram(first & _RECIPIENT, sent_time, commands, flaw, is_compressed, has_checksum)


def write_datagram(recipient: int, sent_time: int, commands: bytes, seed: int | None) -> bytes:
    """With a `seed`, the datagram has a checksum."""
    header = (recipient | _SENT_TIME).to_bytes(2) + sent_time.to_bytes(2)
    return header + (b"" if seed is None else _checksum(header, seed, commands)) + commands


def recipient_in(verify: EnetCommand) -> int:
    """The `recipient` that the server asks its client to use."""
    return (verify.fields["peer_id"] | verify.fields["outgoing_session"] << 12) & _RECIPIENT


def has_valid_checksum(data: bytes, seed: int) -> bool:
    """Whether it has enet_crc32's checksum. The `seed` is the connect id, or 0 for NO_PEER."""
    start = _header_size(data)
    end = start + _CHECKSUM_SIZE
    return data[start:end] == _checksum(data[:start], seed, data[end:])


def _checksum(header: bytes, seed: int, commands: bytes) -> bytes:
    return crc32(header + seed.to_bytes(_CHECKSUM_SIZE) + commands).to_bytes(_CHECKSUM_SIZE)


def _header_size(data: bytes) -> int:
    return 4 if int.from_bytes(data[:2]) & _SENT_TIME else 2


def _read_commands(data: bytes, position: int) -> tuple[list[EnetCommand], str | None]:
    commands: list[EnetCommand] = []
    while position < len(data) or not commands:
        start = position + _COMMAND_HEADER.size
        if start > len(data):
            return commands, f"offset {position}: a command's header is cut short"
        first, channel, sequence = _COMMAND_HEADER.unpack_from(data, position)
        if first not in _BY_FIRST_BYTE:
            return commands, f"offset {position}: {first:#04x} is not an ENet command"
        kind, layout = _BY_FIRST_BYTE[first]
        end = start + layout.struct.size
        if end > len(data):
            return commands, f"offset {position}: a command is cut short"
        fields = dict(zip(layout.names, layout.struct.unpack_from(data, start), strict=True))
        payload = data[end : end + fields.get("length", 0)]
        command = EnetCommand(kind, channel, sequence, fields, payload, bool(first & _WANTS_ACK))
        if flaw := _flaw_in(command, layout):
            return commands, f"offset {position}: {flaw}"
        commands.append(command)
        position = end + len(payload)
    return commands, None


def _flaw_in(command: EnetCommand, layout: _CommandLayout) -> str | None:
    kind, channel, _, fields, payload, _ = command
    if kind != EnetKind.ACK and layout.has_payload == (channel == CONTROL_CHANNEL):
        return f"command {kind.value} cannot be on channel {channel}"
    if len(payload) < fields.get("length", 0):
        return f"a payload of {fields['length']:,} bytes is cut short"
    if "count" in fields and not (
        fields["index"] < fields["count"] <= fields["total"]
        and fields["offset"] + len(payload) <= fields["total"]
    ):
        return "a fragment lies outside its message"
    return None
