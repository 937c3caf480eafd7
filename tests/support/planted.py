"""A simulated Snake game in which a bit of everything happens, and faults to plant in its nodes."""

from dataclasses import dataclass, replace
from itertools import product
from random import Random
from typing import Any
from unittest.mock import patch

from netkit.core.node import Node
from netkit.core.session import Peer
from netkit.games.snake.bot import SnakeBot
from netkit.games.snake.client.member import SnakeSpectator
from netkit.games.snake.codec.announcements import own_game
from netkit.games.snake.codec.constants import GROUP
from netkit.games.snake.codec.revisions import MODERN
from netkit.games.snake.codec.schema.modern_pb2 import MASTER, NORMAL, VIEWER, GameMessage
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.model import OPPOSITE, STEPS
from netkit.games.snake.server.faults import FAULTS, FaultInjector, heed_only_once, withhold_the_ack
from netkit.message import Endpoint
from tests.support.judging import GAME, HOST, SNAKE, messages_of
from tests.support.simulation import Network
from tests.support.snake import encode

HEIR, PLAYER, LEAVER, SILENT, WATCHER, OUTSIDER = (
    Endpoint(f"10.0.0.{n}:5000") for n in range(2, 8)
)
RIVALS = Endpoint("10.0.0.8:5000"), Endpoint("10.0.0.9:5000")
SETTINGS = replace(GAME, width=30, height=24, food=12)
LATE, DEATH, END = 7.2, 18.1, 25
# A program decides what to say, and only then encodes it, numbers it and writes it out.
_LATER_STAGES = {"CFG-1": 1, "ENC-2": 1, "SEQ-1": 2, "SEQ-2": 3}
_LATER_STAGES |= dict.fromkeys(["WIRE-1", "WIRE-2", "WIRE-3"], 4)


@dataclass(frozen=True)
class Fault:
    rule: str
    culprit: Endpoint
    alterations: Any
    """By direction and message type, as in FAULTS."""
    since: float = 0
    peer: Endpoint | None = None

    @property
    def finding(self):
        return self.rule, self.culprit

    def planted_in(self, node, network):
        def limited(alter):
            def apply(packet):
                if network.now >= self.since and self.peer in (None, packet.peer):
                    alter(packet)

            return apply

        alterations = {key: limited(alter) for key, alter in self.alterations.items()}
        return FaultInjector(node, alterations, SETTINGS)


class _Rival(SnakeBot):
    """Makes for the other rival's head, and does not come back."""

    def on_state(self, state, now):
        board, own = board_of(state, 30, 24), self.channel.own_id
        ids = [p.id for p in state.players.players if "rival" in p.name and p.id in board.snakes]
        if own in ids and len(ids) == 2:
            heads = [board.snakes[id].cells[0] for id in ids]

            def gap(ways):
                first, second = map(board.neighbour, heads, ways)
                return 0 if first == heads[1] else board.distance(first, second)

            choices = ([w for w in STEPS if w != OPPOSITE[board.snakes[id].heading]] for id in ids)
            self.steer(min(product(*choices), key=gap)[ids.index(own)], now)


class _Fumbler(SnakeBot):
    """On every third tick it steers twice, and its second Steer overtakes its first."""

    def on_state(self, state, now):
        snake = board_of(state, 30, 24).snakes.get(self.channel.own_id)
        if snake is None or self.leave_number or state.state_order % 3:
            return
        one, other = (way for way in STEPS if way not in (snake.heading, OPPOSITE[snake.heading]))
        earlier = next(self.numbers)
        self.steer(one, now)
        self.steer(other, now, earlier)

    def leave_but_linger(self, now):
        self.leave_number = self.channel.send(GameMessage(role_change={"sender_role": VIEWER}), now)


def eventful_game(*faults, **conditions):
    """The log of a game in which players join, steer, collide, leave and fall silent.

    Then the master is killed. If a snake dies by chance and spoils that, it is played again.
    """
    return seeded_game(faults, **conditions)[0]


def seeded_game(faults, seeds=range(1, 7), **conditions):
    """That log, and the seed that gives the same one again."""
    for seed in seeds:
        network = Network(**conditions)
        with patch("netkit.games.snake.client.channel.randrange", Random(seed).randrange):
            if _play(network, faults, seed) or conditions:
                break
    return network.log, seed


