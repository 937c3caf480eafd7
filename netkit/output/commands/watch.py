"""What `watch` shows: a full screen on a terminal, and its events as lines anywhere else."""

from collections.abc import Iterable

from netkit.core.node import Event
from netkit.output.screen import Screen
from netkit.tools.watch.sources import Source
from netkit.tools.watch.state import WatchState


def show_dashboard(
    screen: Screen, state: WatchState, source: Source, updates: Iterable[list[Event]]
) -> None:
    from rich.live import Live

    from netkit.output.commands.dashboard import Caption, Dashboard

    def caption() -> Caption:
        return Caption(source.title, source.now, source.elapsed, source.status(), source.keys)

    dashboard = Dashboard(state, caption())
    with Live(dashboard, console=screen.console, screen=True, auto_refresh=False) as live:
        for _ in updates:
            dashboard.caption = caption()
            live.refresh()


def show_events(
    screen: Screen, state: WatchState, source: Source, updates: Iterable[list[Event]]
) -> None:
    screen.hint(f"watching {source.title}; Ctrl-C stops")
    for events in updates:
        for event in events:
            screen.event(event)
    for each in state.shown_participants(source.now) if screen.json else ():
        who = {"src": each.endpoint, "name": each.name, "role": each.role, "server": each.server}
        health = state.health(each, source.now)._asdict()
        screen.records([{"event": "participant", **who, "score": each.score, **health}])
