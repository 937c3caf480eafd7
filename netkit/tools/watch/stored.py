"""Messages in a form that can be written to disk. A decoder's own hold on to its state."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from netkit.core.facts import Board, Fact, Picture
from netkit.message import Endpoint, Fields, Message, Packet, Stream
from netkit.shape import ANY, Shape
from netkit.tools.watch.message_bytes import (
    HEADER,
    Excerpt,
    Secret,
    ShownBytes,
    excerpt_of,
    secrets_of,
    shown_bytes,
)
from netkit.wire.ranges import Locator

_MAX_FORMS = 2**14
_KEEP_ALIVE = re.compile(
    "(ping|pong|ack|noop|heartbeat|keepalive)(request|response|reply|req|resp)?(message|msg)?"
    "|pub(ack|rec|rel|comp)"
)
_TCP = Stream(from_client=None)


class MessageForm(NamedTuple):
    """What many messages have in common. It holds code, so it stays in memory."""

    shape: Shape = ANY
    header_shape: Shape = ANY
    locator: Locator | None = None


class MessageEntry(NamedTuple):
    """All that the inspector can ask of a message."""

    moment: float
    """Its time, on a clock that neither steps nor goes back."""
    record: Fields
    tree: Fields | None
    """None if that is only its header and its fields."""
    summary: str
    ends: tuple[Endpoint, Endpoint]
    """Its sender and its receiver."""
    origin: float | None
    needs_tree: bool
    facts: Sequence[Fact]
    form: int
    excerpt: tuple[Any, ...]
    secrets: Sequence[Secret] | None


@dataclass
class _Drawn:
    picture: Picture

    def __call__(self) -> Picture:
        return self.picture


class Forms:
    """Turns messages into entries, and back."""

    def __init__(self) -> None:
        self._forms = [MessageForm()]
        self._numbers: dict[Hashable, int] = {}

    def entry_for(self, message: Message, moment: float, facts: Sequence[Fact]) -> MessageEntry:
        record, tree = message.record(), message.tree()
        excerpt, locator = excerpt_of(message)
        return MessageEntry(
            moment,
            record,
            None if tree == _plain_tree(record) else tree,
            message.summary(),
            (message.sender, message.receiver),
            message.origin,
            message.needs_tree,
            [Board(f.server, _Drawn(f.draw())) if isinstance(f, Board) else f for f in facts],
            self._number_of(message, locator, record.get("header", ())),
            tuple(excerpt),
            None if message.shows_secrets else secrets_of(message, tree, excerpt),
        )

    def message_of(self, entry: MessageEntry) -> "StoredMessage":
        return StoredMessage(entry, self._forms[entry.form])

    def _number_of(self, message: Message, locator: Locator | None, header: Fields) -> int:
        shape, framing = message.shape(), message.framing if header else None
        key = shape, locator, framing and framing.shape, *header
        if key not in self._numbers and len(self._forms) < _MAX_FORMS:
            self._numbers[key] = len(self._forms)
            self._forms.append(MessageForm(shape, message.header_shape(), locator))
        return self._numbers.get(key, 0)


class StoredMessage(Message):
    """A filter sees it as it would the decoder's message."""

    def __init__(self, entry: MessageEntry, form: MessageForm) -> None:
        self.entry, self._form, record = entry, form, entry.record
        self.protocol, self.type = record["protocol"], record["type"]
        self.problems = record["problems"]
        self.origin, self.needs_tree = entry.origin, entry.needs_tree
        self.packet = Packet(
            record["frame"],
            record["time"],
            record["src"],
            record["dst"],
            entry.excerpt[0],
            stream=_TCP if record["transport"] == "tcp" else None,
        )

    @property
    def sender(self) -> Endpoint:
        return self.entry.ends[0]

    @property
    def receiver(self) -> Endpoint:
        return self.entry.ends[1]

    @property
    def length(self) -> int:
        return int(self.entry.record["length"])

    @property
    def is_keep_alive(self) -> bool:
        """Whether its type says that it is a keep-alive or an ack. Socket.IO's acks are replies."""
        return _names_keep_alive(self.type) and not self.fields().get("args")

    def fields(self) -> Fields:
        fields: Fields = self.entry.record["fields"]
        return fields

    def summary(self) -> str:
        return self.entry.summary

    def record(self) -> Fields:
        return self.entry.record

    def tree(self) -> Fields:
        return self.entry.tree or _plain_tree(self.entry.record)

    def shown_header(self) -> Fields | None:
        return self.entry.record.get("header")

    def shape(self) -> Shape:
        return self._form.shape

    def header_shape(self) -> Shape:
        return self._form.header_shape

    def shown_bytes(self) -> ShownBytes:
        excerpt = Excerpt(*self.entry.excerpt)
        return shown_bytes(excerpt, self._form.locator, self.tree(), self.entry.secrets)


def _plain_tree(record: Fields) -> Fields:
    fields: Fields = record["fields"]
    return {HEADER: record["header"]} | fields if "header" in record else fields


@lru_cache(maxsize=1024)
def _names_keep_alive(message_type: str) -> bool:
    return _KEEP_ALIVE.fullmatch(message_type.lower().replace("_", "")) is not None
