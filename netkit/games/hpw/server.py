"""H.P.W's servers: a lobby that admits players and plays too, and the fake one of `broadcast`."""

from collections.abc import Sequence
from dataclasses import dataclass

from netkit.core.announcer import Announcer
from netkit.core.node import Node
from netkit.core.timer import Timer
from netkit.games.hpw.bot import BotInput
from netkit.games.hpw.codec import accept, encode, ping_reply
from netkit.games.hpw.codec.constants import ANNOUNCEMENT_PERIOD, BROADCASTS, MAX_DATAGRAM, VERSION
from netkit.games.hpw.decoder import HpwDecoder, is_announcement, is_introduction
from netkit.games.hpw.model import FrameClock
from netkit.games.hpw.settings import HpwServerSettings, PlayerSettings
from netkit.message import NOWHERE, Endpoint, Fields, Packet

MAX_PLAYERS = 64


@dataclass
class _LobbyPlayer:
    name: str
    endpoint: Endpoint
    last_heard: float
    is_present: bool = True
    is_connected: bool = False
    has_left: bool = False


class Lobby(Node):
    """The server. The game knows a player by IP address; here the port tells neighbours apart."""

    def __init__(self, settings: HpwServerSettings, clock: FrameClock) -> None:
        super().__init__()
        self._settings, self._clock, self._input = settings, clock, BotInput(clock, settings.seed)
        self._players: dict[Endpoint, _LobbyPlayer] = {}
        self._period = Timer(ANNOUNCEMENT_PERIOD)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        kind, fields = accept(payload)
        if not kind or is_announcement(kind, fields):
            return
        if is_introduction(kind, fields):
            self._admit(fields["nickname"], source, now)
            return
        if kind == "ping" and fields["resend"]:
            self.send(ping_reply(fields), source)
        elif kind == "need_sync" and (buttons := self._input.again(fields["frame"])):
            self.send(buttons, source)

        # A ping from another port may be anyone's, so it is no sign of life.
        player = self._players.get(source) or (None if kind == "ping" else self._lost_at(source))
        if player is None:
            return
        player.last_heard = now
        if kind == "disconnect":
            player.has_left = True
            self._remove(player, "leave", "left")
            return
        if not player.is_present:
            self._readmit(player, source)
        self._act(player, kind, fields, payload)

    def advance(self, now: float) -> float:
        timeout = self._settings.timeout
        for player in self._present():
            if now >= player.last_heard + timeout:
                self._remove(player, "timeout", "went silent")
        present = self._present()
        if self._period.fires(now):
            self.send(_announcement(self._settings, len(present), self._listing()), BROADCASTS[0])
            self._send_to_all(encode("connected", self._settings.dialect))
            self._send_to_all(encode("ping", time=now, resend=True))
        next_frame = self._clock.advance(now)
        for buttons in self._input.due():
            self._send_to_all(buttons)
        return min(
            self._period.due, next_frame, *(player.last_heard + timeout for player in present)
        )

    def stop(self, now: float) -> None:
        goodbye = encode("disconnect", self._settings.dialect, disconnect_you=False)
        self.send(goodbye, BROADCASTS[0])
        self._send_to_all(goodbye)
        self.finished = True

    def _act(self, player: _LobbyPlayer, kind: str, fields: Fields, payload: bytes) -> None:
        clock = self._clock
        if kind == "connected":
            player.is_connected = True
        elif kind == "chat":
            self._report_player("chat", player, f"says: {fields['text']}", said=fields["text"])
        elif kind == "pause" and not clock.is_paused:
            clock.is_paused = True
            self._report_player("pause", player, "paused the game")
            self._send_to_all(payload, but=player)
        elif kind == "need_sync" and clock.is_paused:
            clock.resume()
            self._report_player("resume", player, "resumed the game")
            self._send_to_all(payload, but=player)

    def _admit(self, name: str, source: Endpoint, now: float) -> None:
        absent = [
            p for p in self._players.values() if not p.is_present and p.endpoint.host == source.host
        ]
        player = self._players.get(source) or next((p for p in absent if p.name == name), None)
        if player is not None:
            player.name, player.last_heard = name, now
            if not player.is_present:
                self._readmit(player, source)
        elif self._make_room():
            player = _LobbyPlayer(name, source, now)
            self._seat(player, source)
            self._report_player("join", player, f"joined from {source}")
        else:
            self.send(encode("disconnect", self._settings.dialect, disconnect_you=True), source)

    def _make_room(self) -> bool:
        if len(self._players) >= MAX_PLAYERS:
            longest_gone = next((p for p in self._players.values() if not p.is_present), None)
            if longest_gone is None:
                return False
            del self._players[longest_gone.endpoint]
        return True

    def _readmit(self, player: _LobbyPlayer, source: Endpoint) -> None:
        del self._players[player.endpoint]
        self._seat(player, source)
        self._report_player("return", player, f"is back, from {source}")

    def _seat(self, player: _LobbyPlayer, source: Endpoint) -> None:
        player.endpoint, player.is_present, player.has_left = source, True, False
        self._players[source] = player
        if source not in self._clock.bots:
            self._clock.remote_players[source] = None
        if self._clock.is_paused:
            self.send(encode("pause", frame=self._clock.frame), source)

    def _remove(self, player: _LobbyPlayer, kind: str, what_happened: str) -> None:
        if player.is_present:
            player.is_present = player.is_connected = False
            self._clock.remote_players.pop(player.endpoint, None)
            self._report_player(kind, player, what_happened)

    def _lost_at(self, source: Endpoint) -> _LobbyPlayer | None:
        """Return the player who went silent on that host, unless the host has another."""
        there = [
            player
            for player in self._players.values()
            if player.endpoint.host == source.host
            and player.endpoint not in self._clock.bots
            and not player.has_left
        ]
        return there[0] if len(there) == 1 and not there[0].is_present else None

    def _present(self) -> list[_LobbyPlayer]:
        return [player for player in self._players.values() if player.is_present]

    def _listing(self) -> list[Fields]:
        players = sorted(self._players.values(), key=lambda player: not player.is_present)
        return [
            {"nickname": p.name, "ip": p.endpoint.host, "connected": p.is_connected}
            for p in players
        ]

    def _send_to_all(self, payload: bytes, but: _LobbyPlayer | None = None) -> None:
        for player in self._present():
            if player is not but:
                self.send(payload, player.endpoint)

    def _report_player(self, kind: str, player: _LobbyPlayer, text: str, **details: object) -> None:
        self.report(
            kind, f'"{player.name}" {text}', name=player.name, src=player.endpoint, **details
        )


class HpwAnnouncer(Announcer):
    def __init__(self, settings: PlayerSettings, interval: float, limit: int | None) -> None:
        super().__init__(BROADCASTS[0], interval, limit)
        self._payload = _announcement(settings, present=0)

    def announcement(self) -> bytes:
        return self._payload

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        kind, fields = accept(payload)
        if is_announcement(kind, fields):  # ours or another server's, heard on the shared port
            return
        for message in HpwDecoder().decode(Packet(None, None, source, NOWHERE, payload)):
            self.note_response(source, message.type, message.summary(), now)
        if kind == "ping" and fields["resend"]:
            self.send(ping_reply(fields), source)


def _announcement(settings: PlayerSettings, present: int, players: Sequence[Fields] = ()) -> bytes:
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
