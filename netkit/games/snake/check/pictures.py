"""A State as other players would draw it, for the findings that are about the field."""

from netkit.core.discovery import Game
from netkit.core.facts import Picture
from netkit.games.snake.codec.constants import SIDE_LIMITS
from netkit.games.snake.codec.schema.modern_pb2 import GameState
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Message

_FAMILIES = ("SPAWN", "ZOMBIE", "STEER", "MOVE", "FOOD", "COL", "SCORE", "ENC")
_MAX_CELLS = 2 * SIDE_LIMITS[1] ** 2
"""A few bytes can claim a snake that fills the field, so the snakes past this are left out."""


def draw_state(rule: str, message: Message, game: Game | None) -> Picture | None:
    """A State does not give the field's size, so nothing is drawn without the game."""
    if not (isinstance(message, SnakeMessage) and message.type == "state"):
        return None
    if game is None or not rule.startswith(_FAMILIES):
        return None
    width, height = (
        min(max(game.details[side], 1), SIDE_LIMITS[1]) for side in ("width", "height")
    )
    state, pieces, count = message.proto.state.state, {}, 0
    for snake in state.snakes:
        for id, body in board_of(GameState(snakes=[snake]), width, height).snakes.items():
            pieces[f"snake {id}{' (ZOMBIE)' if body.is_zombie else ''}"] = [
                *dict.fromkeys(body.cells)
            ]
            count += len(body.cells)
        if count > _MAX_CELLS:
            break
    return Picture(width, height, sorted({(each.x, each.y) for each in state.foods}), pieces)
