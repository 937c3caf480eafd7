"""A State as other players would draw it, for the findings that are about the field."""

from netkit.core.discovery import Game
from netkit.core.facts import Picture
from netkit.games.snake.codec.constants import SIDE_LIMITS
from netkit.games.snake.codec.schema.modern_pb2 import GameState
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Message

_FAMILIES = ("SPAWN", "ZOMBIE", "STEER", "MOVE", "FOOD", "COL", "SCORE", "ENC")
_MAX_SNAKES = 100


def draw_state(rule: str, message: Message, game: Game | None) -> Picture | None:
    """A State does not give the field's size, so nothing is drawn without the game."""
    if not (isinstance(message, SnakeMessage) and message.type == "state"):
        return None
    if game is None or not rule.startswith(_FAMILIES):
        return None
    width, height = (
        min(max(game.details[side], 1), SIDE_LIMITS[1]) for side in ("width", "height")
    )
    state = message.proto.state.state
    board = board_of(GameState(snakes=state.snakes[:_MAX_SNAKES], foods=state.foods), width, height)
    pieces = {
        f"snake {id}{' (ZOMBIE)' if snake.is_zombie else ''}": list(dict.fromkeys(snake.cells))
        for id, snake in board.snakes.items()
    }
    return Picture(width, height, sorted(board.food), pieces)
