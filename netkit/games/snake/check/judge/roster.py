"""What becomes of one master's players: their roles, their deaths and their departures."""

from netkit.core.node import NEVER
from netkit.games.snake.check.judge.delivery import DeliveryRules
from netkit.games.snake.check.judge.joins import JoinRules
from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.state import ASSUMED_TICK, NodeState, Streaks
from netkit.games.snake.codec.constants import PEER_TIMEOUT
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, VIEWER
from netkit.games.snake.codec.states import listed_endpoint

_STATES_OF_GRACE = 3


class RosterRules:
    def __init__(self, master: NodeState, delivery: DeliveryRules, joins: JoinRules) -> None:
        self._check, self._master = master.check, master
        self._delivery, self._joins = delivery, joins
        self.last_state_to: dict[NodeState, Snapshot] = {}
        self.roles_sent: dict[tuple[NodeState, int], float] = {}
        """When a player was last sent a RoleChange to each role."""
        self.acked_goodbyes: dict[NodeState, float] = {}
        self._streaks = Streaks()
        self._has_had_deputy = False

    def learn(self, state: Snapshot) -> None:
        master = self._master
        for id, player in state.players.items():
            if player.role == MASTER and len(state.has_role(MASTER)) == 1 and not master.ids:
                master.ids.add(id)
            elif id not in master.members and id not in master.ids:
                endpoint = listed_endpoint(player)
                if node := endpoint and self._check.nodes.get(endpoint):
                    master.members[id] = node
                    node.ids.add(id)
            if player.role == DEPUTY and id in master.members:
                master.members[id].deputy_of.add(master)

    def has_gone(self, id: int, state: Snapshot) -> bool:
        node = self._master.members.get(id)
        silence = state.time - node.heard_by(self._master) if node else 0
        return node is not None and (
            node.left_at is not None or PEER_TIMEOUT * (self._master.tick or 0) < silence < NEVER
        )

    def compare(self, before: Snapshot, after: Snapshot) -> None:
        master = self._master
        self._check_roles(before, after)
        if master.tick is None:
            return
        for id, old in before.snakes.items():
            node, new = master.members.get(id), after.snakes.get(id)
            if node is None or not old.is_alive or node.heard_by(master) == -NEVER:
                continue
            if new is None:
                if not self.has_gone(id, after):
                    self._expect_notice(id, VIEWER, "ROLE-6", before, after)
            elif new.is_alive:
                self._check_kept(id, node, before, after, master.tick)
            else:
                self._check_dropped(id, node, before, after, master.tick)

    def _check_roles(self, before: Snapshot, after: Snapshot) -> None:
        master, evidence = self._master, [after.message]
        deputies, old_deputies = after.has_role(DEPUTY), before.has_role(DEPUTY)
        if (
            self._streaks.extend("no deputy", bool(after.has_role(NORMAL)) and not deputies)
            == _STATES_OF_GRACE
        ):
            master.broken(
                "FAIL-2" if self._has_had_deputy else "ROLE-3",
                evidence,
                "a DEPUTY",
                "a NORMAL but none",
            )
        if deputies:
            master.kept("ROLE-3")
            if old_deputies and not after.is_playing(old_deputies[0]):
                master.kept("FAIL-2")
        self._has_had_deputy |= bool(deputies or old_deputies)
        for id in set(deputies) - set(old_deputies):
            self._expect_notice(id, DEPUTY, "ROLE-4", before, after)
        for id, player in after.players.items():
            lacks_snake = player.role in (NORMAL, DEPUTY) and not (
                id in after.snakes and after.snakes[id].is_alive
            )
            if self._streaks.extend(("no snake", id), lacks_snake) == _STATES_OF_GRACE:
                master.broken("PLR-5", evidence, f"an ALIVE snake for player {id}", "none")
        master.kept("PLR-5")

    def _check_dropped(
        self, id: int, node: NodeState, before: Snapshot, after: Snapshot, tick: float
    ) -> None:
        evidence = [before.message, after.message]
        self._master.kept("ZOMBIE-1")
        if node.left_at is not None:
            return
        if after.time - node.heard_by(self._master) > tick / 2:
            self._master.kept("TIME-1")
        if self._was_in_touch(node, after, tick):
            seen = "it dropped while its messages were being acknowledged"
            self._master.suspect("TIME-2", evidence, f"player {id} to be kept", seen)

    def _check_kept(
        self, id: int, node: NodeState, before: Snapshot, after: Snapshot, tick: float
    ) -> None:
        master, evidence = self._master, [before.message, after.message]
        silence, has_left = after.time - node.heard_by(master), node.left_at is not None
        was_let_go = has_left and after.time - self.acked_goodbyes.get(node, NEVER) > tick
        if self._streaks.extend(("gone", id), was_let_go) == 2:
            expected, seen = f"snake {id} to become a ZOMBIE", "it ALIVE after its player left"
            master.suspect("ZOMBIE-1", evidence, expected, seen)
        elif self._streaks.extend(("silent", id), not has_left and silence > 1.5 * tick) == 2:
            seen = f"it kept after {silence:.1f} s of silence"
            master.suspect("TIME-1", evidence, f"player {id} to be dropped", seen)
        elif silence < tick / 2:
            self._master.kept("TIME-2")
            last = self.last_state_to.get(node)
            lacks_states = master.heard_by(node) > after.time - tick and (
                last is None or last.order < before.order
            )
            if self._streaks.extend(("no states", id), lacks_states) == 6:
                expected = f"States for player {id}"
                self._master.broken("STATE-1", evidence, expected, "none for six ticks")

    def _was_in_touch(self, node: NodeState, state: Snapshot, tick: float) -> bool:
        """Whether the master's own Acks prove that it was hearing from a player."""
        flow, attempt = self._delivery.flow(node, self._master), self._joins.attempts.get(node)
        is_settled = attempt is None or state.time - attempt.at > 2 * tick
        return (
            is_settled
            and state.time - flow.last_ack_at < tick / 2
            and state.time - flow.longest_ack_gap[1] > 2 * tick
        )

    def _expect_notice(
        self, id: int, role: int, rule: str, before: Snapshot, after: Snapshot
    ) -> None:
        check, master, node = self._check, self._master, self._master.members.get(id)
        tick = master.tick or ASSUMED_TICK

        def judge_notice() -> None:
            if node is None or master.heard_by(node) < after.time + tick / 2:
                return
            if self.roles_sent.get((node, role), -NEVER) >= before.time - tick:
                self._master.kept(rule)
            elif node.left_at is None and (
                role == VIEWER or self.roles_sent.get((node, VIEWER), -NEVER) < before.time
            ):
                expected = (
                    f"a RoleChange to {'DEPUTY' if role == DEPUTY else 'VIEWER'} for player {id}"
                )
                master.suspect(rule, [after.message], expected, "none", unless="packet loss")

        check.after(1.5 * tick, judge_notice)
