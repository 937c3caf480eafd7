"""From a framed unit to a message: choosing its type, and reading it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from netkit.carriers.length_prefixed import UnitReader
from netkit.carriers.masking import MaskedMessage
from netkit.carriers.protobuf.bodies import BodyReader
from netkit.carriers.protobuf.messages import TypedMessage
from netkit.message import CaptureProblem, Fields, FramingInfo, Message, Packet
from netkit.profile.embedded import read_embedded
from netkit.profile.evidence import FAIR_SHARE, TypeDoubts
from netkit.profile.type_chooser import TypeChooser, best_fit
from netkit.profile.type_table import TypeTable
from netkit.wire.framing import Framing, Magic, Unit
from netkit.wire.protobuf.mapping import to_fields
from netkit.wire.protobuf.raw_type import RawType
from netkit.wire.protobuf.redaction import masked_fields
from netkit.wire.protobuf.root_type import RootType
from netkit.wire.protobuf.schemaless import looks_like_protobuf


class ProfileReader(UnitReader):
    def __init__(self, types: TypeTable) -> None:
        self.name = types.spec.name
        self.framing = types.spec.layout.message
        self.chooser = TypeChooser(types)
        self.bodies = BodyReader(self.name, types.schema, is_framed=bool(self.framing.parts))
        self.doubts = TypeDoubts() if types.spec.has_detected_types else None
        self._types, self._datagram_framing = types, types.spec.layout.datagram
        self._counts_first = bool(types.first.by_side[None])

    def units(self, packet: Packet) -> Iterator[Unit]:
        """The messages of a datagram, or of a segment that begins with one."""
        data, position, skipped = packet.payload, 0, b""
        if packet.stream is None and self._datagram_framing.parts:
            opening = self._datagram_framing.read(data)
            position, skipped = len(data) - len(opening.body), opening.skipped
        while True:
            unit = self.framing.read(data, position)
            yield unit._replace(skipped=skipped + unit.skipped) if skipped else unit
            position = unit.end
            if position == len(data):
                return

    def read_unit(self, unit: Unit, packet: Packet) -> Message:
        header, type_id, problems = self._read_header(unit)
        roots = self.chooser.candidates(type_id, packet)
        if self._counts_first:
            self.chooser.note_begun(packet)
        message = self._read_body(unit.body, roots, packet)
        message.unit = unit
        doubt = self.doubts and self.doubts.weigh(unit.body, roots, packet)
        if doubt and isinstance(message, TypedMessage):
            problems.append(CaptureProblem(f"{message.root.descriptor.name} is a guess: {doubt}"))
        if not roots and type_id is not None and self._types.by_id:
            side = " for this direction" if type_id in self._types.by_id else ""
            problems.append(f"type id {type_id} is not in the profile's [types]{side}")
        if problems or unit.problems:
            message.problems = [*unit.problems, *problems, *message.problems]
        if header:
            visible = self._masked_header(header)
            message.headers = header, visible
            message.framing = FramingInfo(len(packet.payload), visible, self._types.header_shape)
        return message

    def flawless_reader(
        self, roots: Sequence[RootType]
    ) -> Callable[[Packet], Sequence[Message] | None]:
        """A function that reads an unframed payload, unless it would have a problem."""

        def read_any(packet: Packet) -> Sequence[Message] | None:
            message = self._read_body(packet.payload, roots, packet)
            return None if message.problems else (message,)

        if len(roots) != 1 or self._types.embedded or isinstance(roots[0], RawType):
            return read_any
        name, root, codec, safe = self.name, roots[0], roots[0].codec, roots[0].safe_members

        def read_typed(packet: Packet) -> Sequence[Message] | None:
            if (proto := codec.parse_whole(packet.payload)) is None:
                return None
            message = TypedMessage(packet, name, root, proto, ())
            return (message,) if message.type in safe or not codec.has_bad_value(proto) else None

        return read_typed

    def _read_body(self, body: bytes, roots: Sequence[RootType], packet: Packet) -> MaskedMessage:
        if not roots:
            return self.bodies.guessed(body, packet)
        root, problems = best_fit(body, roots) if len(roots) > 1 else (roots[0], [])
        message = self.bodies.typed(body, root, packet)
        if self._types.embedded and isinstance(message, TypedMessage):
            message.embedded, flaws = read_embedded(message.proto, self._types.embedded)
            problems += flaws
        if problems:
            message.problems = [*problems, *message.problems]
        return message

    def _masked_header(self, header: Fields) -> Fields:
        if self._types.header is None:
            return header
        descriptor = self._types.header.descriptor
        if "hex" in header and "hex" not in descriptor.fields_by_name:
            return header | {"hex": self.bodies.mask_bytes(bytes.fromhex(header["hex"])).hex()}
        return masked_fields(descriptor, header)

    def is_plausible(self, unit: Unit, packet: Packet) -> bool:
        _, type_id, problems = self._read_header(unit)
        if is_marked(self.framing):
            return True
        roots = self.chooser.candidates(type_id, packet)
        if problems or (self._types.by_id and not roots):
            return False
        if not unit.body:
            return bool(self._types.by_id)
        if not roots:
            return looks_like_protobuf(unit.body)
        return any(root.codec.share_understood(unit.body) >= FAIR_SHARE for root in roots)

    def is_flawless(self, unit: Unit, packet: Packet) -> bool:
        """Whether it has a body, and a type that it may have understands all of that."""
        roots = self.types_of(unit, packet) if unit.body else ()
        return any(root.codec.share_understood(unit.body) == 1 for root in roots)

    def types_of(self, unit: Unit, packet: Packet) -> Sequence[RootType]:
        """The types that a message may have, which are none if its header has a problem."""
        _, type_id, problems = self._read_header(unit)
        return () if problems else self.chooser.candidates(type_id, packet)

    def _read_header(self, unit: Unit) -> tuple[Fields, int | None, list[str]]:
        fields: Fields = {"skipped": unit.skipped.hex()} if unit.skipped else {}
        type_id, types = unit.type_id, self._types
        if type_id is not None:
            fields["type_id"] = type_id
        if unit.trailer:
            fields["trailer"] = unit.trailer.hex()
        if types.header is None or unit.header is None:
            return fields, type_id, []
        proto, problems = types.header.codec.parse(unit.header)
        if proto is None:
            fields["hex"] = unit.header.hex()
        else:
            fields |= to_fields(proto)
            if types.type_field is not None:
                type_id = _type_id_in(proto, types.type_field)
        return fields, type_id, [f"header: {problem}" for problem in problems]


def is_marked(framing: Framing) -> bool:
    """Whether a framing's magic is evidence: one byte, or only zeros, may be anybody's."""
    magic = b"".join(part.value for part in framing.parts if isinstance(part, Magic))
    return len(magic) > 1 and any(magic)


def _type_id_in(header: Any, name: str) -> int:
    """A header's type id, or -1 for an unknown enum value, which would read as the default."""
    field, value = header.DESCRIPTOR.fields_by_name[name], int(getattr(header, name))
    if field.enum_type is None:
        return value
    unknown: Any = UnknownFieldSet(header)
    is_set_aside = any(each.field_number == field.number for each in unknown)
    return -1 if is_set_aside or value not in field.enum_type.values_by_number else value
