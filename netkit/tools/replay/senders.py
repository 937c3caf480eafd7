"""Which of a capture's datagrams to replay."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from netkit.errors import UsageError
from netkit.message import Endpoint, Message, counted
from netkit.protocol import Protocol

MAX_SENDERS = 256

_MAX_SURVEYED = 20_000
_MAX_LISTED = 12

Judge = Callable[[Message], str | None]
"""Given each message in order, returns why it is skipped, or None to send it."""


@dataclass(frozen=True)
class Sender:
    """A `--from` value."""

    host: str
    port: int | None

    def matches(self, endpoint: Endpoint) -> bool:
        return self.host in ("", endpoint.host) and self.port in (None, endpoint.port)


class Survey:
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

    def clients_judge(self) -> Judge:
        """For the clients' side. Where the protocol does not tell, whoever speaks first is one."""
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

        def judge(message: Message) -> str | None:
            src = message.packet.src
            if src in self._successors and self._protocol.server_in(message) == src:
                serving.add(src)
            if src in serving:
                return "from the server"
            return None if message.packet.dst in ever_serving else "not addressed to the server"

        return judge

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


def senders_judge(senders: Sequence[Sender]) -> Judge:
    @lru_cache(maxsize=1024)
    def reason(src: Endpoint) -> str | None:
        return None if any(sender.matches(src) for sender in senders) else "from other senders"

    return lambda message: reason(message.packet.src)
