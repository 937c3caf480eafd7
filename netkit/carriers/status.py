"""Games of which only the status messages are read: what a server list asks, and is told."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from netkit.core.cache import LruCache
from netkit.core.discovery import Game
from netkit.message import Endpoint, Fields, Message, Packet
from netkit.protocol import Decoder, Pingable
from netkit.shape import Shape, Vocabulary
from netkit.wire.text import as_text

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

OTHER = "other"
"""The type of the rest of a game's traffic, where all of a port's is taken for that game's."""

_MAX_CLIENTS = 4096
_REPLY_TIME = 30.0
_LONGEST_TEXT = 200


class StatusBody(NamedTuple):
    """A status message, as a game's codec reads it."""

    type: str
    fields: Fields
    is_request: bool = False
    is_convincing: bool = True
    """If not, it counts only when it goes to a client that has asked."""


class StatusProtocol(Pingable):
    types: tuple[str, ...]
    fields: Shape

    @abstractmethod
    def read(self, packet: Packet) -> StatusBody | None:
        """The status message in a datagram, if it is one. Raises ValueError for a broken one."""

    @abstractmethod
    def game_in(self, status: StatusBody, source: Endpoint) -> Game | None: ...

    def decoder(self) -> Decoder:
        return StatusDecoder(self)

    def vocabulary(self) -> Vocabulary:
        return Vocabulary((*self.types, OTHER), (self.fields,))

    def games(self, message: Message) -> Sequence[Game]:
        game = message.game if isinstance(message, StatusMessage) else None
        return [game] if game and game.protocol == self.name else []

    def game(
        self,
        endpoint: Endpoint,
        name: str,
        count: int | None = None,
        limit: int | None = None,
        players: Iterable[str] = (),
        *,
        needs_password: bool | None = None,
        **setup: object,
    ) -> Game:
        """A Game from a server's words, each cut to one short line. `limit` is of players."""
        texts = {key: _line(as_text(value)) if value else None for key, value in setup.items()}
        remarks = [f"{limit} slots" if limit else "", "password" if needs_password else ""]
        return Game(
            self.name,
            endpoint,
            _line(name),
            count,
            tuple(map(_line, players)),
            joinable=None if count is None or limit is None else count < limit,
            setup=", ".join(filter(None, [*texts.values(), *remarks])),
            details={**texts, "max_players": limit, "needs_password": needs_password},
        )


class StatusMessage(Message):
    problems = ()

    def __init__(self, packet: Packet, protocol: StatusProtocol, status: StatusBody) -> None:
        self.packet, self.protocol, self.type = packet, protocol.name, status.type
        self.status, self.game = status, protocol.game_in(status, packet.src)

    def fields(self) -> Fields:
        from netkit.wire.secrets import masked

        return self.status.fields if self.shows_secrets else masked(self.status.fields)

    def summary(self) -> str:
        if self.game is None:
            pairs = (f"{key}={_line(as_text(value))}" for key, value in self.fields().items())
            return " ".join([self.type, *pairs])
        port = self.game.endpoint.port
        facts = [f"port {port}" if port != self.packet.src.port else "", *self.game.facts]
        return f'{self.type} "{self.game.name}" {", ".join(filter(None, facts))}'.rstrip()


class StatusDecoder(Decoder):
    """Claims only status messages, since a game's other traffic shares their port."""

    def __init__(self, protocol: StatusProtocol) -> None:
        self.name, self._protocol = protocol.name, protocol
        self._clients: LruCache[Endpoint, bool] = LruCache(_MAX_CLIENTS, _REPLY_TIME)

    def expects(self, packet: Packet) -> bool:
        try:
            status = self._protocol.read(packet) if packet.stream is None else None
        except ValueError:
            return self._is_reply(packet)
        return status is not None and (status.is_convincing or self._is_reply(packet))

    def recognise(self, packet: Packet) -> Sequence[Message] | None:
        return self.decode(packet) if self.expects(packet) else None

    def decode(self, packet: Packet) -> Sequence[Message]:
        from netkit.carriers.masking import MaskedBytes

        try:
            status = self._protocol.read(packet) if packet.stream is None else None
        except ValueError as error:
            return (MaskedBytes(packet, self.name, "malformed", [str(error)]),)
        if status is None:
            return () if packet.ends_stream else (MaskedBytes(packet, self.name, OTHER),)
        return (self._message(packet, status),)

    def _message(self, packet: Packet, status: StatusBody) -> Message:
        if status.is_request:
            self._clients.put(packet.src, True, packet.time or 0.0)
        return StatusMessage(packet, self._protocol, status)

    def _is_reply(self, packet: Packet) -> bool:
        return bool(self._clients.get(packet.dst, packet.time or 0.0))


def _line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_TEXT else f"{line[:_LONGEST_TEXT]}..."
