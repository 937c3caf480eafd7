"""A profile: what a user's TOML file says about their game."""

import re
import unicodedata
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from netkit.errors import UsageError
from netkit.message import Endpoint, Fields
from netkit.profile.layout import Layout, parse_layout
from netkit.profile.session_spec import SessionSpec, parse_session
from netkit.profile.toml_table import TomlTable

FORMAT = 1
MAX_SERVICES = 64

_SERVICE = (
    *("name", "transport", "carrier", "ports", "strict", "schema", "framing"),
    *("types", "topics", "paths", "embedded", "route", "session", "ping", "discovery"),
)
_SOURCES = ("proto", "proto_path", "descriptor_set")
_SIDES = ("client_type", "server_type")
_SCHEMA = (
    *(*_SOURCES, "type", *_SIDES, "first_client_type", "first_server_type"),
    *("id_option", "first_id", "raw"),
)
CARRIERS = {
    **dict.fromkeys(("udp", "kcp", "enet"), "udp"),
    **dict.fromkeys(("tcp", "tls", "websocket", "mqtt", "http", "grpc"), "tcp"),
}
"""What a service can ride on, and the transport under each."""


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
    where: str | None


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


class Sides(NamedTuple):
    """The names of the types that each end sends."""

    client: Sequence[str] = ()
    server: Sequence[str] = ()


class EmbeddedSpec(NamedTuple):
    """A bytes field whose type is chosen `by` a field beside it."""

    by: str
    types: Mapping[str, str]


@dataclass(frozen=True)
class ServiceSpec:
    name: str = "protobuf"
    transport: str = "udp"
    carrier: str | None = None
    """The one thing that it rides on. With none, it is read on anything."""
    ports: Sequence[int] = ()
    is_strict: bool = False
    others_ports: Set[int] = frozenset()
    """The ports of the services beside it, whose traffic it leaves to them."""
    sources: Sources = field(default_factory=Sources)
    types: Sides = field(default_factory=Sides)
    has_detected_types: bool = False
    """Whether `types` came from a sample of the traffic, and not from the user."""
    first_types: Sides = field(default_factory=Sides)
    types_by_topic: Mapping[str, Sides] = field(default_factory=dict)
    types_by_path: Mapping[str, Sides] = field(default_factory=dict)
    types_by_id: Mapping[str, Sides] = field(default_factory=dict)
    id_option: str | None = None
    first_id: int | None = None
    raw_types: Sequence[str] = ()
    embedded: Mapping[str, EmbeddedSpec] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    route: Fields = field(default_factory=dict)
    """Its keys are a carrier's, so they are checked once a live command has chosen one."""
    session: SessionSpec = field(default_factory=SessionSpec)
    ping: PingSpec | None = None
    discovery: DiscoverySpec | None = None


def parse_profile(values: dict[str, Any], default_name: str) -> tuple[str, list[ServiceSpec]]:
    """The profile's name and its services. Each `[[service]]` inherits the top-level keys."""
    if values.get("format", FORMAT) != FORMAT:
        raise UsageError(f"format is {values['format']!r}, and this netkit reads format {FORMAT}")
    if not values:
        raise UsageError("the profile is empty")
    top = TomlTable(values, "", ("format", *_SERVICE, "service"))
    name = _name(top.get("name", str) or default_name)
    shared = {key: value for key, value in values.items() if key in _SERVICE and key != "name"}
    tables = top.several("service", dict) or [{}]
    if len(tables) > MAX_SERVICES:
        raise top.error("service", f"is over the limit of {MAX_SERVICES} services")
    services = []
    for number, own in enumerate(tables, 1):
        try:
            services.append(
                _service(_inherit(shared, own), name if number == 1 else f"{name}-{number}")
            )
        except UsageError as error:
            raise UsageError(f"service {number}: {error}" if own else str(error)) from None
    return name, services


