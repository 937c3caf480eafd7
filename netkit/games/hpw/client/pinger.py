"""What never enters a lobby: the fake server of `broadcast`, and the pinger."""

from collections.abc import Iterator

from netkit.core.announcer import Announcer
from netkit.core.session import Pinger, PingReply
from netkit.games.hpw.codec import accept, encode, packets
from netkit.games.hpw.codec.constants import BROADCASTS
from netkit.games.hpw.decoder import HpwDecoder, is_announcement
from netkit.games.hpw.settings import PlayerSettings
from netkit.message import NOWHERE, Endpoint, Packet


class HpwAnnouncer(Announcer):
    def __init__(self, settings: PlayerSettings, interval: float, limit: int | None) -> None:
        super().__init__(BROADCASTS[0], interval, limit)
        self._payload = packets.announcement(settings, present=0)

    def announcement(self) -> bytes:
        return self._payload

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        kind, fields = accept(payload)
        if is_announcement(kind, fields):  # ours or another server's, heard on the shared port
            return
        for message in HpwDecoder().decode(Packet(None, None, source, NOWHERE, payload)):
            self.note_response(source, message.type, message.summary(), now)
        if kind == "ping" and fields["resend"]:
            self.send(packets.ping_reply(fields), source)


class HpwPinger(Pinger):
    """The peer only echoes the time, so the probe's number serves as the clock."""

    def request(self, number: int) -> bytes:
        return encode("ping", time=float(number), resend=True)

    def replies(self, packet: Packet) -> Iterator[PingReply]:
        kind, fields = accept(packet.payload)
        if kind == "ping" and fields["time"].is_integer():
            remark = "returned the PING with resend still set" if fields["resend"] else ""
            yield PingReply(int(fields["time"]), remark)
