"""Keeping puppets in a live master's game, and in step with its ticks."""

from collections.abc import Callable, Sequence

from netkit.conformance.scenario import Scenario
from netkit.core.discovery import Game
from netkit.core.session import Peer
from netkit.core.steps import Steps, Wait
from netkit.errors import NegativeAnswerError
from netkit.games.snake.check.scenario.scripted import ScriptedClient
from netkit.games.snake.client.member import JOIN_ATTEMPTS, Phase, chosen_game, join_message
from netkit.games.snake.codec.constants import TICK_LIMITS
from netkit.games.snake.codec.schema.modern_pb2 import NORMAL, GameMessage, NodeRole
from netkit.games.snake.settings import SnakeClientSettings
from netkit.message import Endpoint

_LAST_PINGS = 6


class SnakeScenario(Scenario):
    """`_player` has a snake, and `_witness` is a VIEWER."""

    _player: ScriptedClient
    _witness: ScriptedClient

    def __init__(self, master: Endpoint, games: Sequence[Game]) -> None:
        super().__init__()
        game = chosen_game(Peer(master, master, games))
        if game is None:
            raise NegativeAnswerError(
                f"heard no announcement from {master}, and the checks need its config"
            )
        self.subject, self._master, self._game = master, master, game
        self._tick: float = min(
            max(game.details["state_delay_ms"] / 1000, TICK_LIMITS[0]), TICK_LIMITS[1]
        )
        self._puppets: list[ScriptedClient] = []

    def _is_still_answering(self, probe: str) -> Steps[bool]:
        since = self.now + self._tick / 5
        yield Wait(self._tick, lambda: self._has_heard(since))
        if any(puppet.was_handed_the_game for puppet in self._puppets):
            self.report(
                "warning", f"the master handed the game over during '{probe}', so the trial ends"
            )
            return False
        if self._has_heard(since) or (yield from self._answers_a_stranger()):
            return True
        self.conclude(probe)
        return False

    def _has_heard(self, since: float) -> bool:
        return any(puppet.link.last_heard > since for puppet in self._puppets)

    def _answers_a_stranger(self) -> Steps[bool]:
        """A master that has only dropped its players, perhaps because we stalled, is alive."""
        stranger = self._stranger()
        for number in range(_LAST_PINGS):
            stranger.send(GameMessage(msg_seq=number, ping={}).SerializeToString(), self._master)
            yield Wait(0.5, lambda: stranger.has_been_answered)
        return stranger.has_been_answered

    def _stranger(self) -> ScriptedClient:
        stranger = ScriptedClient(Peer(self._master, self._master), self._game)
        self.add_node(lambda _: stranger)
        return stranger

    def _enter(self, role: NodeRole) -> ScriptedClient:
        def make(local: Endpoint) -> ScriptedClient:
            self._puppets.append(ScriptedClient(Peer(self._master, local), self._game))
            return self._puppets[-1]

        self.add_node(make)
        request = join_message(SnakeClientSettings(f"netkit {len(self._puppets)}"), self._game)
        request.join.requested_role = role
        self._puppets[-1].begin_join(request, self.now)
        return self._puppets[-1]

    def _join(self, role: NodeRole) -> Steps[ScriptedClient]:
        """Some masters hang on a Join to a full field, so then the puppet stays outside."""
        latest = max(self._puppets, key=lambda each: each.state.state_order, default=None)
        if role == NORMAL and latest is not None and not latest.board.has_room():
            return ScriptedClient(Peer(self._master, self._master), self._game)
        puppet = self._enter(role)
        yield Wait(
            JOIN_ATTEMPTS + 2 * self._tick + 1,
            lambda: puppet.ticks_seen or puppet.phase is Phase.OUTSIDE,
        )
        return puppet

    def _ticks(self, count: int, until: Callable[[], object] = lambda: False) -> Steps[None]:
        """Resumes just after a State, when the whole of the next tick lies ahead."""
        clock = (
            self._player
            if self._player.phase is Phase.PLAYING and not self._player.is_mute
            else self._witness
        )
        goal = clock.ticks_seen + count
        yield Wait((count + 1) * self._tick, lambda: clock.ticks_seen >= goal or until())

    def _living_player(self) -> Steps[ScriptedClient]:
        if self._player.snake is None:
            self._player.begin_leave(self.now)
            self._player = yield from self._join(NORMAL)
        return self._player
