"""The packets that a node writes, in either dialect."""

from collections.abc import Sequence

from netkit.games.hpw.codec import encode
from netkit.games.hpw.codec.constants import MAX_DATAGRAM, VERSION
from netkit.games.hpw.settings import PlayerSettings
from netkit.message import Fields


def introduction(settings: PlayerSettings) -> bytes:
    if settings.dialect == "struct":
        return encode("client_info", nickname=settings.name, version=VERSION)
    return encode("connection_info", is_server=False, nickname=settings.name)


def announcement(settings: PlayerSettings, present: int, players: Sequence[Fields] = ()) -> bytes:
    """Build an announcement. The stream dialect lists as many of `players` as fit a datagram."""
    if settings.dialect == "struct":
        return encode(
            "server_info", nickname=settings.name, connected_players=present, version=VERSION
        )
    lengths = range(len(players), -1, -1)
    packets = (
        encode("connection_info", is_server=True, nickname=settings.name, players=players[:n])
        for n in lengths
    )
    return next(packet for packet in packets if len(packet) <= MAX_DATAGRAM)


def ping_reply(request: Fields) -> bytes:
    return encode("ping", time=request["time"], resend=False)
