"""RoleChanges, and what the players do when their master goes: the LEAVE and FAIL rules."""

from collections.abc import Mapping
from dataclasses import dataclass

from netkit.core.node import NEVER
from netkit.games.snake.check.judge.announcements import AnnouncementRules
from netkit.games.snake.check.judge.delivery import DeliveryRules
from netkit.games.snake.check.judge.hosted_games import HostedGame, HostedGames
from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.state import ASSUMED_TICK, HasEnded, NodeState, SnakeCheckState
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, VIEWER
from netkit.games.snake.codec.states import listed_endpoint
from netkit.games.snake.decoder import SnakeMessage


@dataclass
class _Takeover:
    message: SnakeMessage
    at: float
    inherited: Snapshot | None


class FailoverRules:
    def __init__(
        self,
        check: SnakeCheckState,
        games: Mapping[NodeState, HostedGame],
        delivery: DeliveryRules,
        announcements: AnnouncementRules,
    ) -> None:
        self._check, self._games = check, games
        self._delivery, self._announcements = delivery, announcements
        self.acked_states: dict[tuple[NodeState, NodeState], Snapshot] = {}
        """The latest State that a player is known to have, by player and master."""
        self.notices: set[tuple[NodeState, NodeState]] = set()
        """The pairs of nodes in which the first has told the second that it is the MASTER."""
        self.last_messages: dict[tuple[NodeState, NodeState], SnakeMessage] = {}
        self._takeovers: dict[NodeState, _Takeover] = {}

    def on_takeover(self, message: SnakeMessage, successor: NodeState, old: NodeState) -> None:
        check, tick = self._check, old.tick
        self._takeovers[successor] = _Takeover(
            message, check.now, self.acked_states.get((successor, old))
        )
        was_asked = old in self._games and (successor, MASTER) in self._games[old].roster.roles_sent
        heard_ago = check.now - self._delivery.flow(old, successor).last_ack_at
        if tick is not None and heard_ago < tick / 2 and not was_asked and old.left_at is None:
            seen = f"a take-over {heard_ago * 1000:.0f} ms after acknowledging it"
            successor.suspect(
                "TIME-2", [message], f"the MASTER to be kept for {800 * tick:g} ms", seen
            )

    def finish(self, has_ended: HasEnded) -> None:
        successors = [h for h in self._takeovers if has_ended(h) or has_ended(h.predecessor or h)]
        for successor in successors:
            self._judge_successor(successor, self._takeovers[successor])
        for successor in successors:
            del self._takeovers[successor]
        for player, master in [ends for ends in self.acked_states if any(map(has_ended, ends))]:
            state = self.acked_states.pop((player, master))
            if master.tick is not None and master.left_at is None:
                self._judge_remaining_player(player, master, state, master.tick)
        self.notices = {ends for ends in self.notices if not has_ended(ends[0])}
        self.last_messages = {
            ends: each for ends, each in self.last_messages.items() if not any(map(has_ended, ends))
        }

    def _judge_successor(self, successor: NodeState, takeover: _Takeover) -> None:
        hosted = self._games.get(successor)
        old, inherited = successor.predecessor, takeover.inherited
        tick = successor.tick or ASSUMED_TICK
        appointed = [
            each
            for each in self._takeovers
            if each.predecessor is old
            and old in each.deputy_of
            and each.last_heard > takeover.at + tick
        ]
        if appointed and old not in successor.deputy_of:
            seen = f"it take over too, though {appointed[0].endpoint} was the DEPUTY"
            successor.suspect(
                "ROLE-1",
                [self._takeovers[appointed[0]].message, takeover.message],
                "one MASTER",
                seen,
            )
            return
        if hosted is None or hosted.first is None:
            return
        first = hosted.first
        for player, state in hosted.roster.last_state_to.items():
            if (successor, player) in self.notices:
                successor.kept("FAIL-3")
            elif (
                player is not old
                and player not in hosted.joins.attempts
                and any(map(first.is_playing, player.ids))
            ):
                expected = f"a RoleChange telling {player.endpoint} who is MASTER"
                successor.suspect(
                    "FAIL-3", [state.message], expected, "only States", unless="packet loss"
                )
        if inherited is not None and first.time - takeover.at < 1.5 * tick:
            evidence = [inherited.message, first.message]
            if first.order <= inherited.order:
                successor.broken(
                    "STATE-2",
                    evidence,
                    f"more than the old master's {inherited.order}",
                    str(first.order),
                )
            is_same_field = first.food & inherited.food or any(
                set(body.cells) & first.square(inherited.snakes[id].cells[0])
                for id, body in first.snakes.items()
                if id in inherited.snakes
            )
            if inherited.food and first.size and not is_same_field:
                successor.suspect(
                    "FAIL-5", evidence, "the same field", "no snake or food where it was"
                )
            else:
                successor.kept("FAIL-5")
        announcers = self._announcements.announcers
        was_heard = old in announcers and announcers[old].last_to_group > -NEVER
        if was_heard and successor not in announcers and successor.last_heard - takeover.at > 3:
            successor.suspect(
                "FAIL-5", [first.message], "announcements", "none", unless="packet loss"
            )

    def _judge_remaining_player(
        self, player: NodeState, master: NodeState, state: Snapshot, tick: float
    ) -> None:
        lost_at = master.last_heard
        join = self._delivery.flow(player, master).latest.get("join")
        if (
            player.left_at is not None
            or (join is not None and join.last_at > lost_at)  # it does not know that it is in
            or player.heard_by(master) < lost_at - tick
            or state.time < lost_at - 2 * tick
        ):
            return
        role = next((state.role_of(id) for id in player.ids if id in state.players), None)
        deputy = next((listed_endpoint(state.players[id]) for id in state.has_role(DEPUTY)), None)
        is_lingering = player.heard_by(master) > lost_at + 2.5 * tick
        turned_to = [
            to for to, at in player.last_sent_to.items() if to != master.endpoint and at > lost_at
        ]
        evidence = [state.message, *filter(None, [self.last_messages.get((player, master))])]
        seen = "it keep writing to the silent MASTER"
        is_current = state is self._games[master].latest and all(
            at <= state.time
            for (p, _), at in self._games[master].roster.roles_sent.items()
            if p is player
        )
        if role == DEPUTY and player.predecessor is master:
            player.kept("FAIL-3")
        elif role == DEPUTY and is_lingering and is_current and not turned_to:
            player.suspect("FAIL-3", evidence, "the DEPUTY to take over", seen)
        elif role == NORMAL and deputy in turned_to and player.predecessor is not master:
            player.kept("FAIL-1")
            for successor in filter(None, map(master.members.get, state.has_role(DEPUTY))):
                self._judge_unconfirmed_steer(player, master, successor, tick)
        elif role == NORMAL and deputy is not None and is_lingering and not turned_to:
            player.suspect("FAIL-1", evidence, f"it to turn to the DEPUTY at {deputy}", seen)

    def _judge_unconfirmed_steer(
        self, player: NodeState, old: NodeState, new: NodeState, tick: float
    ) -> None:
        owed = self._delivery.flow(player, old).latest.get("steer")
        if owed is None or owed.acked_at is not None or owed.last_at < old.last_heard + tick / 5:
            return
        if "steer" in self._delivery.flow(player, new).latest:
            player.kept("FAIL-4")
        elif player.heard_by(new) > old.last_heard + 3 * tick:
            player.suspect(
                "FAIL-4",
                [owed.message],
                f"the Steer to be sent to {new.endpoint}",
                "it dropped",
                unless="packet loss",
            )


