"""Ways to steer a puppet into a situation that a rule is about."""

from itertools import product

from netkit.games.snake.check.scenario.scripted import Pilot
from netkit.games.snake.codec.schema.modern_pb2 import Direction
from netkit.games.snake.model import OPPOSITE, STEPS, World


def _ways(board: World, player_id: int) -> list[Direction]:
    return [way for way in STEPS if way != OPPOSITE[board.snakes[player_id].heading]]


def towards_the_nearest_edge(board: World, player_id: int) -> Direction:
    x, y = board.snakes[player_id].cells[0]
    distances = {(0, -1): y, (0, 1): board.height - 1 - y, (-1, 0): x, (1, 0): board.width - 1 - x}
    return min(_ways(board, player_id), key=lambda way: distances[STEPS[way]])


def is_across_an_edge(head: tuple[int, int], tail: tuple[int, int], length: int) -> bool:
    return abs(head[0] - tail[0]) + abs(head[1] - tail[1]) > length


def colliding(hunter: int | None, victim: int | None) -> Pilot:
    """For both snakes, which make the same plan from the same State and each take their part.

    From an even distance their heads meet. From an odd one, the hunter hits the victim's neck.
    """

    def pilot(board: World, player_id: int) -> Direction | None:
        ids = [id for id in (hunter, victim) if id is not None and id in board.snakes]
        if len(ids) < 2:
            return None
        heads, occupied = [board.snakes[id].cells[0] for id in ids], board.occupied()

        def cost(ways: tuple[Direction, ...]) -> tuple[bool, bool, int]:
            first, second = map(board.neighbour, heads, ways)
            is_hit = first == heads[1] and second not in occupied
            return (
                not is_hit,
                not occupied.isdisjoint((first, second)),
                board.distance(first, second),
            )

        return min(product(*(_ways(board, id) for id in ids)), key=cost)[ids.index(player_id)]

    return pilot
