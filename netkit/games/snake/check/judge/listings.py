"""What a master lists: the players and food of a State, and the truth of its announcements."""

from collections import Counter
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

from netkit.conformance.figures import CellDetail
from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.state import NodeState, Streaks
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, VIEWER
from netkit.games.snake.decoder import SnakeMessage
from netkit.games.snake.model import Cell


def check_state(master: NodeState, state: Snapshot, earlier: Snapshot | None) -> None:
    """Judge a State by itself. `earlier` is the one just before it, if that was seen."""
    evidence = [state.message]
    check_players(state.message, master, state.proto.players.players)
    _check_addresses(master, state)
    masters, deputies = state.has_role(MASTER), state.has_role(DEPUTY)
    if len(masters) > 1:
        master.broken("ROLE-1", evidence, f"It lists players {masters} all as MASTER.")
    elif not masters and any(map(state.is_playing, master.ids or [*state.players])):
        master.broken("ROLE-1", evidence, "Its State lists nobody as MASTER.")
    elif masters and master.predecessor and masters[0] in master.predecessor.ids - master.ids:
        master.broken(
            "ROLE-1", evidence, f"It still lists the old master, {masters[0]}, as MASTER."
        )
    if len(deputies) > 1:
        master.broken("ROLE-2", evidence, f"It lists players {deputies} all as DEPUTY.")
    master.kept("ROLE-1", "ROLE-2")
    if state.size is not None:
        _check_food(master, state, earlier, state.size)


def check_players(message: SnakeMessage, sender: NodeState, players: Any) -> None:
    """Judge the list of players in a State or an announcement."""
    ids = [player.id for player in players]
    if len(set(ids)) < len(ids):
        sender.broken("PLR-1", [message], f"It lists one id twice, among {ids}.")
    elif ids:
        sender.kept("PLR-1")
    own = [player for player in players if player.id in sender.ids]
    own = [player for player in own if player.role == MASTER] or own
    if len(own) != 1:
        return
    if own[0].HasField("ip_address") or own[0].HasField("port"):
        detail = f"Its own entry has the address {own[0].ip_address!r} and port {own[0].port}."
        sender.broken("PLR-2", [message], detail)
    else:
        sender.kept("PLR-2")


def _check_addresses(master: NodeState, state: Snapshot) -> None:
    for id, player in state.players.items():
        if player.role == MASTER or id in master.ids or not master.ids:
            continue
        known, host = master.members.get(id), _literal(player.ip_address)
        if known is not None and known.endpoint == f"{player.ip_address}:{player.port}":
            master.kept("PLR-3")
            continue
        listed = f"It lists player {id} at {player.ip_address!r}, port {player.port}"
        if host is None or not player.port:
            master.broken("PLR-3", [state.message], f"{listed}, which is no address.")
        elif known is not None and (
            known.endpoint.port != player.port
            if known.endpoint.host == player.ip_address
            else host.is_loopback and not ip_address(known.endpoint.host).is_loopback
        ):
            master.broken("PLR-3", [state.message], f"{listed}, who is at {known.endpoint}.")
        else:
            master.kept("PLR-3")


def _check_food(master: NodeState, state: Snapshot, earlier: Snapshot | None, size: Cell) -> None:
    evidence, listed = [state.message], state.proto.foods
    if len(state.food) < len(listed):
        twice = Counter((food.x, food.y) for food in listed).most_common(1)[0][0]
        master.broken("FOOD-2", evidence, f"It lists the food at {twice} twice.")
    elif outside := [(x, y) for x, y in state.food if not (0 <= x < size[0] and 0 <= y < size[1])]:
        master.broken("FOOD-2", evidence, f"The food at {outside[0]} is outside the field.")
    master.kept("FOOD-2")
    if earlier is None:  # so food under a snake may be old food that it failed to eat
        return
    new = state.food - earlier.food
    if covered := new & state.occupied():
        detail = f"New food appeared under a snake, at {min(covered)}."
        master.broken("FOOD-3", [earlier.message, state.message], CellDetail(detail, wrong=covered))
    elif new and state.is_whole:
        master.kept("FOOD-3")


@lru_cache(maxsize=256)
def _literal(address: str | bytes) -> Any:
    try:
        return ip_address(address) if isinstance(address, str) else None
    except ValueError:
        return None


class ListingRules:
    """Compares each of a master's announcements with the States on either side of it."""

    def __init__(self, master: NodeState) -> None:
        self._master = master
        self._streaks = Streaks()

    def between(self, before: Snapshot | None, after: Snapshot) -> None:
        """Judge the announcements between two States. `before` is None if one may be missing."""
        announced = self._master.announced_since_state
        while announced:
            message = announced.popleft()
            if before is not None:
                self._compare_players(message, before, after)
                is_steady = before.players.keys() == after.players.keys()
                if is_steady and before.is_whole and after.is_whole:
                    self._compare_room(message, before, after)

    def _compare_players(self, message: SnakeMessage, before: Snapshot, after: Snapshot) -> None:
        listed = message.proto.announcement.games[0].players.players
        announced = {player.id for player in listed}
        playing = {player.id for player in listed if player.role != VIEWER}
        staying = {id for id in after.players if before.is_playing(id) and after.is_playing(id)}
        stale = playing - before.players.keys() - after.players.keys()
        detail = (
            f"It announces players {sorted(announced)}; its States have {sorted(after.players)}."
        )
        self._judge("ANN-4", bool(staying - announced or stale), [message, after.message], detail)

    def _compare_room(self, message: SnakeMessage, before: Snapshot, after: Snapshot) -> None:
        if message.proto.announcement.games[0].can_join:
            is_wrong = not any(each.has_room(each.occupied()) for each in (before, after))
            detail = "It announces can_join true, on a field with no room."
        else:
            is_wrong = all(each.has_room(each.occupied() | each.food) for each in (before, after))
            detail = "It announces can_join false, on a field with room."
        self._judge("ANN-5", is_wrong, [message, after.message], detail)

    def _judge(self, rule: str, is_wrong: bool, evidence: list[SnakeMessage], detail: str) -> None:
        """A fault must outlast the two announcements that a change may overtake."""
        if self._streaks.extend(rule, is_wrong) > 2:
            self._master.broken(rule, evidence, detail)
        elif not is_wrong:
            self._master.kept(rule)