class RoleChangeRules:
    def __init__(self, check: SnakeCheckState, games: HostedGames, failover: FailoverRules) -> None:
        self._check, self._games, self._failover = check, games, failover
        self._odd_handovers: dict[NodeState, SnakeMessage] = {}

    def on_role_change(self, message: SnakeMessage, src: NodeState, dst: NodeState) -> None:
        check, change = self._check, message.proto.role_change
        is_goodbye = change.sender_role == VIEWER
        if src.is_master:
            self._from_master(message, src, dst)
        elif is_goodbye:
            src.kept("LEAVE-1")
        elif change.receiver_role == VIEWER and dst.is_master:
            is_goodbye = True
            seen = "VIEWER in receiver_role"
            src.broken("LEAVE-1", [message], "sender_role VIEWER", seen)
        if is_goodbye and src.left_at is None:
            src.left_at = check.now

    def finish(self, has_ended: HasEnded) -> None:
        for master in list(filter(has_ended, self._odd_handovers)):
            message = self._odd_handovers.pop(master)
            if not self._check.times_kept["LEAVE-2", master.endpoint]:  # it may put that right
                expected, seen = "I am VIEWER, you are MASTER", message.summary()
                master.broken("LEAVE-2", [message], expected, seen.removeprefix("role: "))

    def _from_master(self, message: SnakeMessage, master: NodeState, dst: NodeState) -> None:
        change, hosted = message.proto.role_change, self._games[master]
        if change.HasField("receiver_role"):
            hosted.roster.roles_sent[dst, change.receiver_role] = self._check.now
        if change.receiver_role in (DEPUTY, MASTER):
            dst.deputy_of.add(master)
        if change.sender_role == MASTER:
            self._failover.notices.add((master, dst))
        is_goodbye, is_handover = change.sender_role == VIEWER, change.receiver_role == MASTER
        is_deputy = hosted.latest is not None and not dst.ids.isdisjoint(
            hosted.latest.has_role(DEPUTY)
        )
        if is_goodbye and is_handover:
            master.kept("LEAVE-2")
        elif is_handover or (is_goodbye and is_deputy):
            self._odd_handovers.setdefault(master, message)
