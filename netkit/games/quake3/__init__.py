"""The status messages of Quake 3, and of the games on its engine, such as OpenArena."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.status import StatusBody, StatusProtocol
from netkit.core.discovery import Discovery, Game
from netkit.games.quake3 import codec
from netkit.shape import ANY, TEXT, object_of

if TYPE_CHECKING:
    from netkit.core.session import Peer, Pinger
    from netkit.message import Endpoint, Packet


class Quake3(StatusProtocol):
    name = "quake3"
    default_port = 27960
    discovery = Discovery.by_query(codec.getinfo("netkit"), range(27960, 27964))
    types = codec.TYPES
    fields = object_of(challenge=TEXT, info=ANY, player_list=ANY)

    def read(self, packet: Packet) -> StatusBody | None:
        return codec.read(packet.payload)

    def game_in(self, status: StatusBody, source: Endpoint) -> Game | None:
        if status.is_request:
            return None
        info = {key.lower(): value for key, value in status.fields["info"].items()}
        players = status.fields.get("player_list")
        return self.game(
            source,
            codec.without_colours(info.get("hostname") or info.get("sv_hostname", "")),
            _number(info.get("clients", "")) if players is None else len(players),
            _number(info.get("sv_maxclients", "")),
            [codec.without_colours(each["name"]) for each in players or ()],
            needs_password=info["g_needpass"] != "0" if "g_needpass" in info else None,
            game=info.get("game") or info.get("gamename"),
            map=info.get("mapname"),
        )

    def pinger(self, peer: Peer) -> Pinger:
        from netkit.games.quake3.client import Quake3Pinger

        return Quake3Pinger()


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None
