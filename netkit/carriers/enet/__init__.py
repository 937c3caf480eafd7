"""ENet 1.3."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netkit.carriers.arq import ArqCarrier
from netkit.core.settings import setting
from netkit.shape import ANY, BOOL, NUMBER, TEXT, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.enet.client import EnetSession
    from netkit.core.session import Peer
    from netkit.protocol import Decoder


@dataclass(frozen=True)
class EnetSettings:
    channel: int = setting(0, "The channel to send on.", limits=(0, 254))
    unreliable: bool = setting(False, "Send once, and wait for no ack.")
    checksum: bool = setting(False, "Use CRC-32, as the server does.")
    connect_data: int = setting(0, "The number to connect with.", limits=(0, 2**32 - 1))


class Enet(ArqCarrier):
    name = "enet"
    inner_header = object_of(channel=NUMBER, reliability=TEXT)
    client_settings = EnetSettings
    # A connect, plain or from libenet's range coder; or a peer id below 512, and then a command.
    beginning = (
        rb"\x8f\xff..(?:....)?\x82\xff\x00\x01|\xcf\xff..(?:....)?\x83\x7b\x88\xb1"
        rb"|[\x00\x01\x10\x11\x20\x21\x30\x31].(?:....)?[\x01\x07\x0c\x44\x49]"
        rb"|[\x80\x81\x90\x91\xa0\xa1\xb0\xb1]...(?:....)?[\x01\x07\x0c\x44\x49\x83-\x88\x8a\x8b]"
    )

    def vocabulary(self) -> Vocabulary:
        numbers = dict.fromkeys(("channels", "mtu", "data", "peer_id"), NUMBER)
        fields = object_of(hex=TEXT, text=TEXT, json=ANY, checksum=BOOL, **numbers)
        types = ("data", "connect", "verify", "disconnect", "compressed")
        return Vocabulary(types, (fields,), self.inner_header)

    def load_decoder(self) -> Decoder:
        from netkit.carriers.enet.decoder import EnetDecoder

        return EnetDecoder()

    def session(self, peer: Peer) -> EnetSession:
        from netkit.carriers.enet.client import EnetSession

        return EnetSession(peer, EnetSettings)
