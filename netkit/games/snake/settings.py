"""Snake's own command-line options."""

from dataclasses import dataclass

from netkit.core.settings import Seconds, setting
from netkit.games.snake.codec.constants import FOOD_LIMITS, SIDE_LIMITS, TICK_LIMITS
from netkit.games.snake.codec.schema.modern_pb2 import GameConfig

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
