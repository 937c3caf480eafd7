"""What the players do when their master goes, and how the game goes on: the FAIL rules."""

from netkit.core.node import NEVER
from netkit.games.snake.check.judge.announcements import AnnouncementRules
from netkit.games.snake.check.judge.delivery import DeliveryRules
from netkit.games.snake.check.judge.hosted_games import HostedGame, HostedGames
from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.loss import Excuse
from netkit.games.snake.check.state import (
    ASSUMED_TICK,
    HasEnded,
    NodeState,
    Obligation,
    SnakeCheckState,
)
from netkit.games.snake.codec.constants import PEER_TIMEOUT
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, VIEWER
from netkit.games.snake.decoder import SnakeMessage
from netkit.games.snake.model import OPPOSITE

_TICKS_TO_NOTICE = 2.5
"""How long a player may go on writing to a lost master. The rule is 0.8 of a tick."""
_UNSEEN = Excuse(lost=2)
_UNCAPTURED = Excuse(lost=2, uncaptured=1)


class FailoverRules:
    def __init__(
        self,
        check: SnakeCheckState,
        games: HostedGames,
        delivery: DeliveryRules,
        announcements: AnnouncementRules,
    ) -> None:
        self._check, self._games = check, games
        self._delivery, self._announcements = delivery, announcements
        self._takeovers: dict[NodeState, SnakeMessage] = {}
        self._lost_at: dict[NodeState, float] = {}

    def review(self) -> None:
        """Notice the masters that have gone, and give their players deadlines."""
        for master, hosted in list(self._games.items()):
            tick = master.tick
            lost_at = master.last_heard if master.left_at is None else master.left_at
            if (
                tick is None
                or self._check.now - lost_at < PEER_TIMEOUT * tick
                or self._lost_at.get(master) == lost_at
            ):
                continue
            self._lost_at[master] = lost_at
            for player, state in hosted.roster.last_state_to.items():
                if (
                    state.time > lost_at - 2 * tick
                    and player.heard_by(master) > lost_at - 1.2 * tick
                ):
                    _LostMaster(self._delivery, self._games, hosted, player, lost_at, tick).expect(
                        self._announcements.is_heard_on_a_group(master)
                    )

    def on_takeover(self, message: SnakeMessage, successor: NodeState, old: NodeState) -> None:
        check, tick, old_game = self._check, old.tick or ASSUMED_TICK, self._games[old]
        self._takeovers[successor], at = message, check.now
        was_asked = (successor, MASTER) in old_game.roster.roles_sent or old.left_at is not None
        heard_ago = at - self._delivery.flow(old, successor).answers.last
        if old.tick is not None and heard_ago < tick / 2 and not was_asked:
            detail = (
                f"It took over {heard_ago * 1000:.0f} ms after it had acknowledged the MASTER;"
                f" the timeout is {800 * tick:g} ms."
            )
            successor.lapsed("TIME-2", [message], detail, _UNSEEN, since=at, kind="takeover")
        if old_game.joins.is_viewer(successor) and old not in successor.deputy_of:
            successor.broken("ROLE-5", [message], "It joined as a VIEWER, and then took over.")
        inherited = old_game.known_to(successor)
        self._games[successor].on_first_state = lambda first: self._judge_first_state(
            successor, old_game, inherited if first.time - at < 1.5 * tick else None, first
        )
        check.after(1.5 * tick, lambda is_due: self._judge_claim(successor, old, at, is_due))
        successor.owes(
            Obligation(
                "FAIL-5",
                within=3.2,
                is_met=lambda: self._announcements.is_heard_on_a_group(successor),
                is_still_owed=lambda: (
                    self._announcements.is_heard_on_a_group(old)
                    and successor.last_heard > at + 2.5
                    and old in successor.deputy_of
                ),
                evidence=[message],
                detail="It took over, but does not announce the game.",
                excuse=_UNSEEN,
                kind="announcement",
            )
        )

    def _judge_claim(self, successor: NodeState, old: NodeState, at: float, is_due: bool) -> None:
        """Judge whether a node that took over had the right to."""
        appointed = [
            each
            for each in self._takeovers
            if each.predecessor is old and old in each.deputy_of and each.last_heard > at
        ]
        if is_due and appointed and old not in successor.deputy_of:
            detail = f"It took over too, though {appointed[0].endpoint} was the DEPUTY."
            evidence = [self._takeovers[appointed[0]], self._takeovers[successor]]
            successor.lapsed("ROLE-1", evidence, detail, _UNSEEN, since=self._check.now)

    def _judge_first_state(
        self, successor: NodeState, old: HostedGame, inherited: Snapshot | None, first: Snapshot
    ) -> None:
        hosted, tick = self._games[successor], successor.tick or ASSUMED_TICK
        for id, player in successor.members.items():
            if first.is_playing(id) and player not in hosted.joins.attempts:
                self._expect_notice(hosted, player, first, tick)
        if inherited is None:
            return
        evidence, since = [inherited.message, first.message], first.time - 2 * tick
        if first.order <= inherited.order:
            detail = f"It went on with state_order {first.order}, after {inherited.order}."
            if old.roster.acked_states.get(successor) is inherited:
                successor.broken("STATE-2", evidence, detail)
            else:
                successor.lapsed("STATE-2", evidence, detail, Excuse(lost=1), since=first.time)
        if loss := _what_was_lost(inherited, first):
            # A player does not apply a State whose order has failed to rise.
            has_risen = old.master.broken_at.get("STATE-2", -NEVER) < inherited.time
            is_applied = has_risen or first.is_one_move_after(inherited)
            if is_applied and first.time - inherited.time < 3.5 * tick:
                successor.broken("FAIL-5", evidence, f"It took over, but {loss}.")
        else:
            successor.kept("FAIL-5")
        for id in old.master.ids & inherited.snakes.keys() - first.snakes.keys():
            is_clear = inherited is old.latest and not successor.was_misled("ENC-2", "ENC-4")
            if is_clear and inherited.is_out_of_danger(id):
                detail = f"It removed the old master's snake, {id}, which should become a ZOMBIE."
                successor.lapsed("ZOMBIE-1", evidence, detail, _UNSEEN, since=since)

    def _expect_notice(
        self, hosted: HostedGame, player: NodeState, first: Snapshot, tick: float
    ) -> None:
        successor = hosted.master
        successor.owes(
            Obligation(
                "FAIL-3",
                within=1.5 * tick,
                since=first.time - 1.2 * tick,
                is_met=lambda: player in hosted.roster.told_who_is_master,
                is_still_owed=lambda: successor.heard_by(player) > first.time + tick / 2,
                evidence=[first.message],
                detail=f"It took over, but sent {player.endpoint} no RoleChange to say so.",
                excuse=_UNSEEN,
                peer=player,
                kind="notice",
            )
        )

    def finish(self, has_ended: HasEnded) -> None:
        self._takeovers = {k: v for k, v in self._takeovers.items() if not has_ended(k)}
        self._lost_at = {k: v for k, v in self._lost_at.items() if not has_ended(k)}


