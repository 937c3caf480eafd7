"""The client with which a script is validated."""

from typing import Any

from netkit.core.session import Session
from netkit.engine.client import type_filter
from netkit.engine.group_client import ALREADY_A_MEMBER
from netkit.engine.target import Target
from netkit.errors import UsageError
from netkit.message import Fields
from netkit.query.paths import Scope
from netkit.query.where import compile_filter


class DryClient:
    """Checks each call that a Client would be given, and sends nothing."""

    def __init__(self, peer: str, session: Session, scope: Scope, target: Target) -> None:
        self._name = f"peer '{peer}'" if peer else "the unnamed peer"
        self._session, self._scope, self._target = session, scope, target
        self._can_receive = session.receives_before_sending or target.can_join
        self._has_joined = False

    def send(self, message_type: str, route: Fields | None = None, /, **fields: Any) -> None:
        self._can_receive = True
        self._session.compose_routed(message_type, fields, route or {})

    def send_bytes(self, payload: bytes) -> None:
        self._can_receive = True
        self._session.compose_bytes(payload)

    def expect(self, message_type: str, where: str | None, *, within: float) -> None:
        # A misspelt peer would be a new socket that hears nothing, and so passes any expect_no.
        if self._target.group and not self._target.can_join:
            raise UsageError(f"{self._target} cannot be listened to; only an IPv4 group can")
        if not self._can_receive:
            raise UsageError(f"{self._name} has sent nothing, so nothing can come to it")
        type_filter(message_type, self._scope)
        if where is not None:
            compile_filter(where, self._scope, name="where")

    def expect_no(self, message_type: str, where: str | None, *, duration: float) -> None:
        self.expect(message_type, where, within=duration)

    def join(self, /, **options: Any) -> Fields:
        if self._target.can_join:
            raise UsageError(ALREADY_A_MEMBER)
        if self._has_joined:
            raise UsageError(f"{self._name} has joined already; name another with peer:")
        self._can_receive = self._has_joined = True
        self._session.join(options)
        return dict(self._session.example_identity)

    def leave(self) -> None:
        if not self._has_joined:
            raise UsageError(f"{self._name} has not joined, so it cannot leave")
        self._has_joined = False
