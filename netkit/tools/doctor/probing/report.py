"""The listener's report to the client: its machine, its games, and what it has received."""

import zlib
from dataclasses import astuple, dataclass, fields, is_dataclass
from ipaddress import IPv4Address, IPv4Interface
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import orjson

from netkit.tools.doctor.hosting import Hosting
from netkit.tools.doctor.machine import Machine, Route

_LONGEST_TEXT = 2**14

Refusal = Literal["forbidden", "unreachable", "other"]


@dataclass(frozen=True)
class ProbeCounts:
    """One client's round, as the listener saw it."""

    session: str
    earliest: int
    latest: int
    """The client's first and last ticks to be heard of. `heard` counts up to the last."""
    heard: dict[str, int]
    sent: dict[str, int]
    challenges: int
    route: Route
    """The route back to the client."""
    macs: tuple[str, ...] = ()
    """The MAC addresses that answered for the client's address."""


@dataclass(frozen=True)
class Report:
    machine: Machine
    listens_on: tuple[str, ...]
    sends: tuple[str, ...]
    refusals: dict[str, Refusal]
    """The destinations to which the system would not send."""
    seconds_left: int
    counts: ProbeCounts | None
    hosting: Hosting
    beacon: int
    """The number of the latest beacon that the listener has sent."""

    def encode(self) -> bytes:
        return zlib.compress(orjson.dumps(astuple(self), default=str), 9)


def parse_report(body: bytes) -> Report | None:
    """Return the report, or None unless every part has its declared type: anyone may send one."""
    try:
        text = zlib.decompressobj().decompress(body, _LONGEST_TEXT)
        report: Report = _build(Report, orjson.loads(text))
    except (ValueError, zlib.error):
        return None
    return report if report.machine.links else None


def _build(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):  # always with None
        (other,) = (each for each in arguments if each is not NoneType)
        return None if value is None else _build(other, value)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, list):
        return kind(*(_build(f.type, each) for f, each in zip(fields(kind), value, strict=True)))
    if origin is tuple and isinstance(value, list):
        return tuple(_build(arguments[0], each) for each in value)
    if origin is dict and isinstance(value, dict):
        return {key: _build(arguments[1], each) for key, each in value.items()}
    if kind in (IPv4Address, IPv4Interface) and isinstance(value, str):
        return kind(value)
    if value in arguments if origin is Literal else type(value) is kind:
        if kind is int and not 0 <= value < 2**32:
            raise ValueError(f"{value} is out of range")
        return value
    raise ValueError(f"expected {kind}")
