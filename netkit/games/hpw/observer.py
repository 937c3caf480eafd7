"""H.P.W traffic, for `stats` and `watch`."""

from collections.abc import Iterator

from netkit.core.cache import LruCache
from netkit.core.facts import (
    GONE,
    Buttons,
    Fact,
    GameEvent,
    Identity,
    Observer,
    Reply,
    Request,
    Tick,
)
from netkit.core.node import NEVER
from netkit.games.hpw.codec.constants import PLAY_KEYS, SERVER_TIMEOUT
from netkit.games.hpw.decoder import HpwMessage, is_announcement, is_introduction
from netkit.message import Endpoint, Message

_MAX_ENDPOINTS = 1024


class HpwObserver(Observer):
    buttons = PLAY_KEYS

    def __init__(self) -> None:
        self._roles: LruCache[Endpoint, str] = LruCache(_MAX_ENDPOINTS, NEVER)
        self._servers: LruCache[Endpoint, Endpoint] = LruCache(_MAX_ENDPOINTS, NEVER)
        self._is_paused = False

    def facts(self, message: Message) -> Iterator[Fact]:
        if not isinstance(message, HpwMessage) or (message.problems and message.type != "chat"):
            return
        kind, fields, src = message.type, message.fields(), message.packet.src
        if kind == "buttons":
            yield Buttons(src, fields["keys"], fields["frame"])
            yield Tick(fields["frame"])
        elif kind == "ping":
            yield Request(fields["time"]) if fields["resend"] else Reply(fields["time"])
        elif is_announcement(kind, fields):
            yield Identity(src, fields["nickname"], "server", src, SERVER_TIMEOUT)
            if self._take_role(src, "server"):
                yield GameEvent("host", src, "opened a lobby")
        elif is_introduction(kind, fields):
            yield from self._introduction(src, message.packet.dst, fields["nickname"])
        elif kind == "disconnect":
            who, text = (
                (message.packet.dst, "was removed") if fields["disconnect_you"] else (src, "left")
            )
            if self._take_role(who, GONE):
                yield from (GameEvent("leave", who, text), Identity(who, role=GONE))
        elif kind == "chat":
            yield GameEvent("chat", src, f"said: {fields['text']}")
        elif kind in ("pause", "need_sync") and self._is_paused != (kind == "pause"):
            self._is_paused = not self._is_paused
            event, text = ("pause", "paused") if self._is_paused else ("resume", "resumed")
            yield GameEvent(event, src, text)

    def _introduction(self, src: Endpoint, dst: Endpoint, name: str) -> Iterator[Fact]:
        # Players greet each other too, and then share the server of the one who was greeted.
        server = self._servers.get(dst, 0) or dst
        if self._roles.get(server, 0) is None:
            self._roles.put(server, "unannounced", 0)
            yield Identity(server, role="server", server=server, timeout=SERVER_TIMEOUT)
        self._servers.put(src, server, 0)
        yield Identity(src, name, "client", server, SERVER_TIMEOUT)
        if self._take_role(src, "client"):
            yield GameEvent("join", src, "joined")

    def _take_role(self, who: Endpoint, role: str) -> bool:
        """Store a node's role, and return whether it changed."""
        earlier = self._roles.get(who, 0)
        self._roles.put(who, role, 0)
        return earlier != role
