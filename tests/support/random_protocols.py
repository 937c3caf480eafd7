"""Random protobuf protocols, and captures of them, for `learn` to work out."""

import struct
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from random import Random

from netkit.wire.checksums import CHECKSUMS
from netkit.wire.framing import (
    INTEGERS,
    Checksum,
    Framing,
    Header,
    Length,
    Magic,
    Skip,
    Trailer,
    TypeId,
)
from netkit.wire.protobuf.records import write_varint

WORDS = ["orc", "tree", "Ann", "hi", "lobby-7", "gg wp", "image.png", "PLAYERGROUP", "Zoë", "x"]
WIRE_TYPES = {
    **dict.fromkeys(("int32", "uint32", "int64", "uint64", "sint32", "bool"), 0),
    **dict.fromkeys(("double", "fixed64"), 1),
    **dict.fromkeys(("string", "bytes", "message"), 2),
    **dict.fromkeys(("float", "fixed32", "sfixed32"), 5),
}
_KINDS = [*WIRE_TYPES, *["int32", "uint32", "string", "float", "message"] * 2]


@dataclass
class RandomField:
    number: int
    kind: str
    is_repeated: bool
    presence: float
    scale: int
    fields: list = field(default_factory=list)
    position: int = 0

    def encode(self, rng):
        if rng.random() > self.presence:
            return b""
        values = [self._value(rng) for _ in range(rng.randint(1, 5) if self.is_repeated else 1)]
        wire_type = WIRE_TYPES[self.kind]
        if self.is_repeated and wire_type != 2:
            values, wire_type = [b"".join(values)], 2
        tag = write_varint(self.number << 3 | wire_type)
        return b"".join(tag + (write_varint(len(v)) if wire_type == 2 else b"") + v for v in values)

    def _value(self, rng):
        scale = self.scale
        self.position += rng.randint(-scale, scale) // 8 + rng.choice((-1, 1))
        match self.kind:
            case "int32":
                return write_varint(rng.randint(-scale // 4, scale) % 2**64)
            case "uint32" | "bool":
                return write_varint(rng.randint(0, 1 if self.kind == "bool" else scale))
            case "int64":
                return write_varint(1_700_000_000_000 + rng.randint(0, scale))
            case "uint64":
                return write_varint(rng.getrandbits(64))
            case "sint32":  # a coordinate, or a step
                value = self.position if scale > 10 else rng.randint(-scale, scale)
                return write_varint(value << 1 ^ value >> 63)
            case "float" | "double":
                return struct.pack(f"<{self.kind[0]}", rng.uniform(-scale, scale))
            case "sfixed32":
                return struct.pack("<i", rng.randint(-scale, scale))
            case "fixed32" | "fixed64":
                return rng.randbytes(4 if self.kind == "fixed32" else 8)
            case "string":
                return rng.choice(WORDS).encode()
            case "bytes":
                return rng.randbytes(rng.choice((8, 16, rng.randint(1, 60))))
        return encode(self.fields, rng)


def encode(fields, rng):
    return b"".join(each.encode(rng) for each in fields)


def random_fields(rng, depth=0):
    numbers = accumulate(rng.choice((1, 1, 1, 1, 2, 9)) for _ in range(rng.randint(2, 6)))
    kinds = [each for each in _KINDS if each != "message" or depth < 2]
    fields = [
        RandomField(n, rng.choice(kinds), rng.random() < 0.15, rng.choice((1, 1, 0.6)), scale)
        for n in numbers
        for scale in [rng.choice((5, 100, 5000))]
    ]
    for each in fields:
        each.fields = random_fields(rng, depth + 1) if each.kind == "message" else []
    return fields


def random_parts(rng, *, is_stream):
    """What stands around a body, as far as a profile can say it."""
    number = INTEGERS[rng.choice(("u16be", "u16le", "u32be", "u32le", "varint"))]
    ending = rng.choice([[], [], [], [Trailer(bytes(rng.randint(1, 4)))], [random_checksum(rng)]])
    magic = [Magic(rng.randbytes(rng.choice((1, 2, 4))))] if rng.random() < 0.4 else []
    if rng.random() < 0.1:
        return [*magic, Length(number, "header"), Header(), Length(number), *ending]
    middle = []
    if is_stream or rng.random() < 0.5:
        middle.append(Length(number, rng.choice(("body", "body", "rest", "all"))))
    if rng.random() < 0.5:
        middle.append(TypeId(INTEGERS[rng.choice(("u8", "u16be", "u16le", "u32le", "varint"))]))
    if rng.random() < 0.3:
        middle.append(Skip(bytes(rng.choice((1, 2, 4, 8)))))
    rng.shuffle(middle)
    return [*magic, *middle, *ending]


def random_checksum(rng):
    algorithm, order = rng.choice(list(CHECKSUMS.values())), rng.choice(("big", "little"))
    return Checksum(algorithm, order, rng.choice(("body", "before")))


@dataclass
class Sent:
    from_client: bool
    fields: list
    body: bytes
    data: bytes


class RandomProtocol:
    def __init__(self, seed, count=120):
        self.rng = rng = Random(seed)
        self.is_stream = rng.random() < 0.5
        self.parts = random_parts(rng, is_stream=self.is_stream)
        has_ids = any(isinstance(part, TypeId | Header) for part in self.parts)
        ids = rng.sample(range(1, 100), rng.randint(2, 8) if has_ids else 2)
        self.types = {each: random_fields(rng) for each in ids}
        self.messages = []
        for sequence in range(count):
            from_client = rng.random() < 0.5
            type_id = rng.choice(ids[from_client::2])
            body = encode(self.types[type_id], rng)
            header = b"\x08" + write_varint(type_id) + b"\x10" + write_varint(sequence)
            parts = [self._filled(part, sequence) for part in self.parts]
            data = Framing(parts).write(body, type_id, header)
            self.messages.append(Sent(from_client, self.types[type_id], body, data))

    def _filled(self, part, sequence):
        """A sequence number before the body, and any bytes after it."""
        if isinstance(part, Skip):
            return Skip((sequence % 256 ** len(part.fill)).to_bytes(len(part.fill), "big"))
        return Trailer(self.rng.randbytes(len(part.fill))) if isinstance(part, Trailer) else part

    def capture(self):
        """A stream's segments are whole messages for some seeds, and cut anywhere for others."""
        turns = [(each.from_client, each.data) for each in self.messages]
        if self.is_stream and self.rng.random() < 0.5:
            whole, turns = turns, []
            for side in (True, False):
                data = b"".join(each for from_client, each in whole if from_client == side)
                ends = sorted(self.rng.sample(range(1, len(data)), min(len(data) - 1, 40)))
                turns += [(side, data[a:b]) for a, b in pairwise([0, *ends, len(data)])]
        return pcap(turns, is_stream=self.is_stream)


def pcap(turns, *, is_stream=False, port=7000):
    """A raw IP capture of one conversation, in which each turn is (from_client, payload)."""
    return PCAP_HEADER + b"".join(pcap_records(turns, is_stream=is_stream, port=port))


PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 2**18, 101)


def pcap_records(turns, *, is_stream=False, port=7000):
    sequence = {True: 0, False: 0}
    handshake = [(True, None), (False, None)] if is_stream else []
    for number, (from_client, payload) in enumerate([*handshake, *turns]):
        ends = [(b"\x0a\0\0\x02", 40000), (b"\x0a\0\0\x01", port)]
        (source, source_port), (target, target_port) = ends[:: 1 if from_client else -1]
        head = struct.pack(">HHHH", source_port, target_port, 8 + len(payload or b""), 0)
        if is_stream:
            flags = 0x18 if payload is not None else 0x02 if from_client else 0x12
            numbers = sequence[from_client], sequence[not from_client]
            head = head[:4] + struct.pack(">IIBBHI", *numbers, 0x50, flags, 65535, 0)
            sequence[from_client] += 1 if payload is None else len(payload)
        data = head + (payload or b"")
        protocol = 6 if is_stream else 17
        ip = struct.pack(">BBHHHBBH", 0x45, 0, 20 + len(data), number % 65536, 0, 64, protocol, 0)
        frame = ip + source + target + data
        yield struct.pack("<IIII", *divmod(number * 1000, 10**6), len(frame), len(frame)) + frame
