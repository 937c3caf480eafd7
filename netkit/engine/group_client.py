"""The client of scripts and of the Python API, where the target is a multicast group."""

from typing import Any, cast

from netkit.core.session import Session
from netkit.core.steps import Steps, Wait
from netkit.engine.client import Client, Condition
from netkit.engine.target import Server
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Fields
from netkit.net.transports import Transport
from netkit.net.transports.multicast import MulticastTransport

ALREADY_A_MEMBER = "a multicast group needs no join; begin with expect"
_LONGEST_SILENCE = 3.0


class GroupClient(Client):
    """A member of a group, which sends nothing unless it is told to."""

    def join(self, **options: Any) -> Fields:
        raise UsageError(ALREADY_A_MEMBER)

    def expect_no(
        self, message_type: str, where: Condition = None, *, duration: float = 1.0
    ) -> None:
        self._heard_before = self._session.heard
        super().expect_no(message_type, where, duration=duration)

    def _confirm_alive(self) -> Steps[None]:
        """A group cannot be pinged, so somebody must be heard on it."""
        yield Wait(_LONGEST_SILENCE, lambda: self._session.heard > self._heard_before)
        if self._session.heard == self._heard_before:
            raise NegativeAnswerError(f"nothing is being sent to {self._server.endpoint}")

    def _connect(self) -> tuple[Session, Transport]:
        session, transport = super()._connect()
        cast(MulticastTransport, transport).join()
        return session, transport


def client_of(server: Server) -> Client:
    return GroupClient(server) if server.target.can_join else Client(server)
