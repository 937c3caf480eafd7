"""How two values compare, where their text alone would mislead."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any, NamedTuple

from netkit.query.paths import as_number

Relation = Callable[[Any, Any], bool]

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>.+)\]|(?P<ipv4>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?)(\.\d+)?(Z|[+-]\d\d:\d\d)?")
_DURATION = re.compile(r"(-?\d+(?:\.\d+)?)(ms|s|m|h)")
_SECONDS: dict[str, Decimal | int] = {"ms": Decimal("0.001"), "s": 1, "m": 60, "h": 3600}


class HostAndPort(NamedTuple):
    host: IPv4Address | IPv6Address
    port: int | None


@lru_cache(maxsize=4096)
def parse_address(text: str) -> HostAndPort | None:
    match = _ADDRESS.fullmatch(text)
    host, port = (match["ipv6"] or match["ipv4"], match["port"]) if match else (text, None)
    try:
        return HostAndPort(ip_address(host), None if port is None else int(port))
    except ValueError:
        return None


def is_same_address(a: Any, b: Any) -> bool:
    """Whether two addresses match. An address with no port matches every port of its host."""
    one, other = parse_address(str(a)), parse_address(str(b))
    if one is None or other is None:
        return False
    return one.host == other.host and (one.port == other.port or None in (one.port, other.port))


def parse_seconds(value: Any) -> Decimal | None:
    """The seconds of a duration, or of a time since 1970. A float would lose the nanoseconds."""
    if not isinstance(value, str):
        return None
    if match := _DURATION.fullmatch(value):
        return Decimal(match[1]) * _SECONDS[match[2]]
    if match := _TIME.fullmatch(value):
        try:
            moment = datetime.fromisoformat(match[1] + (match[3] or ""))
        except ValueError:
            return None
        whole = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
        return whole + Decimal(match[2] or 0)
    return None


def by_magnitude(relation: Relation) -> Relation:
    """Adapt a relation to the times, durations and wide integers that JSON writes as text."""

    def compare(a: Any, b: Any) -> bool:
        one, other = parse_seconds(a), parse_seconds(b)
        if one is not None and other is not None:
            return relation(one, other)
        if one is not None or other is not None:
            a, b = (a if one is None else float(one)), (b if other is None else float(other))
        elif relation is operator.eq:
            return relation(a, b)
        return relation(as_number(a), as_number(b))

    return compare


def holds(relation: Relation, a: Any, b: Any) -> bool:
    if isinstance(a, str) != isinstance(b, str) and relation is not is_within:
        a, b = as_number(a), as_number(b)
    try:
        return relation(a, b)
    except TypeError:
        return False


def is_within(part: Any, whole: Any) -> bool:
    """Whether `part` is in a text, or is a key of a map."""
    return str(part) in whole if isinstance(whole, str | dict) else bool(part == whole)