def _play(network, faults, seed):
    game, nodes = own_game(SETTINGS), {}

    def are_alive(*ids):
        return nodes[HOST].board.snakes.keys() >= set(ids)

    def add(address, node):
        nodes[address] = node
        for fault in sorted(faults, key=lambda each: _LATER_STAGES.get(each.rule, 0)):
            if fault.culprit == address:
                node = fault.planted_in(node, network)
            elif fault.rule in _LENIENCE:
                node = _LENIENCE[fault.rule](node)
        network.add(address, node)

    def run_until(time):
        network.run(time - network.now)

    def bot(kind, name, address):
        add(address, kind(name, game, Peer(HOST, address)))

    def is_lost(sent):
        """For a while, a State reaches the viewer only when it is sent for the fourth time."""
        is_due = sent.dst == WATCHER and 7.4 < sent.time < 10.4 and sent.time % 0.5 < 0.12
        return is_due and len(sent.payload) > 50

    network.is_lost = is_lost
    add(HOST, SNAKE.service(replace(SETTINGS, seed=seed)).server)
    run_until(0.1)
    game = next((each for m in messages_of(network.log) for each in SNAKE.games(m)), game)
    for time, address in ((0.2, HEIR), (1.2, PLAYER)):
        run_until(time)
        add(address, SNAKE.guest(replace(SETTINGS, name=address.host), None))
        nodes[address].begin(game, HOST)
    run_until(1.7)
    bot(_Fumbler, "leaver", LEAVER)
    run_until(2.2)
    add(WATCHER, SnakeSpectator(Peer(HOST, WATCHER, [game])))
    for time, to in ((4.3, HOST), (5.8, GROUP), (8.3, HOST)):
        run_until(time)
        network.inject(OUTSIDER, to, encode("discover"))
    for address in RIVALS:
        bot(_Rival, f"rival {address.host}", address)
    run_until(9.2)
    bot(SnakeBot, "silent", SILENT)
    run_until(11.7)
    del network.nodes[SILENT]
    run_until(13.2)
    nodes[LEAVER].leave_but_linger(network.now)
    run_until(15.2)
    is_as_planned = are_alive(4, 8)
    run_until(16.2)
    for address in (LEAVER, *RIVALS):
        del network.nodes[address]
    run_until(DEATH)
    is_as_planned &= are_alive(2, 3)
    del network.nodes[HOST], network.nodes[WATCHER]
    run_until(DEATH + 0.15)
    if hasattr(player := nodes[PLAYER]._role, "steer"):
        player.steer("UP", network.now)
        with patch.object(player, "steer"):  # a newer Steer would stand in for that one
            run_until(DEATH + 2)
    run_until(END)
    return is_as_planned


def _on(direction, *kinds):
    return lambda alter: {(direction, kind): alter for kind in kinds}


def _answering(kind, alter):
    """Alter the Acks for one kind of message."""

    def note(packet):
        packet.memory[packet.peer, packet.message.msg_seq] = True

    def on_ack(packet):
        if packet.memory.pop((packet.peer, packet.message.msg_seq), False):
            alter(packet)

    return {("in", kind): note, ("out", "ack"): on_ack}


def _ignoring(kind):
    return {("in", kind): heed_only_once, ("out", "ack"): withhold_the_ack}


def _drop(packet):
    packet.is_dropped = True


@_on("out", "state")
def _withhold_states(packet):
    packet.withhold()


def _misnumber(packet):
    packet.message.msg_seq += 10**6


def _resending(copies):
    """Hear no Ack for a State, and send each so many times."""

    def on_state(packet):
        key = packet.peer, packet.message.msg_seq
        packet.memory[key] = packet.memory.get(key, 0) + 1
        packet.is_dropped = packet.memory[key] > copies

    return {("out", "state"): on_state}


@_on("out", "state")
def _write_cells(packet):
    for snake in packet.state.snakes:
        for earlier, point in zip(snake.points, snake.points[1:], strict=False):
            point.x, point.y = (earlier.x + point.x) % 30, (earlier.y + point.y) % 24


@_on("out", "state")
def _write_offsets_backwards(packet):
    for point in (point for snake in packet.state.snakes for point in snake.points[1:]):
        point.x, point.y = -point.x, -point.y


