"""Carrying out a script's steps, the same way to validate it and to run it."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import product, repeat
from typing import Any

from netkit.core.session import Peer, Session
from netkit.engine.client import Client, ExpectationError
from netkit.engine.dispatch import scope_of
from netkit.engine.group_client import client_of
from netkit.engine.known_secrets import KnownSecrets
from netkit.engine.target import Server, Target
from netkit.errors import UsageError, unknown_name
from netkit.message import Fields, Message
from netkit.protocol import Playable
from netkit.query.columns import Columns
from netkit.query.where import compile_filter
from netkit.shape import TEXT, Shape, object_of
from netkit.tools.run.dry_client import DryClient
from netkit.tools.run.scalars import as_typed, resolved
from netkit.tools.run.script import ScriptStep, Test, all_steps
from netkit.tools.run.variables import fill, fill_expression, names_in, require_room
from netkit.wire.durations import parse_duration
from netkit.wire.hex import parse_hex

MAX_PEERS = 100
MAX_REPEATS = 100_000
MAX_WAIT = 3600.0

_MAX_AMBIGUOUS = 6
"""How many of one filter's variables are tried both as values and as text."""
_JOIN_OPTIONS = object_of(
    **dict.fromkeys(("name", "game", "room", "id", "namespace", "path"), TEXT),
    **dict.fromkeys(("client_id", "username", "password", "version"), TEXT),
    **dict.fromkeys(("topic", "subscribe", "subprotocol", "mqtt_version"), TEXT),
    headers=Shape("map", members=lambda: {"value": TEXT}),
    will=object_of(topic=TEXT, payload=TEXT, payload_hex=TEXT),
)
"""The options of a join, and the keys of a route, that take text."""


def _new_session(target: Target) -> Session:
    """Make a session that checks messages, and is never run."""
    peer = Peer(transport=target.transport, path=target.path)
    return target.protocol.require(Playable).session(peer)


