"""Choosing which senders' datagrams and streams to replay."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from netkit.core.replay import (
    FROM_SERVER,
    INCOMPLETE,
    OTHER_SENDER,
    UNMATCHED,
    Contents,
    ReplayItem,
    ReplayOptions,
    Selector,
)
from netkit.engine.target import Target
from netkit.errors import UsageError
from netkit.message import Endpoint, Message, Packet, Stream, counted
from netkit.protocol import Protocol
from netkit.tools.replay.groups import RecordedDestinations
from netkit.tools.replay.replies import Replies

_MAX_SURVEYED = 20_000
_MAX_LISTED = 12
_WITHHELD = "in a connection with another host's credentials; --send-credentials sends it"

SkipRule = Callable[[Message], str | None]
"""Given each message in order, returns why it is skipped, or None to send it."""


class SenderSelector(Selector):
    def __init__(
        self, target: Target, options: ReplayOptions, *, with_replies: bool = False
    ) -> None:
        self._with_replies = with_replies
        self._protocol, self._transport, self._options = target.protocol, target.transport, options
        self._destinations = RecordedDestinations(target.group, options) if target.group else None

    def survey(self, contents: Contents) -> bool:
        ours = (
            m
            for packet, found in contents
            if found and not self._foreign(packet, found)
            for m in found
        )
        observed = map(self._destinations.observe, ours) if self._destinations else ours
        self._endpoints = _Endpoints(self._protocol, observed, self._options.where)
        return not self._endpoints.is_empty

    def select(self, contents: Contents, skipped: Counter[str]) -> Iterator[ReplayItem]:
        where, withheld, rule = (
            self._options.where,
            self._options.withheld_connections,
            self._rule(),
        )
        begun: set[Stream | None] = set()
        broken: set[Stream | None] = set()
        replies = Replies() if self._with_replies else None
        for packet, messages in contents:
            stream = packet.stream
            if not messages:
                # Hanging up where the capture only ends would hide that the server does so.
                stays_open = self._with_replies and stream is not None and stream.is_cut
                if stream in begun and not stays_open:
                    yield ReplayItem(stream, packet, ())
                begun.discard(stream)
                broken.discard(stream)
                continue
            reason = self._foreign(packet, messages) or rule(messages[0])
            if reason is None and stream and (packet.src, packet.dst) in withheld:
                reason = _WITHHELD
            elif reason is None and (packet.missing or messages[0].type == "truncated"):
                reason = INCOMPLETE
                if stream is not None:
                    broken.add(stream)
            elif reason is None and stream in broken:
                reason = "after a gap in its stream"
            elif reason is None and where is not None and not any(map(where, messages)):
                reason = UNMATCHED
            if reason is None:
                begun.add(stream)
                item = ReplayItem(stream or packet.src, packet, messages)
                yield from replies.greetings_before(item) if replies else ()
                yield item
            else:
                skipped[reason] += 1
                yield from replies.items_in(packet, messages) if replies else ()

    def advice(self) -> str:
        hint = "--where matches none of it" if self._options.where else "pick senders with --from"
        if self._options.withheld_connections:
            hint = f"what is chosen is {_WITHHELD}"
        return f"{hint}. The capture has {self._endpoints.listing()}"

    def _rule(self) -> SkipRule:
        by_sender = _senders_rule(self._options)
        if self._destinations is None:
            return by_sender if self._options.senders else self._endpoints.clients_rule()
        by_destination = self._destinations.rule()
        return lambda message: by_destination(message) or by_sender(message)

    def _foreign(self, packet: Packet, messages: Sequence[Message]) -> str | None:
        if packet.transport != self._transport:
            return f"not {self._transport.upper()}"
        if messages[0].protocol == "tls" and not packet.missing:
            if messages[0].type != "data":
                return "encrypted" if messages[0].type == "encrypted" else "of TLS itself"
            if self._protocol.name != "raw":
                return f"not {self._protocol.name}"
        # One decoder reads the whole of a packet, so its first message speaks for the rest.
        name = self._protocol.name
        return f"not {name}" if name != "raw" and messages[0].protocol == "raw" else None


class _Endpoints:
    """Who talks in a capture, and who among them serves."""

    def __init__(
        self,
        protocol: Protocol,
        messages: Iterable[Message],
        where: Callable[[Message], bool] | None,
    ) -> None:
        self._protocol = protocol
        self._sent: Counter[Endpoint] = Counter()
        self._partners: defaultdict[Endpoint, set[Endpoint]] = defaultdict(set)
        self._approached: set[Endpoint] = set()
        self._founders: set[Endpoint] = set()
        self._successors: set[Endpoint] = set()
        """Clients that later took over."""
        self._of_interest: set[Endpoint] = set()
        self._conversations = 0
        for message in messages:
            if self._conversations < _MAX_SURVEYED:
                self._observe(message)
                if where is None or where(message):
                    self._of_interest.update((message.packet.src, message.packet.dst))

    def _observe(self, message: Message) -> None:
        src, dst = message.packet.src, message.packet.dst
        self._conversations += src not in self._sent
        self._sent[src] += 1
        server, stream = self._protocol.server_in(message), message.packet.stream
        if stream is not None and stream.from_client is not None:
            server = dst if stream.from_client else src
        if server and server not in self._founders and server not in self._successors:
            was_client = self._partners[server] & (self._founders | self._successors)
            (self._successors if was_client else self._founders).add(server)
        if (
            dst not in self._partners[src]
            and not dst.is_group
            and not self._protocol.games(message)
        ):
            self._conversations += 1
            self._partners[src].add(dst)
            self._partners[dst].add(src)
            self._approached.add(dst)

    def clients_rule(self) -> SkipRule:
        """Keep the clients' side. Where the protocol does not tell, a client speaks first."""
        servers = {
            server for server in self._founders if self._partners[server]
        } or self._approached
        if len(servers) > 1:
            servers &= self._of_interest
        if len(servers) != 1 or self._conversations >= _MAX_SURVEYED:
            doubt = (
                f"has {len(servers)} servers" if servers else "has no client talking to a server"
            )
            raise UsageError(f"the capture {doubt}; pick senders with --from: {self.listing()}")
        serving, ever_serving = set(servers), servers | self._successors

        def reason(message: Message) -> str | None:
            src = message.packet.src
            if src in self._successors and self._protocol.server_in(message) == src:
                serving.add(src)
            if src in serving:
                return FROM_SERVER
            return None if message.packet.dst in ever_serving else "not addressed to the server"

        return reason

    def listing(self) -> str:
        def describe(endpoint: Endpoint, count: int) -> str:
            role = "server, " if endpoint in self._founders else ""
            return f"{endpoint} ({role}{counted(count, 'message')})"

        listed = [describe(*entry) for entry in self._sent.most_common(_MAX_LISTED)]
        if len(self._sent) > _MAX_LISTED:
            listed.append(f"and {len(self._sent) - _MAX_LISTED:,} more")
        return ", ".join(listed)

    @property
    def is_empty(self) -> bool:
        return not self._sent


def _senders_rule(options: ReplayOptions) -> SkipRule:
    is_chosen = lru_cache(maxsize=1024)(options.is_chosen)
    return lambda message: None if is_chosen(message.packet.src) else OTHER_SENDER
