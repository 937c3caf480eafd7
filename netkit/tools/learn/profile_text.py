"""Writing what was learnt as a profile."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from textwrap import wrap

from netkit.message import counted
from netkit.tools.learn.groups import LearntService, TypeChoice
from netkit.wire.checksums import CHECKSUMS
from netkit.wire.framing import (
    INTEGERS,
    Checksum,
    Header,
    Length,
    Magic,
    Part,
    Skip,
    Trailer,
    TypeId,
)

_INTEGER_NAMES = {integer: name for name, integer in INTEGERS.items()}
_CHECKSUM_NAMES = {algorithm: name for name, algorithm in CHECKSUMS.items()}
_DEFAULTS = {"counts": "body", "adjust": 0, "order": "big", "covers": "body", "before_body": False}

Table = Mapping[str, object]


def profile_text(services: Sequence[LearntService]) -> str:
    lines = ['# Written by netkit learn. What is marked "unsure" is a guess.', 'name = "game"']
    # A server announces itself from its own port, and the first service to claim a packet has it.
    for service in sorted(services, key=lambda each: not each.is_to_many):
        if len(services) > 1:
            lines += ["", "[[service]]", f'name = "{service.carrier}-{service.ports[0]}"']
        lines += _service(service)
    return "\n".join(lines) + "\n"


def parts_of(service: LearntService) -> dict[str, list[Table]]:
    """The keys of `[framing]`."""
    framings = {"datagram": service.layout.datagram, "message": service.layout.message}
    return {
        key: [_part(part, service) for part in framing.parts]
        for key, framing in framings.items()
        if framing.parts
    }


def _service(service: LearntService) -> Iterator[str]:
    yield f"carrier = {toml(service.carrier)}"
    yield f"ports = {toml(sorted(service.ports))}"
    for key, parts in parts_of(service).items():
        yield from (f"framing.{key} = [", *(f"    {toml(each)}," for each in parts), "]")
    if service.path and "*" in service.path:
        yield from _unsure(f"a live target needs a path like {service.path}")
    elif service.path not in (None, "", "/"):
        yield f"route.path = {toml(service.path)}"
    for doubt in service.doubts:
        yield from _unsure(doubt)
    for key, value in service.schema_keys.items():
        yield f"schema.{key} = {toml(value)}"
    if service.carrier == "grpc" or service.schema_keys.keys() & {"id_option", "first_id"}:
        return  # the schema itself gives the types
    contexts = [each.group.context for each in service.choices]
    is_uniform = len({tuple(each.names) for each in service.choices}) == 1
    if contexts[0].type_id is not None:
        yield from _table("types", service.choices)
    elif service.carrier == "mqtt" and is_uniform and len(contexts) == len(service.groups):
        yield from _schema_types(service.choices)
    else:
        routed = [each for each in service.choices if each.group.context.route]
        yield from _schema_types([each for each in service.choices if not each.group.context.route])
        yield from _table("topics" if service.carrier == "mqtt" else "paths", routed)


def _schema_types(choices: Sequence[TypeChoice]) -> Iterator[str]:
    yield from _doubts(choices)
    first = _sides([each for each in choices if each.group.context.is_first])
    usual = first | _sides([each for each in choices if not each.group.context.is_first])
    # An end that was never heard is taken to send what the other does.
    for key, names in ({"type": one} if (one := _only(usual)) else usual).items():
        yield f"schema.{key} = {toml(names)}"
    for key, names in first.items():
        if names != usual[key]:
            yield f"schema.first_{key} = {toml(names)}"


def _table(table: str, choices: Sequence[TypeChoice]) -> Iterator[str]:
    def key_of(choice: TypeChoice) -> str:
        context = choice.group.context
        return toml(context.route) if context.type_id is None else str(context.type_id)

    for key, entry in groupby(sorted(choices, key=_order), key_of):
        sides = _sides(own := list(entry))
        # A path that has protobuf only one way may have anything the other.
        value = sides if table == "paths" and len(sides) == 1 else _only(sides) or sides
        count = counted(sum(each.group.count for each in own), "message")
        yield from _doubts(own)
        yield f"{table}.{key} = {toml(value)}  # {count}"


def _doubts(choices: Sequence[TypeChoice]) -> Iterator[str]:
    for doubt in dict.fromkeys(each.doubt_in_full for each in choices):
        yield from _unsure(doubt)


def _order(choice: TypeChoice) -> tuple[object, ...]:
    """By id, and a pattern after those that it may cover, since the first match counts."""
    type_id, route, from_client, _ = choice.group.context
    wildcards = route.count("*") + route.count("+")
    return type_id or 0, wildcards > 0, wildcards and -len(route), route, not from_client


def _sides(choices: Sequence[TypeChoice]) -> dict[str, list[str]]:
    sides: dict[str, list[str]] = {}
    for key, other in (("client_type", False), ("server_type", True)):
        own = (c for c in choices if c.group.context.from_client is not other)
        if names := list(dict.fromkeys(name for each in own for name in each.names)):
            sides[key] = names
    return sides


def _only(sides: dict[str, list[str]]) -> list[str] | None:
    """The types, if no two sides differ."""
    kinds = {tuple(each) for each in sides.values()}
    return list(kinds.pop()) if len(kinds) == 1 else None


def _part(part: Part, service: LearntService) -> Table:
    table: dict[str, object]
    match part:
        case Magic(value):
            table = {"magic": value.hex(" ")}
        case Skip(fill):
            table = {"skip": len(fill), "send": fill.hex(" ") if any(fill) else None}
        case Trailer(fill):
            table = {"trailer": len(fill), "send": fill.hex(" ") if any(fill) else None}
        case TypeId(integer):
            table = {"type_id": _INTEGER_NAMES[integer]}
        case Length(integer, counts, adjust):
            table = {"length": _INTEGER_NAMES[integer], "counts": counts, "adjust": adjust}
        case Header():
            table = {"header": service.header_type, "type_field": service.type_field_name}
        case Checksum(algorithm, order, covers, before_body):
            table = {"checksum": _CHECKSUM_NAMES[algorithm], "order": order, "covers": covers}
            table["before_body"] = before_body
    return {key: value for key, value in table.items() if value != _DEFAULTS.get(key)}


def _unsure(doubt: str) -> list[str]:
    return wrap(doubt, 100, initial_indent="# unsure: ", subsequent_indent="#   ")


def toml(value: object) -> str:
    """A value as a profile has it, where a list of one may be that one."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{key} = {toml(item)}' for key, item in value.items())} }}"
    if isinstance(value, list) and len(value) == 1:
        return toml(value[0])
    return json.dumps(value, ensure_ascii=False)
