"""One State, taken apart, and the rules that it must keep on its own."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

from netkit.conformance.rules import Level
from netkit.games.snake.check.state import NodeState
from netkit.games.snake.codec.constants import SIDE_LIMITS
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, VIEWER, Direction, GameState
from netkit.games.snake.decoder import SnakeMessage
from netkit.games.snake.model import STEPS, Cell


@dataclass(slots=True)
class SeenSnake:
    cells: list[Cell]
    heading: Direction
    is_alive: bool


class SnakeReader:
    """Turns a State's key points into cells, by the ENC rules. With no `size`, only the heads."""

    def __init__(self, master: NodeState, message: SnakeMessage, size: Cell | None) -> None:
        self._master, self._message, self._size = master, message, size

    def read(self, snake: Any, before: SeenSnake | None) -> SeenSnake | None:
        points = [(point.x, point.y) for point in snake.points]
        if not points:
            self._broken("ENC-1", f"a head for snake {snake.player_id}", "no points")
            return None
        cells, offsets = points[:1], self._offsets(snake.player_id, points)
        if self._size is not None:
            head = self._head(snake.player_id, points[0], before, self._size)
            cells = self._trace(head, offsets, snake.head_direction, before, self._size)
        return SeenSnake(cells, snake.head_direction, snake.state == GameState.Snake.ALIVE)

    def _offsets(self, id: int, points: list[Cell]) -> list[Cell]:
        head, *offsets = points
        if diagonal := next((offset for offset in offsets if all(offset)), None):
            self._broken(
                "ENC-2", "an offset along one axis", f"{diagonal} after the head at {head}"
            )
            return []
        if (0, 0) in offsets:
            self._broken("ENC-2", "no empty offset", f"(0, 0) in snake {id}", level="SHOULD")
        self._master.kept("ENC-2")
        return offsets

    def _head(self, id: int, head: Cell, before: SeenSnake | None, size: Cell) -> Cell:
        (x, y), (width, height) = head, size
        if 0 <= x < width and 0 <= y < height:
            self._master.kept("ENC-1")
            return head
        has_walked_off = self._master.check.is_broken(self._master.endpoint, "MOVE-2") or (
            before is not None and abs(x - before.cells[0][0]) + abs(y - before.cells[0][1]) == 1
        )
        seen = f"snake {id} at {head} on a field of {width} x {height}"
        self._broken("MOVE-2" if has_walked_off else "ENC-1", "a head inside the field", seen)
        return x % width, y % height

    def _trace(
        self,
        head: Cell,
        offsets: list[Cell],
        heading: Direction,
        before: SeenSnake | None,
        size: Cell,
    ) -> list[Cell]:
        (x, y), (width, height), cells = head, size, [head]
        length = 1 + sum(abs(dx + dy) for dx, dy in offsets)
        for index, (dx, dy) in enumerate(offsets):
            side, span = (width, dx) if dx else (height, dy)
            short_way = span - side if span > 0 else span + side
            has_swollen = (
                before is not None
                and length - abs(span) + abs(short_way) <= len(before.cells) + 1 < length
            )
            points_ahead = (
                index == 0
                and abs(span) == side - 1
                and (dx * STEPS[heading][0] + dy * STEPS[heading][1]) > 0
            )
            if abs(span) < side and (has_swollen or points_ahead):
                right = (short_way, 0) if dx else (0, short_way)
                self._broken("ENC-3", f"the offset {right}", f"{(dx, dy)}, the long way round")
                span = short_way
            elif not (0 <= x + dx < width and 0 <= y + dy < height):
                self._master.kept("ENC-3")
            sign = 1 if span > 0 else -1
            for _ in range(min(abs(span), width * height - len(cells) + 1)):
                x, y = ((x + sign) % width, y) if dx else (x, (y + sign) % height)
                cells.append((x, y))
        return cells

    def _broken(self, rule: str, expected: str, seen: str, level: Level | None = None) -> None:
        self._master.broken(rule, [self._message], expected, seen, level=level)


