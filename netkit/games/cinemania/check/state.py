"""What is known of one server: its devices and its games."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

from netkit.carriers.checking import DeferredScorecard
from netkit.core.cache import LruCache
from netkit.games.cinemania.check.rules import SERVER_RULES, STATE_RULES

_MAX_DEVICES = 4096
MAX_GAMES = 512


@dataclass
class SeenGame:
    """A game that was seen from its start. Players who are not in the capture may join and move."""

    upload: Any
    members: dict[int, str] = field(default_factory=dict)
    mover: str | None = None
    turn: int = 1


class CinemaniaCheckState(DeferredScorecard):
    def __init__(self) -> None:
        super().__init__((*STATE_RULES, *SERVER_RULES))
        self.reset()

    def reset(self) -> None:
        self.is_registered: LruCache[str, bool] = LruCache(_MAX_DEVICES, inf)
        self.games: LruCache[str, SeenGame] = LruCache(MAX_GAMES, inf)
