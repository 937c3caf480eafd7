"""Finding which of a schema's types goes with each port, direction, id, topic or path."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from google.protobuf.descriptor import Descriptor

from netkit.carriers.grpc.methods import methods_in
from netkit.carriers.grpc.standard import standard_methods
from netkit.errors import UsageError
from netkit.profile.evidence import FAIR_SHARE
from netkit.profile.type_ids import id_options, ids_from_option, ids_in_order
from netkit.tools.learn.fields import fields_in, outline
from netkit.tools.learn.framing import NEARLY_ALL
from netkit.tools.learn.groups import ONLY_BY_FIELDS, Context, Group, LearntService, TypeChoice
from netkit.tools.learn.guessing import representatives
from netkit.tools.learn.schema_files import choices_of
from netkit.wire.protobuf.mapping import is_map
from netkit.wire.protobuf.raw_type import RawType
from netkit.wire.protobuf.root_type import root_type
from netkit.wire.protobuf.schema import Schema

_SAMPLE_BYTES, _SAMPLE_BODIES = 2**12, 40
_MOST_TYPES, _MOST_NAMED = 8, 4


class SchemaMatcher:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._roots = set(schema.roots())

    def fits(self, body: bytes) -> bool:
        return any(_understands(each, body) for each in self._schema.messages)

    def match(self, service: LearntService) -> None:
        """Give the service its choices. A group that nothing fits gets none."""
        groups = service.busiest_groups()
        if service.carrier == "grpc":
            methods = standard_methods() | methods_in(self._schema)
            for group in groups:
                if method := methods.get(group.context.route):
                    service.choices += choices_of(method, {group.context.from_client: group})
            return
        if service.headers and not self._match_header(service):
            return
        samples = {group.context: _sample(list(group.bodies)) for group in groups}
        has_ids = all(group.context.type_id is not None for group in groups)
        for key, value, by_id in self._numberings() if has_ids else ():
            if self._match_numbering(service, samples, by_id):
                service.schema_keys[key] = value
                return
        first = (self._choice_for(group, samples, "", ()) for group in groups)
        sure_first = sorted(
            filter(None, first), key=lambda c: (bool(c.doubt), not c.group.context.from_client)
        )
        for choice in sure_first:
            better = choice.doubt and self._choice_for(
                choice.group, samples, *_hints(choice, service)
            )
            service.choices.append(better or choice)

    def _match_header(self, service: LearntService) -> bool:
        fitting = self._fitting(_sample(list(service.headers)), "header")
        if number := service.type_field:
            fitting = [each for each in fitting if number in each.fields_by_number]
            service.type_field_name = fitting[0].fields_by_number[number].name if fitting else None
        if len(fitting) > 1:
            service.doubts.append(self._doubt(fitting, "the header"))
        service.header_type = self._name(fitting[0]) if fitting else None
        return bool(fitting)

    def _numberings(self) -> Iterator[tuple[str, str | int, Mapping[int, Descriptor]]]:
        """The ways in which the schema may give the ids itself."""
        for option in id_options(self._schema):
            with suppress(UsageError):  # it is another kind of option
                yield "id_option", option.name, ids_from_option(self._schema, option.name)
        for first in (0, 1):
            yield "first_id", first, ids_in_order(self._schema, first)

    def _match_numbering(
        self,
        service: LearntService,
        samples: Mapping[Context, Sequence[bytes]],
        by_id: Mapping[int, Descriptor],
    ) -> bool:
        choices, raw, proofs = [], dict[str, None](), 0
        for group in (groups := service.busiest_groups()):
            if (named := by_id.get(group.context.type_id or 0)) is None:
                continue
            sample = samples[group.context]
            if not group.is_protobuf and _can_be_raw(named):
                raw[self._name(named)] = None
            elif group.is_protobuf and _mean_share(named, sample) >= NEARLY_ALL:
                proofs += any(sample)
            else:
                continue
            choices.append(TypeChoice(group, [self._name(named)]))
        if len(choices) < NEARLY_ALL * len(groups) or proofs < 3:
            return False
        service.choices += choices
        service.schema_keys |= {"raw": list(raw)} if raw else {}
        return True

    def _choice_for(
        self,
        group: Group,
        samples: Mapping[Context, Sequence[bytes]],
        hint: str,
        taken: Collection[str],
    ) -> TypeChoice | None:
        context = group.context
        if not group.is_protobuf:
            return None if context.type_id is None else TypeChoice(group, ["bytes"])
        sample = samples[context]
        # What the same end sends before or after is the same type, if one fits it all.
        neighbours = samples.get(context._replace(is_first=not context.is_first), ())
        for bodies in ([*sample, *neighbours], sample):
            if fitting := self._fitting(bodies, hint):
                fitting.sort(key=lambda each: self._name(each) in taken)
                return TypeChoice(group, [self._name(fitting[0])], self._doubt(fitting, "it"))
        types = self._covering(sample)
        if len(types) > 1:
            return TypeChoice(group, [self._name(each) for each in types], ONLY_BY_FIELDS)
        nearest = max(
            self._schema.messages, key=lambda each: _mean_share(each, sample), default=None
        )
        if nearest is None or _mean_share(nearest, sample) < FAIR_SHARE:
            return None
        doubt = "it fits only in part, so the schema may be out of date"
        return TypeChoice(group, [self._name(nearest)], doubt)

    def _fitting(self, bodies: Sequence[bytes], hint: str) -> list[Descriptor]:
        """The types that understand all the bodies and read the most in them, likeliest first."""
        fitting = [m for m in self._schema.messages if all(_understands(m, b) for b in bodies)]
        depths = {
            each: sum(_count_fields(root_type(each).codec.parse_leniently(b)) for b in bodies)
            for each in fitting
        }
        deepest, words = max(depths.values(), default=0), _words(hint)
        best = (each for each in fitting if depths[each] == deepest)
        return sorted(
            best, key=lambda m: (-len(words & _words(m.name)), m not in self._roots, len(m.fields))
        )

    def _covering(self, bodies: Sequence[bytes]) -> list[Descriptor]:
        """A few types, one of which understands each body."""
        understood = {m: {b for b in bodies if _understands(m, b)} for m in self._schema.messages}
        left, types = set(bodies), list[Descriptor]()
        while left and understood and len(types) < _MOST_TYPES:
            best = max(understood, key=lambda m: (len(understood[m] & left), m in self._roots))
            if left.isdisjoint(understood[best]):
                break
            types.append(best)
            left -= understood[best]
        return [] if left else types

    def _doubt(self, fitting: Sequence[Descriptor], subject: str) -> str:
        names = [self._name(each) for each in fitting[1:]]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
        return f"on the wire, {subject} is just like {', '.join(names)}" if names else ""

    def _name(self, message: Descriptor) -> str:
        """Its short name, unless another message has that too."""
        namesakes = sum(each.name.lower() == message.name.lower() for each in self._schema.messages)
        return message.name if namesakes == 1 else message.full_name


def _hints(choice: TypeChoice, service: LearntService) -> tuple[str, set[str]]:
    """Words that the type's name may have, and the types that it is not likely to be.

    A reply is often named after its request, and either after its path. Each id has its own type.
    """
    context, words, taken = choice.group.context, [choice.group.context.route], set[str]()
    for other in service.choices:
        if other.group.context.type_id != context.type_id:
            taken.update(other.names)
        elif other.group.context.route == context.route:
            words += other.names
    return " ".join(words), taken


def _sample(bodies: Sequence[bytes]) -> list[bytes]:
    """One body for each set of fields."""
    readable = (b for b in representatives(bodies, _SAMPLE_BYTES) if fields_in(b) is not None)
    return list({outline(each): each for each in readable}.values())[-_SAMPLE_BODIES:]


def _share(message: Descriptor, body: bytes) -> float:
    return root_type(message).codec.share_understood(body)


def _understands(message: Descriptor, body: bytes) -> bool:
    """A default value that was sent counts against the share, but is no problem."""
    share = _share(message, body)
    return share == 1 or (share > 0 and not root_type(message).codec.parse(body)[1])


def _count_fields(proto: Any) -> int:
    """A type that has a message where another has bytes reads more fields."""
    count = 0
    for field, value in proto.ListFields():
        is_nested = field.message_type is not None and not is_map(field)
        items = value if field.is_repeated else [value]
        count += 1 + (sum(map(_count_fields, items)) if is_nested else 0)
    return count


def _words(text: str) -> set[str]:
    return {each.lower() for each in re.findall("[A-Z]?[a-z]{3,}", text)}


def _mean_share(message: Descriptor, bodies: Sequence[bytes]) -> float:
    return sum(_share(message, each) for each in bodies) / (len(bodies) or 1)


def _can_be_raw(message: Descriptor) -> bool:
    with suppress(UsageError):
        return bool(RawType(message))
    return False
