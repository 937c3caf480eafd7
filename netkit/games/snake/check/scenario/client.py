"""Hosting a game for a program to join, then taking its masters away one after another."""

from dataclasses import replace

from netkit.conformance.scenario import Scenario
from netkit.core.node import NEVER, Event, Node, Send
from netkit.core.settings import Seconds
from netkit.core.steps import Steps, Wait
from netkit.games.snake.check.scenario.visitors import LONGEST_DELAY
from netkit.games.snake.codec.announcements import own_game
from netkit.games.snake.codec.schema.modern_pb2 import (
    DEPUTY,
    HUMAN,
    NORMAL,
    ROBOT,
    GameState,
    NodeRole,
    PlayerType,
)
from netkit.games.snake.codec.states import listed_endpoint
from netkit.games.snake.decoder import read
from netkit.games.snake.server.guest import SnakeGuest
from netkit.games.snake.server.master import Master
from netkit.games.snake.settings import SnakeServerSettings
from netkit.message import Endpoint

_GAME = SnakeServerSettings(name="netkit check", width=60, height=40, food=20, tick=Seconds(0.5))
_TICKS_IN_EACH_ROLE = 10
_TICKS_TO_STEER = 30


class _KillableNode(Node):
    """A node that can be silenced at once, and that knows its players when it is a master."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._node = node
        self.is_dead = self.is_hidden = False
        self.dies_at_steer_from: Endpoint | None = None
        self.joiners: list[Endpoint] = []
        self.state = GameState()
        """The latest State that it sent."""

    def role_of(self, endpoint: Endpoint) -> NodeRole | None:
        players = self.state.players.players
        return next((each.role for each in players if listed_endpoint(each) == endpoint), None)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        if source == self.dies_at_steer_from and (message := read(payload)):
            self.is_dead |= message.HasField("steer")
        if not self.is_dead:
            self._node.receive(payload, source, now)
            self._collect()

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        if not (self.is_dead or self.is_hidden):
            self._node.overhear(payload, source, now)
            self._collect()

    def advance(self, now: float) -> float:
        deadline = NEVER if self.is_dead or self._node.finished else self._node.advance(now)
        self._collect()
        return deadline

    def _collect(self) -> None:
        for action in self._node.take_actions():
            if isinstance(action, Send) and not (self.is_hidden and action.to.is_group):
                self.send(action.payload, action.to)
                if (message := read(action.payload)) and message.HasField("state"):
                    self.state = message.state.state
            elif isinstance(action, Event) and action.kind == "join":
                self.joiners.append(action.details["src"])


class ClientScenario(Scenario):
    def __init__(self, timeout: float) -> None:
        super().__init__()
        self._timeout, self.longest_delay = timeout, LONGEST_DELAY * _GAME.tick

    def steps(self) -> Steps[None]:
        first_master = _KillableNode(Master(_GAME))
        first_master.is_hidden = True  # or a program that is listening would join before the deputy
        address = self.add_node(lambda _: first_master)
        deputy, deputy_address = self._add_player("netkit deputy", HUMAN, address)
        yield Wait(2, lambda: first_master.joiners)
        first_master.is_hidden = False
        self.report("ready", address, target=address)
        yield Wait(self._timeout, lambda: set(first_master.joiners) - {deputy_address})
        subject = next((each for each in first_master.joiners if each != deputy_address), None)
        if subject is None:
            self.failure = f'nothing joined "{_GAME.name}" in {self._timeout:g} s'
            return

        self.subject = subject
        self.begin(f"{subject} as a NORMAL player; steer a little now")
        self._add_player("netkit robot", ROBOT, address)
        yield Wait(_TICKS_IN_EACH_ROLE * _GAME.tick)
        yield from self._lose_the_first(first_master, subject)
        yield Wait(_TICKS_IN_EACH_ROLE * _GAME.tick)
        yield from self._lose_the_second(deputy, subject)

    def _lose_the_first(self, master: _KillableNode, subject: Endpoint) -> Steps[None]:
        """The master dies as a Steer comes, so that the player has one to resend."""
        self.begin("steer once more: the master goes silent then, and it should turn to the deputy")
        master.dies_at_steer_from = subject
        yield Wait(
            _TICKS_TO_STEER * _GAME.tick,
            lambda: master.is_dead or master.role_of(subject) != NORMAL,
        )
        if master.role_of(subject) != NORMAL:
            self.fall_short("It was not a NORMAL player when the first master went silent.")
        elif not master.is_dead:
            self.fall_short("It did not steer, so it had no Steer to resend to the new master.")
        master.is_dead = True

    def _lose_the_second(self, master: _KillableNode, subject: Endpoint) -> Steps[None]:
        if master.role_of(subject) != DEPUTY:
            self.fall_short(
                "It could not be made DEPUTY, so it had no game to take over:"
                " it did not follow the new master, or had no snake."
            )
            return
        self.begin("the second master goes silent; it should take over")
        # In the middle of a tick, no State is on its way.
        order = master.state.state_order
        yield Wait(_GAME.tick, lambda: master.state.state_order > order)
        yield Wait(_GAME.tick / 2)
        master.is_dead = True
        yield Wait(2 * _TICKS_IN_EACH_ROLE * _GAME.tick)

    def _add_player(
        self, name: str, kind: PlayerType, master: Endpoint
    ) -> tuple[_KillableNode, Endpoint]:
        guest = SnakeGuest(replace(_GAME, name=name), master, kind)
        guest.begin(own_game(_GAME), master)
        player = _KillableNode(guest)
        return player, self.add_node(lambda _: player)
