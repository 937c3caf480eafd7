"""Probing a live master, so that its traffic shows whether it keeps the rules."""

from collections.abc import Callable
from functools import partial
from math import ceil

from netkit.conformance.judge import CheckOptions
from netkit.conformance.scenario import Scenario
from netkit.core.discovery import Game
from netkit.core.session import Peer
from netkit.core.steps import Steps, Wait
from netkit.errors import NegativeAnswerError
from netkit.games.snake.check.scenario.moves import LATE_IN_A_TICK, MoveProbes
from netkit.games.snake.check.scenario.scripted import ScriptedClient
from netkit.games.snake.check.scenario.steering import SteeringTrials
from netkit.games.snake.check.scenario.visitors import (
    LONGEST_DELAY,
    ProbeBlockedError,
    ProbeMissedError,
    Visitors,
)
from netkit.games.snake.client.member import chosen_game
from netkit.games.snake.codec.constants import ANNOUNCEMENT_PERIOD, GROUP
from netkit.games.snake.codec.revisions import MODERN
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, VIEWER, GameMessage
from netkit.games.snake.settings import parse_game_config

Probe = Callable[[], Steps[None]]

_PLAYERS = 6
"""Three die in collisions, one falls silent, one leaves and one stays."""
_MAX_CROWD = 70
_TRIES = 5
_REPEATS = 2
"""Of a probe that happened, but that the judge missed a part of."""
_TICKS_WITHOUT_ACKS = 4
_MALFORMED = (
    b"",
    b"\xff" * 8,
    b"\x08\x01",
    b"\x08\x01\x1a\x00",
    b"\x08\x01\x1a\x02\x08\x00",
    b"\x08\x01\x3a\x7f",
)


