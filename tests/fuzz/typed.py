"""Targets that are fed what a user could type or save."""

import json
import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML

from netkit import registry
from netkit.engine.dispatch import Dispatcher, choose
from netkit.engine.target import parse_target
from netkit.errors import NetkitError
from netkit.output.formats.rows import CsvRowView, JsonRowView
from netkit.output.screen import Screen
from netkit.profile import Profile
from netkit.profile.game import ProtobufGame
from netkit.profile.loader import read_profile
from netkit.query.columns import Columns
from netkit.query.paths import Scope
from netkit.query.where import compile_filter
from netkit.tools.run import Suite
from netkit.wire.durations import parse_duration
from netkit.wire.hex import parse_hex
from tests.fuzz.consumers import harmless_output, report, show
from tests.fuzz.mutation import HOSTILE, bad_json, mutated_json, mutated_text
from tests.fuzz.samples import CAPTURES, packets_in
from tests.support.needs import ROOT
from tests.support.schemas import ORBIT, game_of

_FILTERS = (
    'type == "steer" and sender_id == 3 or not problems',
    '1 <= length < 9 and src == "10.0.0.2:40000" and dst_port != -1.5',
    'steer.direction in (UP, "down", 1) and "bob" in join.player_name',
    "len(state.state.snakes[0].points) > 2 and state.state.snakes[-1].player_id",
    'json.time > "2026-05-01T12:00:00Z" or json.took < "500ms" or json.a == json.b',
    'headers["content-type"] not in ["a"] and header.topic and args[0].roomID >= true',
    'from == 1 and json.class.[pkg.extra] in [lambda, "is"]',
    'fields.type == src_host or "a" in summary or time > frame',
)
_COLUMNS = ("src,join.player_name,state.state.snakes[0]", 'headers["host"],json,args[-1],3.1')
_TARGETS = (
    *("snake://10.0.0.1:9192", "[fe80::1%eth0]:1", "udp://localhost:53/", "::1"),
    *("https://ann:p%40ss@example.test:8443/a?b=c#d", "beadgames://h", "mqtt://u@h"),
)
_HEX = ("0x0a, 0b:0C \\x0d", "0000   08 01 12 00   ....\n0004   ff   .")
_HEADED = """
ports = [7777]
transport = "tcp"
schema = {client_type = "Envelope", server_type = ["Envelope"]}
framing.datagram = [{magic = "01"}, {skip = 2, send = "00 01"}]
framing.message = [
    {type_id = "u8"}, {length = "varint", counts = "header"},
    {header = "Envelope", send = {ping = {nonce = 1}}}, {length = "u32le", counts = "rest"},
]
types = {1 = "Envelope"}
ping = {request = "ping", reply = "pong", fields = {nonce = 1}, number_field = "header.ping.nonce"}
"""


@cache
def _samples():
    """One message of each type, and the names that they have."""
    choice = choose(())
    decoded = (m for path in CAPTURES for m in Dispatcher(choice).decode(packets_in(path)))
    return list({(m.protocol, m.type): m for m in decoded}.values()), Scope(choice.protocols)


@cache
def _orbit():
    return game_of((ORBIT / "orbit.toml").read_text().replace("orbit.proto", "game.proto"))


def filters(random):
    messages, scope = _samples()
    if random.random() < 0.8:
        clause = random.choice(random.choice(_FILTERS).replace(" or ", " and ").split(" and "))
        list(filter(compile_filter(mutated_text(random, clause, _FILTERS), scope), messages))
    else:
        columns = Columns(mutated_text(random, random.choice(_COLUMNS)).split(","), scope)
        with harmless_output():
            as_json = random.random() < 0.5
            (JsonRowView if as_json else CsvRowView)(Screen(json=as_json), columns).show(messages)


def profiles(random):
    text = random.choice(((ORBIT / "orbit.toml").read_text(), _HEADED))
    if random.random() < 0.3:
        text = mutated_text(random, text, [_HEADED])
    elif isinstance(values := mutated_json(random, tomllib.loads(text)), dict):
        text = "\n".join(_toml_pairs(values))
    with TemporaryDirectory() as folder:
        _, (spec, *_) = read_profile(_saved(folder, text))
    game = ProtobufGame(spec, _orbit().schema)
    show(Dispatcher(choose((), Profile.of(game))).decode(packets_in(ROOT / "captures/orbit.pcap")))
    game.template("ping")


def _toml_pairs(table):
    return (f"{json.dumps(key)} = {_toml(value)}" for key, value in table.items())


def _toml(value):
    if isinstance(value, dict):
        return f"{{{', '.join(_toml_pairs(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return "2026-01-01" if value is None else json.dumps(value).replace("Infinity", "inf")


def _saved(folder, text):
    path = Path(folder, "saved")
    path.write_bytes(text.encode(errors="surrogateescape"))
    return path


@cache
def _scripts():
    paths = sorted((ROOT / "docs/scripts").glob("*/*.yaml"))
    return [
        (path.parent.name, text, next(YAML(typ="safe").load_all(text)))
        for path, text in zip(paths, map(Path.read_text, paths), strict=True)
    ] + [(name, json.dumps({"steps": steps}), {"steps": steps}) for name, steps in _CARRIER_STEPS]


_CARRIER_STEPS = (
    (
        "http",
        [
            {
                "send": "request",
                "fields": {"method": "POST", "path": "/", "headers": {"a": "b"}, "form": {"a": 1}},
            },
            {"expect": "response"},
        ],
    ),
    (
        "ws",
        [
            {"join": {"path": "/", "headers": {"a": "b"}}},
            {"send": "binary", "fields": {"hex": "00"}},
            {"send_hex": "00"},
        ],
    ),
    (
        "mqtt",
        [
            {"join": {"version": 5, "keep_alive": 9, "will": {"topic": "a", "payload": "b"}}},
            {"send": "publish", "fields": {"topic": "a", "json": [1], "qos": 1}},
        ],
    ),
    (
        "socketio",
        [
            {"join": {"namespace": "/a", "auth": {}}},
            {"send": "event", "fields": {"event": "a", "args": [{"$hex": "00"}], "ack_id": 1}},
        ],
    ),
)


def scripts(random):
    name, text, document = random.choice(_scripts())
    if random.random() < 0.5:
        text = mutated_text(random, text, ["&a [*a]", "<<: *a", "!!set {a}", "? [a]: !!binary a"])
    else:
        text = bad_json(random, json.dumps(document))
    target = parse_target(
        f"{name}://127.0.0.1:1", Profile.of(_orbit()) if name == "orbit" else None
    )
    with TemporaryDirectory() as folder:
        Suite(target, [str(_saved(folder, text))], {})


def arguments(random):
    """Targets, protocols, hex and durations."""
    for parse, examples in (
        (lambda text: str(parse_target(text)), _TARGETS),
        (lambda text: choose([text]), ("snake:9192", "WS")),
        (parse_hex, _HEX),
        (parse_duration, ("1.5 ms", "2h")),
    ):
        with suppress(NetkitError):
            parse(mutated_text(random, random.choice(examples), examples))


def states(random):
    text = (ROOT / "captures/cinemania-state.json").read_text()
    for _ in range(random.randint(1, 3)):
        text = bad_json(random, text)
    if random.random() < 0.2:
        text = mutated_text(random, text, ["// a\n", "/* a */"]).encode(errors="replace").decode()
    report(registry.find("cinemania").judge_document(HOSTILE, text))


TARGETS = (filters, profiles, scripts, arguments, states)
