"""Duxit's rooms, phases and scores, for `stats` and `watch`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from netkit.carriers.messages import CarrierMessage
from netkit.carriers.observer import WebObserver
from netkit.conformance.forms import fits, named
from netkit.core.cache import LruCache
from netkit.core.facts import Fact, GameEvent, Identity, RoomStatus
from netkit.games.duxit.codec import FROM_SERVER
from netkit.games.duxit.model import MAX_PLAYERS, PHASE_AFTER, Phase
from netkit.message import Endpoint, Fields

_MAX_PLAYERS_SEEN = 1024
_LONGEST_CHAT = 120


@dataclass
class _DuxitRoomView:
    """A room, as the events sent to one player describe it."""

    room: str
    phase: Phase = Phase.WAITING
    round: int = 0
    names: dict[str, str] = field(default_factory=dict)
    totals: dict[str, int] = field(default_factory=dict)

    gone: set[str] = field(default_factory=set)
    """The players who have left, but stay on the last game's scoreboard."""

    def update(self, kind: str, content: Fields) -> None:
        if kind == "get round data":
            if self.phase == Phase.READY:
                self.names = {who: name for who, name in self.names.items() if who not in self.gone}
                self.totals, self.gone = dict.fromkeys(self.names, 0), set()
            self.round = 1 if self.phase == Phase.READY else self.round + 1
        elif kind == "exit player" and content["socketID"] in self.totals:
            self.gone.add(content["socketID"])
        elif kind == "exit player":
            self.names.pop(content["socketID"], None)
        elif kind in ("enter room", "update player"):
            for each in content["players"] if kind == "enter room" else [content]:
                if each["socketID"] in self.names or len(self.names) < 2 * MAX_PLAYERS:
                    self.names[each["socketID"]] = named(each["nickname"])
        elif kind == "end vote":
            for each in content["players"][:MAX_PLAYERS]:
                who = each["socketID"]
                self.names.setdefault(who, who[:6])
                self.totals[who] = (
                    self.totals.get(who, 0) + each["correctScore"] + each["bonusScore"]
                )
        is_late = kind == "get all decisions" and self.phase == Phase.VOTE
        self.phase = self.phase if is_late else PHASE_AFTER.get(kind, self.phase)


class DuxitObserver(WebObserver):
    def __init__(self) -> None:
        self._views: LruCache[Endpoint, _DuxitRoomView] = LruCache(_MAX_PLAYERS_SEEN)
        self._latest_events: LruCache[tuple[Endpoint, str], str] = LruCache(_MAX_PLAYERS_SEEN)

    def state_changes(self, message: CarrierMessage) -> Iterator[Fact]:
        kind, content = message.type, message.content
        client, server = message.client, message.connection.server
        if message.from_client:
            if kind == "send chat":
                yield GameEvent(
                    "chat",
                    client,
                    f"said: {message.excerpt(content.get('message'))[:_LONGEST_CHAT]}",
                )
            return
        yield Identity(server, "Duxit", "server", server)
        if kind not in FROM_SERVER or not fits(content, FROM_SERVER[kind].argument):
            return
        if kind == "enter room":
            view = _DuxitRoomView(content["roomID"])
        else:
            view = self._views.get(client, 0) or _DuxitRoomView("(unseen)")
        self._views.put(client, view, 0)
        view.update(kind, content)
        own_id = (message.header or {}).get("player") or ""
        yield Identity(
            client, view.names.get(own_id), "player", server, score=view.totals.get(own_id)
        )
        if kind == "enter room":
            yield GameEvent("join", client, f"joined room {view.room}")
        phase = view.phase.value
        if view.round and view.phase not in (Phase.WAITING, Phase.READY, Phase.TERMINATED):
            phase = f"round {view.round}, {phase}"
        seats = [(name, view.totals.get(who)) for who, name in view.names.items()]
        yield RoomStatus(view.room, phase, seats)
        # Every player gets the event, and it is reported once.
        text, room = _event_text(kind, content, view), (server, view.room)
        if text and self._latest_events.get(room, 0) != text:
            self._latest_events.put(room, text, 0)
            yield GameEvent("phase", server, f"room {view.room}: {text}")


def _event_text(kind: str, content: Fields, view: _DuxitRoomView) -> str | None:
    match kind:
        case "get round data":
            return f"round {view.round}, told by {view.names.get(content['tellerID'], 'someone')}"
        case "game end":
            return f"{view.names.get(content['winnerID'], 'someone')} won"
        case "game terminated":
            return "terminated, as a player left"
    return None
