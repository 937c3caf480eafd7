"""Whether announcements tell the truth about the game: ANN-4 and ANN-5."""

from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.state import Case, Party, Streaks
from netkit.games.snake.codec.schema.modern_pb2 import VIEWER
from netkit.games.snake.decoder import SnakeMessage


class Listings:
    """Of one master. Each announcement is compared with the States on either side of it."""

    def __init__(self, case: Case, master: Party) -> None:
        self._case, self._master = case, master
        self._streaks = Streaks()

    def between(self, before: Snapshot | None, after: Snapshot) -> None:
        """`before` is None if a State may be missing."""
        announced = self._master.announced_since_state
        while announced:
            message = announced.popleft()
            if before is not None:
                self._compare_players(message, before, after)
                if before.players.keys() == after.players.keys() and before.size and after.size:
                    self._compare_room(message, before, after)

    def _compare_players(self, message: SnakeMessage, before: Snapshot, after: Snapshot) -> None:
        listed = message.proto.announcement.games[0].players.players
        announced = {player.id for player in listed}
        playing = {player.id for player in listed if player.role != VIEWER}
        staying = {id for id in after.players if before.is_playing(id) and after.is_playing(id)}
        stale = playing - before.players.keys() - after.players.keys()
        if self._is_lasting("ANN-4", bool(staying - announced or stale)):
            seen = f"{sorted(announced)}, where the States have {sorted(after.players)}"
            self._broken("ANN-4", [message, after.message], "the current players", seen)

    def _compare_room(self, message: SnakeMessage, before: Snapshot, after: Snapshot) -> None:
        if message.proto.announcement.games[0].can_join:
            is_wrong = not any(each.has_room(each.occupied()) for each in (before, after))
            expected, seen = "can_join false", "true on a field with no room"
        else:
            is_wrong = all(each.has_room(each.occupied() | each.food) for each in (before, after))
            expected, seen = "can_join true", "false on a field with room"
        if self._is_lasting("ANN-5", is_wrong):
            self._broken("ANN-5", [message, after.message], expected, seen)

    def _is_lasting(self, rule: str, is_wrong: bool) -> bool:
        """An announcement or two may have been overtaken by a change."""
        if not is_wrong:
            self._case.kept(self._master.endpoint, rule)
        return self._streaks.extend(rule, is_wrong) > 2

    def _broken(self, rule: str, evidence: list[SnakeMessage], expected: str, seen: str) -> None:
        self._case.broken(self._master.endpoint, rule, evidence, expected, seen)
