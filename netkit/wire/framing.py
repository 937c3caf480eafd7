"""What a game puts around each message's body: a list of parts, in wire order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from netkit.errors import UsageError
from netkit.wire.checksums import Algorithm
from netkit.wire.protobuf.records import MalformedError, read_varint, write_varint

MAX_MESSAGE_SIZE = 8 * 2**20

LengthScope = Literal["body", "header", "header+body", "body+trailer", "rest", "all"]
"""What a length counts. `rest` is all that follows the length; `all` includes every part."""
ChecksumScope = Literal["body", "before", "after"]
"""What a checksum covers: the body, or all of the message on one side of the checksum."""
ByteOrder = Literal["big", "little"]

_TOO_SHORT = "the length is shorter than the framing that it counts"


class IncompleteError(MalformedError):
    """The data ends first. In a stream, that only means there is more to come."""

    def __init__(self, offset: int, reason: str, end: int | None = None) -> None:
        super().__init__(offset, reason)
        self.end = end
        """Where the message will end, if that is known."""


class OversizedError(MalformedError):
    """A length past netkit's own limit, which the game may well allow."""


@dataclass(frozen=True)
class Integer:
    size: int = 0
    """The size in bytes, or 0 for a varint."""
    order: ByteOrder = "big"

    def read(self, data: bytes, offset: int) -> tuple[int, int]:
        if self.size and offset + self.size <= len(data):
            return int.from_bytes(data[offset : offset + self.size], self.order), offset + self.size
        if not self.size and (len(data) >= offset + 10 or min(data[offset:], default=0x80) < 0x80):
            return read_varint(data, offset, len(data))
        raise IncompleteError(offset, "the data ends inside the framing")

    def write(self, value: int) -> bytes:
        if value < 0:
            raise UsageError("the message is too short for the framing's length")
        if self.size and value >= 256**self.size:
            raise UsageError(f"{value:,} does not fit the framing's {self.size}-byte number")
        return value.to_bytes(self.size, self.order) if self.size else write_varint(value)


INTEGERS = {
    "varint": Integer(),
    "u8": Integer(1),
    **{f"u{8 * size}be": Integer(size, "big") for size in (2, 3, 4, 8)},
    **{f"u{8 * size}le": Integer(size, "little") for size in (2, 3, 4, 8)},
}


@dataclass(frozen=True)
class Magic:
    value: bytes


@dataclass(frozen=True)
class Skip:
    fill: bytes
    """The bytes to write. Any bytes of this length are accepted when reading."""


@dataclass(frozen=True)
class TypeId:
    integer: Integer


@dataclass(frozen=True)
class Length:
    integer: Integer
    counts: LengthScope = "body"
    adjust: int = 0
    """What is added to the number on the wire, to give the size of what it counts."""


@dataclass(frozen=True)
class Header:
    """A protobuf message before the body, whose size an earlier Length gives."""


@dataclass(frozen=True)
class Trailer:
    """Any bytes after the body."""

    fill: bytes


@dataclass(frozen=True)
class Checksum:
    algorithm: Algorithm
    order: ByteOrder = "big"
    covers: ChecksumScope = "body"
    before_body: bool = False

    @property
    def fill(self) -> bytes:
        return bytes(self.algorithm.size)

    def of(self, message: bytes, offset: int, body: bytes) -> bytes:
        """The bytes that belong at `offset` in the message."""
        size, compute = self.algorithm
        sides = {"body": body, "before": message[:offset], "after": message[offset + size :]}
        return compute(sides[self.covers]).to_bytes(size, self.order)

    def problems(self, message: bytes, offset: int, body: bytes) -> tuple[str, ...]:
        found, right = (
            message[offset : offset + self.algorithm.size],
            self.of(message, offset, body),
        )
        if found == right:
            return ()
        remark = ", which is the other byte order" if found == right[::-1] else ""
        return (f"the checksum is {found.hex()}, not {right.hex()}{remark}",)


Part = Magic | Skip | TypeId | Length | Header | Trailer | Checksum


def follows_body(part: Part) -> bool:
    return isinstance(part, Trailer) or (isinstance(part, Checksum) and not part.before_body)


class Unit(NamedTuple):
    """One framed message, taken apart."""

    body: bytes
    end: int
    type_id: int | None = None
    header: bytes | None = None
    skipped: bytes = b""
    trailer: bytes = b""
    problems: tuple[str, ...] = ()
    trailing_size: int = 0
    """How many bytes follow the body: the trailer's, and a checksum's."""


