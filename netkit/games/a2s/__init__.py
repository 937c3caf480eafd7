"""A2S, the server queries of Source and GoldSource games, and of many others on Steam."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from netkit.carriers.status import StatusBody, StatusProtocol
from netkit.core.discovery import Discovery, Game
from netkit.games.a2s import codec
from netkit.shape import ANY, NUMBER, TEXT, object_of

if TYPE_CHECKING:
    from netkit.core.session import Peer, Pinger
    from netkit.message import Endpoint, Packet


class A2s(StatusProtocol):
    name = "a2s"
    default_port = 27015
    discovery = Discovery.by_query(codec.INFO_REQUEST, range(27015, 27021), codec.follow_up)
    types = codec.TYPES
    fields = object_of(challenge=TEXT, info=ANY, count=NUMBER, split_id=NUMBER)

    def read(self, packet: Packet) -> StatusBody | None:
        return codec.read(packet.payload)

    def game_in(self, status: StatusBody, source: Endpoint) -> Game | None:
        if (info := status.fields.get("info")) is None:
            return None
        game = self.game(
            source,
            info.get("name", ""),
            info.get("players"),
            info.get("max_players"),
            needs_password=bool(info["visibility"]) if "visibility" in info else None,
            game=info.get("game"),
            map=info.get("map"),
        )
        port = info.get("port") or source.port
        notes = (f"players join on port {port}",) if port != source.port else ()
        return replace(game, details=game.details | {"game_port": port}, notes=notes)

    def pinger(self, peer: Peer) -> Pinger:
        from netkit.games.a2s.client import A2sPinger

        return A2sPinger()
