"""The JOIN rules."""

from collections import deque
from dataclasses import dataclass, field

from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.state import ASSUMED_TICK, Case, Party
from netkit.games.snake.codec.constants import GROUP
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, VIEWER, NodeRole
from netkit.games.snake.decoder import SnakeMessage

_ANSWER_TIME = 2.0


@dataclass
class Visit:
    join: SnakeMessage
    joiner: Party
    field_then: Snapshot | None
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


class Joins:
    """Of one master."""

    def __init__(self, case: Case, master: Party) -> None:
        self._case, self._master = case, master
        self.visits: dict[Party, Visit] = {}
        self._in_this_tick: deque[Visit] = deque(maxlen=100)

    def on_join(self, message: SnakeMessage, joiner: Party, latest: Snapshot | None) -> None:
        case, visit = self._case, self.visits.get(joiner)
        if (
            visit is not None
            and visit.join.packet.payload == message.packet.payload
            and joiner.left_at is None
        ):
            visit.is_resent = True
            return
        joiner.left_at = None
        is_recent = latest is not None and case.now - latest.time < 1.5 * (self._master.tick or 0)
        visit = self.visits[joiner] = Visit(
            message, joiner, latest if is_recent else None, case.now
        )
        self._in_this_tick.append(visit)
        if visit.role in (NORMAL, VIEWER):
            case.kept(joiner.endpoint, "JOIN-2")
        else:
            case.broken(
                joiner.endpoint, "JOIN-2", [message], "NORMAL or VIEWER", NodeRole.Name(visit.role)
            )
        case.after(
            _ANSWER_TIME + 3 * (self._master.tick or ASSUMED_TICK), lambda: self._review(visit)
        )

    def on_ack(self, ack: SnakeMessage, joiner: Party) -> None:
        visit, case, master = self.visits.get(joiner), self._case, self._master
        if visit is None or len(visit.acks) > 10:
            return
        visit.acks.append(ack)
        if not ack.proto.HasField("receiver_id"):
            return
        id, then = ack.proto.receiver_id, visit.field_then
        if len(visit.acks) > 1 and visit.is_resent and len(visit.ids) == 1:
            case.kept(master.endpoint, "JOIN-8")
        if len(visit.acks) == 1 and then is not None and id not in joiner.ids:
            holder = then.players.get(id)
            is_another = holder is not None and holder.name != visit.join.proto.join.player_name
            if is_another or (holder is None and id in then.snakes):
                case.broken(
                    master.endpoint,
                    "JOIN-4",
                    [then.message, ack],
                    "an unused id",
                    f"{id}, which is in the State",
                )
            else:
                case.kept(master.endpoint, "JOIN-4")
        joiner.ids.add(id)
        joiner.master, master.members[id] = master, joiner

    def on_error(self, joiner: Party) -> None:
        visit = self.visits.get(joiner)
        if visit is not None and not visit.states_got and not visit.is_refused:
            visit.is_refused = True
            self._case.kept(
                self._master.endpoint, "JOIN-5" if visit.role in (NORMAL, VIEWER) else "JOIN-2"
            )

    def on_tick(self, before: Snapshot, after: Snapshot) -> None:
        unanswered = [visit for visit in self._in_this_tick if not (visit.acks or visit.is_refused)]
        self._in_this_tick.clear()
        if unanswered and after.size and not after.has_room(before.occupied() | after.trails()):
            for visit in unanswered:
                visit.is_crowded_out = True

    def on_state(self, state: Snapshot, to: Party) -> None:
        """For each State that is new to its receiver."""
        visit, case, subject = self.visits.get(to), self._case, self._master.endpoint
        if (
            visit is None
            or not visit.acks
            or visit.is_refused
            or state.time < (visit.acks[0].packet.time or 0)
        ):
            return
        visit.states_got += 1
        ids, evidence = visit.ids, [visit.join, *visit.acks[:2], state.message]
        if not ids:
            if visit.states_got == 1:
                case.broken(subject, "JOIN-3", evidence, "a receiver_id in the Ack", "none")
            return
        if (
            len(ids) > 1
            and all(id in state.players for id in ids)
            and (visit.role == VIEWER or state.is_playing(ids[0]))
        ):
            case.broken(
                subject, "JOIN-8", evidence, f"id {ids[0]} again", f"a second player, {ids[1]}"
            )
            del visit.acks[:-1]
        id = ids[-1]
        if visit.role == VIEWER:
            self._check_viewer(state, id, evidence)
        elif id in state.players and not visit.is_listed:
            visit.is_listed = True
            self._check_newcomer(visit, state, id, evidence)
        elif visit.states_got == 3 and not visit.is_listed:
            name = visit.join.proto.join.player_name
            if others := [player.id for player in state.players.values() if player.name == name]:
                case.doubt(
                    self._master, "JOIN-3", evidence, f"the id {others[-1]}, as listed", str(id)
                )

    def _check_viewer(self, state: Snapshot, id: int, evidence: list[SnakeMessage]) -> None:
        case, subject = self._case, self._master.endpoint
        if id in state.snakes:
            case.broken(subject, "JOIN-6", evidence, "no snake for a VIEWER", f"snake {id}")
        if (role := state.role_of(id)) in (MASTER, DEPUTY):
            case.broken(
                subject,
                "ROLE-5",
                evidence,
                f"player {id} to stay a VIEWER",
                NodeRole.Name(role or 0),
            )
        case.kept(subject, "JOIN-6", "ROLE-5")

    def _check_newcomer(
        self, visit: Visit, state: Snapshot, id: int, evidence: list[SnakeMessage]
    ) -> None:
        case, subject = self._case, self._master.endpoint
        case.kept(subject, "JOIN-3")
        if visit.role != NORMAL:
            case.broken(
                subject, "JOIN-2", evidence, "a refusal", "the player admitted", level="SHOULD"
            )
        # It may have eaten on its first move. Nothing can have reached it yet.
        if (
            visit.field_then is not None
            and id not in visit.field_then.players
            and state.order - visit.field_then.order <= 2
        ):
            score, body = state.players[id].score, state.snakes.get(id)
            if body is not None and not 0 <= score <= max(
                len(body.cells) - 2, state.order - visit.field_then.order - 1
            ):
                case.broken(subject, "JOIN-7", evidence, "a score of 0", str(score))
            elif body is not None:
                case.kept(subject, "JOIN-7")

    def _review(self, visit: Visit) -> None:
        case, master, joiner, then = self._case, self._master, visit.joiner, visit.field_then
        announced = [
            p for p in case.parties.values() if p.config and p.endpoint.host == master.endpoint.host
        ]
        if master.config is not None:
            case.kept(joiner.endpoint, "JOIN-1")
        elif announced and (master.endpoint.port == GROUP.port or not master.has_spoken):
            case.broken(
                joiner.endpoint, "JOIN-1", [visit.join], announced[0].endpoint, master.endpoint
            )
        if self.visits.get(joiner) is not visit or visit.is_refused:
            return
        is_full = then is not None and then.size and not then.has_room(then.occupied())
        is_ignored = visit.is_crowded_out and not visit.acks and not joiner.ids
        if (
            then is not None
            and visit.role == NORMAL
            and (is_ignored or (is_full and not visit.is_listed))
        ):
            evidence = [then.message, visit.join]
            case.doubt(master, "JOIN-5", evidence, "an Error", "none", unless="packet loss")
        is_in_touch = (
            min(master.heard_by(joiner), joiner.heard_by(master))
            > case.now - (master.tick or 0) / 2
        )
        if (
            visit.role == VIEWER
            and visit.acks
            and not visit.states_got
            and is_in_touch
            and joiner.left_at is None
        ):
            case.doubt(
                master,
                "JOIN-6",
                [visit.join, *visit.acks[:1]],
                "States for the VIEWER",
                "none",
                unless="packet loss",
            )
