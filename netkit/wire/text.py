"""Text and JSON from the wire, as values that can always be written out again."""

import json
import re
from typing import Any

from netkit.wire.parsing import LimitError, problem_of

MAX_DEPTH = 100
MAX_CONTAINERS = 500_000
"""An empty list takes three bytes on the wire, and twenty times that in memory."""

_NEEDS_SANITISING = re.compile(r"\d{19}|\\u[dD]")


def text_of(data: bytes) -> str | None:
    """The bytes as text, or None if they are not UTF-8."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def is_text(data: bytes) -> bool:
    """Whether the bytes are lines of printable text. The first may not be a control character."""
    text = text_of(data) if data >= b" " else None
    return text is not None and "".join(text.split()).isprintable()


def parse_json(text: str | bytes) -> Any:
    source = text if isinstance(text, str) else text.decode()
    containers = source.count("[") + source.count("{")
    if containers > MAX_CONTAINERS:
        raise LimitError(f"JSON with over the limit of {MAX_CONTAINERS:,} arrays and objects")
    try:
        value = _DECODER.decode(source)
    except RecursionError:
        raise _too_deep() from None
    is_safe = containers < MAX_DEPTH and not _NEEDS_SANITISING.search(source)
    return value if is_safe else sanitised(value)


def json_or_none(text: str | bytes | None) -> Any:
    try:
        return parse_json(text) if text else None
    except ValueError:
        return None


def json_field(text: str) -> dict[str, Any]:
    """The `json` field of a message, which it has only if its text is a JSON object or array."""
    value = json_or_none(text) if text[:1] in ("{", "[") else None
    return {} if value is None else {"json": value}


def json_problem(text: str, fault: str) -> str:
    """Why `json_or_none` gave nothing of use: a limit of netkit's, or else `fault`."""
    try:
        parse_json(text)
    except LimitError as error:
        return problem_of(error)
    except ValueError:
        pass
    return fault


def json_object(text: str | bytes | None) -> dict[str, Any]:
    """The JSON object in the text, or an empty one if it holds anything else."""
    value = json_or_none(text)
    return value if isinstance(value, dict) else {}


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` for what people type, where a repeated key is a mistake."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f'"{key}" is given twice')
        fields[key] = value
    return fields


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_text(value: Any) -> str:
    """Anything but text is written as JSON, in which secrets can still be found and masked."""
    return value if isinstance(value, str) else compact(value)


def sanitised(value: Any, depth: int = 0) -> Any:
    """The value, with half a surrogate pair as its escape, and an integer past 64 bits as text."""
    if depth > MAX_DEPTH:
        raise _too_deep()
    if isinstance(value, dict):
        return {sanitised(key): sanitised(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [sanitised(item, depth + 1) for item in value]
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**64 else value


def _too_deep() -> ValueError:
    return LimitError(f"JSON nested past the limit of {MAX_DEPTH} levels")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)
