"""`netkit run`: validating scripts, and then running them against a server."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from netkit.conformance.rules import Verdict
from netkit.engine.client import ExpectationError
from netkit.engine.known_secrets import KnownSecrets
from netkit.engine.locate import locate
from netkit.engine.target import Server, Target
from netkit.errors import NegativeAnswerError, UsageError, unknown_name
from netkit.tools.run.runner import ScriptRunner
from netkit.tools.run.script import Test, all_steps, read_tests
from netkit.tools.run.variables import names_in


class Suite:
    """The tests in some scripts. Making one validates them all, and sends nothing."""

    def __init__(
        self, target: Target, scripts: Sequence[str], overrides: Mapping[str, Any]
    ) -> None:
        self._target, self._overrides = target, overrides
        self.tests = [test for script in scripts for test in read_tests(script)]
        if not self.tests:
            raise UsageError(f"there is no test in {', '.join(scripts)}")
        self._steps = [step for test in self.tests for step in all_steps(test)]
        used = set(names_in([[step.argument, step.options] for step in self._steps]))
        for name in overrides.keys() - used:
            raise unknown_name("variable", name, sorted(used))
        self._secrets = KnownSecrets(target)
        for test in self.tests:
            self._validate(test)

    def run(self) -> Iterator[Verdict]:
        needs_announcement = any("join" in (step.action, step.argument) for step in self._steps)
        server = locate(self._target, listen=needs_announcement)
        return (self._timed(test, server) for test in self.tests)

    def _validate(self, test: Test) -> None:
        ScriptRunner(self._target, test, self._overrides, self._secrets).run()
        if not any(step.action in ("expect", "expect_no", "join") for step in all_steps(test)):
            raise UsageError(f"{test.place}: '{test.name}' expects nothing, so it could never fail")

    def _timed(self, test: Test, server: Server) -> Verdict:
        started_at = time.perf_counter()
        return replace(self._run(test, server), seconds=time.perf_counter() - started_at)

    def _run(self, test: Test, server: Server) -> Verdict:
        with ScriptRunner(self._target, test, self._overrides, self._secrets, server) as runner:
            try:
                runner.run()
            except NegativeAnswerError as error:
                nearest = error.nearest if isinstance(error, ExpectationError) else []
                text = str(error)
                if dropped := runner.other_dropped_peers():
                    text += f"; the server had closed the connection of {', '.join(dropped)}"
                detail = f"{runner.place}: {self._secrets.hide(text)}"
                evidence = self._secrets.hide_in(nearest)
                return Verdict(test.name, "MUST", "fail", server.endpoint, "", detail, evidence)
        return Verdict(test.name, "MUST", "pass", server.endpoint, "", test.place)
