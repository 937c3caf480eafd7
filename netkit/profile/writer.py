"""From a type and JSON to framed bytes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from netkit.errors import UsageError
from netkit.message import Fields, Packet
from netkit.profile.layout import Layout
from netkit.profile.type_table import TypeRef
from netkit.wire.framing import Framing, Part, Skip, Trailer, Unit
from netkit.wire.protobuf import compose


class OutgoingMessage:
    """A body, and a header if the framing has one. Their fields may be set between framings."""

    def __init__(self, ref: TypeRef, data: Fields) -> None:
        self._type_id, self._layout = ref.type_id, ref.table.spec.layout
        self._member, self._data = ref.member, data
        self.header: Any = None
        if ref.table.header and (spec := self._layout.header):
            self.header = ref.table.header.proto_class()
            if spec.type_field is not None:
                compose.merge_fields(self.header, {spec.type_field: self._type_id})
            compose.merge_fields(self.header, spec.send)
            if "header" in data and not ref.root.has_field_named_header:
                compose.merge_fields(self.header, data["header"])
                data = {key: value for key, value in data.items() if key != "header"}
        for field in ref.table.embedded:
            data = field.encoded(data)
        self._root = root = ref.root
        self.body = root.proto_class()
        compose.merge_fields(self.body, root.enum_for(ref.member))
        self.body.MergeFrom(compose.build(root.proto_class, ref.member, data))

    def unset_fields(self, names: Iterable[str]) -> Iterator[tuple[Any, Any]]:
        """The single values of these names that it has not been given, each with what holds it."""
        inner = getattr(self.body, self._member) if self._member else None
        given = [self._data, *(each for each in self._data.values() if isinstance(each, dict))]
        holders: list[Any] = [self.header, self.body, inner]
        for holder in (each for each in holders if hasattr(each, "DESCRIPTOR")):
            for field in filter(None, map(holder.DESCRIPTOR.fields_by_name.get, names)):
                if field.is_repeated or field.message_type is not None:
                    continue
                if oneof := field.containing_oneof:
                    is_set = holder.WhichOneof(oneof.name) is not None
                elif field.has_presence:
                    is_set = holder.HasField(field.name)
                else:  # where a zero that was given looks like none
                    is_given = any(field.name in each or field.json_name in each for each in given)
                    is_set = is_given or bool(getattr(holder, field.name))
                if not is_set:
                    yield holder, field

    def fill(self, ids: Mapping[str, Any]) -> None:
        """Put each id in any unset field of its name. None only completes a required field."""
        for holder, field in self.unset_fields(ids):
            if (value := ids[field.name]) is not None or field.is_required:
                try:
                    value = field.default_value if value is None else converted(value, field)
                    setattr(holder, field.name, value)
                except (TypeError, ValueError):
                    raise UsageError(f"the server's id does not fit {field.full_name}") from None

    def framed(self, transport: str) -> bytes:
        for proto in (self.header, self.body):
            if proto is not None:
                compose.require_complete(proto)
        header = b"" if self.header is None else self.header.SerializeToString()
        data = self._layout.message.write(self._root.body_of(self.body), self._type_id, header)
        return self._layout.datagram.write(data) if transport == "udp" else data


def converted(value: Any, field: FieldDescriptor) -> Any:
    """An id as a field holds it, since one message may have it as a number and another as text."""
    if field.type == FieldDescriptor.TYPE_STRING and isinstance(value, int):
        return str(value)
    is_digits = isinstance(value, str) and value.isdecimal() and len(value) <= 20
    return int(value) if is_digits and type(field.default_value) is int else value


def reframed(layout: Layout, packet: Packet, bodies: Sequence[bytes | None]) -> bytes:
    """A recorded payload with new bodies in its messages. None leaves a message as it was."""
    data, opening = packet.payload, None
    if packet.stream is None and layout.datagram.parts:
        opening = layout.datagram.read(data)
        data = opening.body
    written, position = b"", 0
    for body in bodies[: max(n for n, each in enumerate(bodies, 1) if each is not None)]:
        unit = layout.message.read(data, position)
        written += (
            data[position : unit.end] if body is None else _rewritten(layout.message, unit, body)
        )
        position = unit.end
    written += data[position:]
    return written if opening is None else _rewritten(layout.datagram, opening, written)


def _rewritten(framing: Framing, unit: Unit, body: bytes) -> bytes:
    """A message with a new body, and the bytes around it that the framing cannot work out."""
    recorded = {Skip: BytesIO(unit.skipped), Trailer: BytesIO(unit.trailer)}
    parts: list[Part] = [
        type(part)(recorded[type(part)].read(len(part.fill)))
        if isinstance(part, Skip | Trailer)
        else part
        for part in framing.parts
    ]
    return Framing(parts).write(body, unit.type_id or 0, unit.header or b"")


def template_of(ref: TypeRef) -> Fields:
    fields = compose.template(ref.root.proto_class(), ref.member)
    if ref.member is not None:  # an envelope with no oneof can hold every member at once
        others = set(ref.root.members) - {ref.member}
        fields = {k: v for k, v in fields.items() if k not in others} | ref.root.enum_for(
            ref.member
        )
    header, spec = ref.table.header, ref.table.spec.layout.header
    if header is None or spec is None or ref.root.has_field_named_header:
        return fields
    header_fields = compose.template(header.proto_class()) | spec.send
    header_fields.pop(spec.type_field or "", None)
    return {"header": header_fields} | fields
