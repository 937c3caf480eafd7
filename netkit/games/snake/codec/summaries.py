"""A line for each message, in a player's words. These serve all three revisions."""

from collections.abc import Callable
from typing import Any

from netkit.games.snake.codec.schema.modern_pb2 import VIEWER, Direction, NodeRole
from netkit.message import counted
from netkit.wire.protobuf.mapping import text_of


def announced_games(announcement: Any) -> list[Any]:
    """Return an announcement's games. In the old revision, the announcement is the game."""
    return list(announcement.games) if hasattr(announcement, "games") else [announcement]


def game_name(game: Any) -> str:
    return text_of(getattr(game, "game_name", ""))


def _steer(proto: Any) -> str:
    steer = proto.steer
    return f"steer {Direction.Name(steer.direction) if steer.HasField('direction') else '?'}"


def _state(proto: Any) -> str:
    state = proto.state.state
    snakes = counted(len(state.snakes), "snake")
    return f"state #{state.state_order}, {snakes}, {len(state.foods)} food"


def _announcement(proto: Any) -> str:
    games = [
        f'"{game_name(game)}", {counted(len(game.players.players), "player")}'
        + ("" if game.can_join else ", full")
        for game in announced_games(proto.announcement)
    ]
    return f"announcement {'; '.join(games) or 'of no game'}"


def joiner(join: Any) -> tuple[str, bool]:
    """A Join's player name, and whether it asks only to watch."""
    name = text_of(join.name if hasattr(join, "name") else join.player_name)
    return name, getattr(join, "only_view", False) or getattr(join, "requested_role", 0) == VIEWER


def _join(proto: Any) -> str:
    name, only_watches = joiner(proto.join)
    return f'join as "{name}"' + (", to watch" if only_watches else "")


def _role_change(proto: Any) -> str:
    change = proto.role_change
    claims = [
        f"{subject} {NodeRole.Name(getattr(change, field))}"
        for field, subject in (("sender_role", "I am"), ("receiver_role", "you are"))
        if change.HasField(field)
    ]
    return f"role: {', '.join(claims) or 'no change'}"


SUMMARIES: dict[str, Callable[[Any], str]] = {
    "ping": lambda proto: f"ping {proto.msg_seq}",
    "ack": lambda proto: f"ack {proto.msg_seq}",
    "discover": lambda _: "discover",
    "steer": _steer,
    "state": _state,
    "announcement": _announcement,
    "join": _join,
    "error": lambda proto: f'error "{text_of(proto.error.error_message)}"',
    "role_change": _role_change,
}
