"""Loading a profile, with what the command line adds to it."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from netkit.carriers.grpc import Grpc
from netkit.errors import UsageError
from netkit.files import paste_hint, read_text
from netkit.profile import Profile
from netkit.profile.compiler import load_schema
from netkit.profile.config import ServiceSpec, Sides, Sources, parse_profile
from netkit.profile.game import ProtobufGame
from netkit.profile.layout import Layout, parse_layout
from netkit.protocol import Protocol
from netkit.wire.protobuf.schema import Schema

MAX_PROFILE_SIZE = 2**16

_MAX_DOTS = 1000
"""tomllib takes memory by the square of a dotted key's length."""


def load_profile(
    paths: Sequence[str], sources: Sources, types: Sequence[str], framing: str | None
) -> Profile:
    """Load profiles. What the command line gives takes the place of what each service does."""
    profiles = {path: read_profile(Path(path)) for path in paths} or {"": ("", [ServiceSpec()])}
    ports = {port for _, specs in profiles.values() for spec in specs for port in spec.ports}
    services: dict[Protocol, ServiceSpec] = {}
    files: dict[str, list[str]] = {}
    implied = None
    for path, (name, specs) in profiles.items():
        files.setdefault(name, []).extend(spec.name for spec in specs)
        for written in specs:
            spec = _overridden(written, sources, types, framing)
            spec = replace(spec, others_ports=ports - set(spec.ports))
            schema = load_schema(spec.sources)
            try:
                if any(each.name == spec.name for each in services):
                    raise UsageError(f"two services are named {spec.name}; give each a name")
                if not path and schema and schema.services:
                    implied = Grpc(schema)
                    services[implied] = ServiceSpec("grpc", "tcp", "grpc", sources=spec.sources)
                services[_service(spec, schema)] = spec
            except UsageError as error:
                places = filter(None, [path, spec.name if len(specs) > 1 else ""])
                raise UsageError(": ".join([*places, str(error)])) from None
    return Profile(services, files, implied)


def _service(spec: ServiceSpec, schema: Schema | None) -> Protocol:
    if spec.carrier != "grpc":
        return ProtobufGame(spec, schema)
    if schema is not None and not schema.services:
        raise UsageError("its carrier is grpc, but its schema declares no service")
    return Grpc(schema, spec.name, spec.ports, is_strict=spec.is_strict)


def _overridden(
    spec: ServiceSpec, sources: Sources, types: Sequence[str], framing: str | None
) -> ServiceSpec:
    if not (sources.protos or sources.descriptor_sets):
        given = [str(Path(folder).absolute()) for folder in sources.proto_paths]
        sources = replace(spec.sources, proto_paths=[*given, *spec.sources.proto_paths])
    return replace(
        spec,
        sources=sources,
        types=Sides(types, types) if types else spec.types,
        layout=spec.layout if framing is None else _parse_framing(framing),
    )


def read_profile(path: Path) -> tuple[str, list[ServiceSpec]]:
    """A profile's name, and its services."""
    text = read_text(path, MAX_PROFILE_SIZE)
    if any(line.count(".") > _MAX_DOTS for line in text.split("\n")):
        raise UsageError(f"{path}: a line is over the limit of {_MAX_DOTS:,} dots")
    try:
        name, specs = parse_profile(tomllib.loads(text), default_name=path.stem)
    except (ValueError, UsageError, RecursionError) as error:
        # tomllib gives the line only in its text, before Python 3.14.
        line = re.search(r"\(at line (\d+),", str(error))
        raise UsageError(
            f"{path}: {error}{paste_hint(text, int(line[1])) if line else ''}"
        ) from None
    return name, [replace(s, sources=replace(s.sources, base=path.parent)) for s in specs]


def _parse_framing(text: str) -> Layout:
    try:
        parts = text if text.lstrip().startswith("[") else f"[{text}]"
        return parse_layout(tomllib.loads(f"message = {parts}"))
    except (ValueError, RecursionError):
        example = """'{skip = 4}, {length = "u32be"}'"""
        raise UsageError(
            f"bad --framing: write its parts as in a profile, such as {example}"
        ) from None
    except UsageError as error:
        raise UsageError(f"bad --framing: {error}") from None