@_on("out", "state")
def _never_update_the_heading(packet):
    for snake in packet.state.snakes:
        snake.head_direction = packet.memory.setdefault(snake.player_id, snake.head_direction)


def _flip_y(packet):
    for snake in packet.state.snakes:
        for point in snake.points:
            point.y = -point.y
        snake.points[0].y %= 24
    for food in packet.state.foods:
        food.y = -food.y % 24


@_on("out", "state")
def _list_no_master(packet):
    for own in packet.players(MASTER):
        own.role = NORMAL


@_on("out", "state")
def _omit_zero_scores(packet):
    for player in packet.state.players.players:
        if not player.score:
            player.ClearField("score")


@_on("out", "state")
def _never_count_states(packet):
    packet.state.state_order = packet.memory.setdefault("order", packet.state.state_order)


def _counting_states_itself(node):
    def on_state(packet):
        field = packet.state.SerializePartialToString()
        packet.state.state_order = packet.memory.setdefault(field, len(packet.memory) + 1)

    return FaultInjector(node, {("in", "state"): on_state}, SETTINGS)


def _reading_leniently(node):
    """No score is a score of 0, and whatever else cannot be read is still a sign of life."""
    receive = node.receive

    def receive_leniently(payload, source, now):
        message = MODERN.codec.parse_leniently(payload) or GameMessage()
        for player in message.state.state.players.players:
            player.score = player.score
        is_whole = message.IsInitialized()
        receive(message.SerializeToString() if is_whole else encode("ack", -1), source, now)

    node.receive = receive_leniently
    return node


def _two_acks(packet):
    first = GameMessage(msg_seq=packet.message.msg_seq, ack={}, sender_id=1, receiver_id=0)
    packet.replies.append(first)


@_on("out", "ack")
def _omit_ids(packet):
    packet.message.ClearField("sender_id")
    packet.message.ClearField("receiver_id")


@_on("in", "ack")
def _acknowledge_acks(packet):
    if packet.message.msg_seq == -1:  # not a real one, but a lenient reader's sign of life
        return
    ids = {"sender_id": packet.message.receiver_id, "receiver_id": packet.message.sender_id}
    packet.replies.append(GameMessage(msg_seq=packet.message.msg_seq, ack={}, **ids))


@_on("out", "announcement")
def _announce_every_other_second(packet):
    packet.memory["count"] = packet.memory.get("count", 0) + packet.peer.is_group
    if packet.memory["count"] % 2 == 0:
        _stop_announcing["out", "announcement"](packet)


@_on("out", "announcement")
def _stop_announcing(packet):
    if packet.peer.is_group:
        packet.withhold()
        packet.peer = PLAYER


@_on("out", "role_change")
def _hide_the_takeover(packet):
    packet.message.role_change.ClearField("sender_role")


@_on("out", "state")
def _forget_the_scores(packet):
    for player in packet.state.players.players:
        player.score -= packet.memory.setdefault(player.id, player.score)


@_on("out", "steer")
def _forget_unconfirmed_steers(packet):
    if packet.memory.setdefault(packet.message.msg_seq, packet.peer) != packet.peer:
        packet.withhold()


class _Believer(Node):
    """Wraps a node, which goes on believing that a peer is there after that has fallen silent."""

    def __init__(self, node, peer):
        super().__init__()
        self._node, self._peer, self._heard_at = node, peer, None

    def receive(self, payload, source, now):
        self._heard_at = now if source == self._peer else self._heard_at
        if source == self._peer or self._peer != HOST:
            self._node.receive(payload, source, now)
        self.adopt(self._node)

    def overhear(self, payload, source, now):
        self._node.overhear(payload, source, now)
        self.adopt(self._node)

    def advance(self, now):
        if self._heard_at is not None and now > self._heard_at + 0.2:
            self.receive(encode("ack", -1), self._peer, now)
        deadline = self._node.advance(now)
        self.adopt(self._node)
        return deadline


class _NeverTimesOut(Fault):
    def planted_in(self, node, network):
        return _Believer(node, self.peer) if self.since < END else node


# How the other nodes put up with the faults that would make netkit's own give up on the game.
_LENIENCE = dict.fromkeys(["WIRE-1", "WIRE-2", "WIRE-3"], _reading_leniently)
_LENIENCE["STATE-2"] = _counting_states_itself

