"""A comment on each guessed field: the values that were seen, as far as they can be no secret.

With no schema, no field has a name to tell a password by. So text is quoted only if it is shown
to be public, bytes never are, and a long number is rounded.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from math import isfinite

from netkit.tools.learn.fields import is_printable, walk
from netkit.tools.learn.groups import LearntService
from netkit.tools.learn.inference import InferredField
from netkit.wire.protobuf.records import WireType
from netkit.wire.secrets import is_secret_name

_PLAIN_WORDS = re.compile(rb"[A-Za-z][a-z]{0,11}(?:[ -][A-Za-z][a-z]{0,11}){0,2}")
_MOST_QUOTED = 3
_EXACT_BELOW = 1000


def public_words(services: Iterable[LearntService]) -> set[bytes]:
    """Plain words that recur in what a server sends, or in what is sent to the whole LAN.

    On UDP the server is itself a guess, so there both ends must have sent them.
    """
    public: set[bytes] = set()
    for service in services:
        by_side: dict[bool | None, Counter[bytes]] = {
            each: Counter() for each in (True, False, None)
        }
        for group in service.busiest_groups():
            words = Counter(word for body in group.sample for word in _words_in(body))
            by_side[group.context.from_client].update(words)
            public.update(words if group.is_to_many else ())
        recurring = {word for word, count in by_side[False].items() if count > 1}
        public |= recurring & by_side[True].keys() if service.carrier == "udp" else recurring
    return public


def _words_in(body: bytes) -> set[bytes]:
    values = (field.data for _, _, field in walk(body) if field.wire_type is WireType.BYTES)
    texts = set(filter(is_printable, values))
    if any(is_secret_name(each.decode()) for each in texts):  # as in a list of names and values
        return set()
    return set(filter(_PLAIN_WORDS.fullmatch, texts))


def comment_on(field: InferredField, public: Collection[bytes]) -> str:
    if field.type == "message":
        return "" if field.fields else "always empty, so it may be text"
    blobs = [each for each in field.values if isinstance(each, bytes)]
    if not blobs:
        return _about_numbers(field, [each for each in field.values if not isinstance(each, bytes)])
    quoted = [f'"{each.decode()}"' for each, _ in Counter(blobs).most_common() if each in public]
    if quoted:
        is_all = len(quoted) == len(set(blobs)) <= _MOST_QUOTED
        return ", ".join(quoted[:_MOST_QUOTED]) + ("" if is_all else ", ...")
    sizes = [len(each) for each in blobs]
    return f"{_between(str(min(sizes)), str(max(sizes)))} bytes"


def _about_numbers(field: InferredField, values: Sequence[float]) -> str:
    finite = [each for each in values if isfinite(each)] or [0]
    lowest, highest = min(finite), max(finite)
    if field.type in ("float", "double"):
        return _between(f"{lowest:.3g}", f"{highest:.3g}") if lowest or highest else "always 0"
    span = _between(_rounded(lowest), _rounded(highest))
    if max(-lowest, highest) >= _EXACT_BELOW:
        return f"about {span}"
    if field.type == "int32" and (lowest, highest) == (0, 1):
        return "0 or 1, so it may be a bool"
    return f"{span}, if it is signed" if field.type.startswith("sint") else span


def _rounded(number: float) -> str:
    if abs(number) < _EXACT_BELOW:
        return str(number)
    return f"{float(f'{number:.0e}'):,.0f}" if abs(number) < 1e6 else f"{number:.0e}"


def _between(lowest: str, highest: str) -> str:
    return lowest if lowest == highest else f"{lowest} to {highest}"
