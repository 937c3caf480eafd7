"""A profile's framing, from its TOML."""

from dataclasses import dataclass, field
from typing import Any, get_args

from netkit.errors import UsageError, unknown_name
from netkit.message import Fields
from netkit.profile.toml_table import TomlTable
from netkit.wire.checksums import CHECKSUMS
from netkit.wire.framing import (
    INTEGERS,
    ByteOrder,
    Checksum,
    ChecksumScope,
    Framing,
    Header,
    Length,
    LengthScope,
    Magic,
    Part,
    Skip,
    Trailer,
    TypeId,
    follows_body,
)

MAX_SKIP = 4096

_KEYS_BY_PART = {
    "magic": (),
    "skip": ("send",),
    "type_id": (),
    "length": ("counts", "adjust"),
    "header": ("type_field", "send"),
    "trailer": ("send",),
    "checksum": ("order", "covers", "before_body"),
}
_ORDERS: dict[str, ByteOrder] = {order: order for order in get_args(ByteOrder)}
_COVERS: dict[str, ChecksumScope] = {scope: scope for scope in get_args(ChecksumScope)}
_SPANS: dict[str, LengthScope] = {span: span for span in get_args(LengthScope)}


@dataclass(frozen=True)
class HeaderMessage:
    type: str
    type_field: str | None
    send: Fields


@dataclass(frozen=True)
class Layout:
    datagram: Framing = field(default_factory=Framing)
    """The framing that comes once, at the start of each datagram."""
    message: Framing = field(default_factory=Framing)
    header: HeaderMessage | None = None

    @property
    def chooses_type(self) -> bool:
        has_type_id = any(isinstance(part, TypeId) for part in self.message.parts)
        return has_type_id or (self.header is not None and self.header.type_field is not None)


def parse_layout(values: dict[str, Any]) -> Layout:
    table = TomlTable(values, "framing", ("datagram", "message"))
    datagram = [_part(_part_table(v, "framing.datagram")) for v in table.several("datagram", dict)]
    if not all(isinstance(part, Magic | Skip) for part in datagram):
        raise table.error("datagram", "may hold only magic and skip")
    tables = [_part_table(v, "framing.message") for v in table.several("message", dict)]
    parts = [_part(each) for each in tables]
    headers = [
        HeaderMessage(t.require("header", str), t.get("type_field", str), t.get("send", dict) or {})
        for t in tables
        if "header" in t
    ]
    spans = [part.counts for part in parts if isinstance(part, Length)]
    choosers = sum(isinstance(p, TypeId) for p in parts) + sum(bool(h.type_field) for h in headers)
    if len(headers) > 1 or choosers > 1 or len([span for span in spans if span != "header"]) > 1:
        raise table.error(
            "message", "may hold one header, one choice of type and one length for the body"
        )
    before_header = parts[: parts.index(Header())] if headers else []
    is_header_sized = any(isinstance(p, Length) and p.counts == "header" for p in before_header)
    if headers and not is_header_sized:
        raise table.error("message", 'needs a length with counts = "header" before its header')
    if not headers and {"header", "header+body"} & set(spans):
        raise table.error(
            "message", 'has a length that counts a header message, but no header; try "all"'
        )
    if parts != sorted(parts, key=follows_body):
        raise table.error(
            "message",
            "must end with its trailer and checksum, unless the checksum has before_body = true",
        )
    if sum(isinstance(part, Checksum) for part in parts) > 1:
        raise table.error("message", "may hold one checksum")
    return Layout(Framing(datagram), Framing(parts), headers[0] if headers else None)


def _part_table(values: dict[str, Any], place: str) -> TomlTable:
    kinds = [key for key in values if key in _KEYS_BY_PART]
    if len(kinds) > 1:
        raise UsageError(
            f"{place} has {' and '.join(kinds)} in one {{...}}; give each its own, in wire order"
        )
    if not kinds:
        raise unknown_name(f"{place} key", next(iter(values), ""), _KEYS_BY_PART)
    return TomlTable(values, place, (kinds[0], *_KEYS_BY_PART[kinds[0]]))


def _part(table: TomlTable) -> Part:
    if "magic" in table:
        if not table.hex("magic"):
            raise table.error("magic", "is empty")
        return Magic(table.hex("magic"))
    if "skip" in table:
        return Skip(_fill(table, "skip"))
    if "trailer" in table:
        return Trailer(_fill(table, "trailer"))
    if "checksum" in table:
        return _checksum(table)
    if "type_id" in table:
        return TypeId(table.choice("type_id", INTEGERS))
    if "length" in table:
        counts = table.choice("counts", _SPANS, "body")
        return Length(table.choice("length", INTEGERS), counts, table.get("adjust", int) or 0)
    return Header()


def _fill(table: TomlTable, key: str) -> bytes:
    size = table.require(key, int)
    if not 0 < size <= MAX_SKIP:
        raise table.error(key, f"must be from 1 to {MAX_SKIP}")
    fill = table.hex("send") if "send" in table else bytes(size)
    if len(fill) != size:
        raise table.error("send", f"must be as long as the {key}, {size} bytes")
    return fill


def _checksum(table: TomlTable) -> Checksum:
    checksum = Checksum(
        table.choice("checksum", CHECKSUMS),
        table.choice("order", _ORDERS, "big"),
        table.choice("covers", _COVERS, "body"),
        before_body=bool(table.get("before_body", bool)),
    )
    if checksum.covers == "after" and not checksum.before_body:
        raise table.error("covers", 'can be "after" only with before_body = true')
    return checksum
