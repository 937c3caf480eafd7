"""Durations as people type them."""

import re

from netkit.errors import UsageError

NUMBER = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)"

_SECONDS_PER = {"us": 1e-6, "ms": 1e-3, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


def parse_duration(text: str) -> float:
    """The duration in seconds. A bare number is seconds."""
    match = re.fullmatch(rf"{NUMBER} ?([a-z]*)", text.strip().lower())
    if match is None or match[2] not in _SECONDS_PER:
        raise UsageError(f"'{text}' is not a duration such as 500ms, 2s or 1m")
    return round(float(match[1]) * _SECONDS_PER[match[2]], 9)


def duration_text(seconds: float) -> str:
    return f"{seconds * 1000:g}ms" if seconds < 1 else f"{seconds:g}s"
