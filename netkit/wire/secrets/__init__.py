"""Masking passwords, tokens and the like. They are known by their names, or by their shapes."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from netkit.wire.secrets.names import (
    LONGEST_NAME,
    SECRET_MEMBERS,
    Secrecy,
    is_plain_word,
    is_trivial,
    secrecy_of,
)
from netkit.wire.secrets.text import MASK as MASK
from netkit.wire.secrets.text import (
    Extent,
    may_hold_secrets,
    replaced,
    secret_spans,
    subprotocol_spans,
)

_CONTAINERS = (dict, list)
_HEX = re.compile("(?:[0-9a-f]{2})++")
_NAMES_AND_VALUES = (("name", "value"), ("key", "value"), ("event", "args"))
_MAX_ORDINARY_NAMES = 4096

_ordinary_names: set[str] = set()
"""Names that are known not to be secret. A set is much faster than a cached call."""


def masked(value: Any) -> Any:
    """A JSON value with the same structure, and no secret in it."""
    if isinstance(value, str):
        return masked_text(value)
    if isinstance(value, dict):
        shown = value.copy()
        for name, item in value.items():
            if name not in _ordinary_names and (mask := _mask_for(name)):
                shown[name] = mask(item)
            elif isinstance(item, str):
                if may_hold_secrets(item):
                    shown[name] = replaced(item, secret_spans(item))
            elif isinstance(item, _CONTAINERS):
                shown[name] = masked(item)
        return masked_entry(shown) if "value" in value or "args" in value else shown
    if not isinstance(value, list):
        return value
    items = [masked(item) for item in value]
    if len(value) > 1 and isinstance(value[0], str) and (secrecy := secrecy_of(value[0])):
        is_word = secrecy is Secrecy.LIKELY and is_plain_word(str(value[1]))  # ["pass", "draw"]
        items[1] = items[1] if is_word else masked_under(value[0], value[1])
    return items


def is_secret_name(name: str, in_query: bool = False) -> bool:
    """Whether a header, parameter or field of this name holds a secret."""
    return secrecy_of(name, in_query) is not None


def masked_text(text: str) -> str:
    return replaced(text, secret_spans(text)) if may_hold_secrets(text) else text


def masked_under(name: str, value: Any) -> Any:
    """Mask the value of a header, parameter or field of that name."""
    return (_mask_for(name) or masked)(value)


def masked_bytes(data: bytes) -> bytes:
    """The bytes with each secret starred. The length is kept, so that offsets still hold."""
    text = data.decode("latin-1")
    return starred(data, secret_spans(text, is_binary=True)) if may_hold_secrets(text) else data


def starred(data: bytes, spans: Iterable[Extent]) -> bytes:
    shown = bytearray(data)
    for start, end in spans:
        shown[start:end] = b"*" * (end - start)
    return bytes(shown)


def _mask_for(name: str) -> Callable[[Any], Any] | None:
    """The mask for a value of this name, or None if the name says nothing about it."""
    if secrecy := secrecy_of(name):
        return _masked_whole if secrecy is Secrecy.CERTAIN else _masked_if_likely
    if name == "hex" or name.endswith("_hex"):
        return _masked_hex
    by_name = {"sec-websocket-protocol": _masked_subprotocols, "user_properties": _masked_pairs}
    mask = by_name.get(name.lower())
    if mask is None and len(name) < LONGEST_NAME and len(_ordinary_names) < _MAX_ORDINARY_NAMES:
        _ordinary_names.add(name)
    return mask


def _masked_whole(value: Any) -> Any:
    """Every string and number masked. A flag, or the lack of a value, gives nothing away."""
    if isinstance(value, dict):
        return {name: _masked_whole(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked_whole(item) for item in value]
    return value if value in (None, "") or isinstance(value, bool) else MASK


def _masked_if_likely(value: Any) -> Any:
    if isinstance(value, list):
        return [
            MASK if isinstance(item, str) and not is_plain_word(item) else masked(item)
            for item in value
        ]
    if isinstance(value, dict):
        members = (name for name in SECRET_MEMBERS if isinstance(value.get(name), str))
        return masked(value) | {name: _masked_if_likely(value[name]) for name in members}
    return value if is_trivial(str(value)) else _masked_whole(value)


def masked_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """Mask a member that another one names, as in `{"name": "password", "value": "x"}`."""
    for name, value in _NAMES_AND_VALUES:
        if value in entry and isinstance(entry.get(name), str) and is_secret_name(entry[name]):
            entry[value] = masked_under(entry[name], entry[value])
    return entry


def _masked_pairs(pairs: Any) -> Any:
    if not isinstance(pairs, list):
        return masked(pairs)
    return [
        [pair[0], masked_under(pair[0], pair[1])]
        if isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str)
        else masked(pair)
        for pair in pairs
    ]


def _masked_hex(value: Any) -> Any:
    is_hex = isinstance(value, str) and _HEX.fullmatch(value)
    return masked_bytes(bytes.fromhex(value)).hex() if is_hex else masked(value)


def _masked_subprotocols(value: Any) -> Any:
    return masked(replaced(value, subprotocol_spans(value)) if isinstance(value, str) else value)
