"""Verdicts as JUnit XML, for CI."""

from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from netkit.conformance.rules import Verdict
from netkit.output.escape import printable
from netkit.output.verdicts import (
    by_subject,
    evidence_heading,
    evidence_of,
    explanation,
)


def render(title: str, verdicts: Sequence[Verdict]) -> bytes:
    """JUnit has no warnings, so one is a pass with output."""
    root = ElementTree.Element("testsuites", name=printable(title))
    for subject, group in by_subject(verdicts):
        subject, counts = printable(subject), Counter(each.verdict for each in group)
        suite = ElementTree.SubElement(root, "testsuite", name=subject, tests=str(len(group)))
        suite.attrib.update(failures=str(counts["fail"]), errors="0", skipped=str(counts["skip"]))
        for verdict in group:
            name = printable(f"{verdict.rule} {verdict.text}".strip())
            why = printable(explanation(verdict))
            case = ElementTree.SubElement(suite, "testcase", classname=subject, name=name)
            if verdict.verdict == "fail":
                evidence = "\n".join(
                    printable(evidence_heading(each)) for each in evidence_of(verdict)
                )
                ElementTree.SubElement(case, "failure", message=why).text = evidence
            elif verdict.verdict == "skip":
                ElementTree.SubElement(case, "skipped", message=why)
            elif verdict.verdict == "warn":
                ElementTree.SubElement(case, "system-out").text = f"Warning: {why}"
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document
