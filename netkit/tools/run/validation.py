"""Validating a script, by walking through it with nothing sent."""

from collections.abc import Mapping
from typing import Any

from netkit.engine.client import type_filter
from netkit.engine.known_secrets import KnownSecrets
from netkit.engine.target import Target
from netkit.errors import UsageError
from netkit.message import Fields
from netkit.protocol import SOCKETS
from netkit.query.columns import Columns
from netkit.query.where import compile_filter
from netkit.tools.run.script import Test
from netkit.tools.run.walker import StepWalker


def validate(
    target: Target, test: Test, overrides: Mapping[str, Any], secrets: KnownSecrets | None = None
) -> None:
    validator = _Validator(target, test, overrides, secrets or KnownSecrets(target))
    validator.perform()
    if not validator.can_fail:
        raise UsageError(f"{test.place}: '{test.name}' expects nothing, so it could never fail")


class _Validator(StepWalker):
    """A value that would be saved from a reply is stood in for by one of the same kind."""

    can_fail = False

    def __init__(
        self, target: Target, test: Test, overrides: Mapping[str, Any], secrets: KnownSecrets
    ) -> None:
        super().__init__(target, test, overrides, secrets)
        self._session = self.new_session()
        self._speakers: set[str] = set()
        self._players: set[str] = set()

    def note_saved(self, saved: Fields) -> None:
        """What stands in for a secret is none."""

    def rounds(self, count: int) -> range:
        return range(1, 2)

    def send(self, peer: str, message_type: str, fields: Fields) -> None:
        self._speakers.add(peer)
        self._session.compose(message_type, fields)

    def send_bytes(self, peer: str, payload: bytes) -> None:
        self._speakers.add(peer)
        self._session.compose_bytes(payload)

    def expect(
        self,
        peer: str,
        message_type: str,
        where: str | None,
        seconds: float,
        columns: Columns | None,
    ) -> Fields:
        self.expect_no(peer, message_type, where, seconds)
        return columns.examples() if columns else {}

    def expect_no(self, peer: str, message_type: str, where: str | None, seconds: float) -> None:
        self.can_fail = True
        # A misspelt peer would be a new socket that hears nothing, and so passes any expect_no.
        if peer not in self._speakers and (
            self.target.transport == "udp" or self.target.protocol.transport_class != SOCKETS
        ):
            raise UsageError(f"{_name(peer)} has sent nothing, so nothing can come to it")
        type_filter(message_type, self.scope)
        if where is not None:
            compile_filter(where, self.scope, name="where")

    def join(self, peer: str, options: Fields) -> Fields:
        self.can_fail = True
        if peer in self._players:
            raise UsageError(f"{_name(peer)} has joined already; name another with peer:")
        self._speakers.add(peer)
        self._players.add(peer)
        self._session.join(options)
        return dict(self._session.example_identity)

    def leave(self, peer: str) -> None:
        if peer not in self._players:
            raise UsageError(f"{_name(peer)} has not joined, so it cannot leave")
        self._players.remove(peer)

    def wait(self, seconds: float) -> None:
        """Validating takes no time."""


def _name(peer: str) -> str:
    return f"peer '{peer}'" if peer else "the unnamed peer"
