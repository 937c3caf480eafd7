"""Snake's own command-line options."""

import re
from dataclasses import dataclass

from netkit.core.settings import Seconds, setting
from netkit.errors import UsageError
from netkit.games.snake.codec.constants import FOOD_LIMITS, SIDE_LIMITS, TICK_LIMITS
from netkit.games.snake.codec.schema.modern_pb2 import GameConfig
from netkit.message import Fields
from netkit.wire.durations import parse_duration

ONE_SECOND = Seconds(1.0)


@dataclass(frozen=True)
class GameSettings:
    name: str = setting("netkit", "The game's name.")
    width: int = setting(40, "Field width, in cells.", limits=SIDE_LIMITS)
    height: int = setting(30, "Field height, in cells.", limits=SIDE_LIMITS)
    food: int = setting(1, "Food on the field, besides one for each snake.", limits=FOOD_LIMITS)
    tick: Seconds = setting(ONE_SECOND, "Time between moves.", limits=TICK_LIMITS)

    def config(self) -> GameConfig:
        return GameConfig(
            width=self.width,
            height=self.height,
            food_static=self.food,
            state_delay_ms=round(self.tick * 1000),
        )


@dataclass(frozen=True)
class SnakeServerSettings(GameSettings):
    name: str = setting("netkit", "The game's name, or with --join the player's.")
    bots: int = setting(0, "Robot players, each a client with its own socket.", limits=(0, 32))
    seed: int | None = setting(None, "Seed for the placing of food and snakes.")
    fault: str | None = setting(None, "Break this rule on purpose, such as ACK-4.")


@dataclass(frozen=True)
class SnakeClientSettings:
    name: str = setting("netkit", "The player's name.")
    game: str | None = setting(None, "The game to join, if not the one announced.")
    viewer: bool = setting(False, "Join to watch, with no snake.")


def parse_game_config(text: str) -> Fields:
    """Read `40x30,1,500ms` as the fields of a GameConfig. Each is needed: none is guessed."""
    match = re.fullmatch(r"([0-9]{1,9})x([0-9]{1,9}), ?([0-9]{1,9}), ?(.{1,20})", text.strip())
    if match is None:
        raise UsageError(f"bad --game-config '{text}': write WxH,FOOD,TICK, such as 40x30,1,500ms")
    config = {
        "width": int(match[1]),
        "height": int(match[2]),
        "food_static": int(match[3]),
        "state_delay_ms": round(parse_duration(match[4]) * 1000),
    }
    tick_limits = [round(1000 * limit) for limit in TICK_LIMITS]
    limits = (SIDE_LIMITS, SIDE_LIMITS, FOOD_LIMITS, tick_limits)
    for (name, value), (low, high) in zip(config.items(), limits, strict=True):
        if not low <= value <= high:
            raise UsageError(f"bad --game-config '{text}': {name} is {low} to {high}, not {value}")
    return config
