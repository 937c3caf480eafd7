"""The kinds of value in a packet. Each can be read, written, and described to a filter.

Everything is little-endian, with no padding.
"""

import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from math import isfinite
from typing import Any, Literal, Self

from netkit.errors import UsageError, unknown_name
from netkit.games.hpw.codec.constants import KEYS, MAX_NICKNAME
from netkit.shape import BOOL, NUMBER, TEXT, Shape, object_of
from netkit.wire.ranges import FieldPath, FieldRange, FieldRanges

ProblemKind = Literal[
    "value", "nickname", "padding", "tag", "length", "surplus", "checksum", "size"
]


class HpwProblem(str):
    """A fault in a packet, with its kind for the judge."""

    kind: ProblemKind

    def __new__(cls, text: str, kind: ProblemKind = "value") -> Self:
        problem = super().__new__(cls, text)
        problem.kind = kind
        return problem


class UnreadableError(Exception):
    def __init__(self, text: str, kind: ProblemKind = "value") -> None:
        self.problem = HpwProblem(text, kind)


class BodyCursor:
    def __init__(self, data: bytes, offset: int) -> None:
        self.data, self.offset = data, offset
        self.problems: list[str] = []

    def take(self, size: int, name: str) -> bytes:
        start, left = self.offset, len(self.data) - self.offset
        if size > left:
            raise UnreadableError(
                f"offset {start}: {name} needs {size:,} bytes but has {left}", "length"
            )
        self.offset += size
        return self.data[start : self.offset]

    def count(self, name: str) -> int:
        return int.from_bytes(self.take(4, f"the count of {name}"), "little")


class Value(ABC):
    shape: Shape
    blank: Any

    @abstractmethod
    def read(self, cursor: BodyCursor, name: str) -> Any: ...

    @abstractmethod
    def write(self, value: Any, name: str) -> bytes: ...

    def locate(self, cursor: BodyCursor, path: FieldPath, ranges: FieldRanges) -> None:
        """Pass over the value, and note where it and its parts lie."""
        start = cursor.offset
        self._locate_parts(cursor, path, ranges)
        ranges[path] = [FieldRange(start, start, cursor.offset)]

    def _locate_parts(self, cursor: BodyCursor, path: FieldPath, ranges: FieldRanges) -> None:
        self.read(cursor, "")


def _wrong(name: str, wanted: str, value: Any) -> UsageError:
    return UsageError(f"{name} must be {wanted}, not {value!r}")


class NumberValue(Value):
    shape, blank = NUMBER, 0

    def __init__(self, code: str, wanted: str) -> None:
        self._struct, self._wanted = struct.Struct("<" + code), wanted

    def read(self, cursor: BodyCursor, name: str) -> Any:
        (value,) = self._struct.unpack(cursor.take(self._struct.size, name))
        if isfinite(value):
            return value
        cursor.problems.append(f"{name} is {value}")
        return str(value)

    def write(self, value: Any, name: str) -> bytes:
        try:
            return self._struct.pack(value)
        except (struct.error, OverflowError):
            raise _wrong(name, self._wanted, value) from None


class BoolValue(Value):
    shape, blank = BOOL, False

    def read(self, cursor: BodyCursor, name: str) -> bool:
        (byte,) = cursor.take(1, name)
        if byte > 1:
            cursor.problems.append(f"{name} is {byte}, and a bool is 0 or 1")
        return bool(byte)

    def write(self, value: Any, name: str) -> bytes:
        if not isinstance(value, bool):
            raise _wrong(name, "true or false", value)
        return bytes([value])


class VersionValue(Value):
    shape, blank = Shape("number", is_repeated=True), [0, 0, 0, 0]
    _STRUCT = struct.Struct("<BHHB")

    def read(self, cursor: BodyCursor, name: str) -> list[int]:
        return list(self._STRUCT.unpack(cursor.take(self._STRUCT.size, name)))

    def write(self, value: Any, name: str) -> bytes:
        try:
            return self._STRUCT.pack(*value)
        except (struct.error, TypeError):
            raise _wrong(name, "four numbers, such as [0, 270, 0, 0]", value) from None


