"""A protocol that the carriers' decoder reads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.decoder import WebDecoder
from netkit.protocol import Decoder, Protocol

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.carriers.interpreter import Interpreter
    from netkit.core.discovery import Game
    from netkit.core.facts import Observer


class LayeredProtocol(Protocol):
    transport = "tcp"
    bedrock = "http"
    """The carrier with which its connections begin."""

    def decoder(self) -> Decoder:
        return WebDecoder([self])

    def interpreter(self) -> Interpreter | None:
        """None for a carrier."""
        return None

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.carriers.observer import WebObserver

        return WebObserver()
