"""The conversations in a capture that belong with one kind of server."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from netkit.capture.source import CaptureSource
from netkit.carriers.credentials import CredentialFilter
from netkit.carriers.http.decoder import HttpMessage
from netkit.carriers.messages import CarrierMessage
from netkit.carriers.replay import (
    UPKEEP,
    CarrierReplayAdapter,
    ClientKey,
    carrier_of,
    client_key,
    commands_for,
)
from netkit.carriers.websocket.decoder import WebSocketMessage
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice
from netkit.engine.target import Target
from netkit.errors import DamagedCaptureError, UsageError
from netkit.message import Endpoint, Message, Packet
from netkit.tools.replay.senders import MAX_SENDERS, Sender


class Line(NamedTuple):
    """A message to or from a recorded client, or else the end of its connection."""

    actor: ClientKey
    time: float | None
    message: CarrierMessage | None


class WebScript:
    def __init__(
        self,
        recording: CaptureSource,
        target: Target,
        senders: Sequence[Sender],
        where: Callable[[Message], bool] | None,
        *,
        intrusive: bool,
        shows_secrets: bool,
        credentials: CredentialFilter | None,
    ) -> None:
        self.credentials = credentials
        self._recording, self.target, self._from = recording, target, senders
        self._where, self._intrusive, self.shows_secrets = where, intrusive, shows_secrets
        self._understudy: CarrierReplayAdapter = target.web.web_understudy(
            target.path, adapts=False
        )
        self.damage: DamagedCaptureError | None = None
        self.remarks: list[str] = []
        self.skipped: Counter[str] = Counter()
        self._servers: set[Endpoint] = set()
        self._servers_own: set[tuple[Endpoint, Endpoint]] = set()
        self._survey()
        speakers = (line.message for line in self.lines(Counter()) if line.message)
        self.sender_count = len({each.client for each in speakers if each.from_client})
        if not self.sender_count:
            why = "--where matches none of it" if where else "no chosen client sends anything"
            raise UsageError(f"nothing to replay; {why}")

    def lines(self, skipped: Counter[str]) -> Iterator[Line]:
        lasting: dict[tuple[Endpoint, Endpoint], ClientKey] = {}
        for packet, messages in self._contents():
            for message in messages:
                if not isinstance(message, CarrierMessage):
                    skipped.update(["not wholly captured"] * (message.packet.dst in self._servers))
                    continue
                reason = self._foreign(message) or (
                    self._unsendable(message) if message.from_client else None
                )
                if reason is None:
                    if _ends_with_connection(message):
                        lasting[message.connection.client, message.connection.server] = client_key(
                            message
                        )
                    yield Line(client_key(message), packet.time, message)
                elif message.from_client:
                    skipped[reason] += 1
            if packet.ends_stream and (actor := lasting.pop((packet.src, packet.dst), None)):
                yield Line(actor, packet.time, None)

    def _survey(self) -> None:
        name, kinds = self.target.protocol.name, dict[str, set[Endpoint]]()
        for _, messages in self._contents():
            for message in (each for each in messages if isinstance(each, CarrierMessage)):
                if (
                    self._understudy.is_servers_own(message)
                    and len(self._servers_own) < MAX_SENDERS
                ):
                    self._servers_own.add((message.connection.client, message.connection.server))
                if (
                    message.protocol == name
                    and self._is_chosen(message)
                    and (not self._where or self._where(message))
                ):
                    role = "broker" if "topic" in (message.header or {}) else "server"
                    kinds.setdefault(role, set()).add(message.connection.server)
        for role, servers in kinds.items():
            if len(servers) > 1:
                listed = ", ".join(sorted(servers)[:12])
                raise UsageError(
                    f"the capture has {len(servers)} {role}s ({listed});"
                    """ pick one with --where 'dst == "ADDR:PORT"'"""
                )
            self._servers |= servers
        if not self._servers:
            raise self.damage or UsageError(
                f"{self._recording.name} has no {name} messages to replay"
            )

    def _is_chosen(self, message: CarrierMessage) -> bool:
        return not self._from or any(each.matches(message.connection.client) for each in self._from)

    def _foreign(self, message: CarrierMessage) -> str | None:
        protocol, link = self.target.web, message.connection
        is_plain_http = message.protocol == "http" and "upgrade" not in message.content.get(
            "headers", ()
        )
        if link.server not in self._servers or (
            is_plain_http and protocol.name in ("websocket", "socketio")
        ):
            return f"not {protocol.name}"
        if (link.client, link.server) in self._servers_own:
            return "from the server"
        return None if self._is_chosen(message) else "from other senders"

    def _unsendable(self, message: CarrierMessage) -> str | None:
        hazard = self._understudy.hazard(message)
        if hazard and not hazard.is_ever_sent:
            return f"{hazard.reason}, which is never sent"
        if hazard and not self._intrusive:
            return f"{hazard.reason}, which crashes the real server; --intrusive sends it"
        if not _is_whole(carrier_of(message)):
            return "not wholly captured"
        if not commands_for(message):
            return UPKEEP
        return None if self._where is None or self._where(message) else "not matched by --where"

    def _contents(self) -> Iterator[tuple[Packet, list[Message]]]:
        decoding = Decoding(Choice(self.target.protocols, shows_secrets=self.shows_secrets))
        try:
            for packets, frames in decoding.packets(self._recording.batches()):
                # With no frames, the capture has ended, which is not a connection's ending.
                for packet in (each for each in packets if frames or not each.ends_stream):
                    yield packet, decoding.decode([packet])
        except DamagedCaptureError as error:
            self.damage = error
        self.remarks = self._recording.remarks() + decoding.omissions()


def _ends_with_connection(message: CarrierMessage) -> bool:
    """As opposed to HTTP and polling, which outlive theirs."""
    while message.carrier is not None:
        message = message.carrier
    return message.protocol != "http" or "upgrade" in message.content.get("headers", ())


def _is_whole(message: CarrierMessage) -> bool:
    if isinstance(message, HttpMessage):
        return message.unit.is_whole
    return message.is_whole if isinstance(message, WebSocketMessage) else not message.is_partial
