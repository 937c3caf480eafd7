"""A profile: what a user's TOML file says about their game."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from netkit.errors import UsageError
from netkit.message import Endpoint, Fields
from netkit.profile.layout import Layout, parse_layout
from netkit.profile.toml_table import TomlTable

FORMAT = 1

_TOP = ("format", "name", "transport", "ports", "schema", "framing", "types", "ping", "discovery")
_SCHEMA = ("proto", "proto_path", "descriptor_set", "type", "client_type", "server_type")


@dataclass(frozen=True)
class Sources:
    """The schema's paths, as the user wrote them."""

    protos: Sequence[str] = ()
    proto_paths: Sequence[str] = ()
    descriptor_sets: Sequence[str] = ()
    base: str | Path = ""
    """The folder that they are relative to: the profile's, or else the current one."""


class PingSpec(NamedTuple):
    request: str
    fields: Fields
    number_field: str | None
    reply: str
    reply_number_field: str | None


class DiscoverySpec(NamedTuple):
    address: Endpoint
    period: float
    announcement: str
    fields: Fields
    query: str | None
    query_fields: Fields
    name_field: str | None
    players_field: str | None
    port_field: str | None


@dataclass(frozen=True)
class Profile:
    name: str = "protobuf"
    transport: str = "udp"
    ports: Sequence[int] = ()
    sources: Sources = field(default_factory=Sources)
    client_types: Sequence[str] = ()
    server_types: Sequence[str] = ()
    types_by_id: Mapping[str, str] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    ping: PingSpec | None = None
    discovery: DiscoverySpec | None = None


def parse_profile(values: dict[str, Any], default_name: str) -> Profile:
    if values.get("format", FORMAT) != FORMAT:
        raise UsageError(f"format is {values['format']!r}, and this netkit reads format {FORMAT}")
    if not values:
        raise UsageError("the profile is empty")
    top = TomlTable(values, "", _TOP)
    schema = TomlTable(top.get("schema", dict) or {}, "schema", _SCHEMA)
    ports = top.several("ports", int)
    if not all(0 < port <= 65535 for port in ports):
        raise top.error("ports", "must be from 1 to 65535")
    both = schema.several("type", str)
    types = top.get("types", dict) or {}
    profile = Profile(
        name=_name(top.get("name", str) or default_name),
        transport=top.choice("transport", {"udp": "udp", "tcp": "tcp"}, "udp"),
        ports=ports,
        sources=Sources(
            protos=schema.several("proto", str),
            proto_paths=schema.several("proto_path", str),
            descriptor_sets=schema.several("descriptor_set", str),
        ),
        client_types=schema.several("client_type", str) or both,
        server_types=schema.several("server_type", str) or both,
        types_by_id={key: TomlTable(types, "types", types).require(key, str) for key in types},
        layout=parse_layout(top.get("framing", dict) or {}),
        ping=_ping(top.require("ping", dict)) if "ping" in top else None,
        discovery=_discovery(top.require("discovery", dict)) if "discovery" in top else None,
    )
    if bool(profile.client_types) != bool(profile.server_types):
        raise UsageError("give both schema.client_type and schema.server_type, or schema.type")
    if types and not profile.layout.chooses_type:
        raise UsageError(
            "[types] needs a type_id, or a header with a type_field, in framing.message"
        )
    return profile


def _name(text: str) -> str:
    """The game's name as it would be typed in a target."""
    name = re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", text)).lower()
    if name in ("raw", "tcp", "udp"):
        raise UsageError(
            f"the name '{name}' means plain bytes; give the game another with name = ..."
        )
    return name


def _ping(values: dict[str, Any]) -> PingSpec:
    table = TomlTable(values, "ping", PingSpec._fields)
    number_field = table.get("number_field", str)
    if "reply_number_field" in table:
        number_field = table.require("number_field", str)
    return PingSpec(
        request=table.require("request", str),
        fields=table.get("fields", dict) or {},
        reply=table.require("reply", str),
        number_field=number_field,
        reply_number_field=table.get("reply_number_field", str) or number_field,
    )


def _discovery(values: dict[str, Any]) -> DiscoverySpec:
    table = TomlTable(values, "discovery", DiscoverySpec._fields)
    address = Endpoint(table.require("address", str))
    try:
        is_valid = address.is_group and not address.is_ipv6 and 0 < address.port <= 65535
    except ValueError:
        is_valid = False
    if not is_valid:
        raise table.error("address", "must be an IPv4 group or 255.255.255.255, then :PORT")
    period = table.require("period", float) if "period" in table else 1.0
    if not 0.01 <= period <= 600:
        raise table.error("period", "must be from 0.01 to 600 seconds")
    return DiscoverySpec(
        address=address,
        period=period,
        announcement=table.require("announcement", str),
        fields=table.get("fields", dict) or {},
        query=table.get("query", str),
        query_fields=table.get("query_fields", dict) or {},
        name_field=table.get("name_field", str),
        players_field=table.get("players_field", str),
        port_field=table.get("port_field", str),
    )
