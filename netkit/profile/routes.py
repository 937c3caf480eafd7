"""The routes that a profile's `[paths]` and `[topics]` imply."""

from collections.abc import Collection, Mapping

from netkit.errors import UsageError
from netkit.message import Fields
from netkit.profile.type_table import Roots, TypeTable
from netkit.wire.mqtt import topic_matches
from netkit.wire.protobuf.root_type import RootType

_WILDCARDS = {"path": "*?[", "topic": "#+"}


def usual_route(types: TypeTable, keys: Collection[str]) -> Fields:
    """The route of a message whose type chooses none, on a carrier that takes these keys."""
    implied: Fields = {"content_type": "application/x-protobuf"}
    if len(paths := _literal("path", types.by_path)) == 1:
        implied["path"] = paths[0]
    heard = [topic for topic, roots in types.by_topic.items() if roots.by_side[False]]
    # A broker may send a copy for each subscription that matches.
    implied["subscribe"] = [a for a in heard if not any(_covers(b, a) for b in heard if b != a)]
    return {key: value for key, value in (implied | types.spec.route).items() if key in keys}


def route_of_type(types: TypeTable, root: RootType, keys: Collection[str], given: Fields) -> Fields:
    """The path or topic that a type chooses, where the user has `given` none."""
    route: Fields = {}
    for key, table in (("path", types.by_path), ("topic", types.by_topic)):
        if key not in keys or key in given or not table:
            continue
        places = [each for each in _literal(key, table) if root in table[each].by_side[True]]
        if len(places) == 1:
            route[key] = places[0]
        elif key not in types.spec.route:
            listed = f"several ({', '.join(places)})" if places else "none without a wildcard"
            way = "in the target" if key == "path" else "with --topic"
            raise UsageError(
                f"{root.descriptor.name} needs a {key}, and [{key}s] has {listed} for it;"
                f" give one {way}, in a step's route, or under [route] in the profile"
            )
    return route


def _literal(key: str, table: Mapping[str, Roots]) -> list[str]:
    return [pattern for pattern in table if set(pattern).isdisjoint(_WILDCARDS[key])]


def _covers(wider: str, narrower: str) -> bool:
    return topic_matches(wider, narrower) and (wider.endswith("#") or not narrower.endswith("#"))
