"""Messages that show no secret until they are asked to."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

from netkit.message import Fields, Message, Undecoded
from netkit.wire.secrets import masked, masked_bytes


class MaskedMessage(Message):
    headers: tuple[Fields, Fields] | None = None
    """The framing's header as it is, and masked."""

    def _show_secrets(self, shows: bool) -> None:
        super()._show_secrets(shows)
        if self.headers and self.framing:
            self.framing = self.framing._replace(header=self.headers[0 if shows else 1])


class MaskedBytes(MaskedMessage, Undecoded):
    """Undecoded bytes, with stars for secrets. Its packet is as it was, and can be replayed."""

    mask_bytes: Callable[[bytes], bytes] = staticmethod(masked_bytes)
    mask_fields: Callable[[Fields], Fields] = staticmethod(masked)

    def fields(self) -> Fields:
        return Undecoded.fields(self._visible())

    def summary(self) -> str:
        return Undecoded.summary(self._visible())

    def _visible(self) -> Undecoded:
        if self.shows_secrets:
            return self
        payload = self.mask_bytes(self.packet.payload)
        if payload == self.packet.payload and not self._read_so_far:
            return self
        visible = copy(self)
        visible.packet = replace(self.packet, payload=payload)
        visible._read_so_far = self.mask_fields(self._read_so_far)
        return visible
