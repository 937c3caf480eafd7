"""A profile's `[session]`: what a connection needs besides the user's own messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from netkit.errors import UsageError
from netkit.message import Fields
from netkit.profile.toml_table import TomlTable

MAX_LOGIN_STEPS = 32
_LONGEST_TIME = 3600


class SendSpec(NamedTuple):
    type: str
    fields: Fields


class ExpectSpec(NamedTuple):
    type: str
    where: str | None


@dataclass(frozen=True)
class SessionSpec:
    login: Sequence[SendSpec | ExpectSpec] = ()
    timeout: float = 5.0
    """How long the server may take over each message that it owes."""
    refusals: Sequence[str] = ()
    keep_alive: SendSpec | None = None
    keep_alive_period: float = 0.0
    ids: Mapping[str, str] = field(default_factory=dict)
    """By the name of the field that takes each back: the `TYPE.FIELD` that hands it out."""


def parse_session(values: dict[str, Any]) -> SessionSpec:
    table = TomlTable(values, "session", ("login", "timeout", "refusals", "keep_alive", "ids"))
    steps = table.several("login", dict)
    if len(steps) > MAX_LOGIN_STEPS:
        raise table.error("login", f"is over the limit of {MAX_LOGIN_STEPS} steps")
    keep_alive = table.table("keep_alive", ("send", "fields", "every"))
    return SessionSpec(
        login=[_step(each, f"session.login[{n}]") for n, each in enumerate(steps, 1)],
        timeout=_seconds(table, "timeout") if "timeout" in table else SessionSpec.timeout,
        refusals=table.several("refusals", str),
        keep_alive=_send(keep_alive) if "keep_alive" in table else None,
        keep_alive_period=_seconds(keep_alive, "every") if "keep_alive" in table else 0.0,
        ids=_ids(table),
    )


def _step(values: dict[str, Any], place: str) -> SendSpec | ExpectSpec:
    if ("send" in values) == ("expect" in values):
        raise UsageError(f"{place} needs either send or expect")
    if "send" in values:
        return _send(TomlTable(values, place, ("send", "fields")))
    table = TomlTable(values, place, ("expect", "where"))
    return ExpectSpec(table.require("expect", str), table.get("where", str))


def _send(table: TomlTable) -> SendSpec:
    return SendSpec(table.require("send", str), table.get("fields", dict) or {})


def _seconds(table: TomlTable, key: str) -> float:
    if not 0.01 <= (seconds := table.require(key, float)) <= _LONGEST_TIME:
        raise table.error(key, f"must be from 0.01 to {_LONGEST_TIME:,} seconds")
    return seconds


def _ids(session: TomlTable) -> dict[str, str]:
    if session.is_table("ids"):
        table = session.table("ids")
        return {name: table.require(name, str) for name in table}
    sources = session.several("ids", str)
    ids = {source.rpartition(".")[2]: source for source in sources}
    if len(ids) < len(sources):
        raise session.error("ids", "has two fields of one name")
    return ids
