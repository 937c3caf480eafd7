"""H.P.W's own command-line options."""

from dataclasses import dataclass

from netkit.core.settings import Seconds, setting
from netkit.games.hpw.codec import Dialect
from netkit.games.hpw.codec.constants import FRAME_RATE

_RATE_LIMITS = (1, 1000)
_FIVE_SECONDS = Seconds(5.0)


@dataclass(frozen=True)
class PlayerSettings:
    name: str = setting("netkit", "The nickname.")
    dialect: Dialect = setting("struct", "Which of the game's two formats to write.")


@dataclass(frozen=True)
class HpwServerSettings(PlayerSettings):
    rate: int = setting(FRAME_RATE, "Frames a second.", limits=_RATE_LIMITS)
    timeout: Seconds = setting(
        _FIVE_SECONDS, "Drop a player who is silent this long.", limits=(0.1, 3600)
    )
    bots: int = setting(0, "Players who press buttons, each with its own socket.", limits=(0, 8))
    seed: int | None = setting(None, "Seed for the buttons that are pressed.")


@dataclass(frozen=True)
class HpwClientSettings(PlayerSettings):
    frame: int = setting(0, "The number of the first frame.", limits=(0, 2**32 - 1))
    hold: Seconds | None = setting(
        None, "Hold each argument's buttons this long.", limits=(0, 3600)
    )
    rate: int = setting(FRAME_RATE, "Frames a second.", limits=_RATE_LIMITS)
