"""A replay's closing counts."""

from netkit.message import counted
from netkit.output.screen import Screen
from netkit.tools.replay import ReplayCounts


def show_counts(screen: Screen, counts: ReplayCounts, *, dry_run: bool) -> None:
    skipped = dict(counts.skipped.most_common())
    if screen.json:
        record = {
            "sent": 0 if dry_run else counts.sent,
            "skipped": counts.skipped.total(),
            "skipped_by_reason": skipped,
            "replies": counts.replies,
            "reply_bytes": counts.reply_bytes,
            "senders": counts.senders,
            "withheld": counts.withheld,
            "seconds": round(counts.seconds, 6),
        }
        screen.records([record | {"would_send": counts.sent} if dry_run else record])
        return
    what = f"{counts.sent:,} from {counted(counts.senders, 'sender')} in {counts.seconds:.2f} s"
    if counts.replies is None:
        replies = f"{counted(counts.reply_bytes, 'byte')} in reply"
    else:
        replies = counted(counts.replies, "reply", "replies")
    screen.paragraph(f"would send {what}" if dry_run else f"sent {what}; {replies}", "bold")
    for reason, count in skipped.items():
        screen.paragraph(f"skipped {count:,}: {reason}")
