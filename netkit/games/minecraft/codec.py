"""The LAN announcement, and the packets of Server List Ping without their leading lengths."""

import re
from typing import Any

from netkit.carriers.status import StatusBody
from netkit.message import Endpoint, Packet
from netkit.wire.protobuf.records import read_varint, write_varint
from netkit.wire.text import parse_json

PORT, GROUP = 25565, Endpoint("224.0.2.60:4445")
TYPES = ("announcement", "handshake", "status_request", "status", "ping", "pong")

_HANDSHAKE = rb"(?s)\0([\x80-\xff]{,4}[\0-\x7f])([\x80-\xff]?[\0-\x7f])(.*)(..)\x01"
_LENGTH = rb"[\x80-\xff]{,2}[\x01-\x7f]"
_FIRST_PACKET = rb'(%s)\0(%s\{\s*"(?:version|description|players)")?' % (_LENGTH, _LENGTH)
_ANY_VERSION = write_varint(2**32 - 1)


def status_request(server: Endpoint) -> bytes:
    host = server.host.encode()
    body = b"\0" + _ANY_VERSION + write_varint(len(host)) + host + server.port.to_bytes(2) + b"\1"
    return write_varint(len(body)) + body + b"\1\0"


def ping(number: int) -> bytes:
    return b"\x09\x01" + number.to_bytes(8)


def read_announcement(packet: Packet) -> StatusBody | None:
    """As the game reads it: other text is passed over, and a port that is no number is 25565."""
    if not (packet.payload.startswith(b"[MOTD]") or packet.dst == GROUP):
        return None
    motd, _, rest = packet.payload.partition(b"[MOTD]")[2].partition(b"[/MOTD]")
    address, is_whole, _ = rest.partition(b"[AD]")[2].partition(b"[/AD]")
    if not is_whole:
        return None
    digits = address.rpartition(b":")[2]  # before 1.7, the host came first
    port = int(digits[:10]) if digits.isdigit() else PORT
    if not 0 < port < 65536:
        raise ValueError("the port is not from 1 to 65535")
    return StatusBody("announcement", {"motd": motd.decode(errors="replace"), "game_port": port})


def read_handshake(body: bytes) -> StatusBody | None:
    """The handshake that asks for the status. One that logs in is not a status message."""
    match = re.fullmatch(_HANDSHAKE, body)
    if not match or read_varint(match[2], 0, len(match[2]))[0] != len(match[3]):
        return None
    version = (read_varint(match[1], 0, len(match[1]))[0] + 2**31) % 2**32 - 2**31
    host, port = match[3].decode(errors="replace"), int.from_bytes(match[4])
    return StatusBody(
        "handshake", {"protocol_version": version, "host": host, "game_port": port}, True
    )


def begins(segment: bytes) -> bool:
    if (start := re.match(_FIRST_PACKET, segment)) is None:
        return False
    size, offset = read_varint(segment, 0, start.end(1))
    return bool(start[2] or read_handshake(segment[offset : offset + size]))


def read_body(body: bytes, *, from_client: bool) -> StatusBody:
    if len(body) == 9 and body[0] == 1:
        return StatusBody(
            "ping" if from_client else "pong", {"number": str(int.from_bytes(body[1:]))}
        )
    if request := StatusBody("status_request", {}) if body == b"\0" else read_handshake(body):
        return request
    if from_client or body[:1] != b"\0":
        raise ValueError("this is no packet of Server List Ping")
    size, start = read_varint(body, 1, len(body))
    status = parse_json(body[start : start + size].decode(errors="replace"))
    if not isinstance(status, dict):
        raise ValueError("the status is not a JSON object")
    return StatusBody("status", {"server": status})


def plain_text(component: Any) -> str:
    """A text or a chat component, without its formatting."""
    if isinstance(component, list):
        return "".join(map(plain_text, component))
    if isinstance(component, dict):
        own = next(filter(None, map(component.get, ("text", "fallback", "translate", ""))), "")
        return plain_text([own, component.get("extra")])
    return "" if component is None else re.sub("(?s)§.?", "", str(component))
