"""Verdicts as one self-contained web page."""

from collections.abc import Iterator, Sequence

from netkit.conformance.rules import Verdict
from netkit.message import counted
from netkit.output import verdict_text as words
from netkit.output.escape import html_text
from netkit.output.formats import diagrams
from netkit.output.tree import tree_lines
from netkit.tools.check.explaining import explanations

MAX_EVIDENCE = 2**23
"""The characters of diagrams and messages in one page. Later findings have only their words."""

_MAX_TREE_LINES = 300
_MAX_COLUMNS, _MAX_UPRIGHT = 100, 5
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"

_STYLE = """
:root { color-scheme: light dark; --page: Canvas; --line: #8885;
  --fail: #d1242f; --warn: #9a6700; --pass: #1a7f37; --skip: #6e7781 }
@media (prefers-color-scheme: dark) {
  :root { --fail: #ff6a69; --warn: #d4a72c; --pass: #3fb950; --skip: #9198a1 } }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: anywhere }
h1 { font-size: 1.5rem; line-height: 1.3; margin: 0; color: var(--tone) }
h2 { font-size: 1.15rem; margin: 2.5rem 0 .5rem; border-bottom: 1px solid var(--line) }
h3 { font-size: 1rem; margin: 0 } details h3 span + span { font-weight: normal }
details details { margin-left: 1rem }
p { margin: .2rem 0 }
.quiet, figcaption, .legend { color: var(--skip) }
figcaption, .legend { font-size: .85rem }
article { border-left: 4px solid var(--tone); padding-left: 1rem; margin: 1.5rem 0 }
details > article, article > article { margin: .6rem 0 }
.fail { --tone: var(--fail) } .warn { --tone: var(--warn) } .pass { --tone: var(--pass) }
.skip, .known { --tone: var(--skip) }
.outcome { color: var(--tone); font-weight: bold; text-transform: uppercase }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1rem; margin: .5rem 0 }
dt { color: var(--skip) } dt[class] { color: var(--tone); font-weight: bold } dd { margin: 0 }
summary { cursor: pointer }
pre { background: #8881; padding: .5rem; overflow-x: auto; font-size: .85rem }
.scroll, .ladder { overflow-x: auto }
table { border-collapse: collapse; margin: .5rem 0; overflow-wrap: normal; white-space: nowrap }
th, td { padding: .1rem .6rem; border-bottom: 1px solid var(--line); text-align: left }
.turned th + th { writing-mode: vertical-lr; line-height: 1.1; text-align: end }
td { color: var(--tone) } td.fail, td.warn { font-weight: bold }
figure { margin: .5rem 0 }
svg { display: block; font: 12px ui-monospace, monospace; fill: currentColor }
svg .middle { text-anchor: middle } svg .end { text-anchor: end }
svg .quiet, svg .axis { fill: var(--skip) } svg .axis { font-size: 10px }
text.subject { font-weight: bold; fill: var(--tone) }
.label { paint-order: stroke; stroke: var(--page); stroke-width: 4px }
.lane, .arrow, .grid, .edge, path.expected, path.wrong { fill: none }
.lane { stroke: var(--line); stroke-width: 2 } .arrow { stroke: currentColor; stroke-width: 1.3 }
.arrow.subject { stroke: var(--tone) }
.fields { display: flex; flex-wrap: wrap; gap: 0 1.5rem } .fields svg { max-width: 100% }
.grid { stroke: #8883 } .edge { stroke: #888 }
path.head, path.food { stroke-linecap: round } path.head { stroke: #fff }
path.food { stroke: #e8833a }
path.expected { stroke: var(--pass); stroke-width: 3; stroke-dasharray: 4 2 }
path.wrong { stroke: var(--fail); stroke-width: 3 }
.legend span { display: inline-block; margin-right: 1rem }
.legend i { display: inline-block; box-sizing: border-box; width: .9em; height: .9em;
  margin-right: .3em; vertical-align: -.1em }
i.expected { border: 2px dashed var(--pass) } i.wrong { border: 2px solid var(--fail) }
.legend i.edge { width: 0; border-left: 1px solid #888 }
i.food { background: #e8833a; border-radius: 50% }
"""


def render(title: str, verdicts: Sequence[Verdict]) -> bytes:
    return "\n".join(_ReportPage(verdicts).lines(title)).encode()


