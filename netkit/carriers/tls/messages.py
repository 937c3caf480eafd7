"""The messages of a TLS connection."""

from collections.abc import Sequence

from netkit.carriers.messages import CarrierMessage, Connection, pairs
from netkit.message import Fields, Packet, counted
from netkit.wire.secrets import masked_bytes

_SUMMARY_BYTES = 64


class TlsNotice(CarrierMessage):
    """A `handshake`, an `alert`, or a notice that the connection stays `encrypted`."""

    protocol = "tls"

    def describe(self) -> str:
        fields = self.fields()
        if self.type == "alert":
            return f"alert {fields['description']} ({fields['level']})"
        reason = fields.pop("reason", None)
        if "alpn" in fields:
            fields.pop("alpn_offered", None)
        return " ".join(filter(None, (self.type, pairs(fields), reason and f"({reason})")))


class TlsData(CarrierMessage):
    """The plain text of one record, which is its packet's payload."""

    protocol = "tls"
    holds_binary = True

    def __init__(self, last: Packet, data: bytes, connection: Connection, details: Fields) -> None:
        packet = Packet(
            last.frame, last.time, last.src, last.dst, data, last.frames, 0, last.stream
        )
        packet.acks_unseen = last.acks_unseen
        super().__init__(packet, connection, "data", {})
        self.header, self.inner_protocol = details, details.get("alpn", "")

    def inner(self) -> Sequence[Packet]:
        p = self.packet  # `replace` would take as long as decrypting
        inner = Packet(p.frame, p.time, p.src, p.dst, p.payload, p.frames, 0, p.stream)
        inner.carrier, inner.acks_unseen = self, p.acks_unseen
        return (inner,)

    def fields(self) -> Fields:
        data = self.packet.payload
        return {"hex": (data if self.shows_secrets else masked_bytes(data)).hex()}

    def describe(self) -> str:
        data = self.packet.payload
        more = "..." if len(data) > _SUMMARY_BYTES else ""
        return f"data, {counted(len(data), 'byte')}: {self.hex_excerpt(data, _SUMMARY_BYTES)}{more}"
