"""A path such as `sender_id`, `steer.direction` or `state.state.snakes[0].player_id`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any

from netkit.errors import UsageError, unknown_name
from netkit.message import Message, Undecoded
from netkit.protocol import Protocol
from netkit.shape import ANY, NUMBER, TEXT, Shape, object_of

Step = str | int

EXTENSION = r"(?<![\w\]])\[[A-Za-z_][\w.]*\]"
"""The name of a protobuf extension, in brackets as JSON has it. After a name, they are an index."""

_ATTRIBUTES: dict[str, tuple[Shape, Callable[[Message], Any]]] = {
    "frame": (NUMBER, lambda message: message.packet.frame),
    "time": (NUMBER, lambda message: message.recorded_time),
    "src": (TEXT, lambda message: message.packet.src),
    "src_host": (TEXT, lambda message: message.packet.src.host),
    "src_port": (NUMBER, lambda message: message.packet.src.port),
    "dst": (TEXT, lambda message: message.packet.dst),
    "dst_host": (TEXT, lambda message: message.packet.dst.host),
    "dst_port": (NUMBER, lambda message: message.packet.dst.port),
    "transport": (Shape("enum", names={"udp": None, "tcp": None}), lambda m: m.packet.transport),
    "protocol": (TEXT, lambda message: message.protocol),
    "type": (TEXT, lambda message: message.type),
    "length": (NUMBER, lambda message: message.length),
    "summary": (TEXT, lambda message: message.summary()),
    "problems": (Shape("text", is_repeated=True), lambda message: list(message.problems)),
}
_ADDRESSES = ("src", "src_host", "dst", "dst_host")
_UNDECODED = object_of(hex=TEXT)
_MAX_PATHS_SEARCHED = 5000


class Subject:
    """A message under examination, whose fields are worked out at most once."""

    __slots__ = ("_fields", "message", "origin")

    def __init__(self, message: Message, origin: float | None) -> None:
        self.message, self.origin = message, origin
        self._fields: dict[str, Any] | None = None

    @property
    def fields(self) -> dict[str, Any]:
        if self._fields is None:
            self._fields = self.message.fields()
        return self._fields

    @property
    def elapsed(self) -> float | None:
        time = self.message.recorded_time
        return None if time is None or self.origin is None else round(time - self.origin, 6)


class Scope:
    """The names that mean something for a set of protocols."""

    def __init__(
        self, protocols: Sequence[Protocol], carriers_headers: Sequence[Shape] = ()
    ) -> None:
        vocabularies = [protocol.vocabulary() for protocol in protocols]
        self.fields = [*(shape for each in vocabularies for shape in each.fields), _UNDECODED]
        self.headers = [each.header for each in vocabularies if each.header is not None]
        self.headers += carriers_headers
        self.record_keys = [each.record_keys for each in vocabularies if each.record_keys]
        types = [*(name for each in vocabularies for name in each.types), *Undecoded.TYPES]
        names = [*(p.name for p in protocols), *(d for each in vocabularies for d in each.dialects)]
        self.attributes = {name: shape for name, (shape, _) in _ATTRIBUTES.items()} | {
            "type": Shape("enum", names=dict.fromkeys(types)),
            "protocol": Shape("enum", names=dict.fromkeys(names)),
        }
        self.is_open = bool(vocabularies) and vocabularies[0].is_open
        if self.is_open:
            self.fields.append(ANY)
            self.attributes["type"] = TEXT
        if not self.has_field("elapsed"):  # a game's own keeps the name
            self.attributes["elapsed"] = NUMBER
        self._first_time: float | None = None

    def has_field(self, name: str) -> bool:
        return any(shape.kind != "any" and shape.member(name) for shape in self.fields)

    def subject(self, message: Message) -> Subject:
        """Traffic that is in no capture is timed from its first message, as in the table."""
        if self._first_time is None:
            self._first_time = message.recorded_time
        return Subject(message, self._first_time if message.origin is None else message.origin)


class Path:
    """A checked path. A message's attributes come first; `fields.type` reaches a hidden field."""

    def __init__(self, steps: Sequence[Step], scope: Scope) -> None:
        self.text = _text_of(steps)
        first = str(steps[0])
        is_field = scope.has_field(first)
        if first in scope.attributes:
            self._root, self._steps, roots = first, steps[1:], [scope.attributes[first]]
        elif first == "header" and scope.headers and not is_field:
            self._root, self._steps, roots = first, steps[1:], scope.headers
        elif not is_field and any(each.member(first) for each in scope.record_keys):
            self._root, self._steps, roots = "record", steps, scope.record_keys
        elif first == "fields":
            self._root, self._steps, roots = first, steps[1:], scope.fields
        else:
            self._root, self._steps, roots = "fields", steps, scope.fields
            is_number = first.isdecimal()  # as fields are with no schema
            if not (is_field or is_number or scope.is_open):
                roots = []
        followed = [found for root in roots if (found := _follow(root, self._steps))]
        if not followed:
            raise _past_a_value(self._steps, roots) or _unknown_path(self.text, scope)
        self.shapes = [shape for shape, _ in followed]
        self.is_address = self._root in _ADDRESSES
        self.is_clock = self._root in ("time", "elapsed")
        self.is_repeated = any(is_repeated for _, is_repeated in followed)

    def values(
        self, subject: Subject, *, with_defaults: bool = True, as_json: bool = False
    ) -> list[Any]:
        """Every value at this path: none if it is absent, and several if it is repeated.

        With `as_json`, a number that JSON holds as a string stays one.
        """
        message = subject.message
        value: Any
        if self._root == "fields":
            value, shape = subject.fields, message.shape()
        elif self._root == "header":
            value, shape = message.shown_header(), message.header_shape()
        elif self._root == "record":
            value, shape = message.record(), ANY
        elif self._root == "elapsed":
            value, shape = subject.elapsed, NUMBER
        else:
            shape, getter = _ATTRIBUTES[self._root]
            value = getter(message)
        found = _values_at(self._steps, value, shape, with_defaults)
        return [as_number(v) if s.kind == "number" and not as_json else v for v, s in found]


