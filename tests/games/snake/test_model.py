from collections import deque
from random import Random

import pytest

from netkit.games.snake.bot import choose_direction
from netkit.games.snake.codec.schema.modern_pb2 import DOWN, LEFT, RIGHT, UP
from netkit.games.snake.codec.states import board_of, state_of
from netkit.games.snake.model import OPPOSITE, Outcome, SnakeBody, World


def board(*snakes, food=(), size=10):
    """Each snake is its heading, then its cells from the head. Ids count from 1."""
    by_id = {i: SnakeBody(deque(cells), heading) for i, (heading, *cells) in enumerate(snakes, 1)}
    return World(size, size, by_id, set(food))


@pytest.mark.parametrize(
    ("heading", "head", "tail", "expected"),
    [
        (UP, (3, 0), (3, 1), (3, 9)),
        (DOWN, (3, 9), (3, 8), (3, 0)),
        (LEFT, (0, 3), (1, 3), (9, 3)),
        (RIGHT, (9, 3), (8, 3), (0, 3)),
    ],
)
def test_the_field_is_a_torus(heading, head, tail, expected):
    field = board((heading, head, tail))
    field.move()
    assert list(field.snakes[1].cells) == [expected, head]


def test_eating_grows_and_scores():
    field = board((RIGHT, (1, 1), (0, 1)), food=[(2, 1)])
    assert field.move().points == {1: 1}
    assert list(field.snakes[1].cells) == [(2, 1), (1, 1), (0, 1)]
    assert field.food == set()


def test_a_reversal_is_dropped_and_leaves_an_earlier_turn_standing():
    field = board((UP, (5, 5), (5, 6)))
    assert [field.snakes[1].steer(direction) for direction in (LEFT, RIGHT, DOWN)] == [
        True,
        True,
        False,
    ]
    field.move()
    assert field.snakes[1].cells[0] == (6, 5)


def test_a_zombie_goes_straight_and_still_eats():
    field = board((UP, (5, 5), (5, 6)), food=[(5, 4)])
    field.snakes[1].steer(LEFT)
    field.snakes[1].abandon()
    assert not field.snakes[1].steer(RIGHT)
    field.move()
    assert list(field.snakes[1].cells) == [(5, 4), (5, 5), (5, 6)]


COLLISIONS = {
    "into a body": ([(RIGHT, (1, 2), (0, 2)), (UP, (2, 1), (2, 2), (2, 3))], [], {1}, {2: 1}),
    "head on": ([(RIGHT, (1, 1), (0, 1)), (LEFT, (3, 1), (4, 1))], [], {1, 2}, {1: 1, 2: 1}),
    "head on, on food": (
        [(RIGHT, (1, 1), (0, 1)), (LEFT, (3, 1), (4, 1))],
        [(2, 1)],
        {1, 2},
        {1: 2, 2: 2},
    ),
    "through each other": (
        [(RIGHT, (1, 1), (0, 1)), (LEFT, (2, 1), (3, 1))],
        [],
        {1, 2},
        {1: 1, 2: 1},
    ),
    "into a leaving tail": ([(RIGHT, (1, 2), (0, 2)), (UP, (2, 1), (2, 2))], [], set(), {}),
    "into a tail that stays": (
        [(RIGHT, (1, 2), (0, 2)), (UP, (2, 1), (2, 2))],
        [(2, 0)],
        {1},
        {2: 2},
    ),
    "into itself": ([(UP, (1, 2), (2, 2), (2, 1), (1, 1), (0, 1))], [], {1}, {}),
    "after its own tail": ([(UP, (1, 2), (2, 2), (2, 1), (1, 1))], [], set(), {}),
}


@pytest.mark.parametrize("case", COLLISIONS)
def test_collisions(case):
    snakes, food, dead, points = COLLISIONS[case]
    field = board(*snakes, food=food)
    outcome = field.move()
    assert set(outcome.dead) == dead
    assert outcome.points == points
    assert field.food == set()
    assert not dead & set(field.snakes)


def test_about_half_of_a_dead_snake_becomes_food():
    cells = [(x, y) for x in range(100) for y in range(10)]
    field = board(size=100)
    field.scatter_food(0, Outcome(dead={1: SnakeBody(deque(cells), UP)}), Random(1))
    assert 450 < len(field.food) < 550
    assert field.food <= set(cells)


def test_food_is_topped_up_for_living_snakes_as_far_as_room_allows():
    field = board((UP, (1, 1), (1, 2)), (UP, (5, 1), (5, 2)))
    field.snakes[2].abandon()
    field.scatter_food(3, Outcome(), Random(1))
    assert len(field.food) == 4
    field.scatter_food(100, Outcome(), Random(1))
    assert len(field.food) == 96


@pytest.mark.parametrize("seed", range(10))
def test_snakes_spawn_in_free_squares_until_there_is_none(seed):
    field, random = board(size=12), Random(seed)
    field.scatter_food(40, Outcome(), random)
    for player_id in range(100):
        taken, had_room = field.occupied(), field.has_room()
        assert field.spawn(player_id, random) == had_room
        if not had_room:
            break
        snake = field.snakes[player_id]
        (x, y), tail = snake.cells
        assert not taken & {
            ((x + dx) % 12, (y + dy) % 12) for dx in range(-2, 3) for dy in range(-2, 3)
        }
        assert not field.food & set(snake.cells)
        assert field.neighbour((x, y), OPPOSITE[snake.heading]) == tail
    assert 2 <= player_id < 20


def test_key_points_merge_runs_and_follow_the_body_across_an_edge():
    field = board((LEFT, (5, 1), (6, 1), (7, 1), (8, 1), (8, 0), (8, 29)), size=30)
    points = state_of(field, 1, []).snakes[0].points
    assert [(point.x, point.y) for point in points] == [(5, 1), (3, 0), (0, -2)]


def test_through_a_long_game_no_cell_is_shared_and_states_lose_nothing():
    field, random, longest = board(size=14), Random(3), 0
    for _ in range(400):
        for player_id in range(4):
            if player_id in field.snakes or field.spawn(player_id, random):
                field.snakes[player_id].steer(choose_direction(field, player_id))
        field.scatter_food(5, field.move(), random)
        cells = [*field.food, *(cell for snake in field.snakes.values() for cell in snake.cells)]
        assert len(cells) == len(set(cells))
        assert board_of(state_of(field, 1, []), 14, 14) == field
        longest = max([longest, *(len(snake.cells) for snake in field.snakes.values())])
    assert longest > 10
