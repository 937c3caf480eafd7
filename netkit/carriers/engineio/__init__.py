"""Engine.IO 3 and 4, the transport of Socket.IO. It is only decoded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.base import Carrier
from netkit.shape import ANY, NUMBER, TEXT, Vocabulary, object_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.core.discovery import Game
    from netkit.core.facts import Observer
    from netkit.protocol import Decoder

SESSION_HEADER = {"session": TEXT, "via": TEXT}


class EngineIo(Carrier):
    name = "engineio"
    over = ("http", "websocket")
    inner_header = object_of(**SESSION_HEADER)
    takes_any_payload = False

    def decoder(self) -> Decoder:
        from netkit.carriers.engineio.decoder import EngineIoDecoder

        return EngineIoDecoder()

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.carriers.observer import WebObserver

        return WebObserver()

    def vocabulary(self) -> Vocabulary:
        types = ("open", "close", "ping", "pong", "message", "upgrade", "noop", "refusal")
        terms = {"sid": TEXT, "upgrades": ANY, "pingInterval": NUMBER, "pingTimeout": NUMBER}
        fields = object_of(data=ANY, data_hex=TEXT, code=NUMBER, **terms)
        return Vocabulary(types, (fields,), self.inner_header)
