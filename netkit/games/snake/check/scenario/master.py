"""Probing a live master, so that its traffic shows whether it keeps the rules."""

from collections.abc import Callable, Sequence
from itertools import combinations

from netkit.conformance.scenario import Scenario
from netkit.core.session import Peer
from netkit.core.steps import Steps, Wait
from netkit.errors import NegativeAnswerError
from netkit.games.snake.bot import choose_direction
from netkit.games.snake.check.scenario.scripted import (
    ScriptedClient,
    colliding,
    is_across_an_edge,
    towards_the_nearest_edge,
)
from netkit.games.snake.client.member import JOIN_ATTEMPTS, JoinPhase, chosen_game, join_message
from netkit.games.snake.codec.constants import GROUP, tick_of
from netkit.games.snake.codec.schema.modern_pb2 import (
    DEPUTY,
    MASTER,
    NORMAL,
    VIEWER,
    GameMessage,
    NodeRole,
)
from netkit.games.snake.model import OPPOSITE, STEPS
from netkit.games.snake.settings import SnakeClientSettings
from netkit.message import Endpoint

_LAST_PINGS = 6
_MAX_CROWD = 70
_MAX_EXTRA_PLAYERS = 4
_MALFORMED = (
    b"",
    b"\xff" * 8,
    b"\x08\x01",
    b"\x08\x01\x1a\x00",
    b"\x08\x01\x1a\x02\x08\x00",
    b"\x08\x01\x3a\x7f",
)