class MasterScenario(Scenario):
    """Runs the probes one after another, and asks after each whether the master still serves."""

    def __init__(self, peer: Peer, options: CheckOptions) -> None:
        super().__init__()
        master, game = peer.endpoint, chosen_game(peer) or _unheard_game(peer, options)
        self.subject, self._master, self._intrusive = master, master, options.intrusive
        self._visitors = Visitors(self, master, game)
        self._trials = SteeringTrials(self, self._visitors)
        self._moves = MoveProbes(self, self._visitors)
        self._tick = self._visitors.tick
        self.longest_delay = LONGEST_DELAY * self._tick

    def steps(self) -> Steps[None]:
        try:
            self.begin("joining")
            first = yield from self._visitors.join(NORMAL)
            if not first.was_admitted and self.was_held_up:
                first = yield from self._visitors.join(NORMAL)
            if first.was_admitted:
                yield from self._run(self._probes())
            elif self._master.port == GROUP.port and not first.was_refused:
                self.failure = f"{first.refusal}; if it plays on another port, give that"
            else:
                self.failure = first.refusal
        finally:
            self._visitors.leave()

    def _probes(self) -> dict[str, Probe]:
        """Those that leave zombies behind come late, and those that stop real programs last."""
        moves = self._moves
        probes: dict[str, Probe] = {
            "joining": self._joining,
            "steering": self._trials.turns,
            "repeated messages": self._trials.repeats,
            "pings and withheld Acks": self._withheld_acks,
            "eating": partial(self._steered, moves.eat),
            "crossing the edges": partial(self._steered, moves.cross_edges),
            "collisions": partial(self._steered, moves.collide),
            "silence": self._silence,
            "leaving": self._leaving,
            "a resent Join": self._resent_join,
        }
        if self._intrusive:
            probes |= {
                "a Join for a forbidden role": self._bad_join,
                "a full field": self._full_field,
                "Discover": self._discover,
                "malformed packets": self._malformed,
            }
        return probes

    def _run(self, probes: dict[str, Probe]) -> Steps[None]:
        names = list(probes)
        for index, (name, probe) in enumerate(probes.items()):
            if name != self.probe:
                self.begin(name)
            if not (yield from self._survives(probe)):
                if rest := names[index + 1 :]:
                    self.fall_short(f"These probes did not happen: {', '.join(rest)}.")
                return
        self.conclude(None)

    def _survives(self, probe: Probe) -> Steps[bool]:
        """Run a probe, again after a delay or bad luck, and say whether the check can go on."""
        for attempt in range(_TRIES):
            reason, began_at = None, self.now
            try:
                if self.was_held_up:  # the judge starts afresh, and needs the config again
                    self.was_held_up = False
                    yield from self._await_announcement()
                yield from probe()
            except ProbeMissedError as missed:
                reason = missed
            if self._visitors.were_handed_the_game:
                self.fall_short(f"The master handed the game over during the probe '{self.probe}'.")
                return False
            if not (yield from self._is_serving()):
                return False
            is_our_miss = reason is not None and self.was_busy(began_at, self.now)
            is_bad_luck = isinstance(reason, ProbeBlockedError) and self._visitors.is_cramped
            if not (is_our_miss or is_bad_luck or (self.was_held_up and attempt < _REPEATS)):
                break
        if reason is not None:
            excuse = ", perhaps because this machine was busy" if is_our_miss else ""
            self.fall_short(f"The probe '{self.probe}' did not happen: {reason}{excuse}.")
        return True

    def _is_serving(self) -> Steps[bool]:
        """Ask whether the master still serves. Delays explain dropped players, but not silence."""
        has_admitted = False
        for _ in range(_TRIES):
            asked_at = self.now
            if (yield from self._visitors.are_served()):
                return True
            has_admitted |= self._visitors.clients[-1].was_admitted
            if not (is_busy := self.was_busy(asked_at, self.now)):
                break
        if is_busy and has_admitted:
            self.fall_short(
                f"It kept no player after the probe '{self.probe}',"
                " perhaps because this machine was busy."
            )
        else:
            self.conclude(self.probe)
        return False

    def _steered(self, probe: Probe) -> Steps[None]:
        if not self._trials.is_steerable:
            raise ProbeMissedError("the snakes cannot be steered")
        return probe()

    def _await_announcement(self) -> Steps[None]:
        """To judge a tick takes one, and some States to show the step of state_order."""
        return self._visitors.pass_ticks(max(3, ceil(1.2 * ANNOUNCEMENT_PERIOD / self._tick)))

    def _joining(self) -> Steps[None]:
        yield from self._await_announcement()
        yield from self._visitors.admit(VIEWER)
        yield from self._visitors.recruit(1, wanted=_PLAYERS)
        yield from self._visitors.next_tick()

    def _withheld_acks(self) -> Steps[None]:
        visitors = self._visitors
        if not any(each.is_in_game and each.has_had_a_state for each in visitors.clients):
            yield from visitors.recruit(1)
        # A viewer and a player, since a master may treat them differently.
        by_role = {
            each.join_request.join.requested_role: each
            for each in visitors.clients
            if each.is_in_game and each.has_had_a_state
        }
        yield from visitors.next_tick(meanwhile=self._ping(list(by_role.values())))
        try:
            for client in by_role.values():
                client.withholds_acks = True
            calm_ticks = 0
            for _ in range(_TRIES * _TICKS_WITHOUT_ACKS):  # a busy machine cannot time resends
                began_at = self.now
                yield from visitors.next_tick()
                calm_ticks += not self.was_busy(began_at, self.now)
                if calm_ticks == _TICKS_WITHOUT_ACKS:
                    break
        finally:
            for client in by_role.values():
                client.withholds_acks = False

    def _ping(self, clients: list[ScriptedClient]) -> Steps[None]:
        for _ in range(10):
            for client in clients:
                client.channel.send(GameMessage(ping={}), self.now)
            yield Wait(self._tick / 20)

    def _silence(self) -> Steps[None]:
        """The DEPUTY falls silent, and a NORMAL stays to take its place."""
        visitors = self._visitors
        yield from visitors.recruit(2)
        yield from self._moves.line_up()
        yield from visitors.recruit(2)
        roles = {player.id: player.role for player in visitors.tracker.state.players.players}
        deputy = max(visitors.players, key=lambda id: roles.get(id) == DEPUTY)
        visitors.players[deputy].is_mute = True
        yield from self._moves.stay_in_line(5)

    def _leaving(self) -> Steps[None]:
        """A delay can have the leaver dropped for silence, which tests nothing of its goodbye."""
        for _ in range(_TRIES):
            began_at = self.now
            yield from self._leave_once()
            if not self.was_busy(began_at, self.now):
                return

    def _leave_once(self) -> Steps[None]:
        yield from self._visitors.recruit(1, wanted=2)
        leaver = next(iter(self._visitors.players.values()))

        def say_goodbye() -> Steps[None]:
            yield Wait(LATE_IN_A_TICK * self._tick)
            leaver.say_goodbye(self.now)

        yield from self._moves.stay_in_line(1, meanwhile=say_goodbye())
        yield from self._moves.stay_in_line(4)
        leaver.begin_leave(self.now)

    def _resent_join(self) -> Steps[None]:
        visitors = self._visitors
        if visitors.players or visitors.tracker.board.has_room():
            yield from visitors.recruit(1)
            player = next(iter(visitors.players.values()))
        else:  # the zombies stay for ever
            player = yield from visitors.admit(VIEWER)
        player.send(player.join_request.SerializeToString(), self._master)
        yield from self._moves.stay_in_line(3)

    def _bad_join(self) -> Steps[None]:
        yield from self._visitors.admit(MASTER)
        yield from self._visitors.pass_ticks(2)

    def _full_field(self) -> Steps[None]:
        """Fill the field with players. They join in waves, since snakes that move leave gaps."""
        visitors = self._visitors
        crowd: list[ScriptedClient] = []
        try:
            while len(crowd) < _MAX_CROWD and not any(each.refusal for each in crowd):
                crowd += [visitors.enter(NORMAL) for _ in range(_MAX_CROWD // 2)]
                yield from visitors.await_tick()  # steering so many would make us late
            yield from visitors.await_tick()
        except ProbeMissedError:
            # So many players can delay netkit until they are dropped, with the field full already.
            if not any(each.was_refused for each in crowd):
                raise
        finally:
            for each in crowd:
                each.begin_leave(self.now)
        yield Wait(self._tick)

    def _discover(self) -> Steps[None]:
        outsider = self._visitors.outsider()
        for to in (self._master, GROUP):
            discover = GameMessage(msg_seq=next(outsider.numbers), sender_id=0, discover={})
            outsider.send(discover.SerializeToString(), to)
            answer_is_due = self.now + 1.4 * ANNOUNCEMENT_PERIOD
            while self.now < answer_is_due:
                yield from self._visitors.next_tick()

    def _malformed(self) -> Steps[None]:
        outsider = self._visitors.outsider()
        for payload in _MALFORMED:
            outsider.send(payload, self._master)
        yield from self._visitors.pass_ticks(2)


def _unheard_game(peer: Peer, options: CheckOptions) -> Game:
    if options.game_config is None:
        raise NegativeAnswerError(
            f"heard no announcement from {peer.endpoint}, and the checks need its config;"
            " give its --group, or --game-config WxH,FOOD,TICK"
        )
    details = {**parse_game_config(options.game_config), "master_id": None}
    return Game(MODERN.name, peer.endpoint, "", details=details)
