"""What becomes of one master's players: their States, roles, deaths and departures."""

from netkit.conformance.figures import CellDetail
from netkit.core.node import NEVER
from netkit.games.snake.check.judge.delivery import DeliveryRules
from netkit.games.snake.check.judge.joins import JoinRules
from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.loss import Excuse
from netkit.games.snake.check.state import ASSUMED_TICK, HasEnded, NodeState, Obligation, Streaks
from netkit.games.snake.codec.constants import PEER_TIMEOUT
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, VIEWER, NodeRole
from netkit.games.snake.codec.states import listed_endpoint

_STATES_OF_GRACE = 3
_UNSEEN = Excuse(lost=2)
_PEERS_UNSEEN = Excuse(lost=2, is_from_the_peer=True)
_ALL_UNSEEN = Excuse(lost=3)


class RosterRules:
    def __init__(self, master: NodeState, delivery: DeliveryRules, joins: JoinRules) -> None:
        self._check, self._master = master.check, master
        self._delivery, self._joins = delivery, joins
        self.last_state_to: dict[NodeState, Snapshot] = {}
        self.acked_states: dict[NodeState, Snapshot] = {}
        self.roles_sent: dict[tuple[NodeState, int], float] = {}
        """When a player was last sent a RoleChange to each role."""
        self.told_who_is_master: set[NodeState] = set()
        self._served_at: dict[NodeState, float] = {}
        """When each player was last sent a State, or was first owed one, or last went without."""
        self._streaks = Streaks()
        self._has_had_deputy = False
        self._next_review = -NEVER

    def learn(self, state: Snapshot) -> None:
        """Work out who is who, from the roles and the addresses in a State."""
        master = self._master
        unplaced = []
        for id, player in state.players.items():
            known = master.members.get(id)
            if player.port and (known is None or known.endpoint.port != player.port):
                endpoint = listed_endpoint(player)
                node = endpoint and self._check.nodes.get(endpoint)
                if node and node is not master and id not in master.ids and player.role != MASTER:
                    known = master.members[id] = node
                    node.ids.add(id)
            if known is None:
                unplaced.append(id)
            elif player.role == DEPUTY:
                known.deputy_of.add(master)
        if not master.ids:
            own = state.has_role(MASTER) or [id for id in unplaced if not state.players[id].port]
            master.ids.update(own if len(own) == 1 else ())

    def forget(self, has_ended: HasEnded) -> None:
        for node in list(filter(has_ended, {*self._served_at, *self._joins.attempts})):
            for each in (
                self.last_state_to,
                self.acked_states,
                self._served_at,
                self._joins.attempts,
            ):
                each.pop(node, None)
            self.told_who_is_master.discard(node)
        self.roles_sent = {k: v for k, v in self.roles_sent.items() if not has_ended(k[0])}

    def on_state_to(self, node: NodeState, state: Snapshot) -> None:
        self.last_state_to[node], self._served_at[node] = state, state.time
        self._master.did_not_lapse("STATE-1", node, "")

    def review(self, latest: Snapshot | None) -> None:
        """Look for players who are getting no States."""
        master, now, tick = self._master, self._check.now, self._master.tick
        if tick is None or now < self._next_review or master.left_at is not None:
            return
        self._next_review = now + tick / 2
        for node in dict.fromkeys([*master.members.values(), *self._joins.attempts]):
            attempt = self._joins.attempts.get(node)
            since = max(
                self._served_at.setdefault(node, now), attempt.last_at if attempt else -NEVER
            )
            if now - since < 3.2 * tick or master.last_heard < since + 2.5 * tick:
                continue
            self._served_at[node] = now
            if (
                node.left_at is None
                and not node.is_master
                and self._is_owed_states(node, latest, since)
            ):
                last = self.last_state_to.get(node)
                evidence = [last.message] if last else [attempt.join] if attempt else []
                evidence += [master.announcement] if master.announcement else []
                if self._joins.is_viewer(node) and latest and latest.time > since + tick:
                    rule, whom = "JOIN-6", f"the VIEWER at {node.endpoint}"
                else:
                    rule, whom = "STATE-1", f"its player at {node.endpoint}"
                detail = f"It sent no State to {whom} for over three ticks."
                master.lapsed(rule, evidence, detail, _ALL_UNSEEN, since=since, peer=node)

    def _is_owed_states(self, node: NodeState, latest: Snapshot | None, since: float) -> bool:
        """Whether the master's own words show that a node is still in its game."""
        master, now, tick = self._master, self._check.now, self._master.tick or ASSUMED_TICK
        if master.heard_by(node) == -NEVER:  # the capture may not see that direction
            return False
        last, attempt = self.last_state_to.get(node), self._joins.attempts.get(node)
        if latest is not None and latest.time > now - 1.5 * tick:
            if any(map(latest.is_playing, node.ids)):
                return node.heard_by(master) > now - tick
            is_in = self._joins.is_viewer(node) or not node.ids.isdisjoint(latest.players)
        elif last is None and attempt is None:  # an old master's player, unless it was dropped
            is_in = latest is None or not node.ids.isdisjoint(latest.players)
        elif last is None:
            is_in = bool(attempt and attempt.acks and not attempt.is_refused)
        else:
            is_in = self._joins.is_viewer(node) or any(map(last.is_playing, node.ids))
            if self._is_announced(node, since + 2 * tick):
                # The master fell silent first, and the player may since have given up on it.
                return node.heard_by(master) > last.time + 1.2 * tick or (
                    node.heard_by(master) > master.heard_by(node) + tick / 2
                )
        if last is not None:
            start = last.time - 2 * tick
        else:
            start = (attempt.at if attempt else since) + tick / 2
        return is_in and self._delivery.flow(node, master).was_heard_since(start, tick)

    def _is_announced(self, node: NodeState, since: float) -> bool:
        """Whether the master has announced, since then, that a node is playing."""
        announcement = self._master.announcement
        return (
            announcement is not None
            and self._master.announced_at > since
            and any(
                player.id in node.ids and player.role != VIEWER
                for player in announcement.proto.announcement.games[0].players.players
            )
        )

    def has_gone(self, id: int, state: Snapshot) -> bool:
        master, node = self._master, self._master.members.get(id)
        if node is None:
            return master.predecessor is not None and id in master.predecessor.ids
        silence = state.time - node.heard_by(master)
        return node.left_at is not None or PEER_TIMEOUT * (master.tick or 0) < silence < NEVER

    def compare(self, before: Snapshot | None, after: Snapshot) -> None:
        master = self._master
        self._check_roles(before, after)
        self._check_orphans(before, after)
        if master.tick is not None and before is not None:
            self._check_players(before, after, master.tick)
        present = {id for each in (before or after, after) for id in (*each.players, *each.snakes)}
        for id in master.members.keys() - present:
            del master.members[id]
        for key in [
            key for key in self._streaks if isinstance(key, tuple) and key[1] not in present
        ]:
            del self._streaks[key]

    def _check_players(self, before: Snapshot, after: Snapshot, tick: float) -> None:
        master = self._master
        for id, old in before.snakes.items():
            node, new = master.members.get(id), after.snakes.get(id)
            if not old.is_alive or id in master.ids:
                continue
            if after.has_living_snake(id) and not after.is_playing(id):
                continue
            if node is None or node.heard_by(master) == -NEVER:
                if new is not None and new.is_alive and master.predecessor:
                    self._check_kept(id, None, before, after, tick)
            elif new is None:
                attempt = self._joins.attempts.get(node)
                has_rejoined = attempt is not None and attempt.last_at > before.time
                is_out = has_rejoined or self._may_have_been_dropped(id, node, before, after, tick)
                if before.is_playing(id) and not is_out:
                    self._expect_notice(node, id, VIEWER, before.time, after)
            elif new.is_alive:
                self._check_kept(id, node, before, after, tick)
            else:
                self._check_dropped(id, node, before, after, tick)

    def _may_have_been_dropped(
        self, id: int, node: NodeState, before: Snapshot, after: Snapshot, tick: float
    ) -> bool:
        """Whether a snake that died between two States may have been a ZOMBIE by then."""
        flow = self._delivery.flow(node, self._master)
        if self.has_gone(id, after) or flow.resumed_at > before.time:
            return True
        return id not in after.players and not flow.was_heard_since(before.time - tick, tick)

    def _check_roles(self, before: Snapshot | None, after: Snapshot) -> None:
        master, evidence = self._master, [after.message]
        deputies, old_deputies = after.has_role(DEPUTY), before.has_role(DEPUTY) if before else []
        lacks_deputy = not deputies and bool(set(after.has_role(NORMAL)) - master.ids)
        if self._streaks.extend("no deputy", lacks_deputy) == _STATES_OF_GRACE:
            if self._has_had_deputy:
                master.broken("FAIL-2", evidence, "It lost its DEPUTY, and appointed no NORMAL.")
            else:
                master.broken(
                    "ROLE-3",
                    evidence,
                    "It has a NORMAL player, but no DEPUTY.",
                )
        if deputies:
            master.kept("ROLE-3")
            if old_deputies and not after.is_playing(old_deputies[0]):
                master.kept("FAIL-2")
        self._has_had_deputy |= bool(set(deputies) - master.ids)
        for id in set(deputies) - set(old_deputies):
            if before and before.role_of(id) == VIEWER and not after.has_living_snake(id):
                master.broken("ROLE-5", evidence, f"It made player {id}, a VIEWER, the DEPUTY.")
            node = master.members.get(id)
            attempt = self._joins.attempts.get(node) if node else None
            if node and (before or attempt or master.predecessor):
                since = before.time if before else after.time - (master.tick or ASSUMED_TICK)
                self._expect_notice(node, id, DEPUTY, since, after)
        for id, player in after.players.items():
            lacks_snake = player.role in (NORMAL, DEPUTY) and not after.has_living_snake(id)
            is_wrong = lacks_snake and id not in master.ids  # whose role is ROLE-1's business
            if self._streaks.extend(("no snake", id), is_wrong) == _STATES_OF_GRACE:
                detail = (
                    f"It lists player {id} as {NodeRole.Name(player.role)}, with no ALIVE snake."
                )
                master.broken("PLR-5", evidence, detail)
        master.kept("PLR-5")

    def _check_orphans(self, before: Snapshot | None, after: Snapshot) -> None:
        """Judge the ALIVE snakes whose players are out of the game."""
        master = self._master
        for id, body in after.snakes.items():
            if not body.is_alive or after.is_playing(id):
                continue
            node = master.members.get(id)
            is_viewer = node is not None and self._joins.is_viewer(node)
            has_gone = master.tick is not None and self.has_gone(id, after) and not is_viewer
            if self._streaks.extend(("orphan", id), has_gone or ("orphan", id) in self._streaks):
                detail = f"Snake {id} stayed ALIVE after its player went; it should be a ZOMBIE."
                evidence = [each.message for each in (before, after) if each]
                master.broken("ZOMBIE-1", evidence, CellDetail(detail, wrong=body.cells))
            status = "a VIEWER" if id in after.players else "not listed"
            detail = f"Snake {id} is ALIVE, but its player is {status}."
            master.broken("PLR-4", [after.message], detail)
        master.kept("PLR-4")

    def _check_dropped(
        self, id: int, node: NodeState, before: Snapshot, after: Snapshot, tick: float
    ) -> None:
        master, attempt = self._master, self._joins.attempts.get(node)
        master.met("ZOMBIE-1")
        if node.left_at is not None:
            return
        if after.time - node.heard_by(master) > tick / 2:
            master.met("TIME-1")
        # A second Join from the same address may replace the first player.
        is_settled = attempt is None or after.time - attempt.last_at > 2 * tick
        if is_settled and self._delivery.flow(node, master).was_heard_since(
            before.time - tick, tick
        ):
            detail = f"It dropped player {id}, who was in touch."
            evidence = [before.message, after.message]
            master.lapsed(
                "TIME-2", evidence, detail, _ALL_UNSEEN, since=before.time - tick, peer=node
            )

    def _check_kept(
        self, id: int, node: NodeState | None, before: Snapshot, after: Snapshot, tick: float
    ) -> None:
        """Judge the keeping of a player. With no `node`, it has never written to this master."""
        master, evidence = self._master, [before.message, after.message]
        if node is None:
            old = master.predecessor
            if old is None or id not in old.ids:
                return
            node = old
        heard_at = node.last_heard if node is master.predecessor else node.heard_by(master)
        # A master may look for silent players only once a tick.
        since = after.time - 1.8 * tick
        silence, was_let_go = (
            after.time - heard_at,
            self._has_heard_goodbye(node, after.time - tick),
        )
        if self._streaks.extend(("gone", id), was_let_go) == 2:
            detail = f"Snake {id} stayed ALIVE after its player left; it should be a ZOMBIE."
            master.lapsed("ZOMBIE-1", evidence, detail, _PEERS_UNSEEN, since=before.time, peer=node)
        elif silence > 2.4 * tick and not was_let_go and not node.may_have_been_missed(since):
            if self._streaks.extend(("silent", id), True) > 1:
                return
            detail = (
                f"It kept player {id} after {silence:.1f} s of silence;"
                f" the timeout is {800 * tick:g} ms."
            )
            master.lapsed("TIME-1", evidence, detail, _ALL_UNSEEN, since=since, peer=node)
        elif silence < tick / 2:
            self._streaks.extend(("silent", id), False)
            master.met("TIME-2", node)

    def _has_heard_goodbye(self, node: NodeState, by: float) -> bool:
        """Whether the master has acknowledged a goodbye, or has been sent it for a whole tick."""
        sent = self._delivery.flow(node, self._master).latest.get("role_change")
        if (
            node.left_at is None
            or sent is None
            or sent.message.proto.role_change.sender_role != VIEWER
        ):
            return False
        if sent.acked_at is not None:
            return sent.acked_at < by
        return sent.first_at < by and sent.last.at - sent.first_at > (self._master.tick or NEVER)

    def _expect_notice(
        self, node: NodeState, id: int, role: int, since: float, after: Snapshot
    ) -> None:
        master, tick = self._master, self._master.tick or ASSUMED_TICK

        def was_sent(role: int) -> bool:
            return self.roles_sent.get((node, role), -NEVER) >= since - tick

        def is_still_owed() -> bool:
            is_in_touch = max(master.heard_by(node), node.heard_by(master)) > after.time + tick / 2
            is_visible = master.heard_by(node) > since - tick and master.last_heard > after.time
            return is_in_touch and is_visible and node.left_at is None and not was_sent(VIEWER)

        attempt = self._joins.attempts.get(node)
        why = "became the DEPUTY" if role == DEPUTY else "died"
        master.owes(
            Obligation(
                "ROLE-4" if role == DEPUTY else "ROLE-6",
                within=1.5 * tick,
                since=max(since - tick, attempt.at if attempt else -NEVER),
                is_met=lambda: was_sent(role),
                is_still_owed=is_still_owed,
                evidence=[after.message],
                detail=f"Player {id} {why}, and got no RoleChange to {NodeRole.Name(role)}.",
                excuse=_UNSEEN,
                peer=node,
            )
        )
