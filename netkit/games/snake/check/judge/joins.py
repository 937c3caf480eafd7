"""The JOIN rules. The States say who a joiner became, whatever its Ack said."""

from collections import deque
from dataclasses import dataclass, field

from netkit.core.node import NEVER
from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.loss import Excuse
from netkit.games.snake.check.state import ASSUMED_TICK, NodeState
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, VIEWER, NodeRole
from netkit.games.snake.codec.states import listed_endpoint
from netkit.games.snake.decoder import SnakeMessage

_ANSWER_TIME = 1.0
_TICKS_TO_BE_LISTED = 6


@dataclass
class JoinAttempt:
    join: SnakeMessage
    joiner: NodeState
    state_before: Snapshot | None
    former_ids: set[int]
    """The ids that were in use, as far as is known, when it asked."""
    at: float
    last_at: float
    acks: list[SnakeMessage] = field(default_factory=list)
    acked_at: float = NEVER
    is_refused: bool = False
    states_got: int = 0
    listed_ids: list[int] = field(default_factory=list)
    is_crowded_out: bool = False
    """Whether the field filled up in the same tick, so that it may have found no room."""

    @property
    def given_ids(self) -> list[int]:
        given = (ack.proto.receiver_id for ack in self.acks if ack.proto.HasField("receiver_id"))
        return list(dict.fromkeys(given))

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

    @property
    def _tick(self) -> float:
        return self._master.tick or ASSUMED_TICK

    def is_viewer(self, node: NodeState) -> bool:
        """Whether a node asked only to watch, and was let in."""
        attempt = self.attempts.get(node)
        return bool(attempt and attempt.role == VIEWER and attempt.acks and not attempt.is_refused)

    def may_not_know_its_id(self, node: NodeState, claimed: set[int]) -> bool:
        """Whether a node was first told an id that is not its own, and claims no right one."""
        attempt = self.attempts.get(node)
        return (
            attempt is not None
            and bool(attempt.given_ids)
            and {attempt.given_ids[0], *claimed}.isdisjoint(attempt.listed_ids)
        )

    def on_join(self, message: SnakeMessage, joiner: NodeState, latest: Snapshot | None) -> None:
        now, attempt = self._check.now, self.attempts.get(joiner)
        if attempt and attempt.join.packet.payload == message.packet.payload and not joiner.left_at:
            attempt.last_at = now
            self._in_this_tick.append(attempt)
            return
        joiner.left_at, joiner.has_played = None, False
        is_recent = latest is not None and now - latest.time < 1.5 * (self._master.tick or 0)
        former_ids = joiner.ids | self._master.ids | set(latest.players if latest else ())
        attempt = self.attempts[joiner] = JoinAttempt(
            message, joiner, latest if is_recent else None, former_ids, now, now
        )
        self._in_this_tick.append(attempt)
        if attempt.role in (NORMAL, VIEWER):
            joiner.kept("JOIN-2")
        else:
            detail = f"It asked to join as {NodeRole.Name(attempt.role)}, not as NORMAL or VIEWER."
            joiner.broken("JOIN-2", [message], detail)
        self._check.after(
            _ANSWER_TIME + 2 * self._tick, lambda is_due: self._review(attempt, is_due)
        )

    def on_ack(self, ack: SnakeMessage, joiner: NodeState) -> None:
        attempt, master = self.attempts.get(joiner), self._master
        if attempt is None or len(attempt.acks) > 10:
            return
        attempt.acks.append(ack)
        attempt.acked_at = min(attempt.acked_at, self._check.now)
        joiner.master = joiner.master if joiner.is_master else master
        if not ack.proto.HasField("receiver_id"):
            return
        id, then = ack.proto.receiver_id, attempt.state_before
        if len(attempt.acks) > 1 and attempt.last_at > attempt.at and len(attempt.given_ids) == 1:
            master.kept("JOIN-8")
        if len(attempt.acks) == 1 and then is not None and id not in joiner.ids | master.ids:
            holder = then.players.get(id)
            is_another = holder is not None and holder.name != attempt.join.proto.join.player_name
            if is_another or (holder is None and id in then.snakes):
                detail = f"It gave a joiner the id {id}, which was in use."
                master.broken("JOIN-4", [then.message, ack], detail)
            else:
                master.kept("JOIN-4")
        joiner.ids.add(id)

    def on_error(self, joiner: NodeState) -> None:
        attempt = self.attempts.get(joiner)
        if attempt is not None and not attempt.states_got and not attempt.is_refused:
            attempt.is_refused = True
            if attempt.role == NORMAL:
                self._master.met("JOIN-5")
            elif attempt.role != VIEWER:
                self._master.kept("JOIN-2")

    def on_tick(self, before: Snapshot, after: Snapshot) -> None:
        unanswered = [
            attempt for attempt in self._in_this_tick if not (attempt.acks or attempt.is_refused)
        ]
        self._in_this_tick.clear()
        if unanswered and after.size and not after.has_room(before.occupied() | after.trails()):
            self._master.full_at = after.time
            for attempt in unanswered:
                attempt.is_crowded_out |= attempt.at > before.time - self._tick

    def on_state(self, state: Snapshot) -> None:
        """Find the recent joiners in a new State, and judge how they were let in."""
        for attempt in self.attempts.values():
            if state.time - attempt.last_at < _TICKS_TO_BE_LISTED * self._tick:
                self._find(attempt, state)

    def _find(self, attempt: JoinAttempt, state: Snapshot) -> None:
        master, joiner, given = self._master, attempt.joiner, attempt.given_ids
        port, name = joiner.endpoint.port, attempt.join.proto.join.player_name
        for id, player in state.players.items():
            is_former = id in attempt.former_ids and id not in given
            if is_former or id in attempt.listed_ids or id in master.ids or player.role == MASTER:
                continue
            holder = master.members.get(id)
            is_namesake = player.name == name
            is_at_its_address = player.port == port and listed_endpoint(player) == joiner.endpoint
            is_theirs = is_at_its_address or (is_namesake and holder in (None, joiner))
            if not is_theirs:
                continue
            if not is_at_its_address and id not in given and self._has_namesake(attempt):
                continue
            attempt.listed_ids.append(id)
            joiner.ids.add(id)
            master.members[id] = joiner
            self._check_newcomer(attempt, state, id)

    def _has_namesake(self, attempt: JoinAttempt) -> bool:
        names = [each.join.proto.join.player_name for each in self.attempts.values()]
        return names.count(attempt.join.proto.join.player_name) > 1

    def _check_newcomer(self, attempt: JoinAttempt, state: Snapshot, id: int) -> None:
        master, first = self._master, attempt.listed_ids[0]
        evidence = [attempt.join, *attempt.acks[:2], state.message]
        if id != first:
            if first in state.players and (attempt.role == VIEWER or state.is_playing(first)):
                detail = f"It made a second player, {id}, of the resent Join of player {first}."
                master.broken("JOIN-8", evidence, detail)
            return
        if attempt.role not in (NORMAL, VIEWER):
            detail = f"It let in a player who asked to be {NodeRole.Name(attempt.role)}."
            master.broken("JOIN-2", evidence, detail, level="SHOULD")
        body, score = state.snakes.get(id), state.players[id].score
        # It may have eaten on its first move. Nothing can have reached it yet.
        is_new = id not in attempt.former_ids and state.time - attempt.at < 1.2 * (master.tick or 0)
        if body is None or not body.is_whole or not is_new:
            return
        if score < 0 or (score > 0 and len(body.cells) <= 2):
            master.broken("JOIN-7", evidence, f"New player {id} has a score of {score}.")
        elif not score:
            master.kept("JOIN-7")
        if not 2 <= len(body.cells) <= 2 + (score > 0) and attempt.state_before is None:
            detail = f"New snake {id} has a length of {len(body.cells)}, not 2."
            master.broken("SPAWN-2", evidence, detail)

    def on_state_to(self, to: NodeState, state: Snapshot) -> None:
        """Judge what a State that is new to its receiver shows of that player's Join."""
        attempt = self.attempts.get(to)
        if attempt is None or attempt.is_refused or state.time < attempt.acked_at:
            return
        attempt.states_got += 1
        evidence = [attempt.join, *attempt.acks[:2], state.message]
        if attempt.states_got == 2 or (attempt.states_got == 1 and not attempt.given_ids):
            self._check_given_id(attempt, evidence)
        if attempt.role == VIEWER:
            for id in attempt.listed_ids or set(attempt.given_ids) - attempt.former_ids:
                self._check_viewer(state, id, evidence)

    def _check_given_id(self, attempt: JoinAttempt, evidence: list[SnakeMessage]) -> None:
        master, given, listed = self._master, attempt.given_ids, attempt.listed_ids
        if not given:
            if attempt.states_got == 1:
                master.broken("JOIN-3", evidence, "Its Ack for a Join has no receiver_id.")
        # A resent Join may have found the first player already dropped.
        elif set(listed) & set(given if attempt.last_at > attempt.at else given[:1]):
            master.met("JOIN-3")
        elif listed:
            detail = f"Its Ack for a Join gave the id {given[0]}, but its States say {listed[0]}."
            master.lapsed("JOIN-3", evidence, detail, Excuse(lost=2), since=attempt.at)

    def _check_viewer(self, state: Snapshot, id: int, evidence: list[SnakeMessage]) -> None:
        master = self._master
        if id in state.snakes:
            master.broken("JOIN-6", evidence, f"Player {id} joined as a VIEWER, and got a snake.")
        elif (role := state.role_of(id)) in (MASTER, DEPUTY):
            detail = f"Player {id} joined as a VIEWER, and is listed as {NodeRole.Name(role or 0)}."
            master.broken("ROLE-5", evidence, detail)
        master.kept("JOIN-6", "ROLE-5")

    def _review(self, attempt: JoinAttempt, is_due: bool) -> None:
        master, joiner, then = self._master, attempt.joiner, attempt.state_before
        if master.config is not None:
            joiner.kept("JOIN-1")
        elif is_due and (master.endpoint.port == self._check.group.port or not master.has_sent):
            for node in self._check.nodes.values():
                if node.announced_at > attempt.at and node.endpoint.host == master.endpoint.host:
                    detail = (
                        f"It sent its Join to {master.endpoint}; the game is at {node.endpoint}."
                    )
                    joiner.broken("JOIN-1", [attempt.join], detail)
        if not is_due or self.attempts.get(joiner) is not attempt or attempt.is_refused:
            return
        is_full = then is not None and then.is_whole and not then.has_room(then.occupied())
        is_ignored = attempt.is_crowded_out and not attempt.acks
        if then and attempt.role == NORMAL and (is_ignored or is_full) and not attempt.listed_ids:
            detail = "It sent no Error to a joiner for whom the field had no room."
            evidence = [then.message, attempt.join]
            master.lapsed("JOIN-5", evidence, detail, Excuse(lost=1), since=attempt.at, peer=joiner)
