"""Snake traffic that breaks exactly one rule: ticks drawn by hand, and a clean game rewritten."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cache
from itertools import count

from netkit.core.session import Peer
from netkit.games.snake.client.member import SnakeSpectator
from netkit.games.snake.codec.announcements import announcement, own_game
from netkit.games.snake.codec.constants import GROUP
from netkit.games.snake.codec.schema.modern_pb2 import MASTER, NORMAL, GameMessage, GamePlayer
from netkit.games.snake.codec.states import state_of
from netkit.games.snake.model import STEPS, SnakeBody, World
from netkit.message import Endpoint
from tests.support.judging import GAME, HOST, SNAKE
from tests.support.simulation import Network, Sent
from tests.support.snake import encode, parse

SUCCESSOR, SECOND, THIRD, WATCHER, OUTSIDER = (Endpoint(f"10.0.0.{n}:5000") for n in range(2, 7))
DEATH = 10.1
"""When the first master of `clean_game` is killed."""


@cache
def clean_game():
    """Three players and a viewer join, an outsider asks who is there, and the master is killed."""
    network, settings = Network(), replace(GAME, width=40, height=30)
    network.add(HOST, SNAKE.service(settings).server)
    for address in (SUCCESSOR, SECOND, THIRD):
        network.run(0.7)
        network.add(address, SNAKE.guest(replace(settings, name=address.host), None))
    network.run(1.1)
    network.add(WATCHER, SnakeSpectator(Peer(HOST, WATCHER, [own_game(settings)])))
    for to in (HOST, GROUP):
        network.run(1.5)
        network.inject(OUTSIDER, to, encode("discover"))
    network.run(DEATH - network.now)
    del network.nodes[HOST], network.nodes[WATCHER]
    network.run(0.15)
    network.nodes[SECOND]._role.channel.send(GameMessage(steer={"direction": "UP"}), network.now)
    network.run(6)
    return tuple(network.log)


@dataclass
class Datagram:
    time: float
    src: Endpoint
    dst: Endpoint
    message: GameMessage

    def is_a(self, kind, src=None, dst=None):
        return self.message.HasField(kind) and src in (None, self.src) and dst in (None, self.dst)

    def withheld(self):
        """A Ping in its place. A gap in the numbers would say that the capture had missed it."""
        self.message.ping.SetInParent()
        return [self]

    @property
    def state(self):
        return self.message.state.state

    @property
    def players(self):
        """By id, in a State or an announcement."""
        if self.is_a("announcement"):
            return {p.id: p for p in self.message.announcement.games[0].players.players}
        return {p.id: p for p in self.state.players.players}


def rewritten(log, change):
    """`change` alters a Datagram in place, or returns a list of those to put in its place."""
    result = []
    for sent in log:
        datagram = Datagram(sent.time, sent.src, sent.dst, parse(sent.payload))
        outcome = change(datagram)
        for each in [datagram] if outcome is None else outcome:
            result.append(Sent(each.time, each.src, each.dst, each.message.SerializeToString()))
    return sorted(result, key=lambda sent: sent.time)


def drawn(*pictures, food_static=0):
    """A master's traffic, with a State for each picture of the top left of a 10 x 10 field.

    Rows are separated by spaces. `A` is the head of snake 1 and `a` its body, which must not touch
    itself; `B` and `C` likewise; `Z` is a zombie; `*` is food. A picture may be a pair, with a
    function that then alters the State.
    """
    settings = replace(GAME, width=10, height=10, food=food_static)
    numbers, log = count(1), []
    for order, each in enumerate(pictures, 1):
        picture, alter = each if isinstance(each, tuple) else (each, lambda state: None)
        board = _board(picture)
        players = [GamePlayer(name="host", id=9, role=MASTER, score=0)] + [
            GamePlayer(name="p", id=id, role=NORMAL, score=0, ip_address="10.0.1.1", port=id)
            for id, snake in board.snakes.items()
            if not snake.is_zombie
        ]
        state = state_of(board, order, players)
        alter(state)
        if not log:
            log.append(Sent(0, HOST, GROUP, announcement(0, settings, players, can_join=True)))
        log.append(Sent(order / 2, HOST, SUCCESSOR, encode("state", next(numbers), state=state)))
    return log


def _board(picture):
    marks = {(x, y): c for y, row in enumerate(picture.split()) for x, c in enumerate(row)}
    larder = {(x, 7) for x in range(4)}  # so that nobody is short of food
    board = World(10, 10, food={cell for cell, mark in marks.items() if mark == "*"} | larder)
    for head, mark in marks.items():
        if mark.isupper():
            cells = deque([head])
            for cell in iter(lambda: _next_cell(board, marks, cells), None):  # noqa: B023
                cells.append(cell)
            heading = next(way for way in STEPS if board.neighbour(cells[1], way) == head)
            board.snakes["ABCZ".index(mark) + 1] = SnakeBody(cells, heading, is_zombie=mark == "Z")
    return board


def _next_cell(board, marks, cells):
    around = (board.neighbour(cells[-1], way) for way in STEPS)
    body = marks[cells[0]].lower()
    return next((cell for cell in around if marks.get(cell) == body and cell not in cells), None)
