"""What `watch` shows: the inspector on a terminal, and its events as lines anywhere else."""

from netkit.message import counted
from netkit.output.screen import Screen
from netkit.tools.watch.events import EventFeed
from netkit.tools.watch.source import Source


def show_inspector(screen: Screen, source: Source, speed: float | None, duration: float) -> None:
    """A known game opens on its dashboard, and plays. Anything else opens on its messages."""
    from netkit.output.inspector.app import InspectorApp
    from netkit.output.inspector.view import InspectorView
    from netkit.tools.watch.inspection import open_inspection

    setup = source.setup
    is_game = not setup.profile and setup.choice.protocols[0].observer() is not None
    shows_messages = not is_game or setup.where is not None or setup.rest_as_raw
    with open_inspection(source, speed or (None if shows_messages else 1.0)) as inspection:
        view = InspectorView(
            inspection, shows_messages=shows_messages, is_unicode=screen.is_unicode
        )
        InspectorApp(view, duration).inspect()
        if inspection.is_saving:  # and half of the file would pass for the whole
            screen.hint("still saving")
            while inspection.is_saving:
                inspection.work()
            screen.hint(inspection.notice)
    for hint in source.hints:
        screen.hint(hint)
    if forgotten := inspection.history.start:
        screen.warning(f"the oldest {counted(forgotten, 'message')} did not fit the history")


def show_events(screen: Screen, feed: EventFeed, duration: float) -> None:
    state, source, has_printed = feed.state, feed.source, False
    for number, events in enumerate(feed.follow(duration)):
        for hint in () if number else (*source.hints, f"watching {source.title}; Ctrl-C stops"):
            screen.hint(hint)
        for event in events:
            screen.event(event)
            has_printed = True
    for each in state.shown_participants(feed.now) if screen.json else ():
        who = {"src": each.endpoint, "name": each.name, "role": each.role, "server": each.server}
        health = state.health(each, feed.now)._asdict()
        screen.records([{"event": "participant", **who, "score": each.score, **health}])
    if state.message_count and not has_printed and not source.failure:
        seen = f"{counted(state.message_count, 'message')} of {', '.join(feed.protocols)}"
        screen.warning(f"saw {seen}, but no event or press; `netkit decode` prints messages")
