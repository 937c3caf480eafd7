"""A KCP client."""

from collections.abc import Sequence

from netkit.carriers.arq.client import ArqSession
from netkit.core.commands import Command, OpenKcp, SendPayload
from netkit.errors import UsageError
from netkit.message import Fields
from netkit.wire.kcp import MAX_PAYLOAD


class KcpSession(ArqSession):
    def opening_for(self, route: Fields) -> Sequence[Command]:
        return [OpenKcp(self.settings_for(route).conv)]

    def wrap(self, payload: bytes, route: Fields) -> Command:
        if len(payload) > MAX_PAYLOAD:
            raise UsageError(f"the message is over KCP's limit of {MAX_PAYLOAD:,} bytes")
        return SendPayload(payload)
