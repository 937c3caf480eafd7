"""From a type and JSON to framed bytes."""

from typing import Any

from netkit.message import Fields
from netkit.profile.layout import Layout
from netkit.profile.type_table import TypeRef, TypeTable
from netkit.wire.protobuf import compose


class ProfileWriter:
    def __init__(self, layout: Layout, types: TypeTable) -> None:
        self._layout = layout
        self._types = types

    def template(self, ref: TypeRef) -> Fields:
        fields = compose.template(ref.root.proto_class(), ref.member)
        if (header := self._types.header) is not None and self._has_room_for_header(ref):
            header_fields = compose.template(header.proto_class()) | self._header_defaults()
            header_fields.pop(self._types.type_field or "", None)
            return {"header": header_fields} | fields
        return fields

    def compose(self, ref: TypeRef, data: Fields) -> tuple[Any, Any]:
        """The header message, if the framing has one, and the body."""
        types, header = self._types, None
        if types.header is not None:
            header = types.header.proto_class()
            if types.type_field is not None:
                compose.merge_fields(header, {types.type_field: ref.type_id})
            compose.merge_fields(header, self._header_defaults())
            if self._has_room_for_header(ref) and "header" in data:
                compose.merge_fields(header, data["header"])
                data = {key: value for key, value in data.items() if key != "header"}
        return header, compose.build(ref.root.proto_class, ref.member, data)

    def frame(self, ref: TypeRef, header: Any, body: Any, *, as_datagram: bool) -> bytes:
        for proto in (header, body):
            if proto is not None:
                compose.require_complete(proto)
        header_bytes = b"" if header is None else header.SerializeToString()
        data = self._layout.message.write(body.SerializeToString(), ref.type_id, header_bytes)
        return self._layout.datagram.write(data) if as_datagram else data

    def write(self, ref: TypeRef, data: Fields, *, as_datagram: bool) -> bytes:
        return self.frame(ref, *self.compose(ref, data), as_datagram=as_datagram)

    def _header_defaults(self) -> Fields:
        return self._layout.header.send if self._layout.header else {}

    def _has_room_for_header(self, ref: TypeRef) -> bool:
        return "header" not in ref.root.descriptor.fields_by_name
