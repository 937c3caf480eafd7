"""Probing a live program, to draw traffic that is worth judging."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from netkit.conformance.rules import Outcome, Rule, Verdict
from netkit.core.node import NEVER, Node
from netkit.core.steps import Steps, Task, no_steps
from netkit.errors import NetkitError
from netkit.message import Endpoint

ALIVE = Rule("ALIVE", "MUST", "A server survives the probes.", "a live server")
EXEC = Rule("EXEC", "MUST", "A program runs until it is stopped.", "--exec")

_BUSY_SPELL = 2.0
"""For so long after netkit was delayed, a program on the same machine may well be too."""


class Scenario(Node, ABC):
    """Directs several nodes, each with connections of its own.

    It only causes traffic: the verdicts come from the same Judge that reads captures. With a
    `failure` nothing could be tested; with an `error` the steps were cut short.
    """

    add_node: Callable[[Callable[[Endpoint], Node]], Endpoint]
    """The runner sets this function, which makes a transport and a node for its address."""

    def __init__(self) -> None:
        super().__init__()
        self.now = 0.0
        self.subject: Endpoint | None = None
        self.probe = ""
        self.error: NetkitError | None = None
        self.extra_verdicts: list[Verdict] = []
        self.shortfalls: list[str] = []
        """Why probes did not happen, in sentences. With any, the run is incomplete."""
        self.was_held_up = False
        self.longest_delay = NEVER
        """If netkit does not run for longer than this, its machine counts as busy."""
        self._ran_at, self._delayed_at = NEVER, -NEVER
        self._task = Task(self.steps())
        self._is_cleaning_up = False
        self._lost_time, self._resume_at = 0.0, -NEVER

    @abstractmethod
    def steps(self) -> Steps[None]: ...

    def clean_up(self) -> Steps[None]:
        """Return the steps that run after `steps`, however those ended."""
        return no_steps()

    def advance(self, now: float) -> float:
        if now - self._ran_at > self.longest_delay:
            self._delayed_at = now
        self.now = self._ran_at = now
        return min(self._advance_steps(now), now + self.longest_delay / 3)

    def was_busy(self, since: float, now: float) -> bool:
        """Whether the machine was busy at any moment from `since` until now."""
        return now - self._ran_at > self.longest_delay or self._delayed_at + _BUSY_SPELL > since

    def _advance_steps(self, now: float) -> float:
        if now < self._resume_at:
            return self._resume_at
        deadline = self._task.advance(now - self._lost_time) + self._lost_time
        if self._task.is_done and not self._is_cleaning_up:
            self.error = self._task.error
            self.stop(now)
        self.finished = self._task.is_done
        return deadline

    def postpone(self, seconds: float, resume_at: float) -> None:
        """Take out the time for which netkit was held up, which the subject has not had."""
        self._lost_time += seconds
        self._resume_at, self.was_held_up = resume_at, True

    def stop(self, now: float) -> None:
        if not self._is_cleaning_up:
            self.now, self._is_cleaning_up = now, True
            self._task.cancel()
            self._task = Task(self.clean_up())

    def begin(self, probe: str) -> None:
        self.probe = probe
        self.report("probe", probe)

    def fall_short(self, reason: str) -> None:
        """Say in a sentence why a probe did not happen. Mere bad luck is a skip, and not this."""
        if reason not in self.shortfalls:
            self.shortfalls.append(reason)

    def conclude(self, fatal_probe: str | None) -> None:
        """Say whether the subject survived."""
        outcome: Outcome = "pass" if fatal_probe is None else "fail"
        detail = f"It stopped answering during the probe '{fatal_probe}'." if fatal_probe else ""
        if fatal_probe is not None:
            self.fall_short(detail)
        self.extra_verdicts.append(
            Verdict(ALIVE.id, ALIVE.level, outcome, self.subject or "", ALIVE.text, detail)
        )
