"""`replay`, for a target on a web carrier."""

from netkit.carriers.replay import commands_for, opening_for
from netkit.errors import NegativeAnswerError
from netkit.output.messages import MessageView
from netkit.output.replay import show_tally
from netkit.output.screen import Screen
from netkit.tools.replay import ReplayCounts
from netkit.tools.replay.plan import Pace
from netkit.tools.web.replay import WebReplay
from netkit.tools.web.script import WebScript
from netkit.tools.web.stage import LiveStage


def replay_conversations(
    screen: Screen,
    view: MessageView | None,
    script: WebScript,
    pace: Pace,
    wait: float,
    *,
    adapt: bool,
    dry_run: bool,
) -> None:
    for remark in script.remarks:
        screen.warning(remark)
    if dry_run and view is not None:
        _rehearse(screen, view, script, pace)
    else:
        with LiveStage(script.target, shows_secrets=script.shows_secrets) as stage:
            replay = WebReplay(stage, script, pace, view.show_one if view else None, adapt=adapt)
            try:
                replay.run(wait)
            finally:
                show_tally(screen, replay.tally, script.credentials, dry_run=False)
        if replay.tally.failures:
            raise NegativeAnswerError("; ".join(replay.tally.failures[:5]))
    if script.damage:
        raise script.damage


def _rehearse(screen: Screen, view: MessageView, script: WebScript, pace: Pace) -> None:
    tally, latest = ReplayCounts(script.sender_count, skipped=script.skipped), None
    for _, time, message in script.lines(script.skipped):
        if message is not None and message.from_client:
            view.show_one(message)
            for call in commands_for(message) or opening_for(message):
                if script.credentials is not None:
                    script.credentials.apply(call, message)
            tally.sent += pace.loops
            gap = time - latest if time and latest else 0
            tally.seconds += min(gap, pace.max_gap) / pace.speed * pace.loops
            latest = time
    show_tally(screen, tally, script.credentials, dry_run=True)
