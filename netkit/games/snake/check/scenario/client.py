"""Hosting a game for a program to join, then taking its masters away one after another."""

from dataclasses import replace

from netkit.conformance.scenario import Scenario
from netkit.core.node import NEVER, Event, Node, Send
from netkit.core.settings import Seconds
from netkit.core.steps import Steps, Wait
from netkit.games.snake.codec.announcements import own_game
from netkit.games.snake.codec.schema.modern_pb2 import HUMAN, ROBOT, PlayerType
from netkit.games.snake.server.guest import SnakeGuest
from netkit.games.snake.server.master import Master
from netkit.games.snake.settings import SnakeServerSettings
from netkit.message import Endpoint

_GAME = SnakeServerSettings(name="netkit check", width=60, height=40, food=5, tick=Seconds(0.5))
_TICKS_IN_EACH_ROLE = 10


class _KillableNode(Node):
    """A node that can be silenced at once, and that lists who has joined it."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._node = node
        self.is_dead = False
        self.joiners: list[Endpoint] = []

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        if not self.is_dead:
            self._node.receive(payload, source, now)
            self._collect()

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        if not self.is_dead:
            self._node.overhear(payload, source, now)
            self._collect()

    def advance(self, now: float) -> float:
        deadline = NEVER if self.is_dead or self._node.finished else self._node.advance(now)
        self._collect()
        return deadline

    def _collect(self) -> None:
        for action in self._node.take_actions():
            if isinstance(action, Send):
                self.send(action.payload, action.to)
            elif isinstance(action, Event) and action.kind == "join":
                self.joiners.append(action.details["src"])


class ClientScenario(Scenario):
    def __init__(self, timeout: float) -> None:
        super().__init__()
        self._timeout = timeout

    def steps(self) -> Steps[None]:
        first_master = _KillableNode(Master(_GAME))
        address = self.add_node(lambda _: first_master)
        deputy, deputy_address = self._add_player("netkit deputy", HUMAN, address)
        yield Wait(2, lambda: first_master.joiners)
        self.report("ready", address, target=address)
        yield Wait(self._timeout, lambda: set(first_master.joiners) - {deputy_address})
        self.subject = next((each for each in first_master.joiners if each != deputy_address), None)
        if self.subject is None:
            self.failure = f'nothing joined "{_GAME.name}" in {self._timeout:g} s'
            return

        self.begin(f"{self.subject} as a NORMAL player; steer a little now")
        self._add_player("netkit robot", ROBOT, address)
        yield Wait(_TICKS_IN_EACH_ROLE * _GAME.tick)
        self.begin("the master goes silent; it should follow the deputy, and be made DEPUTY")
        first_master.is_dead = True
        yield Wait(_TICKS_IN_EACH_ROLE * _GAME.tick)
        self.begin("the second master goes silent; it should take over")
        deputy.is_dead = True
        yield Wait(2 * _TICKS_IN_EACH_ROLE * _GAME.tick)

    def _add_player(
        self, name: str, kind: PlayerType, master: Endpoint
    ) -> tuple[_KillableNode, Endpoint]:
        guest = SnakeGuest(replace(_GAME, name=name), master, kind)
        guest.begin(own_game(_GAME), master)
        player = _KillableNode(guest)
        return player, self.add_node(lambda _: player)
