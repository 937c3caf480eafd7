"""Announcements: reading other programs', and writing our own."""

from collections.abc import Iterable
from typing import Any

from netkit.core.discovery import Game
from netkit.games.snake.codec.constants import GROUP
from netkit.games.snake.codec.revisions import MODERN, OLD, V2
from netkit.games.snake.codec.schema.modern_pb2 import (
    MASTER,
    GameAnnouncement,
    GameMessage,
    GamePlayer,
    GamePlayers,
)
from netkit.games.snake.codec.summaries import announced_games, game_name
from netkit.games.snake.decoder import SnakeMessage
from netkit.games.snake.settings import GameSettings
from netkit.message import NOWHERE, Endpoint, Fields, Message
from netkit.wire.protobuf.mapping import text_of

_REVISION_NOTES = {
    OLD.name: "speaks the old (2020) revision, which modern clients cannot join",
    V2.name: "speaks v2, which modern clients cannot join",
}


def games_in(message: Message) -> list[Game]:
    if not isinstance(message, SnakeMessage) or message.type != "announcement":
        return []
    return [_game(message, game) for game in announced_games(message.proto.announcement)]


def master_in(message: Message) -> Endpoint | None:
    """The end of a message that is acting as MASTER, or is being treated as one."""
    if not isinstance(message, SnakeMessage):
        return None
    if message.type in ("join", "steer"):
        return message.packet.dst
    is_from_master = (
        message.type == "state"
        or (message.type == "role_change" and message.proto.role_change.sender_role == MASTER)
        or any(game.details["master_id"] is not None for game in games_in(message))
    )
    return message.packet.src if is_from_master else None


def _game(message: Message, game: Any) -> Game:
    players, config = game.players.players, game.config
    master = next((player for player in players if player.role == MASTER), None)
    notes = list(message.problems)
    if master is None:
        notes.append("has no MASTER among its players, so it may not be a real game")
    if message.protocol != MODERN.name:
        notes.append(_REVISION_NOTES[message.protocol])
    endpoint = message.packet.src  # not the listed address, which is often wrong
    if endpoint.port == GROUP.port and message.protocol == MODERN.name:
        notes.append(f"announces from port {GROUP.port}, where clients will send their Joins")
        if master is not None and 0 < master.port <= 65535:
            endpoint = Endpoint.of(endpoint.host, master.port)
    return Game(
        protocol=message.protocol,
        endpoint=endpoint,
        name=game_name(game),
        player_count=len(players),
        players=tuple(text_of(player.name) for player in players),
        joinable=game.can_join and master is not None and message.protocol == MODERN.name,
        setup=f"{config.width}x{config.height}",
        details=_details(config, master),
        notes=tuple(notes),
    )


def own_game(settings: GameSettings) -> Game:
    """Our own game, as its bots would have heard it announced."""
    return Game(MODERN.name, NOWHERE, settings.name, details=_details(settings.config(), None))


def _details(config: Any, master: Any) -> Fields:
    names = ("width", "height", "food_static", "state_delay_ms")
    return {name: getattr(config, name) for name in names} | {
        "master_id": None if master is None else master.id,
        "master_name": None if master is None else text_of(master.name),
    }


def announcement(
    number: int, settings: GameSettings, players: Iterable[GamePlayer], *, can_join: bool
) -> bytes:
    game = GameAnnouncement(
        game_name=settings.name,
        players=GamePlayers(players=players),
        config=settings.config(),
        can_join=can_join,
    )
    body = GameMessage.AnnouncementMsg(games=[game])
    return GameMessage(msg_seq=number, announcement=body).SerializeToString()
