"""A protocol on plain UDP or TCP whose client only sends messages."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from netkit.errors import UsageError
from netkit.protocol import Pingable, Playable

if TYPE_CHECKING:
    from netkit.core.session import Peer, Plan, SendOptions, Session
    from netkit.message import Fields


class PlainProtocol(Playable):
    """`send`, `run` and the API's client follow from `encode`. It has no joining and no upkeep."""

    @abstractmethod
    def encode(self, message_type: str, fields: Fields) -> bytes: ...

    def session(self, peer: Peer) -> Session:
        from netkit.carriers.codec_session import CodecSession
        from netkit.core.session import Pinger

        pinger = self.pinger(peer) if isinstance(self, Pingable) else None
        return CodecSession(
            peer, self.encode, pinger=pinger if isinstance(pinger, Pinger) else None
        )

    def plan(self, options: SendOptions) -> Plan:
        if options.arguments or options.keys:
            raise UsageError(f"give the fields of {options.type} with --data (see --template)")
        return self.plan_bytes(self.encode(options.type, options.data or {}), options)