def _inherit(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A service's key replaces the profile's. `schema` is inherited key by key."""
    schemas = shared.get("schema"), own.get("schema")
    if isinstance(schemas[0], dict) and isinstance(schemas[1], dict):
        own = own | {"schema": schemas[0] | schemas[1]}
    return shared | own


def _service(values: dict[str, Any], default_name: str) -> ServiceSpec:
    top = TomlTable(values, "", _SERVICE)
    schema = top.table("schema", _SCHEMA)
    ports = top.several("ports", int)
    if not all(0 < port <= 65535 for port in ports):
        raise top.error("ports", "must be from 1 to 65535")
    carrier = top.choice("carrier", {each: each for each in CARRIERS}) if "carrier" in top else None
    usual = CARRIERS.get(carrier or "udp")
    name = _name(top.get("name", str) or default_name)
    embedded = top.table("embedded")
    if unquoted := next((key for key in embedded if "." not in key), None):
        raise embedded.error(unquoted, 'must name its field, in quotes: [embedded."Message.field"]')
    spec = ServiceSpec(
        name=f"{name}-game" if name == carrier != "grpc" else name,  # as in a file kcp.toml
        transport=top.choice("transport", {"udp": "udp", "tcp": "tcp"}, usual),
        carrier=carrier,
        ports=ports,
        is_strict=bool(top.get("strict", bool)),
        sources=Sources(
            protos=schema.several("proto", str),
            proto_paths=schema.several("proto_path", str),
            descriptor_sets=schema.several("descriptor_set", str),
        ),
        types=_sides(schema),
        first_types=Sides(*(schema.several(f"first_{key}", str) for key in _SIDES)),
        types_by_topic=_sides_by_key(top.table("topics")),
        types_by_path=_sides_by_key(top.table("paths")),
        types_by_id=_sides_by_key(top.table("types")),
        id_option=schema.get("id_option", str),
        first_id=schema.get("first_id", int),
        raw_types=schema.several("raw", str),
        embedded={key: _embedded(embedded.table(key, EmbeddedSpec._fields)) for key in embedded},
        layout=parse_layout(top.get("framing", dict) or {}),
        route=top.get("route", dict) or {},
        session=parse_session(top.get("session", dict) or {}),
        ping=_ping(top.require("ping", dict)) if "ping" in top else None,
        discovery=_discovery(top.require("discovery", dict)) if "discovery" in top else None,
    )
    if carrier is not None and spec.transport != usual:
        raise top.error("transport", f"is {spec.transport}, but {carrier} is sent over {usual}")
    if spec.is_strict and not ports:
        raise top.error("strict", "needs ports")
    if bool(spec.types.client) != bool(spec.types.server):
        raise UsageError("give both schema.client_type and schema.server_type, or schema.type")
    _check_ids(spec)
    return spec


def _check_ids(spec: ServiceSpec) -> None:
    if spec.id_option is not None and spec.first_id is not None:
        raise UsageError("give schema.id_option or schema.first_id, not both")
    if (spec.first_id or 0) < 0:
        raise UsageError("schema.first_id must be 0 or more")
    for key, is_given in (
        ("[types]", bool(spec.types_by_id)),
        ("schema.id_option", spec.id_option is not None),
        ("schema.first_id", spec.first_id is not None),
    ):
        if is_given and not spec.layout.chooses_type:
            raise UsageError(
                f"{key} needs a type_id, or a header with a type_field, in framing.message"
            )


def _sides(table: TomlTable) -> Sides:
    return Sides(*(table.several(key, str) or table.several("type", str) for key in _SIDES))


def _sides_by_key(table: TomlTable) -> dict[str, Sides]:
    """Each value is a type, a list of types, or a table with one for each side."""
    return {
        key: _sides(table.table(key, ("type", *_SIDES)))
        if table.is_table(key)
        else Sides(table.several(key, str), table.several(key, str))
        for key in table
    }


def _embedded(table: TomlTable) -> EmbeddedSpec:
    table.require("types", dict)
    types = table.table("types")
    return EmbeddedSpec(table.require("by", str), {key: types.require(key, str) for key in types})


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
        where=table.get("where", str),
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
