"""Telling a TCP stream's carrier from its bytes."""

import re
from typing import NamedTuple

HTTP_REQUEST = re.compile(rb"(?:\r?\n){0,2}[A-Za-z][A-Za-z_-]{2,23} [^\r\n]+ HTTP/1\.\d *\r?\n")
HTTP_RESPONSE = re.compile(rb"HTTP/1\.\d +\d{3}")
MQTT_CONNECT = re.compile(rb"\x10[\x80-\xff]{0,3}[\x00-\x7f]\x00(?:\x04MQTT|\x06MQIsdp)")

_MQTT_CONNACK = re.compile(
    rb"\x20(?:\x02[\x00\x01][\x00-\x05]|[\x03-\x7f][\x00\x01][\x00\x80-\x9f](.))", re.DOTALL
)
_TLS_HELLO = re.compile(rb"\x16\x03[\x00-\x04]..([\x01\x02])\x00..\x03", re.DOTALL)
_TLS_DATA = re.compile(rb"\x17\x03[\x01-\x03](..)", re.DOTALL)
_UNFINISHED_START = re.compile(
    rb"[\r\n]{0,4}(?:[A-Z][ -~\x80-\xff]{0,8000}\r?)?|[\x10\x16].{0,12}", re.DOTALL
)


class Guess(NamedTuple):
    carrier: str
    from_client: bool | None
    """None if these bytes could have gone either way."""
    is_start: bool = True


def at_start(data: bytes) -> Guess | None:
    """From the first bytes of a connection, or of an HTTP message."""
    if HTTP_REQUEST.match(data):
        return Guess("http", True)
    if HTTP_RESPONSE.match(data):
        return Guess("http", False)
    if MQTT_CONNECT.match(data):
        return Guess("mqtt", True)
    if hello := _TLS_HELLO.match(data):
        return Guess("tls", hello[1] == b"\x01")
    return None


def may_yet_start(data: bytes) -> bool:
    return bool(_UNFINISHED_START.fullmatch(data))


def from_server(data: bytes) -> Guess | None:
    """From a server's first bytes, in a capture that lacks the client's."""
    found = _MQTT_CONNACK.match(data)
    if found is None or (found[1] and found[1][0] != data[1] - 3):  # 5's properties fill it
        return None
    return Guess("mqtt", False)


def midway(data: bytes) -> Guess | None:
    """From a segment of a connection whose start the capture missed."""
    if data[0] == 0x81:
        from netkit.carriers.websocket.decoder import is_text_frames

        return Guess("websocket", data[1] >= 0x80, False) if is_text_frames(data) else None
    if data[0] >> 4 == 3:
        from netkit.carriers.mqtt.decoder import is_publication

        return Guess("mqtt", None, False) if is_publication(data) else None
    record = _TLS_DATA.match(data)
    is_tls = record and int.from_bytes(record[1]) == len(data) - record.end()
    return Guess("tls", None, False) if is_tls else None
