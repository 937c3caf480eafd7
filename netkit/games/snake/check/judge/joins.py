"""The JOIN rules."""

from collections import deque
from dataclasses import dataclass, field

from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.state import ASSUMED_TICK, NodeState
from netkit.games.snake.codec.constants import GROUP
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, VIEWER, NodeRole
from netkit.games.snake.decoder import SnakeMessage

_ANSWER_TIME = 2.0


@dataclass
class JoinAttempt:
    join: SnakeMessage
    joiner: NodeState
    state_before: Snapshot | None
    at: float
    acks: list[SnakeMessage] = field(default_factory=list)
    is_refused: bool = False
    is_resent: bool = False
    states_got: int = 0
    is_listed: bool = False
    is_crowded_out: bool = False
    """Whether the field filled up in the same tick, so that it may have found no room."""

    @property
    def ids(self) -> list[int]:
        return list(
            dict.fromkeys(a.proto.receiver_id for a in self.acks if a.proto.HasField("receiver_id"))
        )

    @property
    def role(self) -> int:
        role: int = self.join.proto.join.requested_role
        return role


class JoinRules:
    """Judges the Joins to one master, and its answers."""

    def __init__(self, master: NodeState) -> None:
        self._check, self._master = master.check, master
        self.attempts: dict[NodeState, JoinAttempt] = {}
        self._in_this_tick: deque[JoinAttempt] = deque(maxlen=100)

    def on_join(self, message: SnakeMessage, joiner: NodeState, latest: Snapshot | None) -> None:
        check, attempt = self._check, self.attempts.get(joiner)
        if (
            attempt is not None
            and attempt.join.packet.payload == message.packet.payload
            and joiner.left_at is None
        ):
            attempt.is_resent = True
            return
        joiner.left_at = None
        is_recent = latest is not None and check.now - latest.time < 1.5 * (self._master.tick or 0)
        attempt = self.attempts[joiner] = JoinAttempt(
            message, joiner, latest if is_recent else None, check.now
        )
        self._in_this_tick.append(attempt)
        if attempt.role in (NORMAL, VIEWER):
            joiner.kept("JOIN-2")
        else:
            joiner.broken("JOIN-2", [message], "NORMAL or VIEWER", NodeRole.Name(attempt.role))
        check.after(
            _ANSWER_TIME + 3 * (self._master.tick or ASSUMED_TICK), lambda: self._review(attempt)
        )

    def on_ack(self, ack: SnakeMessage, joiner: NodeState) -> None:
        attempt, master = self.attempts.get(joiner), self._master
        if attempt is None or len(attempt.acks) > 10:
            return
        attempt.acks.append(ack)
        if not ack.proto.HasField("receiver_id"):
            return
        id, then = ack.proto.receiver_id, attempt.state_before
        if len(attempt.acks) > 1 and attempt.is_resent and len(attempt.ids) == 1:
            master.kept("JOIN-8")
        if len(attempt.acks) == 1 and then is not None and id not in joiner.ids:
            holder = then.players.get(id)
            is_another = holder is not None and holder.name != attempt.join.proto.join.player_name
            if is_another or (holder is None and id in then.snakes):
                master.broken(
                    "JOIN-4", [then.message, ack], "an unused id", f"{id}, which is in the State"
                )
            else:
                master.kept("JOIN-4")
        joiner.ids.add(id)
        joiner.master, master.members[id] = master, joiner

    def on_error(self, joiner: NodeState) -> None:
        attempt = self.attempts.get(joiner)
        if attempt is not None and not attempt.states_got and not attempt.is_refused:
            attempt.is_refused = True
            self._master.kept("JOIN-5" if attempt.role in (NORMAL, VIEWER) else "JOIN-2")

    def on_tick(self, before: Snapshot, after: Snapshot) -> None:
        unanswered = [
            attempt for attempt in self._in_this_tick if not (attempt.acks or attempt.is_refused)
        ]
        self._in_this_tick.clear()
        if unanswered and after.size and not after.has_room(before.occupied() | after.trails()):
            for attempt in unanswered:
                attempt.is_crowded_out = True

    def on_state(self, state: Snapshot, to: NodeState) -> None:
        """Judge what a State that is new to its receiver shows of that player's Join."""
        attempt, master = self.attempts.get(to), self._master
        if (
            attempt is None
            or not attempt.acks
            or attempt.is_refused
            or state.time < (attempt.acks[0].packet.time or 0)
        ):
            return
        attempt.states_got += 1
        ids, evidence = attempt.ids, [attempt.join, *attempt.acks[:2], state.message]
        if not ids:
            if attempt.states_got == 1:
                master.broken("JOIN-3", evidence, "a receiver_id in the Ack", "none")
            return
        if (
            len(ids) > 1
            and all(id in state.players for id in ids)
            and (attempt.role == VIEWER or state.is_playing(ids[0]))
        ):
            master.broken("JOIN-8", evidence, f"id {ids[0]} again", f"a second player, {ids[1]}")
            del attempt.acks[:-1]
        id = ids[-1]
        if attempt.role == VIEWER:
            self._check_viewer(state, id, evidence)
        elif id in state.players and not attempt.is_listed:
            attempt.is_listed = True
            self._check_newcomer(attempt, state, id, evidence)
        elif attempt.states_got == 3 and not attempt.is_listed:
            name = attempt.join.proto.join.player_name
            if others := [player.id for player in state.players.values() if player.name == name]:
                self._master.suspect("JOIN-3", evidence, f"the id {others[-1]}, as listed", str(id))

    def _check_viewer(self, state: Snapshot, id: int, evidence: list[SnakeMessage]) -> None:
        master = self._master
        if id in state.snakes:
            master.broken("JOIN-6", evidence, "no snake for a VIEWER", f"snake {id}")
        if (role := state.role_of(id)) in (MASTER, DEPUTY):
            master.broken(
                "ROLE-5", evidence, f"player {id} to stay a VIEWER", NodeRole.Name(role or 0)
            )
        master.kept("JOIN-6", "ROLE-5")

    def _check_newcomer(
        self, attempt: JoinAttempt, state: Snapshot, id: int, evidence: list[SnakeMessage]
    ) -> None:
        master = self._master
        master.kept("JOIN-3")
        if attempt.role != NORMAL:
            master.broken("JOIN-2", evidence, "a refusal", "the player admitted", level="SHOULD")
        # It may have eaten on its first move. Nothing can have reached it yet.
        if (
            attempt.state_before is not None
            and id not in attempt.state_before.players
            and state.order - attempt.state_before.order <= 2
        ):
            score, body = state.players[id].score, state.snakes.get(id)
            if body is not None and not 0 <= score <= max(
                len(body.cells) - 2, state.order - attempt.state_before.order - 1
            ):
                master.broken("JOIN-7", evidence, "a score of 0", str(score))
            elif body is not None:
                master.kept("JOIN-7")

    def _review(self, attempt: JoinAttempt) -> None:
        check, master = self._check, self._master
        joiner, then = attempt.joiner, attempt.state_before
        announced = [
            p for p in check.nodes.values() if p.config and p.endpoint.host == master.endpoint.host
        ]
        if master.config is not None:
            joiner.kept("JOIN-1")
        elif announced and (master.endpoint.port == GROUP.port or not master.has_sent):
            joiner.broken("JOIN-1", [attempt.join], announced[0].endpoint, master.endpoint)
        if self.attempts.get(joiner) is not attempt or attempt.is_refused:
            return
        is_full = then is not None and then.size and not then.has_room(then.occupied())
        is_ignored = attempt.is_crowded_out and not attempt.acks and not joiner.ids
        if (
            then is not None
            and attempt.role == NORMAL
            and (is_ignored or (is_full and not attempt.is_listed))
        ):
            evidence = [then.message, attempt.join]
            master.suspect("JOIN-5", evidence, "an Error", "none", unless="packet loss")
        is_in_touch = (
            min(master.heard_by(joiner), joiner.heard_by(master))
            > check.now - (master.tick or 0) / 2
        )
        if (
            attempt.role == VIEWER
            and attempt.acks
            and not attempt.states_got
            and is_in_touch
            and joiner.left_at is None
        ):
            master.suspect(
                "JOIN-6",
                [attempt.join, *attempt.acks[:1]],
                "States for the VIEWER",
                "none",
                unless="packet loss",
            )
