"""From a framed unit to a message: choosing its type, and reading it."""

from collections.abc import Sequence
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from netkit.carriers.length_prefixed import UnitReader
from netkit.carriers.protobuf.bodies import BodyReader
from netkit.message import Fields, FramingInfo, Message, Packet
from netkit.profile.type_table import TypeTable
from netkit.wire.framing import Unit
from netkit.wire.protobuf.mapping import to_fields
from netkit.wire.protobuf.redaction import masked_fields
from netkit.wire.protobuf.root_type import RootType
from netkit.wire.protobuf.schemaless import looks_like_protobuf

FAIR_SHARE = 0.5
"""A type fits a payload if it understands this much of it. A schema may be out of date."""


class ProfileReader(UnitReader):
    def __init__(self, types: TypeTable) -> None:
        profile = types.profile
        self.name = profile.name
        self.framing = profile.layout.message
        self.server_ports = set(profile.ports)
        self._types = types
        self.bodies = BodyReader(self.name, types.schema, is_framed=bool(self.framing.parts))
        self._discovery_port = None
        self._discovery_roots: list[RootType] = []
        if discovery := profile.discovery:
            self._discovery_port = discovery.address.port
            self._discovery_roots = [types.find(discovery.announcement, from_client=False).root]
            if discovery.query:
                self._discovery_roots.append(types.find(discovery.query).root)

    def read_unit(self, unit: Unit, packet: Packet) -> Message:
        header, type_id, problems = self._read_header(unit)
        roots = self._roots(type_id, packet)
        if not roots and type_id is not None and self._types.by_id:
            problems.append(f"type id {type_id} is not in the profile's [types]")
        if roots:
            root = roots[0]
            if len(roots) > 1:
                root = max(roots, key=lambda each: each.codec.share_understood(unit.body))
            message = self.bodies.typed(unit.body, root, packet)
        else:
            message = self.bodies.guessed(unit.body, packet)
        if problems:
            message.problems = [*problems, *message.problems]
        if header:
            visible = self._masked_header(header)
            message.headers = header, visible
            message.framing = FramingInfo(len(packet.payload), visible, self._types.header_shape)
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
        if self.framing.has_magic:
            return True
        roots = self._roots(type_id, packet)
        if problems or (self._types.by_id and not roots):
            return False
        if not unit.body:
            return bool(self._types.by_id)
        if not roots:
            return looks_like_protobuf(unit.body)
        return any(root.codec.share_understood(unit.body) >= FAIR_SHARE for root in roots)

    def _read_header(self, unit: Unit) -> tuple[Fields, int | None, list[str]]:
        fields: Fields = {"skipped": unit.skipped.hex()} if unit.skipped else {}
        type_id, types = unit.type_id, self._types
        if type_id is not None:
            fields["type_id"] = type_id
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

    def _roots(self, type_id: int | None, packet: Packet) -> Sequence[RootType]:
        """The types that this message may have, likeliest first."""
        types = self._types
        if types.by_id and type_id in types.by_id:
            return [types.by_id[type_id]]
        if types.by_id and not types.either:
            return []
        usual = self._roots_by_direction(packet)
        discovery_port = self._discovery_port
        if packet.stream is not None or discovery_port not in (packet.src.port, packet.dst.port):
            return usual
        return [*(usual if discovery_port in self.server_ports else ()), *self._discovery_roots]

    def _roots_by_direction(self, packet: Packet) -> Sequence[RootType]:
        from_client = None if packet.stream is None else packet.stream.from_client
        if from_client is None:
            from_client = packet.dst.port in self.server_ports
            if from_client == (packet.src.port in self.server_ports):
                return self._types.either
        return self._types.from_client if from_client else self._types.from_server


def _type_id_in(header: Any, name: str) -> int:
    """An unknown value of a closed enum reads as the default, which would pick wrongly."""
    field, value = header.DESCRIPTOR.fields_by_name[name], int(getattr(header, name))
    if field.enum_type is None:
        return value
    unknown: Any = UnknownFieldSet(header)
    is_set_aside = any(each.field_number == field.number for each in unknown)
    return -1 if is_set_aside or value not in field.enum_type.values_by_number else value
