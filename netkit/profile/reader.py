"""From a framed unit to a message: choosing its type, and reading it."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from netkit.carriers.length_prefixed import UnitReader
from netkit.carriers.masking import MaskedBytes, MaskedMessage
from netkit.message import Fields, FramingInfo, Message, Packet
from netkit.profile.messages import GuessedMessage, TypedMessage
from netkit.profile.type_table import RootType, TypeTable
from netkit.wire.framing import Unit
from netkit.wire.protobuf.mapping import to_fields
from netkit.wire.protobuf.records import MalformedProblem
from netkit.wire.protobuf.redaction import bytes_mask, masked_fields
from netkit.wire.protobuf.schemaless import guess_fields, looks_like_protobuf

FAIR_SHARE = 0.5
"""A type fits a payload if it understands this much of it. A schema may be out of date."""


class ProfileReader(UnitReader):
    def __init__(self, types: TypeTable) -> None:
        profile = types.profile
        self.name = profile.name
        self.framing = profile.layout.message
        self.server_ports = set(profile.ports)
        self._types = types
        self._offset_prefix = "body " if self.framing.parts else ""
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
        message = (
            self._typed(unit.body, roots, packet) if roots else self._guessed(unit.body, packet)
        )
        if problems:
            message.problems = [*problems, *message.problems]
        if header:
            visible = self._masked_header(header)
            message.headers = header, visible
            message.framing = FramingInfo(len(packet.payload), visible, self._types.header_shape)
        return message

    def undecoded(
        self, packet: Packet, kind: str, problems: Sequence[str], read_so_far: Fields | None = None
    ) -> MaskedBytes:
        message = MaskedBytes(packet, self.name, kind, problems, read_so_far)
        message.mask_bytes = self._mask_bytes
        return message

    @cached_property
    def _mask_bytes(self) -> Callable[[bytes], bytes]:
        return bytes_mask(self._types.secrets)

    def _masked_header(self, header: Fields) -> Fields:
        if self._types.header is None:
            return header
        descriptor = self._types.header.descriptor
        if "hex" in header and "hex" not in descriptor.fields_by_name:
            return header | {"hex": self._mask_bytes(bytes.fromhex(header["hex"])).hex()}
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

    def _typed(self, payload: bytes, roots: Sequence[RootType], packet: Packet) -> MaskedMessage:
        root = roots[0]
        if len(roots) > 1:
            root = max(roots, key=lambda each: each.codec.share_understood(payload))
        proto, problems = root.codec.parse(payload)
        if proto is not None:
            return TypedMessage(packet, self.name, root, proto, problems)
        if isinstance(problems[-1], MalformedProblem):
            problems = [*problems[:-1], self._offset_prefix + problems[-1]]
        message = self.undecoded(packet, "malformed", problems, root.codec.salvage(payload))
        message.mask_fields = partial(masked_fields, root.descriptor)
        return message

    def _guessed(self, payload: bytes, packet: Packet) -> MaskedMessage:
        guesses, flaw = guess_fields(payload)
        readable = GuessedMessage(packet, self.name, payload, guesses)
        if flaw is None:
            return readable
        for newline in (b"\n", b"\r\n"):  # as print() or std::endl leave after a message
            body = payload.removesuffix(newline)
            if guesses and body != payload and looks_like_protobuf(body):
                readable.body = body
                readable.problems = [f"the message is followed by a newline, {newline.hex()}"]
                return readable
        readable.reveal_secrets()
        problem = f"does not look like protobuf: {self._offset_prefix}{flaw}"
        message = self.undecoded(packet, "malformed", [problem], readable.fields())
        readable.conceal_secrets()
        message.mask_fields = lambda _: readable.fields()
        return message


def _type_id_in(header: Any, name: str) -> int:
    """An unknown value of a closed enum reads as the default, which would pick wrongly."""
    field, value = header.DESCRIPTOR.fields_by_name[name], int(getattr(header, name))
    if field.enum_type is None:
        return value
    unknown: Any = UnknownFieldSet(header)
    is_set_aside = any(each.field_number == field.number for each in unknown)
    return -1 if is_set_aside or value not in field.enum_type.values_by_number else value
