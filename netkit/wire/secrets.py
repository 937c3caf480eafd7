"""Hiding passwords, cookies and authorisation, wherever in a message they stand."""

import re
from functools import lru_cache
from typing import Any

MASK = "***"

_NAMES = (
    "password|passwd|passphrase|pwd|secret|token|api[-_]?key|authorization|cookie"
    "|authentication_data"
)
_SECRET_NAME = re.compile(rf"(?:{_NAMES})$", re.IGNORECASE)
_LONGEST_NAME = 32
_MAY_HOLD_SECRETS = (str, dict, list)
_HINT = re.compile(_NAMES.replace("[-_]?", ".?"))
_HINT_WORDS = _NAMES.replace("api[-_]?", "").encode().split(b"|")
# As a JSON member, perhaps quoted once more; as a form's or a URL's parameter; as a part of a
# multipart form. The repeats are possessive, or a long value would take gigabytes to match.
_IN_TEXT = (
    rf'(?:{_NAMES})(?:"\s*:\s*"((?:[^"\\]++|\\.)*+)|\\"\s*:\s*\\"([^"\\]*)|\\?"\s*:\s*(\d+)'
    r'|=([^&\s"\\]*)|"\r\n\r\n([^\r\n]*))'
)
_IN_HEADER = rf"(?:{_NAMES}) ?: ?([^\r\n]*)"
_SECRET_IN_TEXT = re.compile(_IN_TEXT, re.IGNORECASE)
_SECRET_IN_LINES = re.compile(_IN_HEADER, re.IGNORECASE)
_SECRET_IN_BYTES = re.compile(f"{_IN_TEXT}|{_IN_HEADER}".encode(), re.IGNORECASE)


def masked(value: Any) -> Any:
    if isinstance(value, str):
        return _masked_text(value) if _HINT.search(value.lower()) else value
    if isinstance(value, dict):
        shown = value.copy()
        for name, item in value.items():
            if _names_a_secret(name[-_LONGEST_NAME:]) and item and _is_secret(item):
                shown[name] = MASK
            elif isinstance(item, _MAY_HOLD_SECRETS):
                shown[name] = masked(item)
        return shown
    return [masked(item) for item in value] if isinstance(value, list) else value


def masked_bytes(data: bytes) -> bytes:
    """Of the same length, so that offsets still hold."""
    lowered = data.lower()
    is_suspect = any(word in lowered for word in _HINT_WORDS)  # far faster than the pattern
    return _SECRET_IN_BYTES.sub(_mask_bytes, data) if is_suspect else data


@lru_cache(maxsize=1024)
def _names_a_secret(end_of_name: str) -> bool:
    """A game uses the same few names over and over."""
    return bool(_SECRET_NAME.search(end_of_name))


def _is_secret(value: Any) -> bool:
    """A game's `token` may be a piece, with a position, and its `secret` a flag."""
    return not isinstance(value, bool | dict | list)


def _masked_text(text: str) -> str:
    """Only a whole line can be a header."""
    text = _SECRET_IN_TEXT.sub(_mask_text, text)
    end = max(text.rfind("\r"), text.rfind("\n"), 0)
    return _SECRET_IN_LINES.sub(_mask_text, text[:end]) + text[end:]


def _mask_text(match: re.Match[str]) -> str:
    return match.string[match.start() : match.start(match.lastindex or 0)] + MASK


def _mask_bytes(match: re.Match[bytes]) -> bytes:
    kept = match.string[match.start() : match.start(match.lastindex or 0)]
    return kept.ljust(len(match[0]), b"*")
