"""Who announces what, where and how often: most ANN rules, and the CFG and DISC rules."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from netkit.core.node import NEVER
from netkit.games.snake.check.judge.snapshot import check_players
from netkit.games.snake.check.state import Case, HasEnded, Party, misses_the_beat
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
class Announcer:
    last: SnakeMessage | None = None
    last_at: float = -NEVER
    last_to_group: float = -NEVER
    intervals: deque[float] = field(default_factory=lambda: deque(maxlen=1000))
    astray: list[SnakeMessage] = field(default_factory=list)
    is_heard_on_the_group: bool = False
    replies: dict[Endpoint, float] = field(default_factory=dict)

    @property
    def game(self) -> Any:
        return self.last.proto.announcement.games[0] if self.last else None


class Announcements:
    def __init__(self, case: Case) -> None:
        self._case = case
        self.announcers: dict[Party, Announcer] = {}

    def on_announcement(self, message: SnakeMessage, src: Party, is_to_group: bool) -> None:
        case, subject, now = self._case, src.endpoint, self._case.now
        own, games = self.announcers.setdefault(src, Announcer()), message.proto.announcement.games
        if not is_to_group:
            own.replies[message.packet.dst] = now
        elif now - own.last_to_group > 0.05:  # copies for other interfaces are the same one
            own.intervals += [now - own.last_to_group] * (own.last_to_group > -NEVER)
            own.last_to_group = now
        if message.packet.dst == GROUP:
            own.is_heard_on_the_group = True
        elif is_to_group and len(own.astray) < 3:
            own.astray.append(message)

        if len(games) != 1:
            case.broken(
                subject,
                "ANN-3",
                [message],
                "one game",
                str(len(games)),
                level="SHOULD" if games else None,
            )
            return
        game = games[0]
        master_id = next(
            (player.id for player in game.players.players if player.role == MASTER), None
        )
        if master_id is None and not src.is_master:
            case.broken(
                subject,
                "ANN-6",
                [message],
                "only a MASTER to announce",
                "a game with no MASTER in it",
            )
            return
        if (
            not src.is_master
            and src.ids
            and master_id not in src.ids
            and now - src.heard_by(src.master or src) < 0.5
        ):
            case.doubt(
                src,
                "ANN-6",
                [message],
                "only a MASTER to announce",
                f"a player announce the game of {master_id}",
            )
            return
        case.kept(subject, "ANN-3", "ANN-6")
        check_players(case, message, src, game.players.players)
        self._check_config(message, src, own)
        self._check_name(message, src, own)
        own.last, own.last_at, src.config = message, now, game.config
        src.announced_since_state.append(message)

    def _check_config(self, message: SnakeMessage, src: Party, own: Announcer) -> None:
        case, game = self._case, message.proto.announcement.games[0]
        for name, (low, high) in _RANGES.items():
            if not low <= (value := getattr(game.config, name)) <= high:
                case.broken(
                    src.endpoint, "CFG-1", [message], f"{name} from {low} to {high}", str(value)
                )
        case.kept(src.endpoint, "CFG-1")
        earlier = own if own.last else self.announcers.get(src.predecessor or src, own)
        if earlier.last is None or (earlier is own and self._is_another_game(game, own)):
            return
        for name in _RANGES:
            if (value := getattr(game.config, name)) != (old := getattr(earlier.game.config, name)):
                case.broken(
                    src.endpoint,
                    "CFG-2",
                    [earlier.last, message],
                    f"{name} to stay {old}",
                    str(value),
                )
        case.kept(src.endpoint, "CFG-2")

    def _is_another_game(self, game: Any, own: Announcer) -> bool:
        """One program may end a game and host another from the same socket."""
        is_alone = len(game.players.players) == 1
        return bool(
            game.game_name != own.game.game_name
            or self._case.now - own.last_at > _NEW_GAME_AFTER
            or is_alone
        )

    def _check_name(self, message: SnakeMessage, src: Party, own: Announcer) -> None:
        case, game = self._case, message.proto.announcement.games[0]
        inherited = self.announcers.get(src.predecessor) if src.predecessor else None
        if (
            own.last is None
            and inherited
            and inherited.last
            and inherited.game.game_name != game.game_name
        ):
            expected = f"the name {inherited.game.game_name!r} to survive"
            case.broken(
                src.endpoint,
                "ANN-7",
                [inherited.last, message],
                expected,
                repr(game.game_name),
                level="SHOULD",
            )
        for party, other in self.announcers.items():
            is_rival = (
                other.last
                and other.game.game_name == game.game_name
                and party.endpoint.port != src.endpoint.port
            )
            # The newcomer is at fault, if the other goes on too and they are not one game split.
            if (
                is_rival
                and other.last
                and other.last_at > own.last_at > -NEVER
                and self._is_newer(src, party)
                and _are_strangers(game, other.game)
            ):
                case.broken(
                    src.endpoint,
                    "ANN-7",
                    [other.last, message],
                    "a name of its own",
                    f"that of {party.endpoint}",
                )
        case.kept(src.endpoint, "ANN-7")

    def _is_newer(self, one: Party, other: Party) -> bool:
        return (
            next(party for party in self.announcers if party in (one, other)) is other
            and not one.predecessor
        )

    def finish(self, has_ended: HasEnded) -> None:
        case = self._case
        for party in list(filter(has_ended, self.announcers)):
            own = self.announcers.pop(party)
            if own.is_heard_on_the_group:
                case.kept(party.endpoint, "ANN-1")
            elif own.astray:
                case.broken(party.endpoint, "ANN-1", own.astray, GROUP, own.astray[0].packet.dst)
            if own.last and misses_the_beat(own.intervals, ANNOUNCEMENT_PERIOD):
                case.broken(
                    party.endpoint,
                    "ANN-2",
                    [own.last],
                    "one a second",
                    f"one every {median(own.intervals):.2f} s",
                )
            elif sum(abs(each - ANNOUNCEMENT_PERIOD) < 0.3 for each in own.intervals) >= 3:
                case.kept(party.endpoint, "ANN-2")


def _are_strangers(game: Any, other: Any) -> bool:
    """Two halves of one game have different masters, and were once each other's players."""
    masters = [
        {player.id for player in each.players.players if player.role == MASTER}
        for each in (game, other)
    ]
    return masters[0] == masters[1]


def expect_replies(
    case: Case,
    announcers: Mapping[Party, Announcer],
    discover: SnakeMessage,
    asker: Party,
    dst: Party | None,
) -> None:
    """`dst` is None for a Discover that was sent to a group."""
    asked_at, rule = case.now, "DISC-1" if dst else "DISC-2"
    masters = [
        party
        for party, each in announcers.items()
        if asked_at - each.last_at < 2 and dst in (None, party) and party is not asker
    ]

    def look() -> None:
        for master in masters:
            # A live check hears every Discover on the group, but only its own sockets' replies.
            is_visible = dst or (
                asker.last_sent_to
                and any(to.host == asker.endpoint.host for to in master.last_sent_to)
            )
            if announcers[master].replies.get(asker.endpoint, -NEVER) >= asked_at:
                case.kept(master.endpoint, rule)
            elif is_visible and master.last_heard > asked_at + 0.2:
                expected = "an Announcement in reply"
                case.doubt(master, rule, [discover], expected, "none", unless="packet loss")

    if dst is not None or discover.packet.dst == GROUP:
        case.after(ANNOUNCEMENT_PERIOD + 0.3, look)
