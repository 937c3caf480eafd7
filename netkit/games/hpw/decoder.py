"""Recognising H.P.W on any port, by its checksum."""

from collections.abc import Callable, Sequence

from netkit.core.cache import LruCache
from netkit.core.discovery import Game
from netkit.games.hpw import codec
from netkit.games.hpw.codec.constants import MAX_DATAGRAM
from netkit.games.hpw.codec.values import HpwProblem
from netkit.message import Endpoint, Fields, Message, Packet, Undecoded, counted
from netkit.protocol import Decoder
from netkit.shape import Shape
from netkit.wire.ranges import LocatableMessage, Locator

NAME = "hpw"
MAX_ENDPOINTS = 4096
ENDPOINT_LIFETIME = 60.0


def _lobby(fields: Fields) -> str:
    count = fields["connected_players"] if "version" in fields else len(fields["players"])
    return f'server "{fields["nickname"]}", {counted(count, "player")}'


def _client(fields: Fields) -> str:
    return f'client "{fields["nickname"]}"'


def _time(fields: Fields) -> object:
    return round(fields["time"], 3) if isinstance(fields["time"], float) else fields["time"]


_SUMMARIES: dict[str, Callable[[Fields], str]] = {
    "server_info": _lobby,
    "client_info": _client,
    "connection_info": lambda fields: _lobby(fields) if fields["is_server"] else _client(fields),
    "connected": lambda _: "connected",
    "disconnect": lambda f: "disconnect: you are removed" if f["disconnect_you"] else "disconnect",
    "ping": lambda fields: f"ping{'' if fields['resend'] else ' reply'} {_time(fields)}",
    "need_sync": lambda fields: f"need_sync #{fields['frame']}",
    "buttons": lambda f: f"buttons #{f['frame']} {'+'.join(map(str, f['keys'])) or 'none'}",
    "pause": lambda fields: f"pause #{fields['frame']}",
    "chat": lambda fields: f'chat "{fields["text"]}"',
}


def is_announcement(message_type: str, fields: Fields) -> bool:
    return message_type == "server_info" or (
        message_type == "connection_info" and fields["is_server"]
    )


def is_introduction(message_type: str, fields: Fields) -> bool:
    return message_type == "client_info" or (
        message_type == "connection_info" and not fields["is_server"]
    )


class HpwMessage(LocatableMessage):
    protocol = NAME

    def __init__(
        self, packet: Packet, layout: codec.PacketLayout, fields: Fields, problems: Sequence[str]
    ) -> None:
        self.packet, self.type, self.problems = packet, layout.type, problems
        self._layout, self._fields = layout, fields

    def fields(self) -> Fields:
        return self._fields

    def shape(self) -> Shape:
        return self._layout.body.shape

    def locator(self) -> Locator:
        return self._layout.locate

    def summary(self) -> str:
        return _SUMMARIES[self.type](self._fields)

    def record(self) -> Fields:
        return super().record() | {"dialect": self._layout.dialect}

    def game(self) -> Game | None:
        fields = self._fields
        if not is_announcement(self.type, fields):
            return None
        names = tuple(
            player["nickname"] for player in fields.get("players", ()) if player["connected"]
        )
        version = ".".join(map(str, fields["version"])) if "version" in fields else None
        return Game(
            protocol=NAME,
            endpoint=self.packet.src,
            name=fields["nickname"],
            player_count=fields.get("connected_players", len(names)),
            players=names,
            joinable=not self.problems,
            details={"dialect": self._layout.dialect, "version": version},
            notes=tuple(self.problems),
        )


class HpwDecoder(Decoder):
    """An endpoint that has sent a right checksum is H.P.W's, and so is all it sends or gets."""

    name = NAME

    def __init__(self) -> None:
        self._senders: LruCache[Endpoint, bool] = LruCache(MAX_ENDPOINTS, ENDPOINT_LIFETIME)
        self._has_senders = False

    def expects(self, packet: Packet) -> bool:
        now = packet.time or 0.0
        return bool(self._senders.get(packet.src, now) or self._senders.get(packet.dst, now))

    def recognise(self, packet: Packet) -> Sequence[Message] | None:
        if self._has_senders and self.expects(packet):
            return self.decode(packet)
        # The checksum is slow, and an unknown sender's bytes seldom deserve it.
        if not packet.payload or packet.payload[0] > codec.HIGHEST_TAG:
            return None
        reading = codec.read(packet.payload)
        return self._messages(packet, reading) if reading.is_authentic else None

    def decode(self, packet: Packet) -> Sequence[Message]:
        return () if packet.ends_stream else self._messages(packet, codec.read(packet.payload))

    def _messages(self, packet: Packet, reading: codec.Reading) -> Sequence[Message]:
        layout, fields, problems, is_authentic = reading
        if is_authentic and packet.src:
            self._senders.put(packet.src, True, packet.time or 0.0)
            self._has_senders = True
        if packet.stream is None and (size := len(packet.payload)) > MAX_DATAGRAM:
            text = f"{size:,} bytes is over the game's limit of {MAX_DATAGRAM} in a datagram"
            problems.append(HpwProblem(text, "size"))
        if layout is None:
            return (Undecoded(packet, NAME, "malformed", problems, fields),)
        return (HpwMessage(packet, layout, fields, problems),)
