"""Who announces what, where and how often: most ANN rules, and the CFG and DISC rules."""

from collections import deque
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from netkit.core.node import NEVER
from netkit.games.snake.check.judge.snapshot import check_players
from netkit.games.snake.check.state import HasEnded, NodeState, SnakeCheckState, is_off_period
from netkit.games.snake.codec.constants import ANNOUNCEMENT_PERIOD, FOOD_LIMITS, GROUP, SIDE_LIMITS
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


@dataclass
class AnnouncerState:
    last: SnakeMessage | None = None
    last_at: float = -NEVER
    last_to_group: float = -NEVER
    intervals: deque[float] = field(default_factory=lambda: deque(maxlen=1000))
    misaddressed: list[SnakeMessage] = field(default_factory=list)
    is_heard_on_the_group: bool = False
    replies: dict[Endpoint, float] = field(default_factory=dict)

    @property
    def game(self) -> Any:
        return self.last.proto.announcement.games[0] if self.last else None


class AnnouncementRules:
    def __init__(self, check: SnakeCheckState) -> None:
        self._check = check
        self.announcers: dict[NodeState, AnnouncerState] = {}

    def on_announcement(self, message: SnakeMessage, src: NodeState, is_to_group: bool) -> None:
        now = self._check.now
        announcer = self.announcers.setdefault(src, AnnouncerState())
        games = message.proto.announcement.games
        if not is_to_group:
            announcer.replies[message.packet.dst] = now
        elif now - announcer.last_to_group > 0.05:  # copies for other interfaces are the same one
            if announcer.last_to_group > -NEVER:
                announcer.intervals.append(now - announcer.last_to_group)
            announcer.last_to_group = now
        if message.packet.dst == GROUP:
            announcer.is_heard_on_the_group = True
        elif is_to_group and len(announcer.misaddressed) < 3:
            announcer.misaddressed.append(message)

        if len(games) != 1:
            src.broken(
                "ANN-3", [message], "one game", str(len(games)), level="SHOULD" if games else None
            )
            return
        game = games[0]
        master_id = next(iter(master_ids(game)), None)
        if master_id is None and not src.is_master:
            src.broken(
                "ANN-6", [message], "only a MASTER to announce", "a game with no MASTER in it"
            )
            return
        if (
            not src.is_master
            and src.ids
            and master_id not in src.ids
            and now - src.heard_by(src.master or src) < 0.5
        ):
            src.suspect(
                "ANN-6",
                [message],
                "only a MASTER to announce",
                f"a player announce the game of {master_id}",
            )
            return
        src.kept("ANN-3", "ANN-6")
        check_players(message, src, game.players.players)
        self._check_config(message, src, announcer)
        self._check_name(message, src, announcer)
        announcer.last, announcer.last_at, src.config = message, now, game.config
        src.announced_since_state.append(message)

    def expect_replies(
        self, discover: SnakeMessage, asker: NodeState, dst: NodeState | None
    ) -> None:
        """Judge the replies to a Discover when due. `dst` is None if it went to a group."""
        asked_at, rule = self._check.now, "DISC-1" if dst else "DISC-2"
        masters = [
            node
            for node, each in self.announcers.items()
            if asked_at - each.last_at < 2 and dst in (None, node) and node is not asker
        ]

        def judge_replies() -> None:
            for master in masters:
                # A live check hears every Discover on the group, but only the replies to its own.
                is_visible = dst or (
                    asker.last_sent_to
                    and any(to.host == asker.endpoint.host for to in master.last_sent_to)
                )
                if self.announcers[master].replies.get(asker.endpoint, -NEVER) >= asked_at:
                    master.kept(rule)
                elif is_visible and master.last_heard > asked_at + 0.2:
                    expected = "an Announcement in reply"
                    master.suspect(rule, [discover], expected, "none", unless="packet loss")

        if dst is not None or discover.packet.dst == GROUP:
            self._check.after(ANNOUNCEMENT_PERIOD + 0.3, judge_replies)

    def _check_config(
        self, message: SnakeMessage, src: NodeState, announcer: AnnouncerState
    ) -> None:
        game = message.proto.announcement.games[0]
        for name, (low, high) in _RANGES.items():
            if not low <= (value := getattr(game.config, name)) <= high:
                src.broken("CFG-1", [message], f"{name} from {low} to {high}", str(value))
        src.kept("CFG-1")
        earlier = (
            announcer if announcer.last else self.announcers.get(src.predecessor or src, announcer)
        )
        if earlier.last is None or (
            earlier is announcer and self._is_another_game(game, announcer)
        ):
            return
        for name in _RANGES:
            if (value := getattr(game.config, name)) != (old := getattr(earlier.game.config, name)):
                src.broken("CFG-2", [earlier.last, message], f"{name} to stay {old}", str(value))
        src.kept("CFG-2")

    def _is_another_game(self, game: Any, announcer: AnnouncerState) -> bool:
        """Whether the program has ended its game and hosts another from the same socket."""
        is_alone = len(game.players.players) == 1
        return bool(
            game.game_name != announcer.game.game_name
            or self._check.now - announcer.last_at > _NEW_GAME_AFTER
            or is_alone
        )

    def _check_name(self, message: SnakeMessage, src: NodeState, announcer: AnnouncerState) -> None:
        game = message.proto.announcement.games[0]
        inherited = self.announcers.get(src.predecessor) if src.predecessor else None
        if (
            announcer.last is None
            and inherited
            and inherited.last
            and inherited.game.game_name != game.game_name
        ):
            expected = f"the name {inherited.game.game_name!r} to survive"
            src.broken(
                "ANN-7", [inherited.last, message], expected, repr(game.game_name), level="SHOULD"
            )
        for node, other in self.announcers.items():
            # The newcomer is at fault, if the other goes on too and they are not one game split,
            # whose halves would have masters with different ids.
            if (
                other.last
                and other.game.game_name == game.game_name
                and node.endpoint.port != src.endpoint.port
                and other.last_at > announcer.last_at > -NEVER
                and self._is_newer(src, node)
                and set(master_ids(game)) == set(master_ids(other.game))
            ):
                src.broken(
                    "ANN-7", [other.last, message], "a name of its own", f"that of {node.endpoint}"
                )
        src.kept("ANN-7")

    def _is_newer(self, one: NodeState, other: NodeState) -> bool:
        return (
            next(node for node in self.announcers if node in (one, other)) is other
            and not one.predecessor
        )

    def finish(self, has_ended: HasEnded) -> None:
        for node in list(filter(has_ended, self.announcers)):
            announcer = self.announcers.pop(node)
            if announcer.is_heard_on_the_group:
                node.kept("ANN-1")
            elif announcer.misaddressed:
                node.broken(
                    "ANN-1", announcer.misaddressed, GROUP, announcer.misaddressed[0].packet.dst
                )
            if announcer.last and is_off_period(announcer.intervals, ANNOUNCEMENT_PERIOD):
                node.broken(
                    "ANN-2",
                    [announcer.last],
                    "one a second",
                    f"one every {median(announcer.intervals):.2f} s",
                )
            elif sum(abs(each - ANNOUNCEMENT_PERIOD) < 0.3 for each in announcer.intervals) >= 3:
                node.kept("ANN-2")


def master_ids(game: Any) -> list[int]:
    return [player.id for player in game.players.players if player.role == MASTER]
