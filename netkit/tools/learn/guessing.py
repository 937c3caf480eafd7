"""Making up message types for a service that has no schema."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from netkit.tools.learn.fields import fields_in
from netkit.tools.learn.groups import (
    ONLY_BY_FIELDS,
    Context,
    Group,
    Kinds,
    LearntService,
    TypeChoice,
    are_alike,
    clash,
    clusters,
)
from netkit.tools.learn.inference import InferredField, descriptor, infer, kinds
from netkit.tools.learn.traffic import spread
from netkit.wire.protobuf.codec import Codec
from netkit.wire.protobuf.records import WireType

_MOST_TYPES_IN_GROUP = 8
_SERVICE_SAMPLE, _GROUP_SAMPLE = 2**18, 2**15
"""The bytes that are looked into at a time. The runtime checks the rest against the guess."""
_ROUNDS = 6
_MANY_PATHS = 32


@dataclass(eq=False)
class GuessedType:
    groups: list[Group]
    samples: list[bytes]
    kinds: Kinds
    is_raw: bool = False
    name: str = ""

    @cached_property
    def fields(self) -> list[InferredField]:
        if self.is_raw:
            return [InferredField(1, WireType.BYTES, "bytes", self.samples)]
        return infer(self.samples)

    def absorb(self, other: "GuessedType") -> None:
        self.groups += other.groups
        self.samples += other.samples
        told = {path: kind for path, kind in self.kinds.items() if kind != WireType.BYTES.name}
        self.kinds |= other.kinds | told

    @property
    def context(self) -> Context:
        return self.groups[0].context

    @property
    def side(self) -> bool | None:
        """Whether only the client sends it, or only the server."""
        sides = {group.context.from_client for group in self.groups}
        return sides.pop() if len(sides) == 1 else None


class Names(set[str]):
    """The names that are taken in one schema."""

    def new(self, wish: str) -> str:
        name = next(each for n in count(1) if (each := _numbered(wish, n)).lower() not in self)
        self.add(name.lower())
        return name


def guess_types(service: LearntService, names: Names, prefix: str) -> list[GuessedType]:
    """The service's types, which it is also given as its choices."""
    groups = service.busiest_groups()
    budget = min(max(_SERVICE_SAMPLE // len(groups), 2**11), _GROUP_SAMPLE)
    merges_routes = service.carrier == "mqtt" or len(groups) > 2 * _MANY_PATHS
    types: list[GuessedType] = []
    for group in sorted(groups, key=lambda each: each.context.is_first):
        for new in types_in(group, budget):
            if old := next((t for t in types if _is_one_type(t, new, merges_routes)), None):
                old.absorb(new)
            else:
                types.append(new)
    types.sort(key=lambda each: each.context.type_id or 0)
    names_in: dict[Context, list[str]] = {}
    for each in types:
        each.name = names.new(prefix + _name_for(each, types))
        for group in each.groups:
            names_in.setdefault(group.context, []).append(each.name)
    for context, own in names_in.items():
        doubt = ONLY_BY_FIELDS if len(own) > 1 else ""
        service.choices.append(TypeChoice(service.groups[context], own, doubt))
    if raw := [each.name for each in types if each.is_raw]:
        service.schema_keys["raw"] = raw
    if service.headers:
        samples = representatives(list(service.headers), budget)
        header = GuessedType([], clusters(samples, 1)[0], {}, name=names.new(f"{prefix}Header"))
        chosen = (each.name for each in header.fields if each.number == service.type_field)
        service.header_type, service.type_field_name = header.name, next(chosen, None)
        types.insert(0, header)
    return types


def types_in(group: Group, budget: int = _GROUP_SAMPLE) -> list[GuessedType]:
    if not group.is_protobuf:
        is_raw = group.context.type_id is not None
        return [GuessedType([group], list(group.sample), {}, is_raw=True)] if is_raw else []
    samples = representatives(list(group.bodies), budget)
    return [
        GuessedType([group], each, dict(kinds(infer(each))))
        for each in clusters(samples, _MOST_TYPES_IN_GROUP)
    ]


def representatives(bodies: Sequence[bytes], budget: int) -> list[bytes]:
    """Some of the bodies, from which types are guessed that read all the others too."""
    chosen = dict.fromkeys(_within(_stretches(bodies), budget))
    unread = [each for each in bodies if each not in chosen]
    for _ in range(_ROUNDS):
        if not unread:
            break
        codecs = [_codec(infer(each)) for each in clusters(chosen, _MOST_TYPES_IN_GROUP)]
        unread = [b for b in unread if all(codec.parse_clean(b) is None for codec in codecs)]
        news = (each for each in spread(unread, 200) if fields_in(each) is not None)
        chosen |= dict.fromkeys(_within(news, budget // 2))
        unread = [each for each in unread if each not in chosen]
    return list(chosen)


def _stretches(bodies: Sequence[bytes]) -> Iterator[bytes]:
    """Neighbours show how numbers move, so bodies are taken several at a time."""
    for start in spread(range(0, len(bodies), 24), 12):
        yield from bodies[start : start + 24]


def _within(bodies: Iterable[bytes], budget: int) -> Iterator[bytes]:
    for body in bodies:
        yield body
        if (budget := budget - len(body)) < 0:
            return


def _codec(fields: Sequence[InferredField]) -> Codec[Any]:
    file = FileDescriptorProto(name="guess", message_type=[descriptor("Guess", fields)])
    added = DescriptorPool().AddSerializedFile(file.SerializeToString())
    return Codec(GetMessageClass(added.message_types_by_name["Guess"]))


def _is_one_type(old: GuessedType, new: GuessedType, merges_routes: bool) -> bool:
    context, known = new.context, [each.context for each in old.groups]
    if context.type_id != known[0].type_id or old.is_raw != new.is_raw:
        return False
    if context in known or clash(old.kinds, new.kinds):
        return False
    if context.type_id is not None or context._replace(is_first=False) in known:
        return True
    if not merges_routes and context.route != known[0].route:
        return False
    if are_alike(old.kinds, new.kinds) or old.kinds == new.kinds:
        return True
    both = [*spread(old.samples, 100), *spread(new.samples, 100)]
    return context.route == known[0].route and any(each.is_in_oneof for each in infer(both))


def _name_for(guess: GuessedType, types: Sequence[GuessedType]) -> str:
    type_id, route, _, is_first = guess.context
    side = {True: "Client", False: "Server", None: ""}[guess.side]
    if type_id is not None:
        is_shared = sum(each.context.type_id == type_id for each in types) > 1
        return f"{side if is_shared else ''}Type{type_id}"
    is_alone = len(types) == 1 and guess.side is None
    if route and not is_alone and len({each.context.route for each in guess.groups}) == 1:
        words = re.findall("[A-Za-z][A-Za-z0-9]*", route)[-2:]
        ending = {True: "Request", False: "Response", None: ""}[guess.side]
        return "".join(word[0].upper() + word[1:] for word in words) + ending or "Message"
    noun = "Envelope" if any(each.is_in_oneof for each in guess.fields) else "Message"
    is_one_of_two = any(each.side == guess.side for each in types if each is not guess)
    first = "First" if is_first and is_one_of_two else ""
    return f"{first}{side if len(types) > 1 else ''}{noun}"


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}_{number}"
