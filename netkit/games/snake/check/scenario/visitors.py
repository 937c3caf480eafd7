"""A scenario's players in someone else's game, moved together from one tick to the next."""

from copy import deepcopy
from itertools import count
from typing import NamedTuple

from netkit.conformance.scenario import Scenario
from netkit.core.discovery import Game
from netkit.core.node import NEVER
from netkit.core.session import Peer
from netkit.core.steps import Steps, Wait, no_steps
from netkit.games.snake.check.scenario.navigation import Navigator
from netkit.games.snake.check.scenario.scripted import ScriptedClient
from netkit.games.snake.check.scenario.tracking import BoardTracker
from netkit.games.snake.client.member import JOIN_ATTEMPTS, JOIN_INTERVAL, JoinPhase, join_message
from netkit.games.snake.codec.constants import tick_of
from netkit.games.snake.codec.schema.modern_pb2 import (
    NORMAL,
    VIEWER,
    Direction,
    GameMessage,
    GameState,
    NodeRole,
)
from netkit.games.snake.model import STEPS, Cell
from netkit.games.snake.settings import SnakeClientSettings
from netkit.message import Endpoint

LONGEST_DELAY = 0.3
"""In ticks. With longer delays a Steer may miss its tick, and resends cannot be timed."""

_CELLS_FOR_A_PLAYER = 100
"""With under half as many for each, players join one at a time, since the room may run out."""
_ROUNDS_OF_JOINING = 6
_ROOMY = 3
_THICK_FOOD = 0.1
_TICKS_FOR_ROOM = 100
_LONGEST_SNAKE, _LONGEST_IN_A_SMALL_FIELD = 8, 5
_TICKS_TO_COIL = 4


class ProbeMissedError(Exception):
    """Ends a probe that cannot happen. Its text completes "The probe did not happen: ..."."""


class ProbeBlockedError(ProbeMissedError):
    """Ends a probe that the snakes and the food did not allow, as they lay."""


class Move(NamedTuple):
    start: Cell
    direction: Direction
    is_to_food: bool


