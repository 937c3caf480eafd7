"""What `watch` shows: a full screen on a terminal, and its events as lines anywhere else."""

from collections.abc import Iterable

from netkit.core.node import Event
from netkit.output.screen import Screen
from netkit.tools.watch import Watch


def show_dashboard(screen: Screen, watch: Watch, updates: Iterable[list[Event]]) -> None:
    from rich.live import Live

    from netkit.output.commands.dashboard import Caption, Dashboard

    def caption() -> Caption:
        source = watch.source
        return Caption(source.title, source.now, source.elapsed, source.status(), source.keys)

    dashboard = Dashboard(watch.state, caption())
    with Live(dashboard, console=screen.console, screen=True, auto_refresh=False) as live:
        for _ in updates:
            dashboard.caption = caption()
            live.refresh()


def show_events(screen: Screen, watch: Watch, updates: Iterable[list[Event]]) -> None:
    state, source = watch.state, watch.source
    screen.hint(f"watching {source.title}; Ctrl-C stops")
    for events in updates:
        for event in events:
            screen.event(event)
    for each in state.shown_participants(source.now) if screen.json else ():
        who = {"src": each.endpoint, "name": each.name, "role": each.role, "server": each.server}
        health = state.health(each, source.now)._asdict()
        screen.records([{"event": "participant", **who, "score": each.score, **health}])
