"""Two planted Snake faults in one game, and whether one left the other an occasion to show."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

from netkit.core.node import NEVER
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, NORMAL, VIEWER
from tests.support.judging import HOST, messages_of
from tests.support.planted import DEATH, HEIR, PLANTED, PLAYER, WATCHER, seeded_game

PAIRS = [
    (one, other)
    for one, other in combinations(PLANTED, 2)
    if PLANTED[one].finding != PLANTED[other].finding
]


def had_an_occasion(name, names, log, seed):
    """Whether the game got to where a fault could show, and would differ without it."""
    if not OCCASIONS.get(name, lambda traffic: True)(_Traffic(log)):
        return False
    others = [replace(PLANTED[n], since=NEVER) if n == name else PLANTED[n] for n in names]
    return seeded_game(others, [seed])[0] != log


class _Traffic:
    def __init__(self, log):
        self._sent = list(zip(log, messages_of(log), strict=True))

    def states(self, src, dst=None, since=0):
        return [
            message.proto.state.state
            for sent, message in self._sent
            if message.type == "state" and sent.src == src and dst in (None, sent.dst)
            if sent.time > since
        ]

    def last_role(self, player):
        """A player's role in the first master's last State, if it got that."""
        return _role(player, self.states(HOST, player, DEATH - 0.5)[-1:])

    def is_written_to(self, node, since):
        return any(sent.dst == node and sent.time > since for sent, _ in self._sent)

    def most_copies_of_a_state(self):
        copies = Counter((s.dst, s.payload) for s, m in self._sent if m.type == "state")
        return max(copies.values())


def _role(player, states):
    listed = (p for state in states for p in state.players.players)
    return next((p.role for p in listed if p.name == player.host), VIEWER)


def _has_a_deputy_to_turn_to(traffic):
    return (traffic.last_role(PLAYER), traffic.last_role(HEIR)) == (NORMAL, DEPUTY)


def _lists_a_deputy(traffic):
    return any(p.role == DEPUTY for s in traffic.states(HOST) for p in s.players.players)


# What must happen for a fault to break its rule, if it alters the traffic even when it does not.
OCCASIONS = {
    # Only States to the viewer are lost.
    "ACK-4": lambda traffic: traffic.states(HOST, WATCHER),
    "ACK-5": lambda traffic: traffic.most_copies_of_a_state() > 3,
    "ACK-5 to one peer": lambda traffic: traffic.most_copies_of_a_state() > 3,
    "ROLE-4": _lists_a_deputy,
    "FAIL-1 stays": _has_a_deputy_to_turn_to,
    "FAIL-4 forgets": _has_a_deputy_to_turn_to,
    "FAIL-3 never takes over": lambda traffic: traffic.last_role(HEIR) == DEPUTY,
    # A node that nobody writes to, or that has no players, may just as well have been closed.
    "FAIL-3 falls silent": lambda traffic: (
        traffic.last_role(HEIR) == DEPUTY and traffic.is_written_to(HEIR, DEATH + 1.5)
    ),
    "FAIL-5 never announces": lambda traffic: traffic.states(HEIR, since=DEATH + 3),
    "FAIL-3 tells nobody": lambda traffic: _role(PLAYER, traffic.states(HEIR)[:1]) != VIEWER,
}
