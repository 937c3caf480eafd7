"""Choosing the conversations in a capture that belong with one kind of server."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from netkit.carriers.client import PayloadCarrier
from netkit.carriers.http.decoder import HttpMessage
from netkit.carriers.messages import CarrierMessage, as_carrier_message, carrier_of
from netkit.carriers.websocket.decoder import WebSocketMessage
from netkit.core.commands import Command
from netkit.core.replay import (
    FROM_SERVER,
    INCOMPLETE,
    MAX_CLIENTS,
    OTHER_SENDER,
    UNMATCHED,
    UPKEEP,
    ClientKey,
    Contents,
    ReplayItem,
    ReplayOptions,
    Selector,
)
from netkit.errors import UsageError
from netkit.message import Endpoint, Message, Packet


class Hazard(NamedTuple):
    """A message that is known to harm a game's real server."""

    reason: str
    is_ever_sent: bool = True
    """Whether --intrusive sends it."""


class _Adapter(Protocol):
    """What the selector asks of a CarrierReplayAdapter."""

    name: str
    options: ReplayOptions
    carrier: PayloadCarrier | None

    def is_servers_own(self, message: CarrierMessage) -> bool: ...

    def hazard(self, message: CarrierMessage) -> Hazard | None: ...

    def opening_for(self, message: CarrierMessage) -> Sequence[Command]: ...

    def commands_for(self, message: CarrierMessage) -> Sequence[Command]: ...


class ConversationSelector(Selector):
    def __init__(self, adapter: _Adapter) -> None:
        self._adapter, self._name, self._options = adapter, adapter.name, adapter.options
        self._carrier_name = adapter.carrier.name if adapter.carrier else adapter.name
        self._servers: set[Endpoint] = set()
        self._servers_own: set[tuple[Endpoint, Endpoint]] = set()

    def survey(self, contents: Contents) -> bool:
        where, by_role = self._options.where, dict[str, set[Endpoint]]()
        for shown in (each for _, found in contents for each in found):
            if (message := as_carrier_message(shown)) is None:
                continue
            if self._adapter.is_servers_own(message) and len(self._servers_own) < MAX_CLIENTS:
                self._servers_own.add(_ends(message))
            if (
                shown.protocol == self._name
                and self._options.is_chosen(message.connection.client)
                and (not where or where(shown))
            ):
                role = "broker" if "topic" in (message.header or {}) else "server"
                by_role.setdefault(role, set()).add(message.connection.server)
        for role, servers in by_role.items():
            if len(servers) > 1:
                raise UsageError(
                    f"the capture has {len(servers)} {role}s ({', '.join(sorted(servers)[:12])});"
                    " pick one with --where \"dst == 'ADDR:PORT'\""
                )
            self._servers |= servers
        return bool(self._servers)

    def select(self, contents: Contents, skipped: Counter[str]) -> Iterator[ReplayItem]:
        lasting: dict[tuple[Endpoint, Endpoint], ClientKey] = {}
        for packet, messages in _by_carrier_message(contents):
            is_closed = not messages and packet.stream and not packet.stream.is_cut
            if is_closed and (key := lasting.pop((packet.src, packet.dst), None)):
                yield ReplayItem(key, packet, ())
            for shown in [messages] if _carrier_around(messages) else ([m] for m in messages):
                if (message := as_carrier_message(shown[0])) is None:
                    if shown[0].protocol != "raw" and packet.dst in self._servers:
                        skipped[INCOMPLETE] += 1
                elif reason := self._foreign(message) or self._unsendable(message, shown):
                    skipped.update([reason] if message.from_client else [])
                else:
                    if _ends_with_connection(message):
                        lasting[_ends(message)] = _client_key(message)
                    yield ReplayItem(_client_key(message), packet, shown, not message.from_client)

    def advice(self) -> str:
        return "--where matches none of it" if self._options.where else super().advice()

    def _foreign(self, message: CarrierMessage) -> str | None:
        is_plain_http = message.protocol == "http" and not _is_upgrade(message)
        if message.connection.server not in self._servers or (
            is_plain_http and self._carrier_name in ("websocket", "socketio")
        ):
            return f"not {self._name}"
        if _ends(message) in self._servers_own:
            return FROM_SERVER
        return None if self._options.is_chosen(message.connection.client) else OTHER_SENDER

    def _unsendable(self, message: CarrierMessage, shown: Sequence[Message]) -> str | None:
        if not message.from_client:
            return None
        hazard, where = self._adapter.hazard(message), self._options.where
        if hazard and not hazard.is_ever_sent:
            return f"{hazard.reason}, which is never sent"
        if hazard and not self._options.intrusive:
            return f"{hazard.reason}, which crashes the real server; --intrusive sends it"
        if not _is_whole(carrier_of(message)):
            return INCOMPLETE
        if not (commands := self._adapter.commands_for(message)):
            return UPKEEP
        if where is not None and not any(map(where, shown)):
            return UNMATCHED
        # So that a dry run lists them too.
        for command in (*self._adapter.opening_for(message), *commands):
            self._options.without_credentials(command, message)
        return None


def _carrier_around(messages: Sequence[Message]) -> Message | None:
    """The carrier's message that holds these, if their protocol knows nothing of carriers."""
    is_plain = messages and not isinstance(messages[0], CarrierMessage)
    return messages[0].packet.carrier if is_plain else None


def _by_carrier_message(contents: Contents) -> Contents:
    """Regroup the messages that a framing cut from one payload, to send them together."""
    held: tuple[Packet, list[Message]] | None = None
    for packet, messages in contents:
        carrier = _carrier_around(messages)
        if held and carrier is held[0].carrier:
            held[1].extend(messages)
            continue
        if held:
            yield held
        held = (packet, list(messages)) if carrier else None
        if held is None:
            yield packet, messages
    if held:
        yield held


def _ends(message: CarrierMessage) -> tuple[Endpoint, Endpoint]:
    return message.connection.client, message.connection.server


def _is_upgrade(message: CarrierMessage) -> bool:
    return "upgrade" in message.content.get("headers", ())


def _client_key(message: CarrierMessage) -> ClientKey:
    base = carrier_of(message)
    is_plain_http = base.protocol == "http" and not _is_upgrade(base)
    return message.session or (message.client if is_plain_http else message.connection)


def _ends_with_connection(message: CarrierMessage) -> bool:
    """Whether the client ends with its connection. Those of HTTP and polling outlive theirs."""
    message = message.lowest
    return message.protocol != "http" or _is_upgrade(message)


def _is_whole(message: CarrierMessage) -> bool:
    if isinstance(message, HttpMessage):
        return message.unit.is_whole
    return message.is_whole if isinstance(message, WebSocketMessage) else not message.is_partial
