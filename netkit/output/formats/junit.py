"""Verdicts as JUnit XML, for CI. No name has a port in it, so that runs can be compared."""

from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from netkit.conformance.rules import Verdict
from netkit.conformance.subjects import by_subject, portless_names
from netkit.output import verdict_text as words
from netkit.output.escape import printable


def render(title: str, verdicts: Sequence[Verdict]) -> bytes:
    """JUnit has no warnings, so one is a pass with output. A known failure is a skip."""
    root = Element("testsuites", name=" ".join(title.split()[:2]))
    groups = by_subject(verdicts)
    for subject, name in portless_names(groups).items():
        suite = SubElement(root, "testsuite", name=printable(name))
        for verdict in groups[subject]:
            _add_case(suite, verdict, words.who(groups[subject]))
        for key, path in (("tests", "*"), ("failures", "*/failure"), ("skipped", "*/skipped")):
            suite.set(key, str(len(suite.findall(path))))
        suite.set("errors", "0")
        _set_time(suite, groups[subject])
        standing = (f"{heading}: {text}" for heading, _, text in words.standing(groups[subject]))
        if any(each.topic for each in groups[subject]):
            SubElement(suite, "system-out").text = _text([words.who(groups[subject]), *standing])
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _add_case(suite: Element, verdict: Verdict, who: str) -> None:
    """The reason is in each element's text, which is all that GitLab shows."""
    name = printable(words.joined(verdict.rule, verdict.text))
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    _set_time(case, [verdict])
    why = printable(words.joined(verdict.detail, words.frames_text(verdict)))
    if verdict.is_new_failure:
        SubElement(case, "failure", message=why).text = _text(_account(verdict, who))
    elif verdict.verdict == "fail":
        why = f"The baseline has this failure. {why}"
        SubElement(case, "skipped", message=why).text = why
    elif verdict.verdict == "skip":
        SubElement(case, "skipped", message=why).text = why
    elif verdict.verdict == "warn":
        SubElement(case, "system-out").text = f"Warning: {_text(_account(verdict, who))}"
    elif verdict.output:
        SubElement(case, "system-out").text = _text(verdict.output)


def _set_time(element: Element, verdicts: Iterable[Verdict]) -> None:
    if times := [each.seconds for each in verdicts if each.seconds is not None]:
        element.set("time", f"{sum(times):.3f}")


def _account(verdict: Verdict, who: str) -> Iterator[str]:
    yield words.joined(verdict.detail, words.frames_text(verdict))
    yield from filter(None, [words.cause_text(verdict), words.rule_text(verdict)])
    yield f"The program: {who}"
    yield from map(words.evidence_heading, words.in_order(verdict.evidence))
    if verdict.output:
        yield from ("Its last output:", *verdict.output)


def _text(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))