class Framing:
    def __init__(self, parts: Sequence[Part] = ()) -> None:
        self.parts = tuple(parts)
        self.is_delimited = any(isinstance(p, Length) and p.counts != "header" for p in parts)
        """Whether a length ends each message. If not, a message takes all the data there is."""
        self.has_magic = any(isinstance(part, Magic) for part in parts)
        self._leading = [part for part in parts if not follows_body(part)]
        self._trailing = [p for p in parts if isinstance(p, Trailer | Checksum) and follows_body(p)]
        self._trailing_size = sum(len(part.fill) for part in self._trailing)
        self._checksum = next((part for part in parts if isinstance(part, Checksum)), None)

    def read(self, data: bytes, start: int = 0) -> Unit:
        """The message at `start`. Raises MalformedError, or IncompleteError if it needs more."""
        position, end, type_id, header, skipped = start, None, None, None, b""
        sizes: dict[LengthScope, int] = {}
        checksum_at, trailing_size = 0, self._trailing_size
        for part in self._leading:
            match part:
                case Magic(value):
                    found = bytes(data[position : position + len(value)])
                    if not value.startswith(found):
                        raise MalformedError(
                            position, f"the magic is {found.hex()}, not {value.hex()}"
                        )
                    _, position = _take(data, position, len(value))
                case Skip(fill):
                    passed, position = _take(data, position, len(fill))
                    skipped += passed
                case TypeId(integer):
                    type_id, position = integer.read(data, position)
                case Length(integer, counts, adjust):
                    size, after = integer.read(data, position)
                    if (size := size + adjust) < 0:
                        raise MalformedError(start, _TOO_SHORT)
                    if size > MAX_MESSAGE_SIZE:
                        reason = f"a length of {size:,} is over the limit of {MAX_MESSAGE_SIZE:,}"
                        raise OversizedError(position, reason)
                    sizes[counts], position = size, after
                    if counts in ("rest", "all"):
                        end = size + (after if counts == "rest" else start)
                case Header():
                    header, position = _take(data, position, sizes["header"])
                case Checksum():
                    checksum_at = position
                    _, position = _take(data, position, len(part.fill))

        if "body" in sizes:
            end = position + sizes["body"] + trailing_size
        elif "header+body" in sizes:
            end = position + sizes["header+body"] - sizes["header"] + trailing_size
        elif "body+trailer" in sizes:
            end = position + sizes["body+trailer"]
        elif end is None:
            end = max(len(data), position + trailing_size)
        if end < position + trailing_size:
            raise MalformedError(start, _TOO_SHORT)
        if end > len(data):
            reason = f"the message needs {end - start:,} bytes but has {len(data) - start:,}"
            raise IncompleteError(start, reason, end)

        body, trailer, position = (
            bytes(data[position : end - trailing_size]),
            b"",
            end - trailing_size,
        )
        for part in self._trailing:
            if isinstance(part, Checksum):
                checksum_at = position
            else:
                trailer += data[position : position + len(part.fill)]
            position += len(part.fill)
        checksum = self._checksum
        problems = checksum.problems(data[start:end], checksum_at - start, body) if checksum else ()
        return Unit(body, end, type_id, header, skipped, trailer, problems, trailing_size)

    def write(self, body: bytes, type_id: int = 0, header: bytes = b"") -> bytes:
        # A varint that counts itself may grow by doing so.
        total = len(body) + sum(max(p.adjust, 0) for p in self.parts if isinstance(p, Length))
        while len(data := self._write(body, type_id, header, total)) != total:
            total = len(data)
        return data

    def _write(self, body: bytes, type_id: int, header: bytes, total: int) -> bytes:
        """Written from the end, since a length may count what follows it."""
        sizes = {
            "body": len(body),
            "header": len(header),
            "header+body": len(header) + len(body),
            "body+trailer": len(body) + self._trailing_size,
            "all": total,
        }
        data, checksum_from_end = b"", 0
        for part in reversed([*self._leading, body, *self._trailing]):
            match part:
                case bytes(value) | Magic(value) | Skip(value) | Trailer(value):
                    data = value + data
                case TypeId(integer):
                    data = integer.write(type_id) + data
                case Length(integer, counts, adjust):
                    data = integer.write((sizes | {"rest": len(data)})[counts] - adjust) + data
                case Header():
                    data = header + data
                case Checksum():
                    data = part.fill + data
                    checksum_from_end = len(data)
        if self._checksum is None:
            return data
        offset = len(data) - checksum_from_end
        value = self._checksum.of(data, offset, body)
        return data[:offset] + value + data[offset + len(value) :]

    def next_magic(self, data: bytes) -> int | None:
        """The first offset after 0 where a message could begin, if a leading magic can tell."""
        if not self.parts or not isinstance(magic := self.parts[0], Magic):
            return None
        found = data.find(magic.value, 1)
        if found > 0:
            return found
        tails = range(max(len(data) - len(magic.value), 0) + 1, len(data))
        return next((start for start in tails if magic.value.startswith(data[start:])), len(data))


def _take(data: bytes, offset: int, size: int) -> tuple[bytes, int]:
    if offset + size > len(data):
        raise IncompleteError(offset, "the data ends inside the framing")
    return bytes(data[offset : offset + size]), offset + size