_ALL_OUT = ("ping", "ack", "steer", "state", "role_change", "announcement", "join")
_UNTESTED_HERE = {"JOIN-5", "LEAVE-1"}
_SERVED = {rule: Fault(rule, HOST, FAULTS[rule]) for rule in FAULTS.keys() - _UNTESTED_HERE}

PLANTED = dict(sorted(_SERVED.items())) | {
    "ACK-1 for States": Fault("ACK-1", PLAYER, _ignoring("state")),
    "ACK-1 for a goodbye": Fault("ACK-1", HOST, _ignoring("role_change")),
    "ACK-1 for one peer": Fault("ACK-1", HOST, _ignoring("steer"), peer=PLAYER),
    "ACK-2 for Steers": Fault("ACK-2", HOST, _answering("steer", _misnumber)),
    "ACK-2 for States": Fault("ACK-2", HEIR, _answering("state", _misnumber)),
    "ACK-3 for Acks": Fault("ACK-3", WATCHER, _acknowledge_acks),
    "ACK-4 once only": Fault("ACK-4", HOST, _resending(2)),
    "ACK-5 to one peer": Fault("ACK-5", HOST, FAULTS["ACK-5"], peer=WATCHER),
    "ID-1 in a player's Acks": Fault("ID-1", PLAYER, _omit_ids),
    "ID-2 to one peer": Fault("ID-2", HOST, FAULTS["ID-2"], peer=PLAYER),
    "ID-2 of a player": Fault("ID-2", HEIR, FAULTS["ID-2"]),
    "SEQ-2 of a player": Fault("SEQ-2", PLAYER, FAULTS["SEQ-2"]),
    "WIRE-2 zeros omitted": Fault("WIRE-2", HOST, _omit_zero_scores),
    "ANN-2 too slow": Fault("ANN-2", HOST, _announce_every_other_second),
    "ANN-2 stops": Fault("ANN-2", HOST, _stop_announcing, since=LATE),
    "JOIN-3 two Acks": Fault("JOIN-3", HOST, _answering("join", _two_acks)),
    "JOIN-6 no States": Fault("JOIN-6", HOST, _on("out", "state")(_drop), peer=WATCHER),
    "STATE-1 to one peer": Fault("STATE-1", HOST, _withhold_states, 15.49, PLAYER),
    "STATE-1 stops": Fault("STATE-1", HOST, _on("out", "state")(_drop), since=14.7),
    "STATE-2 never rises": Fault("STATE-2", HOST, _never_count_states),
    "ROLE-1 no MASTER": Fault("ROLE-1", HOST, _list_no_master),
    "ENC-2 wrapped cells": Fault("ENC-2", HOST, _write_cells),
    "ENC-2 backwards": Fault("ENC-2", HOST, _write_offsets_backwards),
    "ENC-4 stale": Fault("ENC-4", HOST, _never_update_the_heading),
    "MOVE-1 upside down": Fault("MOVE-1", HOST, _on("out", "state")(_flip_y)),
    "TIME-1 never drops": _NeverTimesOut("TIME-1", HOST, None, peer=SILENT),
    "FAIL-1 stays": _NeverTimesOut("FAIL-1", PLAYER, None, peer=HOST),
    "FAIL-3 never takes over": _NeverTimesOut("FAIL-3", HEIR, None, peer=HOST),
    "FAIL-3 falls silent": Fault("FAIL-3", HEIR, _on("out", *_ALL_OUT)(_drop), DEATH + 0.35),
    "FAIL-3 tells nobody": Fault("FAIL-3", HEIR, _hide_the_takeover),
    "FAIL-4 forgets": Fault("FAIL-4", PLAYER, _forget_unconfirmed_steers),
    "FAIL-5 never announces": Fault("FAIL-5", HEIR, _stop_announcing),
    "FAIL-5 forgets the scores": Fault("FAIL-5", HEIR, _forget_the_scores),
}

# These are settled early in the game, or would be another fault if they began in the middle of it.
_ONLY_FROM_THE_START = {"CFG-1", "FOOD-1", "JOIN-6", "JOIN-7", "PLR-4", "ROLE-3", "ROLE-4"}
_ONLY_FROM_THE_START |= {"MOVE-1 upside down"}
BEGUN_LATE = {
    f"{name}, late": replace(fault, since=LATE)
    for name, fault in PLANTED.items()
    if name not in _ONLY_FROM_THE_START and not fault.since
}
