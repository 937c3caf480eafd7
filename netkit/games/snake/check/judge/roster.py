"""What becomes of one master's players: their offices, their deaths and their departures."""

from netkit.core.node import NEVER
from netkit.games.snake.check.judge.delivery import Delivery
from netkit.games.snake.check.judge.joins import Joins
from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.state import ASSUMED_TICK, Case, Party, Streaks
from netkit.games.snake.codec.constants import PEER_TIMEOUT
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, VIEWER
from netkit.games.snake.codec.states import listed_endpoint

_STATES_OF_GRACE = 3


class Roster:
    def __init__(self, case: Case, master: Party, delivery: Delivery, joins: Joins) -> None:
        self._case, self._master, self._subject = case, master, master.endpoint
        self._delivery, self._joins = delivery, joins
        self.last_state_to: dict[Party, Snapshot] = {}
        self.told: dict[tuple[Party, int], float] = {}
        """When a player was last sent a RoleChange to each role."""
        self.acked_goodbyes: dict[Party, float] = {}
        self._streaks = Streaks()
        self._has_had_deputy = False

    def learn(self, state: Snapshot) -> None:
        master = self._master
        for id, player in state.players.items():
            if player.role == MASTER and len(state.has_role(MASTER)) == 1 and not master.ids:
                master.ids.add(id)
            elif id not in master.members and id not in master.ids:
                endpoint = listed_endpoint(player)
                if party := endpoint and self._case.parties.get(endpoint):
                    master.members[id] = party
                    party.ids.add(id)
            if player.role == DEPUTY and id in master.members:
                master.members[id].deputy_of.add(master)

    def has_gone(self, id: int, state: Snapshot) -> bool:
        party = self._master.members.get(id)
        silence = state.time - party.heard_by(self._master) if party else 0
        return party is not None and (
            party.left_at is not None or PEER_TIMEOUT * (self._master.tick or 0) < silence < NEVER
        )

    def compare(self, before: Snapshot, after: Snapshot) -> None:
        master = self._master
        self._check_offices(before, after)
        if master.tick is None:
            return
        for id, old in before.snakes.items():
            party, new = master.members.get(id), after.snakes.get(id)
            if party is None or not old.is_alive or party.heard_by(master) == -NEVER:
                continue
            if new is None:
                if not self.has_gone(id, after):
                    self._expect_notice(id, VIEWER, "ROLE-6", before, after)
            elif new.is_alive:
                self._check_kept(id, party, before, after, master.tick)
            else:
                self._check_dropped(id, party, before, after, master.tick)

    def _check_offices(self, before: Snapshot, after: Snapshot) -> None:
        case, subject, evidence = self._case, self._subject, [after.message]
        deputies, old_deputies = after.has_role(DEPUTY), before.has_role(DEPUTY)
        if (
            self._streaks.extend("no deputy", bool(after.has_role(NORMAL)) and not deputies)
            == _STATES_OF_GRACE
        ):
            case.broken(
                subject,
                "FAIL-2" if self._has_had_deputy else "ROLE-3",
                evidence,
                "a DEPUTY",
                "a NORMAL but none",
            )
        if deputies:
            case.kept(
                subject,
                "ROLE-3",
                *["FAIL-2"] * bool(old_deputies and not after.is_playing(old_deputies[0])),
            )
        self._has_had_deputy |= bool(deputies or old_deputies)
        for id in set(deputies) - set(old_deputies):
            self._expect_notice(id, DEPUTY, "ROLE-4", before, after)
        for id, player in after.players.items():
            lacks_snake = player.role in (NORMAL, DEPUTY) and not (
                id in after.snakes and after.snakes[id].is_alive
            )
            if self._streaks.extend(("no snake", id), lacks_snake) == _STATES_OF_GRACE:
                case.broken(subject, "PLR-5", evidence, f"an ALIVE snake for player {id}", "none")
        case.kept(subject, "PLR-5")

    def _check_dropped(
        self, id: int, party: Party, before: Snapshot, after: Snapshot, tick: float
    ) -> None:
        case, evidence = self._case, [before.message, after.message]
        case.kept(self._subject, "ZOMBIE-1")
        if party.left_at is not None:
            return
        if after.time - party.heard_by(self._master) > tick / 2:
            case.kept(self._subject, "TIME-1")
        if self._was_in_touch(party, after, tick):
            seen = "it dropped while its messages were being acknowledged"
            case.doubt(self._master, "TIME-2", evidence, f"player {id} to be kept", seen)

    def _check_kept(
        self, id: int, party: Party, before: Snapshot, after: Snapshot, tick: float
    ) -> None:
        case, master, evidence = self._case, self._master, [before.message, after.message]
        silence, has_left = after.time - party.heard_by(master), party.left_at is not None
        was_let_go = has_left and after.time - self.acked_goodbyes.get(party, NEVER) > tick
        if self._streaks.extend(("gone", id), was_let_go) == 2:
            expected, seen = f"snake {id} to become a ZOMBIE", "it ALIVE after its player left"
            case.doubt(master, "ZOMBIE-1", evidence, expected, seen)
        elif self._streaks.extend(("silent", id), not has_left and silence > 1.5 * tick) == 2:
            seen = f"it kept after {silence:.1f} s of silence"
            case.doubt(master, "TIME-1", evidence, f"player {id} to be dropped", seen)
        elif silence < tick / 2:
            case.kept(self._subject, "TIME-2")
            last = self.last_state_to.get(party)
            is_starved = master.heard_by(party) > after.time - tick and (
                last is None or last.order < before.order
            )
            if self._streaks.extend(("starved", id), is_starved) == 6:
                expected = f"States for player {id}"
                case.broken(self._subject, "STATE-1", evidence, expected, "none for six ticks")

    def _was_in_touch(self, party: Party, state: Snapshot, tick: float) -> bool:
        """By the master's own Acks, which prove what it received."""
        flow, visit = self._delivery.flow(party, self._master), self._joins.visits.get(party)
        is_settled = visit is None or state.time - visit.at > 2 * tick
        return (
            is_settled
            and state.time - flow.last_ack_at < tick / 2
            and state.time - flow.longest_ack_gap[1] > 2 * tick
        )

    def _expect_notice(
        self, id: int, role: int, rule: str, before: Snapshot, after: Snapshot
    ) -> None:
        case, master, party = self._case, self._master, self._master.members.get(id)
        tick = master.tick or ASSUMED_TICK

        def look() -> None:
            if party is None or master.heard_by(party) < after.time + tick / 2:
                return
            if self.told.get((party, role), -NEVER) >= before.time - tick:
                case.kept(self._subject, rule)
            elif party.left_at is None and (
                role == VIEWER or self.told.get((party, VIEWER), -NEVER) < before.time
            ):
                expected = (
                    f"a RoleChange to {'DEPUTY' if role == DEPUTY else 'VIEWER'} for player {id}"
                )
                case.doubt(master, rule, [after.message], expected, "none", unless="packet loss")

        case.after(1.5 * tick, look)
