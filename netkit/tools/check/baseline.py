"""Earlier runs, whose findings are no news."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from netkit.conformance.rules import FINISHED, Verdict
from netkit.conformance.subjects import THE_RUN, portless_names
from netkit.errors import UsageError
from netkit.files import read_bytes

MAX_BASELINE = 2**25

_KEYS = ("rule", "level", "verdict", "subject")
_LEVELS = ("MUST", "SHOULD")
_NEXT_VALUE = re.compile(r"(?:[^\r\n]*+[\r\n])*?[ \t\ufeff]*+(?=[{\[])")
"""What comes before the next JSON value: blanks, and lines that begin as none does."""


class Baseline:
    """The output of `check --json`. A finding is known if its program broke that rule before."""

    def __init__(self, path: str) -> None:
        records = [each for each in _values_in(path) if _is_verdict(each)]
        if not records:
            raise UsageError(f"{path} has no verdicts; save a baseline with `netkit check --json`")
        self._names = _names([(each["subject"], each.get("name")) for each in records])
        self._findings = {
            (each["subject"], each["rule"], each["level"])
            for each in records
            if each["verdict"] in ("fail", "warn") and each["rule"] != FINISHED.id
        }

    def applied_to(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """The verdicts, with the known findings marked, and the passes that were findings."""
        former = _paired(_names([(each.subject, each.name) for each in verdicts]), self._names)

        def was_broken(verdict: Verdict) -> bool:
            # What only warned before is new if it fails now.
            levels = ("MUST",) if verdict.is_finding and verdict.level == "MUST" else _LEVELS
            subject = former.get(verdict.subject)
            return any((subject, verdict.rule, level) in self._findings for level in levels)

        return [
            each
            if not was_broken(each)
            else replace(each, is_known=each.is_finding, is_fixed=each.verdict == "pass")
            for each in verdicts
        ]


def _names(pairs: Sequence[tuple[str, Any]]) -> dict[str, str | None]:
    """Each program's player name."""
    names: dict[str, str | None] = {}
    for subject, name in pairs:
        if subject != THE_RUN:
            names[subject] = names.get(subject) or (name if isinstance(name, str) else None)
    return names


def _paired(now: Mapping[str, str | None], before: Mapping[str, str | None]) -> dict[str, str]:
    """Each program's subject in the baseline: the only one, or by player name, or by host."""
    if len(now) == len(before) == 1:
        return dict(zip(now, before, strict=True))
    pairs: dict[str, str] = {}
    for keys_now, keys_before in ((now, before), (portless_names(now), portless_names(before))):
        taken, old = set(pairs.values()), _by_unique_key(keys_before)
        for key, subject in _by_unique_key(keys_now).items():
            if key in old and old[key] not in taken:
                pairs.setdefault(subject, old[key])
    return pairs


def _by_unique_key(keys: Mapping[str, str | None]) -> dict[str, str]:
    counts = Counter(keys.values())
    return {key: subject for subject, key in keys.items() if key and counts[key] == 1}


def _is_verdict(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(key), str) for key in _KEYS)


def _values_in(path: str) -> Iterator[Any]:
    """Read JSON lines as they get saved: by PowerShell, through jq, or with stderr among them."""
    data = read_bytes(Path(path), MAX_BASELINE)
    text, end = data.decode(json.detect_encoding(data), "replace"), 0
    while start := _NEXT_VALUE.match(text, end):
        try:
            value, end = json.JSONDecoder().raw_decode(text, start.end())
        except (ValueError, RecursionError):
            line = text.count("\n", 0, start.end()) + 1
            raise UsageError(
                f"{path}, line {line}: that is not JSON; save it again with `netkit check --json`"
            ) from None
        yield from value if isinstance(value, list) else [value]
