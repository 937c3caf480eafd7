"""A service's bodies, grouped by all that a profile can choose a type by."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from netkit.profile.layout import Layout
from netkit.tools.learn.fields import Path, evidence, fields_in
from netkit.tools.learn.framing import FramingFit
from netkit.tools.learn.inference import infer, kinds, wire_types_agree
from netkit.tools.learn.traffic import ServiceTraffic, is_to_many, spread

MAX_GROUPS = 600
"""The busiest in a service, since a profile has to list them."""

_LEAST_EVIDENCE = 4
_HAS_FIRST = ("tcp", "tls", "websocket")
_DELIMITED = ("BYTES", "string", "message")

Kinds = dict[Path, str]


class Context(NamedTuple):
    type_id: int | None
    route: str
    from_client: bool | None
    is_first: bool


@dataclass
class Group:
    context: Context
    bodies: dict[bytes, None] = field(default_factory=dict)
    """Each once, in the order in which they came."""
    count: int = 0
    is_to_many: bool = False

    @property
    def sender(self) -> str | None:
        side = None if self.is_to_many else self.context.from_client
        return {True: "client", False: "server", None: None}[side]

    @cached_property
    def sample(self) -> Sequence[bytes]:
        return spread(list(self.bodies), 30)

    @cached_property
    def is_protobuf(self) -> bool:
        unread = sum(fields_in(each) is None for each in self.sample)
        if self.context.route and any(self.sample) and evidence(self.sample) < _LEAST_EVIDENCE:
            return False  # as with an icon that happens to parse
        has_own_type = self.context.type_id is not None or self.context.route
        return 2 * unread <= len(self.sample) or (unread < len(self.sample) and not has_own_type)


ONLY_BY_FIELDS = "nothing but their fields tells these types apart"


class TypeChoice(NamedTuple):
    """The types of one group's bodies."""

    group: Group
    names: Sequence[str]
    doubt: str = ""

    @property
    def doubt_in_full(self) -> str:
        type_id = self.group.context.type_id
        place = "" if type_id is None else f" (id {type_id})"
        return self.doubt and f"{' or '.join(self.names)}{place}: {self.doubt}"


@dataclass
class LearntService:
    carrier: str
    ports: list[int]
    layout: Layout
    type_field: int | None
    doubts: list[str]
    groups: dict[Context, Group] = field(default_factory=dict)
    headers: dict[bytes, None] = field(default_factory=dict)
    choices: list[TypeChoice] = field(default_factory=list)
    path: str | None = None
    """The pattern of the one path that a web service's clients ask for."""
    header_type: str | None = None
    type_field_name: str | None = None
    schema_keys: dict[str, object] = field(default_factory=dict)
    """What the profile's `[schema]` holds besides the choices."""

    @property
    def count(self) -> int:
        return sum(each.group.count for each in self.choices)

    @property
    def is_to_many(self) -> bool:
        return any(group.is_to_many for group in self.groups.values())

    def busiest_groups(self) -> list[Group]:
        return sorted(self.groups.values(), key=lambda each: -each.count)[:MAX_GROUPS]

    def is_like(self, other: "LearntService") -> bool:
        """Whether the two are one protocol on two ports."""
        if _form(self) != _form(other) or self.carrier == "grpc":
            return False
        shared = [key for key in self.groups if key in other.groups][:20]
        pairs = [(_kinds_of(self.groups[key]), _kinds_of(other.groups[key])) for key in shared]
        return not any(clash(*each) for each in pairs) and any(are_alike(*each) for each in pairs)

    def absorb(self, other: "LearntService") -> None:
        self.ports += other.ports
        self.headers |= other.headers
        self.doubts = [each for each in self.doubts if each in other.doubts]
        for context, group in other.groups.items():
            own = self.groups.get(context, Group(context))
            self.groups[context] = Group(
                context,
                own.bodies | group.bodies,
                own.count + group.count,
                own.is_to_many or group.is_to_many,
            )


def service_of(traffic: ServiceTraffic, fit: FramingFit) -> LearntService:
    service = LearntService(traffic.carrier, [traffic.port], fit.layout, fit.type_field, fit.doubts)
    routes = {run.route for run in traffic.runs}
    has_routes = traffic.carrier != "websocket" or len(routes) > 1
    if traffic.carrier in ("websocket", "http") and len(routes) == 1:
        service.path = routes.pop()
    to_many = {run for run in traffic.runs if traffic.carrier == "udp" and is_to_many(run)}
    for data, run, _, is_first in fit.messages:
        unit = fit.layout.message.read(data)
        type_id = fit.type_id(unit)
        route = run.route if has_routes and type_id is None else ""
        is_first = is_first and traffic.carrier in _HAS_FIRST and type_id is None and not route
        context = Context(type_id, route, run.from_client, is_first)
        group = service.groups.get(context) or service.groups.setdefault(context, Group(context))
        group.bodies[unit.body] = None
        group.count += 1
        group.is_to_many |= run in to_many
        if unit.header is not None:
            service.headers[unit.header] = None
    return service


def clash(one: Kinds, other: Kinds) -> bool:
    """Whether a field is two things. Bytes of no known kind may be text or a message."""
    pairs = ({one[path], other[path]} for path in one.keys() & other.keys())
    return any(len(pair) > 1 and not ("BYTES" in pair and pair < {*_DELIMITED}) for pair in pairs)


def are_alike(one: Kinds, other: Kinds) -> bool:
    """Whether two sets of fields that do not clash have too much in common to be two types."""
    shared = len(one.keys() & other.keys())
    return shared >= max(3, min(len(one), len(other)) / 2)


def clusters(bodies: Iterable[bytes], most: int) -> list[list[bytes]]:
    """The protobuf bodies in as few lists as can each be one type, the longest first."""
    readable = [each for each in bodies if fields_in(each) is not None]
    if wire_types_agree(readable):
        return [readable]
    by_tags: dict[frozenset[tuple[int, int]], list[bytes]] = {}
    for body in readable:
        by_tags.setdefault(frozenset(each[:2] for each in fields_in(body) or ()), []).append(body)
    found: list[tuple[dict[int, int], list[bytes]]] = []
    for tags, alike in sorted(by_tags.items(), key=lambda each: -len(each[1])):
        fitting = (each for each in found if all(each[0].get(n, t) == t for n, t in tags))
        if home := max(fitting, key=lambda each: len(tags & each[0].items()), default=None):
            home[0].update(tags)
            home[1].extend(alike)
        elif len(found) < most:
            found.append((dict(tags), alike))
    return sorted((each for _, each in found), key=len, reverse=True)


def _form(service: LearntService) -> tuple[object, ...]:
    layout = service.layout
    return service.carrier, layout.datagram.parts, layout.message.parts, service.type_field


def _kinds_of(group: Group) -> Kinds:
    return dict(kinds(infer(clusters(group.sample, 1)[0])))
