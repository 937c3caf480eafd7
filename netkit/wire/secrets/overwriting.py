"""Overwriting what is certainly a secret, in a payload that must still be fit to send.

Its length is kept, so that any framing holds. What a game may mean otherwise is left alone.
"""

import re
from typing import Any

from netkit.wire.secrets.names import Secrecy, secrecy_of
from netkit.wire.secrets.text import may_hold_secrets, secret_spans

_NUMBER = re.compile(r"-?\d[\d.eE+-]*")
_NOT_TEXT = re.compile(r"[\0-\x08\x0e-\x1f\udc80-\udcff]")
_BINARY_HINT = re.compile(
    rb"pass|key|token|secret|cookie|credential|auth|session|bearer|srf|sig|eyj|://"
    rb'|(?:pwd?|psk|otp|jwt)"'
)
"""A quicker test than `may_hold_secrets`, which nearly all long random bytes pass."""
_SHORT_NAME = re.compile("pw|psk|otp|jwt", re.IGNORECASE)
"""Random bytes spell these too often, so among them they count only in quotes."""


def is_certain_name(name: object) -> bool:
    return isinstance(name, str) and secrecy_of(name) is Secrecy.CERTAIN


def overwritten(value: Any, found: list[str]) -> Any:
    """Bytes, text or a JSON value with no certain secret. What each was is added to `found`."""
    if isinstance(value, bytes):
        return _in_bytes(value, found)
    if isinstance(value, str):
        return _in_text(value, found)
    if isinstance(value, dict):
        label = value.get("name", value.get("key"))  # as in {"name": "password", "value": "x"}
        return {
            name: _under(label if name == "value" else name, item, found)
            for name, item in value.items()
        }
    if isinstance(value, list):  # a pair, or an event and its argument
        return [_under(value[0] if n == 1 else None, item, found) for n, item in enumerate(value)]
    return value


def _under(name: object, value: Any, found: list[str]) -> Any:
    if not is_certain_name(name):
        return overwritten(value, found)
    if (blank := _whole(value)) != value:
        found.append(f"the field {name}")
    return blank


def _whole(value: Any) -> Any:
    match value:
        case dict():
            return {name: _whole(item) for name, item in value.items()}
        case list():
            return list(map(_whole, value))
        case str():
            return "*" * len(value)
        case bytes():
            return b"*" * len(value)
    return value if value is None or isinstance(value, bool) else 0


def _in_bytes(data: bytes, found: list[str]) -> bytes:
    is_binary = _NOT_TEXT.search(data.decode(errors="surrogateescape")) is not None
    if is_binary and not _BINARY_HINT.search(data.lower()):
        return data
    return _in_text(data.decode("latin-1"), found, is_binary=is_binary).encode("latin-1")


def _in_text(text: str, found: list[str], *, is_binary: bool = False) -> str:
    if not may_hold_secrets(text):
        return text
    names: dict[str, None] = {}

    def test(name: str, in_query: bool) -> Secrecy | None:
        if secrecy_of(name, in_query) is not Secrecy.CERTAIN:
            return None
        if is_binary and _SHORT_NAME.search(name) and f'"{name}"' not in text:
            return None
        names[name] = None
        return Secrecy.CERTAIN

    kept: list[str] = []
    position = 0
    for start, end in secret_spans(text, is_binary=is_binary, test=test):
        filler = "9" if _NUMBER.fullmatch(text, start, end) else "*"  # JSON stays JSON
        kept += text[position:start], filler * (end - start)
        position = end
    if kept:
        found += [f"the field {name}" for name in names] or ["a token or key"]
    return "".join([*kept, text[position:]])