class Visitors:
    def __init__(self, scenario: Scenario, master: Endpoint, game: Game) -> None:
        self._scenario, self._master, self._game = scenario, master, game
        self.tick = tick_of(game.details["state_delay_ms"])
        self.tracker = BoardTracker(game.details["width"], game.details["height"], self.tick)
        self.clients: list[ScriptedClient] = []
        self.turns_late = False
        """Whether this master applies a Steer one tick later than it should."""
        self.has_walls = False
        """Whether crossing an edge has proved fatal."""
        self.moves_made: dict[int, Move] = {}
        """The planned moves of the last tick, less those of snakes that went another way."""
        self.just_steered: set[int] = set()
        """The snakes that the last plan turned. On a late master, they have yet to."""
        self._next_moves: dict[int, Move] = {}
        self._coiled: set[int] = set()
        """The long snakes that could not be made to bite themselves."""
        # The judge tells the games on one host apart by their players.
        self._names = (f"netkit {number} at {master.port}" for number in count(1))

    @property
    def players(self) -> dict[int, ScriptedClient]:
        """The clients that have a snake to steer, by id."""
        snakes = self.tracker.board.snakes
        return {
            id: client
            for client in self.clients
            if (id := client.channel.own_id) is not None
            and client.is_in_game
            and client.join_request.join.requested_role == NORMAL
            and id in snakes
            and not snakes[id].is_zombie
        }

    @property
    def capacity(self) -> int:
        """How many snakes the field holds with ease."""
        return self.tracker.board.width * self.tracker.board.height // _CELLS_FOR_A_PLAYER

    @property
    def is_cramped(self) -> bool:
        """Whether the field is so small, or so full of food, that a probe may fail by chance."""
        board = self.tracker.board
        return self.capacity < _ROOMY or len(board.food) > _THICK_FOOD * board.width * board.height

    @property
    def were_handed_the_game(self) -> bool:
        return any(client.was_handed_the_game for client in self.clients)

    def outsider(self) -> ScriptedClient:
        made: list[ScriptedClient] = []

        def make(local: Endpoint) -> ScriptedClient:
            made.append(ScriptedClient(Peer(self._master, local), self._game, self._on_state))
            return made[0]

        self._scenario.add_node(make)
        return made[0]

    def enter(self, role: NodeRole) -> ScriptedClient:
        """Send the Join of a new client."""
        request = join_message(SnakeClientSettings(next(self._names)), self._game)
        request.join.requested_role = role
        self.clients.append(client := self.outsider())
        client.begin_join(request, self._scenario.now)
        return client

    def join(self, role: NodeRole) -> Steps[ScriptedClient]:
        """Join with a new client, and wait for its first State, with no others to steer."""
        client = self.enter(role)
        yield Wait(
            JOIN_ATTEMPTS * JOIN_INTERVAL + 2 * self.tick + 2,
            lambda: client.has_had_a_state or client.phase is JoinPhase.OUTSIDE,
        )
        return client

    def recruit(self, needed: int, wanted: int = 0) -> Steps[None]:
        """Join until there are enough players. Some masters hang on a Join to a full field."""
        yield from self._shed_long_snakes()
        wanted = max(needed, min(wanted, max(self.capacity, 2)))
        for _ in range(_ROUNDS_OF_JOINING):
            if (missing := wanted - len(self.players)) <= 0:
                return
            if len(self.players) < needed:
                yield from self._await_room()
            newcomers = []
            if self.tracker.board.has_room():
                is_roomy = len(self.tracker.board.snakes) + missing <= 2 * self.capacity
                for _ in range(missing if is_roomy else 1):
                    newcomers.append((yield from self.admit(NORMAL)))
            yield from self.next_tick()
            if any(each.is_in_game and each not in self.players.values() for each in newcomers):
                yield from self.next_tick()
            if newcomers and not any(each.was_admitted for each in newcomers):
                break
        if len(self.players) < needed:
            refusal = self.clients[-1].refusal
            raise ProbeMissedError(
                refusal or f"it needs {needed} snakes, and got {len(self.players)}"
            )

    def _shed_long_snakes(self) -> Steps[None]:
        """Where food is too thick to avoid, snakes grow until they cannot manoeuvre."""
        longest = _LONGEST_SNAKE if self.capacity >= _ROOMY else _LONGEST_IN_A_SMALL_FIELD
        for _ in range(_TICKS_TO_COIL):
            plan = self.plan()
            for id in plan.own:
                if len(plan.board.snakes[id].cells) > longest and id not in self._coiled:
                    plan.bite_itself(id)
            if not (coiling := set(plan.moves)):
                return
            yield from self.next_tick(plan)
        self._coiled |= coiling

    def _await_room(self) -> Steps[None]:
        """Wait until a snake could spawn. In a small field, a long one may have to die first."""
        for _ in range(_TICKS_FOR_ROOM):
            if self.tracker.board.has_room():
                return
            yield from self.next_tick()
        raise ProbeMissedError("the field has no room for another snake")

    def admit(self, role: NodeRole) -> Steps[ScriptedClient]:
        """Join with a new client, and keep the others safe until the master has answered."""
        client = self.enter(role)
        yield Wait(self.tick / 5, lambda: client.phase is not JoinPhase.JOINING)
        deadline = self._scenario.now + JOIN_ATTEMPTS * JOIN_INTERVAL + self.tick
        while client.phase is JoinPhase.JOINING and self._scenario.now < deadline:
            yield from self.next_tick()
        return client

    def leave(self) -> None:
        for client in self.clients:
            client.begin_leave(self._scenario.now)

    def plan(self) -> Navigator:
        """Begin to plan the move that a Steer sent now would decide."""
        board = self.tracker.board
        if self.turns_late:
            board = deepcopy(board)
            for id in self._next_moves.keys() & board.snakes.keys():
                board.snakes[id].steer(self._next_moves[id].direction)
            board.move()
        return Navigator(board, self.players, has_walls=self.has_walls)

    def next_tick(
        self, plan: Navigator | None = None, meanwhile: Steps[None] | None = None
    ) -> Steps[None]:
        """Steer, and wait until just after the next State, when a whole tick lies ahead."""
        moves = self._steer(plan or self.plan())
        if self.turns_late:
            moves, self._next_moves = self._next_moves, moves
        yield from self.await_tick(meanwhile)
        self.moves_made = {id: move for id, move in moves.items() if not self._strayed(id, move)}
        for client in self.clients:  # one that is never acknowledged would undo later ones
            client.channel.give_up("steer")

    def await_tick(self, meanwhile: Steps[None] | None = None) -> Steps[None]:
        ticks = self.tracker.ticks
        yield from meanwhile or no_steps()
        yield Wait(2 * self.tick + 1, lambda: self.tracker.ticks > ticks)
        if self.were_handed_the_game:
            raise ProbeMissedError("the master handed the game over")
        if self.tracker.ticks == ticks:
            raise ProbeMissedError("the States stopped coming")

    def pass_ticks(self, count: int) -> Steps[None]:
        for _ in range(count):
            yield from self.next_tick()

    def are_served(self) -> Steps[bool]:
        """Whether the game goes on, and the master still reads what it is sent."""
        is_ticking = self._scenario.now - self.tracker.last_tick_at < 2 * self.tick
        if is_ticking and (yield from self._get_an_answer()):
            return True
        # It may only have dropped our players, perhaps because we stalled.
        newcomer = yield from self.join(NORMAL if self.tracker.board.has_room() else VIEWER)
        ticks = self.tracker.ticks
        if newcomer.has_had_a_state:
            yield Wait(2 * self.tick + 1, lambda: self.tracker.ticks > ticks)
        return newcomer.was_refused or (newcomer.has_had_a_state and self.tracker.ticks > ticks)

    def _get_an_answer(self) -> Steps[bool]:
        asked_at, witnesses = self._scenario.now, [c for c in self.clients if c.is_in_game]
        if all(client.last_answer == -NEVER for client in self.clients):
            return self.clients[-1].was_admitted  # it may answer nothing but Joins

        def is_answered() -> bool:
            return any(client.last_answer > asked_at for client in witnesses)

        for client in witnesses:
            client.channel.send(GameMessage(ping={}), asked_at)
        yield Wait(self.tick / 5, is_answered)
        if not is_answered():  # some masters answer no Ping
            for id, client in self.players.items():
                client.steer(self.tracker.board.snakes[id].heading, self._scenario.now)
            yield Wait(self.tick + 0.5, is_answered)
        return is_answered()

    def _steer(self, plan: Navigator) -> dict[int, Move]:
        for id in plan.unplanned():
            plan.keep_apart(id)
        players, board, moves = self.players, plan.board, {}
        self.just_steered = {
            id for id, way in plan.moves.items() if way != board.snakes[id].heading
        }
        for id, direction in plan.moves.items():
            if id in self.just_steered:
                players[id].steer(direction, self._scenario.now)
            is_to_food = board.neighbour(plan.head(id), direction) in board.food
            moves[id] = Move(plan.head(id), direction, is_to_food)
        return moves

    def _strayed(self, id: int, move: Move) -> bool:
        board = self.tracker.board
        elsewhere = {board.neighbour(move.start, way) for way in STEPS if way != move.direction}
        return id in board.snakes and board.snakes[id].cells[0] in elsewhere

    def _on_state(self, state: GameState, now: float) -> None:
        if self.tracker.update(state, now):
            for client in self.clients:
                client.note_players(state)
