"""Snake messages for tests, and a master with the faults of real programs."""

import itertools
from dataclasses import dataclass

from netkit.core.node import Node
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.message import Endpoint

OPPOSITE = {1: 2, 2: 1, 3: 4, 4: 3}
STEPS = {1: (0, -1), 2: (0, 1), 3: (-1, 0), 4: (1, 0)}


def encode(kind, number=1, sender_id=None, receiver_id=None, **body):
    message = GameMessage(
        msg_seq=number, sender_id=sender_id, receiver_id=receiver_id, **{kind: body}
    )
    return message.SerializeToString()


def join(number=1, name="ann", role="NORMAL", **more):
    return encode("join", number, player_name=name, game_name="g", requested_role=role, **more)


def announcement(name="g", players=(("host", "MASTER"),), tick_ms=1000, **more):
    listed = [{"name": n, "id": i, "role": role, "score": 0} for i, (n, role) in enumerate(players)]
    game = {
        "game_name": name,
        "players": {"players": listed},
        "config": {"state_delay_ms": tick_ms},
    }
    return encode("announcement", games=[game | more])


def parse(payload):
    return GameMessage.FromString(payload)


def kind_of(payload):
    return parse(payload).WhichOneof("Type")


@dataclass(frozen=True)
class Quirks:
    group: str = "239.192.0.4:9192"
    master_id: int = 1
    first_number: int = 1
    reuses_numbers: bool = False
    echoes_pings: bool = False
    sends_states_to_pingers: bool = False
    omits_id_from_join_ack: bool = False
    omits_sender_id: bool = False
    appoints_before_ack: bool = False
    join_delay: float = 0.0
    ignores_steers: bool = False
    never_acks_steers: bool = False
    obeys_reversals: bool = False


QUIRKS = {
    "appoints first, reuses numbers": Quirks(appoints_before_ack=True, reuses_numbers=True),
    "echoes pings, wrong group": Quirks(echoes_pings=True, group="224.0.0.1:9192"),
    "id 0, states to pingers": Quirks(
        master_id=0, sends_states_to_pingers=True, omits_sender_id=True
    ),
    "epoch numbers, slow to admit": Quirks(first_number=1_798_687_712_321, join_delay=0.4),
    "assigns no id": Quirks(omits_id_from_join_ack=True, appoints_before_ack=True),
}


class QuirkyMaster(Node):
    """Shares no logic with netkit's master. Whatever would harm a real program goes in `harm`."""

    TICK = 0.4

    def __init__(self, quirks):
        super().__init__()
        self.quirks = quirks
        self.harm = []
        self.players = {}
        self.left = []
        self._numbers = itertools.count(quirks.first_number, 0 if quirks.reuses_numbers else 1)
        self._joining = []
        self._pingers = set()
        self._order = 0
        self._next_tick = self._next_announcement = 0

    def receive(self, payload, source, now):
        message, player = parse(payload), self.players.get(source)
        kind = message.WhichOneof("Type")
        if kind == "discover":
            self.harm.append("a Discover")
        if message.HasField("sender_id") and (player is None or message.sender_id != player["id"]):
            self.harm.append(f"unknown id {message.sender_id}")
        if player:
            player["heard"] = now
        if kind == "join":
            if player or source in (entry[1] for entry in self._joining):
                self.harm.append("a second player from a resent Join")
            if message.join.game_name != "quirky":
                self.harm.append("the wrong game name")
            self._joining.append((now + self.quirks.join_delay, source, message))
        elif kind == "ping" and self.quirks.echoes_pings:
            self.send(encode("ping", message.msg_seq), source)
        elif kind != "ack" and not (kind == "steer" and self.quirks.never_acks_steers):
            self._ack(message, source, None)
        if kind == "ping" and self.quirks.sends_states_to_pingers and not player:
            self._pingers.add(source)
            self._send_state(source)
        if kind in ("steer", "role_change") and player:
            if not (message.HasField("sender_id") and message.HasField("receiver_id")):
                self.harm.append(f"a {kind} without both ids")
            elif message.receiver_id != self.quirks.master_id:
                self.harm.append("the wrong receiver_id")
            elif kind == "role_change":
                self.left.append(self.players.pop(source)["name"])
            elif not self.quirks.ignores_steers and (
                self.quirks.obeys_reversals
                or message.steer.direction != OPPOSITE[player["heading"]]
            ):
                player["turn"] = message.steer.direction

    def advance(self, now):
        while self._joining and self._joining[0][0] <= now:
            self._admit(*self._joining.pop(0)[1:], now)
        if now >= self._next_announcement:
            self._next_announcement = now + 1
            listed = {"players": [self._own_entry()]}
            config = {"state_delay_ms": int(self.TICK * 1000)}
            games = [{"game_name": "quirky", "players": listed, "config": config}]
            self.send(encode("announcement", 0, games=games), Endpoint(self.quirks.group))
        if now >= self._next_tick:
            self._next_tick, self._order = now + self.TICK, self._order + 2
            for player in self.players.values():
                player["heading"] = player["turn"]
                (x, y), (dx, dy) = player["head"], STEPS[player["turn"]]
                player["head"] = (x + dx) % 40, (y + dy) % 30
                if now - player["heard"] > 0.8 * self.TICK:
                    self.harm.append("silence")
            for address in (*self.players, *self._pingers):
                self._send_state(address)
        return min(self._next_tick, self._next_announcement, *(entry[0] for entry in self._joining))

    def _admit(self, source, message, now):
        player_id = 700_000 + len(self.players) + len(self.left)
        name = message.join.player_name
        self.players[source] = {
            "id": player_id,
            "name": name,
            "head": (38, 7 * len(self.players) % 30),
            "heading": 4,
            "turn": 4,
            "heard": now,
        }
        told_id = None if self.quirks.omits_id_from_join_ack else player_id
        if self.quirks.appoints_before_ack:
            # With the Join's own number, to catch a client that matches by number alone.
            self.send(
                encode("role_change", message.msg_seq, None, told_id, receiver_role="DEPUTY"),
                source,
            )
        self._ack(message, source, told_id)

    def _ack(self, message, to, receiver_id):
        sender_id = None if self.quirks.omits_sender_id else self.quirks.master_id
        self.send(encode("ack", message.msg_seq, sender_id, receiver_id), to)

    def _own_entry(self):
        own = {"name": "host", "id": self.quirks.master_id, "role": "MASTER", "score": 0}
        return own | {"ip_address": "/127.0.0.1", "port": 5000}

    def _send_state(self, to):
        players = self.players.values()
        earlier_visitor = {"name": "netkit", "id": 5, "role": "VIEWER", "score": 0}
        listed = [{"name": p["name"], "id": p["id"], "role": "NORMAL", "score": 0} for p in players]
        snakes = [
            {
                "player_id": p["id"],
                "points": [dict(zip("xy", p["head"], strict=True))],
                "state": "ALIVE",
                "head_direction": p["heading"],
            }
            for p in players
        ]
        everyone = {"players": [self._own_entry(), earlier_visitor, *listed]}
        state = {"state_order": self._order, "snakes": snakes, "players": everyone}
        self.send(encode("state", next(self._numbers), state=state), to)
