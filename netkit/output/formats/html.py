"""Verdicts as one self-contained web page."""

from collections.abc import Iterator, Sequence
from html import escape

from netkit.conformance.rules import Verdict
from netkit.output.escape import printable
from netkit.output.tree import tree_lines
from netkit.output.verdicts import (
    by_subject,
    evidence_heading,
    evidence_of,
    totals_text,
)

_MAX_TREE_LINES = 300
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"

_STYLE = """
:root { color-scheme: light dark;
  --fail: #d1242f; --warn: #b07d00; --pass: #1a7f37; --skip: #818b98 }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin-bottom: 0; overflow-wrap: anywhere }
h2 { font-size: 1.15rem; margin-top: 2.5rem; border-bottom: 1px solid #8885 }
h2 small, .quiet { color: var(--skip); font-weight: normal }
article { border-left: 4px solid var(--tone); padding-left: 1rem; margin: 1rem 0;
  overflow-wrap: anywhere }
article p { margin: .2rem 0 }
.fail { --tone: var(--fail) } .warn { --tone: var(--warn) }
.pass { --tone: var(--pass) } .skip { --tone: var(--skip) }
.outcome { color: var(--tone); font-weight: bold; text-transform: uppercase }
summary { cursor: pointer }
pre { background: #8881; padding: .5rem; overflow-x: auto; font-size: .85rem }
"""


def render(title: str, verdicts: Sequence[Verdict]) -> bytes:
    return "\n".join(_page(title, verdicts)).encode()


def _page(title: str, verdicts: Sequence[Verdict]) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width">'
    yield f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    yield f"<title>{_text(title)}</title><style>{_STYLE}</style>"
    yield f'<h1>{_text(title)}</h1><p class="quiet">{totals_text(verdicts)}</p>'
    for subject, group in by_subject(verdicts):
        yield f"<h2>{_text(subject)} <small>{totals_text(group)}</small></h2>"
        for verdict in group:
            if verdict.verdict in ("fail", "warn"):
                yield from _article(verdict)
        for outcome in ("pass", "skip"):
            if rest := [each for each in group if each.verdict == outcome]:
                yield f"<details><summary>{totals_text(rest)}</summary>"
                yield from (line for verdict in rest for line in _article(verdict))
                yield "</details>"


def _article(verdict: Verdict) -> Iterator[str]:
    yield f'<article class="{verdict.verdict}"><p><span class="outcome">{verdict.verdict}</span>'
    yield f"<b>{_text(verdict.rule)}</b> {_text(verdict.text)}</p><p>{_text(verdict.detail)}</p>"
    for message in evidence_of(verdict):
        lines = [_text("".join(parts)) for parts in tree_lines(message.tree())]
        if len(lines) > _MAX_TREE_LINES:
            lines[_MAX_TREE_LINES:] = [f"... and {len(lines) - _MAX_TREE_LINES:,} more lines"]
        tree = "\n".join([*(_text(f"! {problem}") for problem in message.problems), *lines])
        yield f"<details><summary><code>{_text(evidence_heading(message))}</code></summary>"
        yield f"<pre>{tree}</pre></details>"
    yield "</article>"


def _text(text: str) -> str:
    return escape(printable(text))
