"""The parts of `replay` that a protocol may replace. These ones send payloads as they are."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from netkit.core.cache import LruCache
from netkit.core.commands import Close, Command
from netkit.core.node import Node
from netkit.core.session import Peer
from netkit.message import Endpoint, Message, Packet, Stream, Undecoded

MAX_CLIENTS = 256
_TAIL, _LONGEST_SECRET = 256, 8192
"""How much of a stream is searched again with its next segment, since a secret may span both."""

# The reasons for which a recorded message is not sent.
ENDED = "after the live game or connection had ended"
FROM_SERVER = "from the server"
INCOMPLETE = "not wholly captured"
OTHER_SENDER = "from other senders"
UNMATCHED = "not matched by --where"
UPKEEP = "upkeep, which the live connection does for itself"

ClientKey = Hashable
"""One recorded client: a sender of datagrams, a connection, a session, or a host using HTTP."""
Contents = Iterable[tuple[Packet, Sequence[Message]]]
"""Each packet of a capture with its messages. The end of a stream has none."""


@dataclass(frozen=True)
class ReplayOptions:
    senders: Sequence[tuple[str, int | None]] = ()
    """The hosts and ports of `--from`. An empty host, or no port, matches any."""
    where: Callable[[Message], bool] | None = None
    adapts: bool = False
    intrusive: bool = False
    path: str = ""
    """The target's."""
    without_credentials: Callable[[Command, Message], Command] = lambda command, _: command
    without_secrets: Callable[..., Any] = lambda payload, *_: payload
    """The same for a payload, or for bytes or text. It takes the message, and any texts to keep."""
    withholds: Callable[[Collection[str], Message], bool] = lambda *_: False
    """Whether the named credentials must be taken out of a recorded message."""
    withheld_connections: Collection[tuple[Endpoint, Endpoint]] = ()
    """The clients and servers of those whose bytes hold another host's credentials."""

    def is_chosen(self, sender: Endpoint) -> bool:
        return not self.senders or any(
            host in ("", sender.host) and port in (None, sender.port) for host, port in self.senders
        )


@dataclass(slots=True)
class ReplayItem:
    """A packet to or from a recorded client. With no messages, its connection ends here."""

    client: ClientKey
    packet: Packet
    messages: Sequence[Message]
    is_reply: bool = False
    is_greeting: bool = False
    """Whether it is a reply that came before the client had sent anything."""


class Selector(ABC):
    """Chooses what to replay from a capture."""

    @abstractmethod
    def survey(self, contents: Contents) -> bool:
        """Learn who serves, in a first pass. False if none of it is this protocol's."""

    @abstractmethod
    def select(self, contents: Contents, skipped: Counter[str]) -> Iterator[ReplayItem]:
        """The items, in order. What a client sent and is left out is counted by its reason."""

    def advice(self) -> str:
        """What to do when nothing is chosen."""
        return "no chosen client sends anything"


class ReplayClient(Node):
    """Sends one recorded client's messages to a live server."""

    peer: Peer
    is_busy = False
    """Whether the latest item is still being carried out."""
    awaits_replies = True

    def play(self, item: ReplayItem, now: float) -> str | None:
        """Send the live equivalent of a recorded message, or return why there is none."""
        self.send(item.packet.payload, self.peer.endpoint)
        return None

    def end_connection(self) -> None:
        """End the connection, as the recorded client did."""
        self.issue(Close())


class ReplayAdapter:
    """Makes a replay's clients, and maps what the recorded server handed out to the live one's."""

    is_conversation = False
    """If so, replies are read, no gap is shorter than recorded, and each loop has new clients."""
    timeout = 5.0
    """How long the live server may take to hand out what the recorded one had by then."""

    def selector(self) -> Selector | None:
        """The selector of what is replayed, or None for the usual one, by sender."""
        return None

    def client(self, peer: Peer, key: ClientKey) -> ReplayClient:
        client = ReplayClient()
        client.peer = peer
        return client

    def preview(self, item: ReplayItem) -> None:
        """See an item before the replay, so that a dry run lists what is withheld from it."""

    def preview_reply(self, reply: ReplayItem) -> None:
        """See a reply before the replay, since what it hands out will be replaced, not withheld."""

    def map_client(self, item: ReplayItem) -> ClientKey | None:
        """Who sends this live, if anyone still can."""
        return item.client

    def expect(self, reply: ReplayItem) -> bool:
        """Take note of a recorded reply. True if the replay must wait for the live one."""
        return False

    @property
    def has_caught_up(self) -> bool:
        return True

    def is_reply(self, message: Message) -> bool:
        """Whether a live message of a stream counts among the replies."""
        return not isinstance(message, Undecoded)

    def failures(self, server: Endpoint) -> list[str]:
        """What was wrong with the live server's answers, taken together."""
        return []


class PayloadReplayAdapter(ReplayAdapter):
    """Sends payloads as they are, but for any secret that was recorded for another host."""

    def __init__(self, options: ReplayOptions) -> None:
        self.options = options
        self._tails: LruCache[Stream, bytes] = LruCache(MAX_CLIENTS)

    def client(self, peer: Peer, key: ClientKey) -> ReplayClient:
        return _PayloadReplayClient(peer, self)

    def preview(self, item: ReplayItem) -> None:
        self.payload_of(item)

    def payload_of(self, item: ReplayItem) -> bytes:
        stream = item.packet.stream
        tail = (stream and self._tails.get(stream, 0)) or b""
        recorded = tail + item.packet.payload
        allowed: bytes = self.options.without_secrets(recorded, item.messages[0])
        if stream is not None:
            ends_in_secret = allowed[-1:] != recorded[-1:]
            self._tails.put(stream, recorded[-(_LONGEST_SECRET if ends_in_secret else _TAIL) :], 0)
        return allowed[len(tail) :]


class _PayloadReplayClient(ReplayClient):
    def __init__(self, peer: Peer, adapter: PayloadReplayAdapter) -> None:
        super().__init__()
        self.peer, self._adapter = peer, adapter

    def play(self, item: ReplayItem, now: float) -> str | None:
        self.send(self._adapter.payload_of(item), self.peer.endpoint)
        return None
