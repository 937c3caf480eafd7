"""A replay's closing counts."""

from typing import TYPE_CHECKING

from netkit.message import counted
from netkit.output.screen import Screen
from netkit.tools.replay import ReplayCounts

if TYPE_CHECKING:
    from netkit.carriers.credentials import CredentialFilter


def show_tally(
    screen: Screen, tally: ReplayCounts, credentials: "CredentialFilter | None", *, dry_run: bool
) -> None:
    withheld = credentials.withheld if credentials else {}
    for sentence in credentials.sentences() if credentials else ():
        screen.warning(sentence)
    skipped = dict(tally.skipped.most_common())
    if screen.json:
        record = {
            "sent": 0 if dry_run else tally.sent,
            "skipped": tally.skipped.total(),
            "skipped_by_reason": skipped,
            "replies": tally.replies,
            "reply_bytes": tally.reply_bytes,
            "senders": tally.senders,
            "withheld": sorted({name for name, _ in withheld}),
            "seconds": round(tally.seconds, 6),
        }
        screen.records([record | {"would_send": tally.sent} if dry_run else record])
        return
    what = f"{tally.sent:,} from {counted(tally.senders, 'sender')} in {tally.seconds:.2f} s"
    if tally.replies is None:
        replies = f"{counted(tally.reply_bytes, 'byte')} in reply"
    else:
        replies = counted(tally.replies, "reply", "replies")
    screen.line(f"would send {what}" if dry_run else f"sent {what}; {replies}", "bold")
    for reason, count in skipped.items():
        screen.line(f"skipped {count:,}: {reason}")
