"""Replaying Cinemania's clients, to a server at another base path and with other game ids."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from netkit.carriers.messages import CarrierMessage
from netkit.carriers.replay.adapter import CarrierReplayAdapter
from netkit.core.commands import Command, HttpRequest
from netkit.core.replay import ClientKey, ReplayOptions
from netkit.games.cinemania.codec import action_at, path_of

# The form's parameter, and the id in a raw state's `game` object.
_GAME_ID = re.compile(rb'((?:^|&)game=|"game":\{[^{}]*"id":"?)(\d+)')


class CinemaniaReplayAdapter(CarrierReplayAdapter):
    def __init__(self, name: str, options: ReplayOptions) -> None:
        super().__init__(name, options)
        self._base = options.path
        self._games: dict[bytes, bytes] = {}

    def handed_out(self, message: CarrierMessage) -> Iterable[tuple[str, Any]]:
        if message.type == "new" and "game" in message.content:
            yield "game id", str(message.content["game"]).encode()

    def pair(self, client: ClientKey, kind: str, recorded: Any, live: Any) -> None:
        self._games[recorded] = live

    def adapt(self, client: ClientKey, command: Command) -> Command:
        if not isinstance(command, HttpRequest) or (action := action_at(command.path)) is None:
            return command
        body = _GAME_ID.sub(
            lambda found: found[1] + self._games.get(found[2], found[2]), command.body
        )
        return replace(
            command, path=path_of(self._base, action) if self._base else command.path, body=body
        )
