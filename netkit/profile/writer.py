"""From a type and JSON to framed bytes."""

from typing import Any

from netkit.message import Fields
from netkit.profile.catalogue import Catalogue, Kind
from netkit.profile.layout import Layout
from netkit.wire.protobuf import compose


class Writer:
    def __init__(self, layout: Layout, catalogue: Catalogue) -> None:
        self._layout = layout
        self._catalogue = catalogue

    def template(self, kind: Kind) -> Fields:
        fields = compose.template(kind.body.proto_class(), kind.member)
        if (header := self._catalogue.header) is not None and self._has_room_for_header(kind):
            own = compose.template(header.proto_class()) | self._header_defaults()
            own.pop(self._catalogue.type_field or "", None)
            return {"header": own} | fields
        return fields

    def compose(self, kind: Kind, data: Fields) -> tuple[Any, Any]:
        """The header message, if the framing has one, and the body."""
        catalogue, header = self._catalogue, None
        if catalogue.header is not None:
            header = catalogue.header.proto_class()
            if catalogue.type_field is not None:
                compose.merge_fields(header, {catalogue.type_field: kind.type_id})
            compose.merge_fields(header, self._header_defaults())
            if self._has_room_for_header(kind) and "header" in data:
                compose.merge_fields(header, data["header"])
                data = {key: value for key, value in data.items() if key != "header"}
        return header, compose.build(kind.body.proto_class, kind.member, data)

    def frame(self, kind: Kind, header: Any, body: Any, *, as_datagram: bool) -> bytes:
        for proto in (header, body):
            if proto is not None:
                compose.require_complete(proto)
        header_bytes = b"" if header is None else header.SerializeToString()
        data = self._layout.message.write(body.SerializeToString(), kind.type_id, header_bytes)
        return self._layout.datagram.write(data) if as_datagram else data

    def write(self, kind: Kind, data: Fields, *, as_datagram: bool) -> bytes:
        return self.frame(kind, *self.compose(kind, data), as_datagram=as_datagram)

    def _header_defaults(self) -> Fields:
        return self._layout.header.send if self._layout.header else {}

    def _has_room_for_header(self, kind: Kind) -> bool:
        return "header" not in kind.body.descriptor.fields_by_name
