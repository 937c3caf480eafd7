"""Overwriting the secrets in a payload that must still be fit to send.

These are the values that are masked when shown, but for a word that may be a game's piece.
Lengths are kept, so that any framing holds.
"""

import re
from collections.abc import Container
from typing import Any

from netkit.wire.secrets.names import SECRET_MEMBERS, Secrecy, is_piece, is_plain_word, secrecy_of
from netkit.wire.secrets.text import may_hold_secrets, secret_spans

_NUMBER = re.compile(r"-?\d[\d.eE+-]*")
_NOT_TEXT = re.compile(r"[\0-\x08\x0e-\x1f\udc80-\udcff]")
_BINARY_HINT = re.compile(
    rb"pass|key|token|secret|cookie|credential|auth|sess|bearer|srf|sig|eyj|://"
    rb'|(?:pwd?|psk|otp|jwt|pin)"'
)
"""A quicker test than `may_hold_secrets`, which nearly all long random bytes pass."""
_SHORT_NAME = re.compile("pw|psk|otp|jwt|pin", re.IGNORECASE)
"""Random bytes spell these too often, so among them they count only in quotes."""


def is_credential(name: str, value: Any) -> bool:
    """Whether a value is a secret because of its name."""
    overwriter = Overwriter()
    overwriter.apply({name: value})
    return f"the field {name}" in overwriter.found


class Overwriter:
    def __init__(self, kept: Container[str] = ()) -> None:
        """`kept` has the texts that are left alone under any name."""
        self._kept = kept
        self.found: list[str] = []
        """What each overwritten secret was."""

    def apply(self, value: Any) -> Any:
        """Bytes, text or a JSON value with no secret."""
        match value:
            case bytes():
                return self._in_bytes(value)
            case str():
                return self._in_text(value)
            case dict():
                label = value.get("name", value.get("key"))  # {"name": "password", "value": "x"}
                return {k: self._under(label if k == "value" else k, v) for k, v in value.items()}
            case [str(name), item, *rest] if not _is_move(name, item):  # a pair, or an event
                return [self.apply(name), self._under(name, item), *map(self.apply, rest)]
            case list():
                return list(map(self.apply, value))
        return value

    def _under(self, name: object, value: Any) -> Any:
        if not isinstance(name, str) or (secrecy := secrecy_of(name)) is None:
            return self.apply(value)
        if isinstance(value, str) and value in self._kept:
            return value
        if secrecy is Secrecy.LIKELY:
            match value:
                case list():
                    return [self._under(name if _is_text(v) else None, v) for v in value]
                case dict():
                    members = [k for k in SECRET_MEMBERS if _is_text(value.get(k))]
                    return self.apply(value) | {k: self._under(name, value[k]) for k in members}
                case _ if is_piece(name, str(value)):
                    return value
        if (blank := _whole(value)) != value:
            self.found.append(f"the field {name}")
        return blank

    def _in_bytes(self, data: bytes) -> bytes:
        is_binary = _NOT_TEXT.search(data.decode(errors="surrogateescape")) is not None
        if is_binary and not _BINARY_HINT.search(data.lower()):
            return data
        return self._in_text(data.decode("latin-1"), is_binary=is_binary).encode("latin-1")

    def _in_text(self, text: str, *, is_binary: bool = False) -> str:
        if not may_hold_secrets(text):
            return text
        names: dict[str, None] = {}

        def accepts(name: str, value: str) -> bool:
            is_chance = is_binary and _SHORT_NAME.search(name) and f'"{name}"' not in text
            if is_chance or not value or value in self._kept or is_piece(name, value):
                return False
            names[name] = None
            return True

        parts: list[str] = []
        position = 0
        for start, end in secret_spans(text, is_binary=is_binary, accepts=accepts):
            filler = "9" if _NUMBER.fullmatch(text, start, end) else "*"  # JSON stays JSON
            parts += text[position:start], filler * (end - start)
            position = end
        if parts:
            self.found += [f"the field {name}" for name in names] or ["a token or key"]
        return "".join([*parts, text[position:]])


def _is_move(event: str, argument: Any) -> bool:
    """Whether an event only has a secret's name, as `["pass", "draw"]` does."""
    return secrecy_of(event) is Secrecy.LIKELY and is_plain_word(str(argument))


def _is_text(value: Any) -> bool:
    return isinstance(value, str | bytes)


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
