"""Minecraft's Java edition: the announcement of "Open to LAN", and Server List Ping."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from netkit.carriers.status_stream import StreamStatusProtocol
from netkit.core.discovery import Discovery, Game
from netkit.games.minecraft import codec
from netkit.message import Endpoint
from netkit.shape import ANY, NUMBER, TEXT, object_of

if TYPE_CHECKING:
    from netkit.carriers.status import StatusBody
    from netkit.core.session import Peer, Pinger

_MAX_NAMES = 100


class Minecraft(StreamStatusProtocol):
    name = "minecraft"
    length_prefix = "varint"
    default_port = codec.PORT
    discovery = Discovery((codec.GROUP,), period=1.5, stream_query=codec.status_request)
    types = codec.TYPES
    fields = object_of(
        motd=TEXT, game_port=NUMBER, protocol_version=NUMBER, host=TEXT, server=ANY, number=TEXT
    )
    read = staticmethod(codec.read_announcement)
    begins = staticmethod(codec.begins)
    read_body = staticmethod(codec.read_body)

    def game_in(self, status: StatusBody, source: Endpoint) -> Game | None:
        fields = status.fields
        if status.type == "announcement":
            server = Endpoint.of(source.host, fields["game_port"])
            return self.game(server, codec.plain_text(fields["motd"]))
        if (said := fields.get("server")) is None:
            return None
        players = _member(said, "players", dict)
        sample = _member(players, "sample", list) or ()
        return self.game(
            source,
            codec.plain_text(said.get("description")),
            _member(players, "online", int),
            _member(players, "max", int),
            [codec.plain_text(_member(each, "name", str)) for each in sample[:_MAX_NAMES]],
            version=codec.plain_text(_member(said.get("version"), "name", str)),
        )

    def pinger(self, peer: Peer) -> Pinger:
        from netkit.games.minecraft.client import MinecraftPinger

        # A proxy chooses the server by the name in the handshake.
        named = Endpoint.of(peer.name or peer.endpoint.host, peer.endpoint.port)
        return MinecraftPinger(named, self.decoder())


def _member(value: Any, name: str, kind: type) -> Any:
    member = value.get(name) if isinstance(value, dict) else None
    return member if type(member) is kind else None
