"""Walking a script's steps, the same way for a rehearsal and for a real run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import product, repeat
from typing import Any

from netkit.core.session import Peer, Session
from netkit.engine.known_secrets import KnownSecrets
from netkit.engine.target import Target
from netkit.errors import UsageError, unknown_name
from netkit.message import Fields
from netkit.protocol import Playable
from netkit.query.columns import Columns
from netkit.query.paths import Scope
from netkit.query.where import compile_filter
from netkit.shape import TEXT, Shape, object_of
from netkit.tools.run.scalars import as_typed, resolved
from netkit.tools.run.script import ScriptStep, Test
from netkit.tools.run.variables import fill, fill_expression, names_in, require_room
from netkit.wire.durations import parse_duration
from netkit.wire.hex import parse_hex

MAX_REPEATS = 100_000
MAX_WAIT = 3600.0

_MAX_AMBIGUOUS = 6
"""So many variables of one filter are tried both as values and as text."""
_JOIN_OPTIONS = object_of(
    **dict.fromkeys(("name", "game", "room", "id", "namespace", "path"), TEXT),
    **dict.fromkeys(("client_id", "username", "password", "version"), TEXT),
    headers=Shape("map", members=lambda: {"value": TEXT}),
    will=object_of(topic=TEXT, payload=TEXT, payload_hex=TEXT),
)
"""Those that take text."""


class StepWalker(ABC):
    """Reads each step's arguments. A subclass says what to do with them."""

    def __init__(
        self, target: Target, test: Test, overrides: Mapping[str, Any], secrets: KnownSecrets
    ) -> None:
        self.target, self.scope = target, Scope(target.protocols)
        self.variables = test.variables | dict(overrides)
        self.place = test.place
        self.secrets = secrets
        self._steps = test.steps
        self._learn(self.variables)
        self._learn_ahead(test.steps)

    def perform(self) -> None:
        try:
            self._walk(self._steps)
        except UsageError as error:
            raise UsageError(f"{self.place}: {self.secrets.hide(str(error))}") from None

    def new_session(self) -> Session:
        """A session that checks messages, and is never run."""
        peer = Peer(transport=self.target.transport, path=self.target.path)
        return self.target.protocol.require(Playable).session(peer)

    def _learn(self, value: Any) -> None:
        self.secrets.learn(resolved(value))
        self.secrets.learn(as_typed(value))

    def _learn_ahead(self, steps: Sequence[ScriptStep]) -> None:
        """A mistake may quote a value before the step that shows it to be a secret."""
        for step in steps:
            with suppress(UsageError):
                require_room([step.argument, step.options], self.variables)
                self._learn_from(step)
            self._learn_ahead(step.steps)

    def _learn_from(self, step: ScriptStep) -> None:
        self._learn(fill(step.options.get("fields", step.argument), self.variables))
        if "where" in step.options:
            where = str(step.options["where"])
            for as_text in (False, True):
                self.secrets.learn_condition(
                    fill_expression(where, self.variables, repeat(as_text))
                )

    def _walk(self, steps: Sequence[ScriptStep]) -> None:
        for step in steps:
            self.place = step.place
            require_room([step.argument, step.options], self.variables)
            if step.action == "repeat":
                self._repeat(step)
            else:
                self._act(step)

    def _repeat(self, step: ScriptStep) -> None:
        outer_round = {"n": self.variables["n"]} if "n" in self.variables else {}
        for round_number in self.rounds(self._count(step)):
            self.variables["n"] = round_number
            self._walk(step.steps)
        self.variables |= outer_round

    def _act(self, step: ScriptStep) -> None:
        argument, options = fill(step.argument, self.variables), step.options
        peer, saves = str(fill(options.get("peer", ""), self.variables)), _mapping(options, "save")
        self._learn_from(step)
        where = self._condition(str(options["where"])) if "where" in options else None
        match step.action:
            case "send":
                fields = fill(_mapping(options, "fields"), self.variables)
                self.send(peer, str(argument), self._fields(str(argument), fields))
            case "send_hex" if isinstance(digits := as_typed(argument), str):
                self.send_bytes(peer, parse_hex(digits))
            case "send_hex":
                raise UsageError('send_hex takes hex digits, such as "08 01"')
            case "expect":
                columns = self._columns(saves) if saves else None
                found = self.expect(
                    peer, str(argument), where, self._seconds(options.get("within", 1)), columns
                )
                self.variables |= {name: found[str(path).strip()] for name, path in saves.items()}
                self.note_saved({name: self.variables[name] for name in saves})
            case "expect_no":
                self.expect_no(peer, str(argument), where, self._seconds(options.get("for", 1)))
            case "join":
                identity = self.join(peer, self._join_options(argument))
                for name, key in saves.items():
                    if str(key) not in identity:
                        raise unknown_name("value of a join", str(key), identity)
                    self.variables[name] = identity[str(key)]
            case "leave" if resolved(argument) not in (None, True):
                raise UsageError(f"leave takes no value; write peer: {argument} below it")
            case "leave":
                self.leave(peer)
            case _:
                self.wait(self._seconds(argument))

    def _fields(self, message_type: str, fields: Fields) -> Fields:
        if resolved(fields) == fields:
            return fields
        shape = self.target.protocol.require(Playable).shape_to_send(message_type)
        return _reading(fields, shape, lambda each: self.new_session().compose(message_type, each))

    def _join_options(self, argument: Any) -> Fields:
        if resolved(argument) in (None, True):
            return {}
        given = _mapping({"join": argument}, "join")
        options = {name: value for name, value in given.items() if value is not None}
        return _reading(options, _JOIN_OPTIONS, self.new_session().join)

    def _condition(self, where: str) -> str:
        """A variable goes in as its value, or as it was typed if it is compared with text."""
        ambiguous = min(len(list(names_in(where))), _MAX_AMBIGUOUS)
        choices = product((False, True), repeat=ambiguous)
        readings = dict.fromkeys(fill_expression(where, self.variables, each) for each in choices)
        for reading in readings if len(readings) > 1 else ():
            with suppress(UsageError):
                compile_filter(reading, self.scope)
                return reading
        return next(iter(readings))

    def _columns(self, saves: Fields) -> Columns:
        try:
            return Columns(list(map(str, saves.values())), self.scope)
        except UsageError as error:
            raise UsageError(str(error).replace("--fields", "save", 1)) from None

    def _seconds(self, value: Any) -> float:
        seconds = parse_duration(str(resolved(fill(value, self.variables))))
        if seconds > MAX_WAIT:
            raise UsageError(f"{value} is over the limit of {MAX_WAIT:g} seconds")
        return seconds

    def _count(self, step: ScriptStep) -> int:
        times = str(resolved(fill(step.argument, self.variables)))
        if not (times.isdecimal() and len(times) < 9 and 1 <= int(times) <= MAX_REPEATS):
            raise UsageError(f"repeat takes a number from 1 to {MAX_REPEATS:,}")
        return int(times)

    def note_saved(self, saved: Fields) -> None:
        self.secrets.learn(saved)

    @abstractmethod
    def rounds(self, count: int) -> range: ...
    @abstractmethod
    def send(self, peer: str, message_type: str, fields: Fields) -> None: ...
    @abstractmethod
    def send_bytes(self, peer: str, payload: bytes) -> None: ...
    @abstractmethod
    def expect(
        self,
        peer: str,
        message_type: str,
        where: str | None,
        seconds: float,
        columns: Columns | None,
    ) -> Fields: ...
    @abstractmethod
    def expect_no(
        self, peer: str, message_type: str, where: str | None, seconds: float
    ) -> None: ...
    @abstractmethod
    def join(self, peer: str, options: Fields) -> Fields: ...
    @abstractmethod
    def leave(self, peer: str) -> None: ...
    @abstractmethod
    def wait(self, seconds: float) -> None: ...


def _reading(fields: Fields, shape: Shape, check: Callable[[Fields], object]) -> Fields:
    """A plain number stays one if the protocol takes it so: JSON has room for either."""
    with_numbers: Fields = resolved(fields, shape, keeps_numbers=True)
    with_text: Fields = resolved(fields, shape)
    if with_numbers != with_text:
        with suppress(UsageError):
            check(with_numbers)
            return with_numbers
    return with_text


def _mapping(options: Mapping[str, Any], key: str) -> Fields:
    value = options.get(key) or {}
    if not isinstance(value, dict):
        raise UsageError(f"{key} must be a mapping, such as {{name: value}}")
    return value
