"""What `watch` shows: a full screen on a terminal, and the news as lines anywhere else."""

from collections.abc import Iterable

from netkit.core.node import Event
from netkit.output.screen import Screen
from netkit.tools.watch.sources import Source
from netkit.tools.watch.state import WatchState


def show_dashboard(
    screen: Screen, scene: WatchState, feed: Source, moments: Iterable[list[Event]]
) -> None:
    from rich.live import Live

    from netkit.output.dashboard import Caption, Dashboard

    def caption() -> Caption:
        return Caption(feed.title, feed.now, feed.elapsed, feed.status(), feed.keys)

    dashboard = Dashboard(scene, caption())
    with Live(dashboard, console=screen.console, screen=True, auto_refresh=False) as live:
        for _ in moments:
            dashboard.caption = caption()
            live.refresh()


def show_news(
    screen: Screen, scene: WatchState, feed: Source, moments: Iterable[list[Event]]
) -> None:
    for news in moments:
        for event in news:
            screen.event(event)
    for each in scene.participants(feed.now) if screen.json else ():
        record = {
            "event": "participant",
            "src": each.endpoint,
            "name": each.name,
            "role": each.role,
        }
        record |= {"server": each.server}
        screen.records([{**record, "score": each.score, **scene.health(each, feed.now)._asdict()}])