class TextValue(Value):
    """Text as a count of characters, then UTF-32."""

    shape, blank = TEXT, ""

    def __init__(self, limit: int, kind: ProblemKind = "value") -> None:
        """A nickname that is too long is cut when written. Other text is refused."""
        self._limit, self._kind = limit, kind

    def read(self, cursor: BodyCursor, name: str) -> str:
        count = cursor.count(name)
        text = self._decode(cursor.take(4 * count, name), cursor, name)
        if count > self._limit:
            problem = f"{name} has {count:,} characters, over the limit of {self._limit:,}"
            cursor.problems.append(HpwProblem(problem, self._kind))
        return text

    def write(self, value: Any, name: str) -> bytes:
        data = self._encode(value, name)
        return struct.pack("<I", len(data) // 4) + data

    def _decode(self, data: bytes, cursor: BodyCursor, name: str) -> str:
        try:
            return data.decode("utf-32-le")
        except UnicodeDecodeError as error:
            bad = int.from_bytes(data[error.start : error.start + 4], "little")
            cursor.problems.append(
                HpwProblem(f"{name} has {bad:#x}, which is not a character", self._kind)
            )
            return data.decode("utf-32-le", errors="replace")

    def _encode(self, value: Any, name: str) -> bytes:
        if isinstance(value, str) and len(value) > self._limit and self._kind != "nickname":
            raise UsageError(f"{name} is over the limit of {self._limit:,} characters")
        try:
            return str.encode(value[: self._limit], "utf-32-le")
        except (TypeError, KeyError, UnicodeEncodeError):
            raise _wrong(name, "text", value) from None


class PaddedNickname(TextValue):
    """A nickname that is padded with zeros to its full length."""

    def __init__(self) -> None:
        super().__init__(MAX_NICKNAME, "nickname")

    def read(self, cursor: BodyCursor, name: str) -> str:
        text, _, rest = self._decode(cursor.take(4 * MAX_NICKNAME, name), cursor, name).partition(
            "\0"
        )
        if rest := rest.strip("\0"):
            cursor.problems.append(HpwProblem(f'{name} goes on after its end: "{rest}"', "padding"))
        return text

    def write(self, value: Any, name: str) -> bytes:
        return self._encode(value, name).ljust(4 * MAX_NICKNAME, b"\0")


class AddressValue(Value):
    """An IP address as a count of bytes, then dotted text."""

    shape, blank = TEXT, "127.0.0.1"

    def read(self, cursor: BodyCursor, name: str) -> str:
        data = cursor.take(cursor.count(name), name)
        if not data.isascii():
            cursor.problems.append(f"{name} is not ASCII: {data.hex()}")
        return data.decode("ascii", errors="replace")

    def write(self, value: Any, name: str) -> bytes:
        if not isinstance(value, str) or not value.isascii():
            raise _wrong(name, "an address", value)
        return struct.pack("<I", len(value)) + value.encode()


class KeyValue(Value):
    shape, blank = Shape("enum", names={key: code for code, key in enumerate(KEYS)}), "up"

    def read(self, cursor: BodyCursor, name: str) -> str | int:
        code = int.from_bytes(cursor.take(4, name), "little")
        if 0 < code < len(KEYS):
            return KEYS[code]
        cursor.problems.append(f"{name} is {code}, which is no key")
        return code

    def write(self, value: Any, name: str) -> bytes:
        if isinstance(value, str):
            if value.lower() not in KEYS[1:]:
                raise unknown_name("key", value, KEYS[1:])
            value = KEYS.index(value.lower())
        return U32.write(value, name)


class ListValue(Value):
    def __init__(self, item: Value, limit: int) -> None:
        self._item, self._limit = item, limit
        self.shape, self.blank = replace(item.shape, is_repeated=True), []

    def read(self, cursor: BodyCursor, name: str) -> list[Any]:
        start, count = cursor.offset, cursor.count(name)
        if count > self._limit:
            raise UnreadableError(
                f"offset {start}: {count:,} {name} is over the limit of {self._limit:,}"
            )
        return [self._item.read(cursor, f"{name}[{index}]") for index in range(count)]

    def _locate_parts(self, cursor: BodyCursor, path: FieldPath, ranges: FieldRanges) -> None:
        for index in range(cursor.count("")):
            self._item.locate(cursor, (*path, index), ranges)

    def write(self, value: Any, name: str) -> bytes:
        if not isinstance(value, list | tuple):
            raise _wrong(name, "a list", value)
        return struct.pack("<I", len(value)) + b"".join(
            self._item.write(item, name) for item in value
        )


class RecordValue(Value):
    def __init__(self, **members: Value) -> None:
        self.members: Mapping[str, Value] = members
        self.shape = object_of(**{name: member.shape for name, member in members.items()})
        self.blank = {name: member.blank for name, member in members.items()}

    def read(self, cursor: BodyCursor, name: str) -> dict[str, Any]:
        return {key: member.read(cursor, f"{name}.{key}") for key, member in self.members.items()}

    def _locate_parts(self, cursor: BodyCursor, path: FieldPath, ranges: FieldRanges) -> None:
        for key, member in self.members.items():
            member.locate(cursor, (*path, key), ranges)

    def write(self, value: Any, name: str) -> bytes:
        if not isinstance(value, dict):
            raise _wrong(name, "an object", value)
        for key in value.keys() - self.members.keys():
            raise unknown_name(f"{name} field", key, self.members)
        return b"".join(m.write(value.get(key, m.blank), key) for key, m in self.members.items())


U16 = NumberValue("H", "a whole number from 0 to 65535")
U32 = NumberValue("I", "a whole number from 0 to 4294967295")
F64 = NumberValue("d", "a number")
