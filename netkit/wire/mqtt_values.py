"""MQTT's primitive values, and version 5's properties."""

from collections.abc import Callable
from typing import Any

from netkit.message import Fields

_MAX_PROBLEMS = 8


class MqttCursor:
    __slots__ = ("data", "position", "problems")

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data, self.position = data, position
        self.problems: list[str] = []

    def note(self, offset: int, problem: str) -> None:
        """Record what breaks the format but can still be read."""
        if len(self.problems) < _MAX_PROBLEMS:
            self.problems.append(f"offset {offset}: {problem}")

    @property
    def has_more(self) -> bool:
        return self.position < len(self.data)

    def take(self, size: int) -> bytes:
        start = self.position
        self.position = end = start + size
        if end > len(self.data):
            raise _past_the_end(start)
        return self.data[start:end]

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.position)

    def byte(self) -> int:
        return self.take(1)[0]

    def short(self) -> int:
        data, start = self.data, self.position
        self.position = start + 2
        if start + 2 > len(data):
            raise _past_the_end(start)
        return data[start] << 8 | data[start + 1]

    def packet_id(self) -> int:
        if not (number := self.short()):
            self.note(self.position - 2, "the packet id is 0")
        return number

    def long(self) -> int:
        return int.from_bytes(self.take(4))

    def varint(self) -> int:
        value = 0
        for shift in (0, 7, 14, 21):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                if shift and not byte:
                    self.note(self.position - 1, "a length is not in its shortest form")
                return value
        raise ValueError(f"offset {self.position - 4}: a length of more than four bytes")

    def binary(self) -> bytes:
        return self.take(self.short())

    def hex(self) -> str:
        return self.binary().hex()

    def text(self) -> str:
        data, start = self.data, self.position
        if start + 2 > len(data):
            raise _past_the_end(start)
        self.position = end = start + 2 + (data[start] << 8 | data[start + 1])
        if end > len(data):
            raise _past_the_end(start + 2)
        data = data[start + 2 : end]
        if 0 in data:
            self.note(start, "a string holds a null character")
        try:
            return data.decode()
        except UnicodeDecodeError:
            self.note(start, "a string is not UTF-8")
            return data.decode(errors="backslashreplace")

    def pair(self) -> list[str]:
        return [self.text(), self.text()]

    def properties(self) -> Fields:
        found: Fields = {}
        end = self.varint() + self.position
        while self.position < end:
            number = self.byte()
            if number not in _PROPERTIES:
                raise ValueError(f"offset {self.position - 1}: unknown property {number}")
            name, read = _PROPERTIES[number]
            if name in _REPEATED:
                found.setdefault(name, []).append(read(self))
                continue
            if name in found:
                self.note(self.position - 1, f"{name} is given twice")
            found[name] = read(self)
        if found.get("payload_format_indicator", 0) > 1 or found.get("topic_alias") == 0:
            self.note(end, "a property has a value that it may not have")
        if self.position != end:
            raise ValueError(f"offset {end}: a property runs past the properties' length")
        return found


def _past_the_end(offset: int) -> ValueError:
    return ValueError(f"offset {offset}: a value runs past the end of the packet")


_REPEATED = ("subscription_identifiers", "user_properties")
_PROPERTIES: dict[int, tuple[str, Callable[[MqttCursor], Any]]] = {
    1: ("payload_format_indicator", MqttCursor.byte),
    2: ("message_expiry_interval", MqttCursor.long),
    3: ("content_type", MqttCursor.text),
    8: ("response_topic", MqttCursor.text),
    9: ("correlation_data", MqttCursor.hex),
    11: ("subscription_identifiers", MqttCursor.varint),
    17: ("session_expiry_interval", MqttCursor.long),
    18: ("assigned_client_identifier", MqttCursor.text),
    19: ("server_keep_alive", MqttCursor.short),
    21: ("authentication_method", MqttCursor.text),
    22: ("authentication_data", MqttCursor.hex),
    23: ("request_problem_information", MqttCursor.byte),
    24: ("will_delay_interval", MqttCursor.long),
    25: ("request_response_information", MqttCursor.byte),
    26: ("response_information", MqttCursor.text),
    28: ("server_reference", MqttCursor.text),
    31: ("reason_string", MqttCursor.text),
    33: ("receive_maximum", MqttCursor.short),
    34: ("topic_alias_maximum", MqttCursor.short),
    35: ("topic_alias", MqttCursor.short),
    36: ("maximum_qos", MqttCursor.byte),
    37: ("retain_available", MqttCursor.byte),
    38: ("user_properties", MqttCursor.pair),
    39: ("maximum_packet_size", MqttCursor.long),
    40: ("wildcard_subscription_available", MqttCursor.byte),
    41: ("subscription_identifier_available", MqttCursor.byte),
    42: ("shared_subscription_available", MqttCursor.byte),
}
