"""Who announces what, where and how often: most ANN rules, and the CFG and DISC rules."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from netkit.core.node import NEVER
from netkit.games.snake.check.judge.listings import check_players
from netkit.games.snake.check.loss import Excuse
from netkit.games.snake.check.state import (
    ASSUMED_TICK,
    HasEnded,
    NodeState,
    Obligation,
    SnakeCheckState,
    is_near,
)
from netkit.games.snake.codec.constants import ANNOUNCEMENT_PERIOD, FOOD_LIMITS, SIDE_LIMITS
from netkit.games.snake.codec.schema.modern_pb2 import MASTER
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Endpoint

_RANGES = {
    "width": SIDE_LIMITS,
    "height": SIDE_LIMITS,
    "food_static": FOOD_LIMITS,
    "state_delay_ms": (100, 3000),
}
_NEW_GAME_AFTER = 2.5
_LATE = Excuse(lost=1, mishap=0.08)


@dataclass
class AnnouncerState:
    last_to_group: float = -NEVER
    overdue_at: float = NEVER
    misaddressed: Counter[Endpoint] = field(default_factory=Counter)
    """How many have gone to each other group since one went to the right one."""
    is_heard_on_the_group: bool = False
    replies: dict[Endpoint, float] = field(default_factory=dict)


class AnnouncementRules:
    def __init__(self, check: SnakeCheckState) -> None:
        self._check, self._group = check, check.group
        self._announcers: dict[NodeState, AnnouncerState] = {}
        self._authors: dict[Endpoint, NodeState] = {}
        """The masters that announce from a second socket, by its address."""

    def is_heard_on_a_group(self, node: NodeState) -> bool:
        return node in self._announcers and self._announcers[node].last_to_group > -NEVER

    def author_of(self, message: SnakeMessage, src: NodeState) -> NodeState:
        """The node whose announcement this is, which may have come from its other socket."""
        author = self._authors.get(src.endpoint)
        if author is None:
            return src
        detail = (
            f"It announces from port {src.endpoint.port}, and plays from {author.endpoint.port}."
        )
        author.broken("NET-2", [message], detail)
        return author

    def on_state(self, message: SnakeMessage, master: NodeState) -> None:
        """Check that a master who sends States is also announcing."""
        announcer, now = self._announcers.get(master), self._check.now
        if announcer is None:
            self._find_second_socket(message, master)
        elif now > announcer.overdue_at and master.left_at is None and master.announcement:
            announcer.overdue_at = now + 0.9 * ANNOUNCEMENT_PERIOD
            detail = "It stopped announcing, while its game went on."
            since = now - ANNOUNCEMENT_PERIOD
            master.lapsed("ANN-2", [master.announcement, message], detail, _LATE, since=since)

    def _find_second_socket(self, state: SnakeMessage, master: NodeState) -> None:
        def roll(players: Any) -> set[tuple[int, str, bool]]:
            return {(each.id, each.name, each.role == MASTER) for each in players.players}

        listed = roll(state.proto.state.state.players)
        for node in self._announcers:
            if (
                node.endpoint.host == master.endpoint.host
                and self._check.now - node.announced_at < 1.5 * ANNOUNCEMENT_PERIOD
                and not node.loss.answered
                and node.endpoint not in self._authors
                and (
                    node.endpoint.port == self._group.port
                    or (len(listed) > 1 and listed == roll(_game(node).players))
                )
            ):
                self._authors[node.endpoint] = master
                master.configure(node.config)

    def on_announcement(self, message: SnakeMessage, src: NodeState, is_to_group: bool) -> None:
        now, games = self._check.now, message.proto.announcement.games
        announcer = self._announcers.setdefault(src, AnnouncerState())
        if is_to_group:
            self._check_address(message, src, announcer)
            self._check_period(message, src, announcer)
        else:
            announcer.replies[message.packet.dst] = now
        if len(games) != 1:
            detail = f"Its announcement lists {len(games)} games."
            src.broken("ANN-3", [message], detail, level="SHOULD" if games else None)
        else:
            src.kept("ANN-3")
        if not games or not self._is_a_masters(message, src, is_to_group):
            return
        check_players(message, src, games[0].players.players)
        self._check_config(message, src)
        self._check_name(message, src)
        src.announcement, src.announced_at = message, now
        src.announced_since_state.append(message)

    def _check_address(
        self, message: SnakeMessage, src: NodeState, announcer: AnnouncerState
    ) -> None:
        to = message.packet.dst
        if to == self._group:
            announcer.is_heard_on_the_group = True
            announcer.misaddressed.clear()
            src.kept("ANN-1")
            return
        # It may announce to several groups, and the one to the right group may be lost.
        announcer.misaddressed[to] += 1
        if announcer.misaddressed[to] >= (8 if announcer.is_heard_on_the_group else 2):
            src.broken("ANN-1", [message], f"It announces to {to}, not to {self._group}.")

    def _check_period(
        self, message: SnakeMessage, src: NodeState, announcer: AnnouncerState
    ) -> None:
        now = self._check.now
        interval = now - announcer.last_to_group
        if interval < 0.05:  # copies for other interfaces are the same one
            return
        announcer.last_to_group, announcer.overdue_at = now, now + 3.3 * ANNOUNCEMENT_PERIOD
        if is_near(interval, ANNOUNCEMENT_PERIOD):
            src.met("ANN-2")
        elif interval < NEVER:
            # On an idle network every gap is a lull, so holes in the capture excuse nothing here.
            detail = f"It announced again after {interval:.2f} s, not after one second."
            evidence = [*filter(None, [src.announcement]), message]
            src.lapsed("ANN-2", evidence, detail, _LATE, since=now)

    def _is_a_masters(self, message: SnakeMessage, src: NodeState, is_to_group: bool) -> bool:
        """Judge a node's right to announce. Returns whether the game is its own."""
        now, game = self._check.now, message.proto.announcement.games[0]
        masters = master_ids(game)
        if not masters and not src.is_master:
            if not is_to_group:
                src.broken("ANN-6", [message], "It announced a game that has no MASTER in it.")
                return False
            self._check.after(
                _NEW_GAME_AFTER, lambda is_due: self._review_masterless(message, src, is_due)
            )
            return bool(game.players.players)
        if not src.is_master and now - src.heard_by(src.master or src) < 0.5:
            detail = f"It announced the game of player {masters[0]}, in which it is only a player."
            src.lapsed("ANN-6", [message], detail, Excuse(lost=2), since=now)
            return False
        if self._has_handed_over(src, game):
            detail = "It goes on announcing the game that it has handed over."
            src.lapsed("ANN-6", [message], detail, Excuse(lost=2), since=now)
            return False
        src.met("ANN-6")
        return True

    def _has_handed_over(self, src: NodeState, game: Any) -> bool:
        """Whether a game that a node announces has for some time been its successor's."""
        now, listed = self._check.now, {player.id for player in game.players.players}
        return (
            src.left_at is not None
            and now - src.left_at > _NEW_GAME_AFTER
            and any(
                node.predecessor is src
                and node.announced_at > now - ANNOUNCEMENT_PERIOD
                and not node.ids.isdisjoint(listed)
                for node in self._announcers
            )
        )

    def _review_masterless(self, message: SnakeMessage, src: NodeState, is_due: bool) -> None:
        """Judge an announcement with no MASTER, now that its sender may have shown itself one."""
        if not is_due:
            return
        if message.proto.announcement.games[0].players.players:
            src.broken("ROLE-1", [message], "Its announcement lists nobody as MASTER.")
        else:
            src.broken("ANN-6", [message], "It announced a game that has no MASTER in it.")

    def expect_replies(
        self, discover: SnakeMessage, asker: NodeState, dst: NodeState | None
    ) -> None:
        """Expect the replies to a Discover. `dst` is None if it went to a group."""
        if dst is None and discover.packet.dst != self._group:
            return
        for node, announcer in self._announcers.items():
            if (
                self._check.now - node.announced_at < 2
                and dst in (None, node)
                and node is not asker
            ):
                self._expect_reply(discover, asker, node, announcer, is_direct=dst is not None)

    def _expect_reply(
        self,
        discover: SnakeMessage,
        asker: NodeState,
        master: NodeState,
        announcer: AnnouncerState,
        *,
        is_direct: bool,
    ) -> None:
        asked_at = self._check.now

        def is_still_owed() -> bool:
            # A live check hears every Discover on the group, but only the replies to its own.
            is_visible = is_direct or (
                bool(asker.last_sent_to)
                and any(to.host == asker.endpoint.host for to in master.last_sent_to)
            )
            is_cut_off = master.answers.had_stopped_at(asked_at, master.tick or ASSUMED_TICK)
            return is_visible and master.last_heard > asked_at + 0.2 and not is_cut_off

        whom = "it" if is_direct else "the group"
        master.owes(
            Obligation(
                "DISC-1" if is_direct else "DISC-2",
                within=ANNOUNCEMENT_PERIOD + 0.3,
                is_met=lambda: announcer.replies.get(asker.endpoint, -NEVER) >= asked_at,
                is_still_owed=is_still_owed,
                evidence=[discover],
                detail=f"It did not answer a Discover that was sent to {whom}.",
                excuse=Excuse(lost=1),
            )
        )

    def _check_config(self, message: SnakeMessage, src: NodeState) -> None:
        game = message.proto.announcement.games[0]
        for name, (low, high) in _RANGES.items():
            if not low <= (value := getattr(game.config, name)) <= high:
                detail = f"It announces a {name} of {value}, outside {low} to {high}."
                src.broken("CFG-1", [message], detail)
        src.kept("CFG-1")
        is_first = src.announcement is None and src.predecessor is None
        if (
            is_first
            or src.config is None
            or (src.announcement and self._is_another_game(game, src))
        ):
            src.configure(game.config)
            return
        earlier = src.announcement or (src.predecessor or src).announcement
        for name in _RANGES:
            value, old = getattr(game.config, name), getattr(src.config, name)
            if value != old and not src.was_misled("CFG-1", "CFG-2"):
                evidence = [*filter(None, [earlier]), message]
                src.broken("CFG-2", evidence, f"Its {name} changed from {old} to {value}.")
                return
        src.kept("CFG-2")

    def _is_another_game(self, game: Any, src: NodeState) -> bool:
        """Whether the program has ended its game and hosts another from the same socket."""
        is_alone = max(src.last_sent_to.values(), default=-NEVER) < src.announced_at
        return bool(
            game.game_name != _game(src).game_name
            or (self._check.now - src.announced_at > _NEW_GAME_AFTER and is_alone)
            or (len(game.players.players) == 1 and is_alone)
        )

    def _check_name(self, message: SnakeMessage, src: NodeState) -> None:
        game, old = message.proto.announcement.games[0], src.predecessor
        if (
            old
            and old.announcement
            and not src.announcement
            and (name := _game(old).game_name) != game.game_name
        ):
            detail = f"It took over the game {name!r}, and renamed it {game.game_name!r}."
            src.broken("ANN-7", [old.announcement, message], detail, level="SHOULD")
        for node in self._announcers:
            # The newcomer is at fault, if the other goes on too and they are not one game split,
            # whose halves would have masters with different ids.
            if node is src or old:
                break
            if (
                node.announcement
                and _game(node).game_name == game.game_name
                and node.endpoint.port != src.endpoint.port
                and node.announced_at > src.announced_at > -NEVER
                and set(master_ids(game)) == set(master_ids(_game(node)))
            ):
                detail = f"It took the name {game.game_name!r}, which {node.endpoint} was using."
                src.broken("ANN-7", [node.announcement, message], detail)
        src.kept("ANN-7")

    def finish(self, has_ended: HasEnded) -> None:
        self._announcers = {k: v for k, v in self._announcers.items() if not has_ended(k)}
        self._authors = {k: v for k, v in self._authors.items() if not has_ended(v)}


def _game(node: NodeState) -> Any:
    return node.announcement and node.announcement.proto.announcement.games[0]


def master_ids(game: Any) -> list[int]:
    return [player.id for player in game.players.players if player.role == MASTER]
