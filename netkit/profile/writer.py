"""From a type and JSON to framed bytes."""

from typing import Any

from netkit.message import Fields
from netkit.profile.type_table import TypeRef
from netkit.wire.protobuf import compose


class OutgoingMessage:
    """A body, and a header if the framing has one. Their fields may be set between framings."""

    def __init__(self, ref: TypeRef, data: Fields) -> None:
        self._type_id, self._layout = ref.type_id, ref.table.spec.layout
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

    def framed(self, transport: str) -> bytes:
        for proto in (self.header, self.body):
            if proto is not None:
                compose.require_complete(proto)
        header = b"" if self.header is None else self.header.SerializeToString()
        data = self._layout.message.write(self._root.body_of(self.body), self._type_id, header)
        return self._layout.datagram.write(data) if transport == "udp" else data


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