class _ReportPage:
    def __init__(self, verdicts: Sequence[Verdict]) -> None:
        self._verdicts, self._programs = verdicts, words.programs(verdicts)
        self._room = MAX_EVIDENCE

    def lines(self, title: str) -> Iterator[str]:
        outcome, sentence = words.opening(self._verdicts)
        yield '<!doctype html><html lang="en"><meta charset="utf-8">'
        yield '<meta name="viewport" content="width=device-width">'
        yield f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        yield f"<title>{html_text(title)}</title><style>{_STYLE}</style>"
        yield f'<h1 class="{outcome}">{html_text(sentence)}</h1>'
        totals = words.totals_text(self._verdicts)
        yield f'<p class="quiet"><code>{html_text(title)}</code>: {totals}</p>'
        if 1 < len(self._programs) <= _MAX_COLUMNS:
            yield from self._matrix()
        for own in self._programs.values():
            yield from self._section(own)

    def _matrix(self) -> Iterator[str]:
        rows = words.matrix(self._verdicts, everything=False)
        if all(len(row) - row.count("skip") < 2 for row in rows.values()):
            return  # it would compare nothing
        kind = "upright" if len(self._programs) <= _MAX_UPRIGHT else "turned"
        yield f'<div class="scroll"><table><tr class="{kind}"><th>Rule'
        for subject, own in self._programs.items():
            name = next((each.name for each in own if each.name), "")
            yield f'<th>{html_text(name)}<br><small class="quiet">{html_text(subject)}</small>'
        for rule, row in rows.items():
            yield f"<tr><th>{html_text(rule)}"
            yield "".join(f'<td class="{word.replace("-", "skip")}">{word}' for word in row)
        yield "</table></div>"

    def _section(self, verdicts: Sequence[Verdict]) -> Iterator[str]:
        yield f"<h2>{html_text(words.who(verdicts))}</h2><dl>"
        for heading, outcome, text in words.standing(verdicts):
            yield f'<dt class="{outcome}">{heading}<dd>{html_text(text)}'
        yield "</dl>"
        for group in words.grouped(verdicts):
            yield from self._finding(group.cause)
            if group.symptoms:
                yield f"<p><b>{words.SAME_CAUSE}:</b></p>"
            for symptom in group.symptoms:
                yield from (*self._finding(symptom), "</article>")
            yield f"<p>{html_text(group.unjudged_text)}</p></article>"
        for verdict in verdicts:
            if not verdict.is_finding:
                yield from _output(verdict)
        for outcome in ("pass", "skip"):
            if rest := [each for each in verdicts if each.verdict == outcome]:
                yield f"<details><summary>{words.totals_text(rest)}</summary>"
                for each in rest:
                    yield f"{_heading(each, each.text)}<p>{html_text(each.detail)}</p></article>"
                yield "</details>"

    def _finding(self, verdict: Verdict) -> Iterator[str]:
        """An article, left open for what is grouped under it."""
        yield _heading(verdict, verdict.detail)
        yield from _output(verdict)
        if verdict.text:  # a script's test has none, whatever its name
            explanation = explanations().get(verdict.rule, ())
            rows = zip(words.EXPLANATION_HEADINGS, explanation, strict=False)
            items = (f"<dt>{a}<dd>{html_text(b)}" for a, b in (("The rule", verdict.text), *rows))
            yield f"<dl>{''.join(items)}</dl>"
        if self._room > 0:
            evidence = "\n".join((*_diagrams(verdict), *_messages(verdict)))
            self._room -= len(evidence)
            yield evidence
        elif verdict.evidence:
            frames = words.frames_text(verdict)
            yield f'<p class="quiet">{frames} The page has no room left to show them.</p>'


def _heading(verdict: Verdict, text: str) -> str:
    label = words.label_of(verdict)
    return (
        f'<article class="{label}"><h3><span class="outcome">{label}</span>'
        f" {html_text(verdict.rule)} <span>{html_text(text)}</span></h3>"
    )


def _output(verdict: Verdict) -> Iterator[str]:
    if verdict.output:
        lines = "\n".join(map(html_text, verdict.output))
        yield f"<p>Its last output:</p><pre>{lines}</pre>"


def _diagrams(verdict: Verdict) -> Iterator[str]:
    figures, example = verdict.figures, words.in_order(verdict.example)
    states = figures.states(verdict.rule, example) if figures else ()
    if states:
        yield diagrams.fields(states, verdict.cells)
    # With a picture, the ladder adds something only if there is more than its States.
    messages = example if states else words.in_order(verdict.evidence)
    if len(messages) > len(states):
        yield diagrams.ladder(messages, verdict.subject, figures)


def _messages(verdict: Verdict) -> Iterator[str]:
    if not (messages := words.in_order(verdict.evidence)):
        return
    yield f"<details><summary>The fields of {counted(len(messages), 'cited message')}</summary>"
    for message in messages:
        lines = [html_text("".join(parts)) for parts in tree_lines(message.tree())]
        if len(lines) > _MAX_TREE_LINES:
            lines[_MAX_TREE_LINES:] = [f"... and {len(lines) - _MAX_TREE_LINES:,} more lines"]
        tree = "\n".join([*(html_text(f"! {problem}") for problem in message.problems), *lines])
        yield f"<details><summary><code>{html_text(words.evidence_heading(message))}</code>"
        yield f"</summary><pre>{tree}</pre></details>"
    yield "</details>"
