"""The manual's `console` blocks: commands, each with what a terminal shows after it."""

import re
from dataclasses import dataclass

_PROMPT = re.compile(r"^(\w*)\$ (.*)\n", re.MULTILINE)
_NUMBER = r"\d(?:[\d.,]*\d)?"


@dataclass
class Step:
    machine: str
    """The name before the prompt, if the page has several machines."""
    command: str
    output: str


def steps(text):
    found = []
    for block in re.findall(r"^```console\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        before, *parts = _PROMPT.split(block)
        assert not before, f"no command printed this: {before}"
        found += map(Step, parts[::3], parts[1::3], parts[2::3])
    return found


def matches(shown, printed):
    """`~` marks a number that varies, and `…` text that is cut. Spaces and line breaks are free."""
    parts = re.split(rf"(…|~{_NUMBER})", shown)
    parts[::2] = [r"\s*".join(map(re.escape, "".join(text.split()))) for text in parts[::2]]
    parts[1::2] = [".*?" if mark == "…" else _NUMBER for mark in parts[1::2]]
    return bool(re.fullmatch(r"\s*".join(filter(None, parts)), printed.strip(), re.DOTALL))