def _values_at(
    steps: Sequence[Step], value: Any, shape: Shape, with_defaults: bool
) -> list[tuple[Any, Shape]]:
    if isinstance(value, list):
        if steps and isinstance(index := steps[0], int):
            value, steps = [value[index]] if -len(value) <= index < len(value) else [], steps[1:]
        return [found for item in value for found in _values_at(steps, item, shape, with_defaults)]
    if steps and isinstance(value, dict):
        name = str(steps[0])
        member = shape.member(name) or ANY
        default = member.default if with_defaults and shape.kind != "map" else None
        return _values_at(steps[1:], value.get(name, default), member, with_defaults)
    return [] if steps or value is None else [(value, shape)]


def as_number(value: Any) -> Any:
    """JSON holds 64-bit integers, NaN and the infinities as strings."""
    if isinstance(value, str):
        for convert in (int, float):
            with suppress(ValueError):
                return convert(value)
    return value


def _follow(shape: Shape, steps: Sequence[Step]) -> tuple[Shape, bool] | None:
    """The shape at the end of a path, and whether the path can have several values."""
    fans_out, in_list = False, shape.is_repeated
    for step in steps:
        if isinstance(step, int) and in_list:
            in_list = False
            continue
        member = shape.member(str(step))
        if member is None:
            return None
        shape, fans_out, in_list = member, fans_out or in_list, member.is_repeated
    return shape, fans_out or in_list


def _text_of(steps: Sequence[Step]) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")


def _past_a_value(steps: Sequence[Step], roots: Sequence[Shape]) -> UsageError | None:
    """The error for a path such as `sent_at.seconds`, which goes on after a single value."""
    parents = [found[0] for root in roots if (found := _follow(root, steps[:-1]))]
    if len(steps) < 2 or not parents or any(each.kind == "object" for each in parents):
        return None
    parent = _text_of(steps[:-1])
    return UsageError(f"{parent} is one value, with no '{steps[-1]}' in it; use {parent} itself")


def _unknown_path(text: str, scope: Scope) -> UsageError:
    first, dot, rest = text.partition(".")
    if first in (scope.attributes["type"].names or ()) and not scope.has_field(first):
        advice = f"write type == '{first}'" + (f", and {rest} for its field" if dot else "")
        return UsageError(f"{first} is a type, not a field; {advice}")
    known = [*scope.attributes, *islice(_all_paths(scope), _MAX_PATHS_SEARCHED)]
    # A right name at the wrong depth is as common as a wrong name.
    leaves = {path.rpartition(".")[2]: path for path in reversed(known)}
    close = get_close_matches(text, known, n=1, cutoff=0.85) or [
        leaves[leaf] for leaf in get_close_matches(text.rpartition(".")[2], leaves, n=1, cutoff=0.7)
    ]
    if close:
        return UsageError(f"unknown field '{text}'; did you mean '{close[0]}'?")
    return unknown_name("field", text, (path for path in dict.fromkeys(known) if "." not in path))


def _all_paths(scope: Scope) -> Iterator[str]:
    """Every path in the scope, shortest first."""
    level = [("", shape) for shape in (*scope.fields, *scope.record_keys)] + [
        ("header.", shape) for shape in scope.headers
    ]
    while level:
        members = [
            (prefix + name, m) for prefix, shape in level for name, m in shape.members().items()
        ]
        yield from (path for path, _ in members)
        level = [(f"{path}.", shape) for path, shape in members if shape.kind == "object"]