def _what_was_lost(inherited: Snapshot, first: Snapshot) -> str | None:
    """Say how a new master's first State fails to continue the last one that it got."""
    is_same_field = first.food & inherited.food or any(
        set(body.cells) & first.square(inherited.snakes[id].cells[0])
        for id, body in first.snakes.items()
        if id in inherited.snakes
    )
    if inherited.food and first.size and not is_same_field:
        return "no snake or food is where it was"
    for id in first.players.keys() & inherited.players.keys():
        old, new = inherited.players[id].score, first.players[id].score
        if new < old and first.is_playing(id):
            return f"the score of player {id} fell from {old} to {new}"
    return None


class _LostMaster:
    """What one player owes when its master has fallen silent, or has left."""

    def __init__(
        self,
        delivery: DeliveryRules,
        games: HostedGames,
        hosted: HostedGame,
        player: NodeState,
        lost_at: float,
        tick: float,
    ) -> None:
        self._delivery, self._games = delivery, games
        self._hosted, self._master = hosted, hosted.master
        self._player, self._lost_at, self._tick = player, lost_at, tick
        self._state = hosted.roster.last_state_to[player]
        self._flow = delivery.flow(player, hosted.master)
        self._noticed_by = lost_at + _TICKS_TO_NOTICE * tick

    def expect(self, is_group_captured: bool) -> None:
        player, state, roster = self._player, self._state, self._hosted.roster
        join = self._flow.latest.get("join")
        if self._hosted.known_to(player) is not state or (join and join.last.at > state.time):
            return  # it may not know its role, or even that it is in the game
        said = (each.message.proto for each in self._flow.latest.values())
        claimed = {each.sender_id for each in said if each.HasField("sender_id")}
        if self._hosted.joins.may_not_know_its_id(player, claimed):
            return
        # One whose snake has died may have been told so, whatever the State still lists.
        role = next((state.role_of(id) for id in player.ids if state.has_living_snake(id)), None)
        if any(roster.roles_sent.get((player, r), -NEVER) > state.time for r in (NORMAL, VIEWER)):
            return
        deputies = [self._master.members.get(id) for id in state.has_role(DEPUTY)]
        if role == DEPUTY and (len(deputies) == 1 or (player, DEPUTY) in roster.roles_sent):
            self._expect_takeover(is_group_captured)
        elif role == NORMAL and len(deputies) == 1 and deputies[0] is not None:
            self._expect_turn(deputies[0])
            self._expect_steer(deputies[0])

    def _expect_takeover(self, is_group_captured: bool) -> None:
        player, master, tick = self._player, self._master, self._tick

        def is_owed() -> bool:
            # One that outlived the master and then said nothing has given up, or crashed.
            was_waiting = player.heard_by(master) > self._lost_at + tick / 2
            is_called = was_waiting and is_group_captured and player.last_seen > self._noticed_by
            return self._is_left_alone() and (player.last_heard > self._noticed_by or is_called)

        player.owes(
            Obligation(
                "FAIL-3",
                within=self._noticed_by + 1.2 * tick - player.check.now,
                since=self._lost_at,
                is_met=lambda: player.predecessor is master,
                is_still_owed=is_owed,
                evidence=self._evidence(),
                detail=f"It was the DEPUTY when {master.endpoint} went, but never took over.",
                excuse=_UNSEEN,
                kind="takeover",
            )
        )

    def _expect_turn(self, deputy: NodeState) -> None:
        player, master = self._player, self._master
        to_deputy = self._delivery.flow(player, deputy)

        def has_turned() -> bool:
            return player.heard_by(deputy) > self._lost_at

        def still_writes() -> bool:
            """Whether it has new things to say to the old master. Resends may go on."""
            if not has_turned():
                return player.heard_by(master) > self._noticed_by
            has_paused = self._flow.resumed_at > self._lost_at
            news = [
                each
                for kind, each in self._flow.latest.items()
                if kind == "steer" or not has_paused
            ]
            newest = max((each.first_at for each in news), default=-NEVER)
            return (
                newest > self._noticed_by
                and to_deputy.reverse.answers.last > newest - self._tick / 2
            )

        def ignores_the_deputy() -> bool:
            was_waiting = player.heard_by(master) > self._lost_at + self._tick / 2
            return was_waiting and not has_turned() and deputy.heard_by(player) > self._lost_at

        def is_owed() -> bool:
            if not (self._has_stayed_away() if has_turned() else self._is_left_alone()):
                return False
            return not player.is_master and (still_writes() or ignores_the_deputy())

        player.owes(
            Obligation(
                "FAIL-1",
                within=self._noticed_by + 1.2 * self._tick - player.check.now,
                since=self._lost_at,
                is_met=lambda: has_turned() and not still_writes() and not player.is_master,
                is_still_owed=is_owed,
                evidence=self._evidence(),
                detail=(
                    f"It stayed with the lost MASTER, {master.endpoint}, when it should write"
                    f" only to the DEPUTY, {deputy.endpoint}."
                ),
                excuse=_UNSEEN,
            )
        )

    def _expect_steer(self, deputy: NodeState) -> None:
        player, owed = self._player, self._flow.latest.get("steer")
        if owed is None or owed.acked_at is not None or owed.last.at <= self._lost_at:
            return
        to_deputy, steer = self._delivery.flow(player, deputy), owed.message.proto.steer
        id = next(filter(self._state.has_living_snake, player.ids))
        # The new master's States show whether a turn reached it, though the capture may not.
        is_a_turn = self._state.course(id) not in (steer.direction, OPPOSITE.get(steer.direction))

        def is_resent() -> bool:
            """Whether it sent the Steer on, or at once replaced it with another."""
            return any(
                each.message.proto.steer == steer
                or each.first_at < to_deputy.resumed_at + self._tick / 2
                for each in to_deputy.sent.values()
                if each.message.type == "steer"
            )

        def is_owed() -> bool:
            has_turned = is_a_turn and steer.direction in self._games[deputy].courses_of(id)
            return player.heard_by(deputy) > self._noticed_by and not has_turned

        player.owes(
            Obligation(
                "FAIL-4",
                within=2 * self._tick,
                since=self._lost_at,
                is_met=is_resent,
                is_still_owed=is_owed,
                evidence=[owed.message],
                detail=f"It never sent its unconfirmed Steer to {deputy.endpoint}.",
                excuse=_UNSEEN if is_a_turn else _UNCAPTURED,
            )
        )

    def _has_stayed_away(self) -> bool:
        return self._master.left_at is not None or self._master.last_heard == self._lost_at

    def _is_left_alone(self) -> bool:
        """Whether the master has stayed away, and the player has neither left nor found another."""
        player, master = self._player, self._master
        join = self._flow.latest.get("join")
        return (
            self._has_stayed_away()
            and player.left_at is None
            and player.master is master
            and not (join and join.last.at > self._lost_at)
        )

    def _evidence(self) -> list[SnakeMessage]:
        last = max(self._flow.latest.values(), key=lambda each: each.last.at, default=None)
        return [self._state.message, *([last.last.message] if last else [])]