@dataclass(eq=False)
class ScriptRunner(ExitStack):
    """A dry run does not wait, goes through a repeat once, and saves example values."""

    target: Target
    test: Test
    overrides: Mapping[str, Any]
    secrets: KnownSecrets
    server: Server | None = None
    """None for a dry run."""

    def __post_init__(self) -> None:
        super().__init__()
        self.place, self._scope = self.test.place, scope_of(self.target.protocols)
        self._variables = self.test.variables | dict(self.overrides)
        self._clients: dict[str, Client | DryClient] = {}
        self._peer = ""
        self._dry_session = _new_session(self.target)

    def run(self) -> None:
        self._learn(self._variables)
        # A mistake may quote a value before the step that shows it to be a secret.
        for step in all_steps(self.test):
            with suppress(UsageError):
                require_room([step.argument, step.options], self._variables)
                self._learn_from(step)
        try:
            self._walk(self.test.steps)
        except UsageError as error:
            raise UsageError(f"{self.place}: {self.secrets.hide(str(error))}") from None

    def other_dropped_peers(self) -> list[str]:
        """The peers, besides that of the latest step, whose connections the server has closed."""
        clients = ((name, each) for name, each in self._clients.items() if name != self._peer)
        return [
            name or "the unnamed peer"
            for name, each in clients
            if isinstance(each, Client) and each.was_dropped
        ]

    def _learn(self, value: Any) -> None:
        self.secrets.learn(resolved(value))
        self.secrets.learn(as_typed(value))

    def _learn_from(self, step: ScriptStep) -> None:
        self._learn(fill(step.options.get("fields", step.argument), self._variables))
        self._learn(fill(step.options.get("route"), self._variables))
        if "where" in step.options:
            where = str(step.options["where"])
            for as_text in (False, True):
                self.secrets.learn_condition(
                    fill_expression(where, self._variables, repeat(as_text))
                )

    def _walk(self, steps: Sequence[ScriptStep]) -> None:
        for step in steps:
            self.place = step.place
            require_room([step.argument, step.options], self._variables)
            if step.action == "repeat":
                self._repeat(step)
            else:
                self._act(step)

    def _repeat(self, step: ScriptStep) -> None:
        times = str(resolved(fill(step.argument, self._variables)))
        if not (times.isdecimal() and len(times) < 9 and 1 <= int(times) <= MAX_REPEATS):
            raise UsageError(f"repeat takes a number from 1 to {MAX_REPEATS:,}")
        outer_round = {"n": self._variables["n"]} if "n" in self._variables else {}
        for round_number in range(1, int(times) + 1 if self.server else 2):
            self._variables["n"] = round_number
            self._walk(step.steps)
        self._variables |= outer_round

    def _act(self, step: ScriptStep) -> None:
        argument, options = fill(step.argument, self._variables), step.options
        self._peer = peer = str(fill(options.get("peer", ""), self._variables))
        saves = _mapping("save", options.get("save"))
        self._learn_from(step)
        where = self._condition(str(options["where"])) if "where" in options else None
        match step.action:
            case "send":
                fields = fill(_mapping("fields", options.get("fields")), self._variables)
                route = fill(_mapping("route", options.get("route")), self._variables)
                route = resolved(route, _JOIN_OPTIONS)
                fields = self._fields(str(argument), fields, route)
                self._client(peer).send(str(argument), route, **fields)
            case "send_hex" if isinstance(digits := as_typed(argument), str):
                self._client(peer).send_bytes(parse_hex(digits))
            case "send_hex":
                raise UsageError('send_hex takes hex digits, such as "08 01"')
            case "expect":
                paths = list(map(str, saves.values()))
                columns = Columns(paths, self._scope, option="save") if saves else None
                seconds = self._seconds(options.get("within", 1))
                message = self._client(peer).expect(str(argument), where, within=seconds)
                if columns is not None:
                    self._save(saves, columns, message)
            case "expect_no":
                seconds = self._seconds(options.get("for", 1))
                self._client(peer).expect_no(str(argument), where, duration=seconds)
            case "join":
                join_options = self._join_options(argument)
                identity = self._client(peer).join(**join_options)
                for name, key in saves.items():
                    if str(key) not in identity:
                        raise unknown_name("value of a join", str(key), identity)
                    self._variables[name] = identity[str(key)]
            case "leave" if resolved(argument) not in (None, True):
                raise UsageError(f"leave takes no value; write peer: {argument} below it")
            case "leave":
                self._client(peer).leave()
            case _:
                seconds = self._seconds(argument)
                time.sleep(seconds if self.server else 0)

    def _client(self, peer: str) -> Client | DryClient:
        if peer not in self._clients:
            if len(self._clients) == MAX_PEERS:
                raise UsageError(f"that is over the limit of {MAX_PEERS} peers")
            if self.server is None:
                self._clients[peer] = DryClient(peer, self._dry_session, self._scope, self.target)
            else:
                self._clients[peer] = self.enter_context(client_of(self.server))
        return self._clients[peer]

    def _save(self, saves: Fields, columns: Columns, message: Message | None) -> None:
        found = columns.examples() if message is None else self._values(columns, message)
        saved = {name: found[str(path).strip()] for name, path in saves.items()}
        self._variables |= saved
        if message is not None:  # an example is no secret
            self.secrets.learn(saved)

    def _values(self, columns: Columns, message: Message) -> Fields:
        message.conceal_secrets()
        visible = columns.row(message)
        message.reveal_secrets()
        row = columns.row(message)
        self.secrets.learn_masked(row, visible)
        found = dict(zip(columns.names, row, strict=True))
        for name in (name for name, value in found.items() if value is None):
            raise ExpectationError(f"expected a {name} to save", [message])
        return found

    def _fields(self, message_type: str, fields: Fields, route: Fields) -> Fields:
        if resolved(fields) == fields:
            return fields
        shape = self.target.protocol.require(Playable).shape_to_send(message_type)
        return _reading(
            fields,
            shape,
            lambda each: _new_session(self.target).compose_routed(message_type, each, route),
        )

    def _join_options(self, argument: Any) -> Fields:
        if resolved(argument) in (None, True):
            return {}
        given = _mapping("join", argument)
        options = {name: value for name, value in given.items() if value is not None}
        login = self.target.protocol.require(Playable).login_shape() or object_of()
        shape = object_of(**{**_JOIN_OPTIONS.members(), **login.members()})
        return _reading(options, shape, _new_session(self.target).join)

    def _condition(self, where: str) -> str:
        """A variable goes in as its value, or as it was typed if it is compared with text."""
        ambiguous = min(len(list(names_in(where))), _MAX_AMBIGUOUS)
        choices = product((False, True), repeat=ambiguous)
        readings = dict.fromkeys(fill_expression(where, self._variables, each) for each in choices)
        for reading in readings if len(readings) > 1 else ():
            with suppress(UsageError):
                compile_filter(reading, self._scope)
                return reading
        return next(iter(readings))

    def _seconds(self, value: Any) -> float:
        seconds = parse_duration(str(resolved(fill(value, self._variables))))
        if seconds > MAX_WAIT:
            raise UsageError(f"{value} is over the limit of {MAX_WAIT:g} seconds")
        return seconds


def _reading(fields: Fields, shape: Shape, check: Callable[[Fields], object]) -> Fields:
    """A plain number stays one if the protocol takes it so: JSON has room for either."""
    with_numbers: Fields = resolved(fields, shape, keeps_numbers=True)
    with_text: Fields = resolved(fields, shape)
    if with_numbers != with_text:
        with suppress(UsageError):
            check(with_numbers)
            return with_numbers
    return with_text


def _mapping(key: str, value: Any) -> Fields:
    if value and not isinstance(value, dict):
        raise UsageError(f"{key} must be a mapping, such as {{name: value}}")
    return value or {}
