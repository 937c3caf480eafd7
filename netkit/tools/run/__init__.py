"""Carrying out a script against a server."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from netkit.conformance.rules import Verdict
from netkit.engine.client import Client, ExpectationError
from netkit.engine.known_secrets import KnownSecrets
from netkit.engine.target import Server, Target
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Fields
from netkit.query.columns import Columns
from netkit.tools.run.script import ScriptStep, Test
from netkit.tools.run.walker import StepWalker

MAX_PEERS = 100


def run_test(
    target: Target, server: Server, test: Test, overrides: Mapping[str, Any], secrets: KnownSecrets
) -> Verdict:
    with ExitStack() as stack:
        runner = ScriptRunner(target, test, overrides, secrets, server, stack)
        try:
            runner.perform()
        except NegativeAnswerError as error:
            nearest = error.nearest if isinstance(error, ExpectationError) else []
            detail = f"{runner.place}: {secrets.hide(str(error))}"
            evidence = secrets.hide_in(nearest)
            return Verdict(test.name, "MUST", "fail", server.endpoint, "", detail, evidence)
    return Verdict(test.name, "MUST", "pass", server.endpoint, "", test.place)


def joins(steps: Sequence[ScriptStep]) -> bool:
    """Whether the game's announcement is needed first."""
    return any("join" in (step.action, step.argument) or joins(step.steps) for step in steps)


class ScriptRunner(StepWalker):
    def __init__(
        self,
        target: Target,
        test: Test,
        overrides: Mapping[str, Any],
        secrets: KnownSecrets,
        server: Server,
        stack: ExitStack,
    ) -> None:
        super().__init__(target, test, overrides, secrets)
        self._server, self._stack = server, stack
        self._clients: dict[str, Client] = {}

    def rounds(self, count: int) -> range:
        return range(1, count + 1)

    def send(self, peer: str, message_type: str, fields: Fields) -> None:
        self._client(peer).send(message_type, **fields)

    def send_bytes(self, peer: str, payload: bytes) -> None:
        self._client(peer).send_bytes(payload)

    def expect(
        self,
        peer: str,
        message_type: str,
        where: str | None,
        seconds: float,
        columns: Columns | None,
    ) -> Fields:
        message = self._client(peer).expect(message_type, where, within=seconds)
        if columns is None:
            return {}
        message.conceal_secrets()
        visible = columns.row(message)
        message.reveal_secrets()
        row = columns.row(message)
        self.secrets.learn_masked(row, visible)
        found = dict(zip(columns.names, row, strict=True))
        for name in (name for name, value in found.items() if value is None):
            raise ExpectationError(f"expected a {name} to save", [message])
        return found

    def expect_no(self, peer: str, message_type: str, where: str | None, seconds: float) -> None:
        self._client(peer).expect_no(message_type, where, duration=seconds)

    def join(self, peer: str, options: Fields) -> Fields:
        return self._client(peer).join(**options)

    def leave(self, peer: str) -> None:
        self._client(peer).leave()

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def _client(self, peer: str) -> Client:
        if peer not in self._clients:
            if len(self._clients) == MAX_PEERS:
                raise UsageError(f"that is over the limit of {MAX_PEERS} peers")
            self._clients[peer] = self._stack.enter_context(Client(self._server))
        return self._clients[peer]
