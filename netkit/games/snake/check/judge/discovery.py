"""The DISC rules."""

from collections.abc import Mapping

from netkit.core.node import NEVER
from netkit.games.snake.check.judge.announcements import Announcer
from netkit.games.snake.check.state import Case, Party
from netkit.games.snake.codec.constants import ANNOUNCEMENT_PERIOD, GROUP
from netkit.games.snake.decoder import SnakeMessage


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
