"""The messages of KCP and ENet."""

from collections.abc import Sequence
from contextlib import suppress

from netkit.carriers.messages import CarrierMessage, Connection
from netkit.core.facts import Reply, Request
from netkit.message import Fields, Packet, counted
from netkit.wire.text import json_field

_SHOWN_BYTES = 48
_ROUTE = {"conv": "conv {}", "channel": "channel {}", "reliability": "{}"}


class PayloadMessage(CarrierMessage):
    """An application's message, or what the capture has of one. Its packet holds the payload."""

    holds_binary = True

    def inner(self) -> Sequence[Packet]:
        return self.payload_packets(self.packet.payload if self.type == "data" else None)

    def inner_header(self) -> Fields:
        return dict(self.header or {})

    def details(self) -> Fields:
        """Its header, and what `replay` needs to connect as its client did."""
        opening = self.connection.opening.content if self.connection.opening else {}
        names = {"data": "connect_data", "checksum": "checksum"}
        return super().details() | {
            new: opening[old] for old, new in names.items() if old in opening
        }

    def fields(self) -> Fields:
        """The fields are built on request, since most messages are read only for their payload."""
        self.content["hex"] = self.packet.payload.hex()
        if text := self._text():
            self.content |= {"text": text} | json_field(text)
        return super().fields()

    def describe(self) -> str:
        payload, header = self.packet.payload, self.header or {}
        route = " ".join(form.format(header[key]) for key, form in _ROUTE.items() if key in header)
        line = f"[{route}] {self.type}{', perhaps without its start' if self.doubt else ''}"
        if self.type == "gap":
            return line
        line += f", {counted(len(payload), 'byte')}"
        if text := self._text():
            return f"{line}: {self.excerpt(text)}"
        more = "..." if len(payload) > _SHOWN_BYTES else ""
        return f"{line}: {self.hex_excerpt(payload, _SHOWN_BYTES)}{more}" if payload else line

    def _text(self) -> str | None:
        with suppress(UnicodeDecodeError):
            text = self.packet.payload.decode()
            return text if text.rstrip("\r\n\0").isprintable() else None
        return None


class Transmission(CarrierMessage):
    """One sending of a reliable segment or of a ping, or its acknowledgement."""

    is_upkeep = True

    def __init__(
        self,
        packet: Packet,
        connection: Connection,
        protocol: str,
        type: str,
        fact: Request | Reply,
    ) -> None:
        super().__init__(packet, connection, type, {})
        self.protocol, self.fact = protocol, fact

    def exchange_key(self) -> tuple[int, bool] | None:
        """Only a ping is timed live, since any other segment may have been sent twice."""
        return None if self.type == "segment" else (int(self.fact.key), self.type == "ping")
