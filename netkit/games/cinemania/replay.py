"""Replaying Cinemania's clients, to a server at another base path and with other game ids."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from netkit.carriers.messages import CarrierMessage
from netkit.carriers.replay import CarrierReplayAdapter, ClientKey
from netkit.core.commands import Command, HttpRequest
from netkit.games.cinemania.codec import action_at, path_of

# The form's parameter, and the id in a raw state's `game` object.
_GAME_ID = re.compile(rb'((?:^|&)game=|"game":\{[^{}]*"id":"?)(\d+)')


class CinemaniaReplayAdapter(CarrierReplayAdapter):
    def __init__(self, base: str, *, adapts: bool) -> None:
        super().__init__(adapts=adapts)
        self._base = base
        self._games: dict[bytes, bytes] = {}

    def handed_out(self, message: CarrierMessage) -> Iterable[tuple[str, Any]]:
        if message.type == "new" and "game" in message.content:
            yield "game id", str(message.content["game"]).encode()

    def pair(self, actor: ClientKey, kind: str, recorded: Any, live: Any) -> None:
        self._games[recorded] = live

    def adapt(self, actor: ClientKey, call: Command) -> Command:
        if not isinstance(call, HttpRequest) or (action := action_at(call.path)) is None:
            return call
        body = _GAME_ID.sub(lambda found: found[1] + self._games.get(found[2], found[2]), call.body)
        return replace(
            call, path=path_of(self._base, action) if self._base else call.path, body=body
        )
