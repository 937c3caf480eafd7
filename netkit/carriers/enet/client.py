"""An ENet client."""

from collections.abc import Sequence
from functools import cached_property
from random import getrandbits

from netkit.carriers.arq.client import ArqSession
from netkit.core.commands import Command, OpenEnet, SendPayload
from netkit.errors import UsageError
from netkit.message import Fields
from netkit.wire.parsing import MAX_MESSAGE, TooLargeError


class EnetSession(ArqSession):
    message_options = ("channel", "unreliable")

    @cached_property
    def _connect_id(self) -> int:
        return getrandbits(32)

    def opening_for(self, route: Fields) -> Sequence[Command]:
        settings = self.settings_for(route)
        return [OpenEnet(self._connect_id, settings.connect_data, settings.checksum)]

    def wrap(self, payload: bytes, route: Fields) -> Command:
        if len(payload) > MAX_MESSAGE:
            raise UsageError(str(TooLargeError()))
        is_unreliable = route.get("reliability", "reliable") != "reliable"  # as it was recorded
        settings = self.settings_for({"unreliable": True} | route if is_unreliable else route)
        return SendPayload(payload, settings.channel, not settings.unreliable)