class Snapshot:
    def __init__(self, message: SnakeMessage, master: NodeState, now: float) -> None:
        state = message.proto.state.state
        self.message, self.time, self.order = message, now, state.state_order
        self.players: dict[int, Any] = {player.id: player for player in state.players.players}
        self.food: set[Cell] = {(food.x, food.y) for food in state.foods}
        self.snakes: dict[int, SeenSnake] = {}
        config = master.config
        sides = (0, 0) if config is None else (config.width, config.height)
        is_sized = all(0 < side <= 10 * SIDE_LIMITS[1] for side in sides)
        self.size: Cell | None = sides if is_sized else None
        self._state = state

    def role_of(self, player_id: int) -> int | None:
        return self.players[player_id].role if player_id in self.players else None

    def is_playing(self, player_id: int) -> bool:
        return self.role_of(player_id) not in (None, VIEWER)

    def has_role(self, role: int) -> list[int]:
        return [player.id for player in self.players.values() if player.role == role]

    def occupied(self, but: int | None = None) -> set[Cell]:
        return {cell for id, body in self.snakes.items() if id != but for cell in body.cells}

    def trails(self) -> set[Cell]:
        """The snakes, and wherever their tails may have been a tick ago."""
        tails = (body.cells[-1] for body in self.snakes.values())
        return self.occupied() | {self.step(tail, way) for tail in tails for way in STEPS}

    def step(self, cell: Cell, direction: Direction) -> Cell:
        (dx, dy), (width, height) = STEPS[direction], self.size or (1, 1)
        return (cell[0] + dx) % width, (cell[1] + dy) % height

    def faces_an_edge(self, cell: Cell, direction: Direction) -> bool:
        dx, dy = STEPS[direction]
        return self.step(cell, direction) != (cell[0] + dx, cell[1] + dy)

    def direction(self, start: Cell, end: Cell) -> Direction | None:
        return next((each for each in STEPS if self.step(start, each) == end), None)

    def square(self, centre: Cell) -> set[Cell]:
        (x, y), (width, height) = centre, self.size or (1, 1)
        return {((x + dx) % width, (y + dy) % height) for dx in range(-2, 3) for dy in range(-2, 3)}

    def has_room(self, obstacles: Iterable[Cell]) -> bool:
        width, height = self.size or (0, 0)
        beside = {((x + dx) % width, y) for x, y in obstacles for dx in range(-2, 3)}
        return (
            len({(x, (y + dy) % height) for x, y in beside for dy in range(-2, 3)}) < width * height
        )

    def judge(self, master: NodeState, earlier: "Snapshot | None") -> None:
        """Judge this State by itself. `earlier` is a State from at most one move ago."""
        check_players(self.message, master, self._state.players.players)
        self._check_addresses(master)
        evidence = [self.message]
        reader = SnakeReader(master, self.message, self.size)
        for snake in self._state.snakes:
            if body := reader.read(snake, earlier.snakes.get(snake.player_id) if earlier else None):
                self.snakes[snake.player_id] = body
        for id, body in self.snakes.items():
            if body.is_alive and not self.is_playing(id):
                status = "a VIEWER" if id in self.players else "not listed"
                seen = f"snake {id}, whose player is {status}"
                master.broken("PLR-4", evidence, "an ALIVE snake's player to be playing", seen)
        for rule, role, name in (("ROLE-1", MASTER, "MASTER"), ("ROLE-2", DEPUTY, "DEPUTY")):
            if len(holders := self.has_role(role)) > 1:
                master.broken(rule, evidence, f"one {name}", f"players {holders}")
        master.kept("PLR-4", "ROLE-1", "ROLE-2")
        if self.size is not None:
            self._check_food(master, self.size)

    def _check_addresses(self, master: NodeState) -> None:
        for id, player in self.players.items():
            if player.role == MASTER or id in master.ids:
                continue
            known, listed = master.members.get(id), f"{player.ip_address!r}, port {player.port}"
            if known is not None and known.endpoint == f"{player.ip_address}:{player.port}":
                master.kept("PLR-3")
            elif not _is_literal(player.ip_address) or not player.port:
                master.broken(
                    "PLR-3", [self.message], f"an address and a port for player {id}", listed
                )
            elif (
                known is not None
                and known.endpoint.host == player.ip_address
                and known.endpoint.port != player.port
            ):
                master.broken("PLR-3", [self.message], f"{known.endpoint} for player {id}", listed)
            else:
                master.kept("PLR-3")

    def _check_food(self, master: NodeState, size: Cell) -> None:
        evidence, listed = [self.message], self._state.foods
        if len(self.food) < len(listed):
            twice = Counter((food.x, food.y) for food in listed).most_common(1)[0][0]
            master.broken("FOOD-2", evidence, "distinct food cells", f"{twice} twice")
        elif outside := [
            (x, y) for x, y in self.food if not (0 <= x < size[0] and 0 <= y < size[1])
        ]:
            master.broken("FOOD-2", evidence, "food inside the field", f"some at {outside[0]}")
        if covered := self.food & self.occupied():
            master.broken(
                "FOOD-3", evidence, "food on empty cells", f"some under a snake at {min(covered)}"
            )
        master.kept("FOOD-2", "FOOD-3")


def check_players(message: SnakeMessage, sender: NodeState, players: Any) -> None:
    """Judge the list of players in a State or an announcement."""
    ids = [player.id for player in players]
    if len(set(ids)) < len(ids):
        sender.broken("PLR-1", [message], "distinct ids", f"{ids}")
    elif ids:
        sender.kept("PLR-1")
    masters = [player for player in players if player.role == MASTER]
    if len(masters) == 1 and (masters[0].id in sender.ids or not sender.ids):
        own = masters[0]
        if own.HasField("ip_address") or own.HasField("port"):
            seen = f"{own.ip_address!r}, port {own.port}"
            sender.broken("PLR-2", [message], "no address in its own entry", seen)
        else:
            sender.kept("PLR-2")


def _is_literal(address: str | bytes) -> bool:
    try:
        return isinstance(address, str) and ip_address(address) is not None
    except ValueError:
        return False
