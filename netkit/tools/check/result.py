"""The outcome of a check."""

from collections.abc import Sequence
from typing import NamedTuple

from netkit.conformance.rules import Verdict
from netkit.engine.target import Target


class CheckResult(NamedTuple):
    verdicts: list[Verdict]
    ending: BaseException | None = None
    """Whatever cut the work short."""
    remarks: Sequence[str] = ()


def subject_of(target: Target) -> str:
    """The subject of verdicts about a server that was never reached."""
    return str(target).partition("://")[2]
