"""KCP."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netkit.carriers.arq import ArqCarrier
from netkit.core.settings import setting
from netkit.shape import ANY, NUMBER, TEXT, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.kcp.client import KcpSession
    from netkit.core.session import Peer
    from netkit.protocol import Decoder


@dataclass(frozen=True)
class KcpSettings:
    conv: int = setting(1, "The conversation's number.", limits=(0, 2**32 - 1))


class Kcp(ArqCarrier):
    name = "kcp"
    inner_header = object_of(conv=NUMBER, guess=TEXT)
    client_settings = KcpSettings
    beginning = rb".{4}[\x51-\x54].{17}\0\0"  # a command, and a length that a datagram can hold

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(("data",), (object_of(hex=TEXT, text=TEXT, json=ANY),), self.inner_header)

    def load_decoder(self) -> Decoder:
        from netkit.carriers.kcp.decoder import KcpDecoder

        return KcpDecoder()

    def session(self, peer: Peer) -> KcpSession:
        from netkit.carriers.kcp.client import KcpSession

        return KcpSession(peer, KcpSettings)
