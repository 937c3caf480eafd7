"""BeadGame's rooms, for `stats` and `watch`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from netkit.carriers.messages import CarrierMessage
from netkit.carriers.observer import WebObserver
from netkit.conformance.forms import named
from netkit.core.cache import LruCache
from netkit.core.facts import Fact, GameEvent, Identity, RoomStatus
from netkit.games.beadgame import codec
from netkit.games.beadgame.codec import Status
from netkit.games.beadgame.decoder import BeadMessage
from netkit.message import Endpoint

_MAX_ROOMS = 1024
_EVENTS = {"join": "was joined", "start": "started", "end": "finished", "leave": "was closed"}


@dataclass
class _BeadRoomView:
    players: list[str]
    ready: set[str] = field(default_factory=set)
    is_in_battle: bool = False
    latest_command: str = ""

    def fact(self, name: str) -> RoomStatus:
        waiting = (
            "waiting for a guest" if len(self.players) < 2 else f"{len(self.ready)} of 2 ready"
        )
        return RoomStatus(
            name,
            "in battle" if self.is_in_battle else waiting,
            [(each, None) for each in self.players],
        )


class BeadObserver(WebObserver):
    def __init__(self) -> None:
        self._rooms: LruCache[str, _BeadRoomView] = LruCache(_MAX_ROOMS)
        self._server: Endpoint | None = None

    def state_changes(self, message: CarrierMessage) -> Iterator[Fact]:
        if message.type in codec.METHODS and not message.from_client:
            self._server = server = message.connection.server
            yield Identity(server, "BeadGame", "server", server)
            if message.type == "roomlist" and isinstance(message.content.get("rooms"), list):
                yield from self._listed(message.content["rooms"])
        elif isinstance(message, BeadMessage) and message.topic:
            yield from self._published(message)

    def _listed(self, rooms: list[Any]) -> Iterator[Fact]:
        listed = {named(each.get("roomname")): each for each in rooms if isinstance(each, dict)}
        for name in [name for name in self._rooms if name not in listed]:
            self._rooms.remove(name)
            yield RoomStatus(name, None)
        for name, entry in listed.items():
            view = self._view(name)
            seats = {
                named(entry.get(f"player{n}")): entry.get(f"p{n}status")
                for n in (1, 2)
                if entry.get(f"player{n}")
            }
            view.players, view.is_in_battle = list(seats), codec.IN_BATTLE in seats.values()
            view.ready = {
                who for who, state in seats.items() if codec.number_in(state) == Status.READY
            }
            yield view.fact(name)

    def _published(self, message: BeadMessage) -> Iterator[Fact]:
        kind, content = message.type, message.content
        name = codec.room_in(named(content.get("id")) if kind == codec.HOST_LOST else message.topic)
        name = named(content.get("roomname")) if kind == "newroom" else name
        view = (
            self._view(name)
            if name and kind in ("newroom", "join", "start", "end")
            else self._rooms.get(name or "", 0)
        )
        if name is None or view is None:
            return
        # A message comes once for each subscriber, and is reported once.
        if kind in _EVENTS and view.latest_command != kind:
            view.latest_command = kind
            yield GameEvent(
                kind, self._server or message.connection.server, f"room {name} {_EVENTS[kind]}"
            )
        status, sender = codec.number_in(content.get("status")), named(content.get("id"))
        if kind in ("leave", codec.HOST_LOST):
            self._rooms.remove(name)
            yield RoomStatus(name, None)
            return
        if kind == "join":
            view.players = [name, named(content.get("player"))]
        elif kind in ("start", "end"):
            view.is_in_battle, view.ready = kind == "start", set()
        elif kind == codec.STATUS and sender in view.players and not view.is_in_battle:
            view.ready = view.ready | {sender} if status == Status.READY else view.ready - {sender}
        yield view.fact(name)

    def _view(self, name: str) -> _BeadRoomView:
        return self._rooms.use(name, lambda: _BeadRoomView([name]))