class MasterScenario(Scenario):
    """Probes a live master with scripted clients. `_player` has a snake, and `_viewer` none."""

    _player: ScriptedClient
    _viewer: ScriptedClient

    def __init__(self, peer: Peer, *, intrusive: bool) -> None:
        super().__init__()
        self._intrusive = intrusive
        master, game = peer.endpoint, chosen_game(peer)
        if game is None:
            raise NegativeAnswerError(
                f"heard no announcement from {master}, and the checks need its config"
            )
        self.subject, self._master, self._game = master, master, game
        self._tick = tick_of(game.details["state_delay_ms"])
        self._clients: list[ScriptedClient] = []

    def steps(self) -> Steps[None]:
        probes: list[tuple[str, Callable[[], Steps[None]]]] = [
            ("steering", self._steering),
            ("repeated messages", self._repeats),
            ("pings and withheld Acks", self._withheld_acks),
            ("eating", self._eating),
            ("crossing an edge", self._edge),
            ("a silent deputy", self._silence),
            ("leaving", self._leaving),
            ("collisions", self._collisions),
            ("a resent Join", self._resent_join),
        ]
        if self._intrusive:
            probes += [
                ("a Join for a forbidden role", self._bad_join),
                ("a full field", self._full_field),
                ("Discover", self._discover),
                ("malformed packets", self._malformed),
            ]
        try:
            self.begin("joining")
            self._player = yield from self._join(NORMAL)
            if self._player.refusal is not None and self.was_held_up:
                self._player = yield from self._join(NORMAL)
            if self._player.refusal is not None:
                self.failure = self._player.refusal
                return
            self._viewer = yield from self._join(VIEWER)
            yield from self._ticks(2)
            for name, probe in probes:
                self.begin(name)
                yield from probe()
                if not (yield from self._is_still_answering(name)):
                    return
            self.conclude(None)
        finally:
            for client in self._clients:
                client.begin_leave(self.now)

    def _steering(self) -> Steps[None]:
        # By places in (straight on, one side, the other side, backwards), and by number.
        for turns in ([1], [3], [1, 2], [2, 1], [1, 3], [(2, 1), (1, 0)], [(1, 1), (2, 0)]):
            player = yield from self._living_player()
            strategy, player.strategy = player.strategy, None
            yield from self._ticks(1)
            if (snake := player.snake) is not None:
                ahead, back = snake.heading, OPPOSITE[snake.heading]
                ways = [ahead, *(way for way in STEPS if way not in (ahead, back)), back]
                numbers = [next(player.numbers) for _ in turns]
                for index, turn in enumerate(turns):
                    place, rank = turn if isinstance(turn, tuple) else (turn, index)
                    player.steer(ways[place], self.now, numbers[rank])
            yield from self._ticks(2)
            player.strategy = strategy

    def _repeats(self) -> Steps[None]:
        """Turn one way, turn back, then send the first Steer again."""
        player = yield from self._living_player()
        strategy, player.strategy = player.strategy, None
        yield from self._ticks(1)
        if (snake := player.snake) is not None:
            side = next(way for way in STEPS if way not in (snake.heading, OPPOSITE[snake.heading]))
            number = player.steer(side, self.now)
            yield from self._ticks(1)
            player.steer(snake.heading, self.now)
            yield from self._ticks(2)
            again = GameMessage(msg_seq=number, steer={"direction": side})
            again.MergeFrom(
                GameMessage(sender_id=player.channel.own_id, receiver_id=player.channel.peer_id)
            )
            for _ in range(6):
                player.send(again.SerializeToString(), self._master)
                yield Wait(self._tick / 12)
            yield from self._ticks(1)
        player.strategy = strategy

    def _withheld_acks(self) -> Steps[None]:
        client = self._viewer if self._viewer.phase is JoinPhase.PLAYING else self._player
        for _ in range(10):
            client.channel.send(GameMessage(ping={}), self.now)
            yield Wait(self._tick / 20)
        client.withholds_acks = True
        yield Wait(4 * self._tick)
        client.withholds_acks = False

    def _eating(self) -> Steps[None]:
        player = yield from self._living_player()
        yield from self._ticks(14, until=lambda: player.score)

    def _edge(self) -> Steps[None]:
        player = yield from self._living_player()
        strategy, player.strategy = player.strategy, towards_the_nearest_edge
        yield from self._ticks(
            12, until=lambda: not player.snake or is_across_an_edge(player.snake)
        )
        player.strategy = strategy

    def _silence(self) -> Steps[None]:
        yield from self._living_player()
        other = yield from self._join(NORMAL)
        deputies = {p.id for p in other.state.players.players if p.role == DEPUTY}
        leaver = other if other.channel.own_id in deputies else self._player
        self._player = self._player if leaver is other else other
        leaver.is_mute = True
        yield from self._ticks(5)

    def _leaving(self) -> Steps[None]:
        leaver = yield from self._join(NORMAL)
        if leaver.phase is JoinPhase.PLAYING:
            yield from self._ticks(1)
            leaver.say_goodbye(self.now)
            yield from self._ticks(4)
            leaver.begin_leave(self.now)

    def _collisions(self) -> Steps[None]:
        crowd = [(yield from self._living_player())]
        for is_head_on in (False, True):
            for _ in range(_MAX_EXTRA_PLAYERS):
                if sum(bool(p.snake) for p in crowd) >= 3 and _closest_pair(crowd, is_head_on):
                    break
                crowd.append((yield from self._join(NORMAL)))
            if pair := _closest_pair(crowd, is_head_on):
                yield from self._collide(*pair)
        for each in crowd[1:]:
            each.begin_leave(self.now)

    def _collide(self, attacker: ScriptedClient, victim: ScriptedClient) -> Steps[None]:
        attacker.strategy = victim.strategy = colliding(
            attacker.channel.own_id, victim.channel.own_id
        )
        yield from self._ticks(14, until=lambda: not (attacker.snake and victim.snake))
        attacker.strategy = victim.strategy = choose_direction
        yield from self._ticks(1)

    def _resent_join(self) -> Steps[None]:
        player = yield from self._living_player()
        player.send(player.join_request.SerializeToString(), self._master)
        yield from self._ticks(3)

    def _bad_join(self) -> Steps[None]:
        yield from self._join(MASTER)

    def _full_field(self) -> Steps[None]:
        """Fill the field with players. They join in waves, since snakes that move leave gaps."""
        crowd: list[ScriptedClient] = []
        while len(crowd) < _MAX_CROWD and not any(each.refusal for each in crowd):
            yield from self._ticks(1)
            crowd += [self._enter(NORMAL) for _ in range(_MAX_CROWD // 2)]
            for each in crowd:
                each.strategy = None  # steering so many would make us late with everything else
            yield Wait(self._tick / 2)
        yield from self._ticks(1)
        for each in crowd:
            each.begin_leave(self.now)

    def _discover(self) -> Steps[None]:
        discover = GameMessage(msg_seq=1, sender_id=0, discover={}).SerializeToString()
        outsider = self._outsider()
        for to in (self._master, GROUP):
            outsider.send(discover, to)
            yield Wait(1.4)

    def _malformed(self) -> Steps[None]:
        outsider = self._outsider()
        for payload in _MALFORMED:
            outsider.send(payload, self._master)
        yield from self._ticks(2)

    def _is_still_answering(self, probe: str) -> Steps[bool]:
        since = self.now + self._tick / 5
        yield Wait(self._tick, lambda: self._has_heard(since))
        if any(client.was_handed_the_game for client in self._clients):
            self.report(
                "warning", f"the master handed the game over during '{probe}', so the check ends"
            )
            return False
        if self._has_heard(since) or (yield from self._answers_an_outsider()):
            return True
        self.conclude(probe)
        return False

    def _has_heard(self, since: float) -> bool:
        return any(client.channel.last_heard > since for client in self._clients)

    def _answers_an_outsider(self) -> Steps[bool]:
        """A master that has only dropped its players, perhaps because we stalled, is alive."""
        outsider = self._outsider()
        for number in range(_LAST_PINGS):
            outsider.send(GameMessage(msg_seq=number, ping={}).SerializeToString(), self._master)
            yield Wait(0.5, lambda: outsider.has_been_answered)
        return outsider.has_been_answered

    def _outsider(self) -> ScriptedClient:
        outsider = ScriptedClient(Peer(self._master, self._master), self._game)
        self.add_node(lambda _: outsider)
        return outsider

    def _enter(self, role: NodeRole) -> ScriptedClient:
        def make(local: Endpoint) -> ScriptedClient:
            self._clients.append(ScriptedClient(Peer(self._master, local), self._game))
            return self._clients[-1]

        self.add_node(make)
        request = join_message(SnakeClientSettings(f"netkit {len(self._clients)}"), self._game)
        request.join.requested_role = role
        self._clients[-1].begin_join(request, self.now)
        return self._clients[-1]

    def _join(self, role: NodeRole) -> Steps[ScriptedClient]:
        """Join with a new client, unless the field is full: some masters hang on such a Join."""
        latest = max(self._clients, key=lambda each: each.state.state_order, default=None)
        if role == NORMAL and latest is not None and not latest.board.has_room():
            return ScriptedClient(Peer(self._master, self._master), self._game)
        client = self._enter(role)
        yield Wait(
            JOIN_ATTEMPTS + 2 * self._tick + 1,
            lambda: client.ticks_seen or client.phase is JoinPhase.OUTSIDE,
        )
        return client

    def _ticks(self, count: int, until: Callable[[], object] = lambda: False) -> Steps[None]:
        """Wait some ticks, until just after a State, when the whole of the next tick lies ahead."""
        clock = (
            self._player
            if self._player.phase is JoinPhase.PLAYING and not self._player.is_mute
            else self._viewer
        )
        goal = clock.ticks_seen + count
        yield Wait((count + 1) * self._tick, lambda: clock.ticks_seen >= goal or until())

    def _living_player(self) -> Steps[ScriptedClient]:
        if self._player.snake is None:
            self._player.begin_leave(self.now)
            self._player = yield from self._join(NORMAL)
        return self._player


def _closest_pair(
    clients: Sequence[ScriptedClient], is_head_on: bool
) -> tuple[ScriptedClient, ScriptedClient] | None:
    """Heads can meet only from an even distance, and one can hit a neck only from an odd one."""
    board = max(clients, key=lambda each: each.state.state_order).board
    heads = {
        each: board.snakes[id].cells[0]
        for each in clients
        if each.snake and (id := each.channel.own_id) is not None and id in board.snakes
    }
    gaps = {(a, b): board.distance(heads[a], heads[b]) for a, b in combinations(heads, 2)}
    fitting = (pair for pair, gap in gaps.items() if gap % 2 != is_head_on)
    return min(fitting, key=gaps.__getitem__, default=None)
