"""The programs that verdicts are about."""

import re
from collections import Counter
from collections.abc import Iterable

from netkit.conformance.rules import Verdict

THE_RUN = "netkit"
"""The subject of a verdict that is about no one program."""

_WORST_FIRST = ("fail", "warn", "pass", "skip")


def by_subject(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    """Each subject's verdicts, the worst first."""
    groups: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        groups.setdefault(verdict.subject, []).append(verdict)
    for group in groups.values():
        group.sort(key=lambda each: (_WORST_FIRST.index(each.verdict), each.is_known))
    return groups


def portless_names(subjects: Iterable[str]) -> dict[str, str]:
    """A name for each subject that another run will give it too: `10.0.0.1`, then `10.0.0.1 #2`."""
    names, counts = {}, Counter[str]()
    for subject in dict.fromkeys(subjects):
        host = re.sub(r":\d+\Z", "", subject)
        counts[host] += 1
        names[subject] = host if counts[host] == 1 else f"{host} #{counts[host]}"
    return names
