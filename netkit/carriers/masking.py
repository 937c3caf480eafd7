"""Messages that show no secret until they are asked to."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING

from netkit.message import Fields, Message, Undecoded, counted
from netkit.wire.secrets import masked, masked_bytes
from netkit.wire.text import compact, is_text

if TYPE_CHECKING:
    from netkit.wire.framing import Unit

_SUMMARY_CHARACTERS = 160


class MaskedMessage(Message):
    headers: tuple[Fields, Fields] | None = None
    """The framing's header as it is, and masked."""
    unit: "Unit | None" = None
    """What its framing cut from its packet's payload. With none, the payload is its body."""

    def _show_secrets(self, shows: bool) -> None:
        super()._show_secrets(shows)
        if self.headers and self.framing:
            self.framing = self.framing._replace(header=self.headers[0 if shows else 1])


class MaskedBytes(MaskedMessage, Undecoded):
    """Undecoded bytes, with stars for secrets. Its packet is as it was, and can be replayed."""

    mask_bytes: Callable[[bytes], bytes] = staticmethod(masked_bytes)
    mask_fields: Callable[[Fields], Fields] = staticmethod(masked)

    def fields(self) -> Fields:
        visible = self._visible()
        text = self._text(visible)
        return Undecoded.fields(visible) | ({} if text is None else {"text": text})

    def tree(self) -> Fields:
        tree = super().tree()
        if self._text(self._visible()) is not None:
            del tree["hex"]
        return tree

    def summary(self) -> str:
        visible = self._visible()
        if (text := self._text(visible)) is None:
            note = "" if visible.packet.payload == self.packet.payload else ", with 2a for secrets"
            return Undecoded.summary(visible).replace(":", f"{note}:", 1)
        more = "..." if len(text) > _SUMMARY_CHARACTERS else ""
        size = counted(len(self.packet.payload), "byte")
        return f"{self.type}, {size}: {compact(text[:_SUMMARY_CHARACTERS])}{more}"

    def _text(self, visible: Undecoded) -> str | None:
        """The payload, if it is text. A problem names an offset, which only hex can show."""
        payload = visible.packet.payload
        return payload.decode() if not self.problems and is_text(payload) else None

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
