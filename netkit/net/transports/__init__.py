"""The I/O of nodes: on plain sockets, or through each carrier's usual library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple, Self

from netkit.core.node import Event, Node
from netkit.errors import UsageError
from netkit.message import NOWHERE, Endpoint, Message, Packet
from netkit.net.clock import clock
from netkit.net.failures import wrong_source
from netkit.net.poller import Readable
from netkit.net.udp import UdpSocket


@dataclass(frozen=True)
class TlsOptions:
    """Which servers a client trusts, and the certificate that it shows them."""

    ca_file: str | None = None
    insecure: bool = False
    cert: str | None = None
    key: str | None = None

    def __post_init__(self) -> None:
        if self.key is not None and self.cert is None:
            raise UsageError("--key needs its certificate; add --cert")


class MulticastOptions(NamedTuple):
    """How a client reaches a group. None stands for the default."""

    interface: str | None = None
    ttl: int | None = None


@dataclass(frozen=True)
class Address:
    """Where a server is, and what it takes to reach it."""

    endpoint: Endpoint
    transport: str = "udp"
    name: str = ""
    """As the user gave it, for the certificate and the Host header."""
    is_tls: bool = False
    tls: TlsOptions = field(default_factory=TlsOptions)
    alpn: tuple[str, ...] = ()
    """The protocols to offer in a TLS handshake."""
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    broker: Callable[[], "Address"] | None = None
    """Resolves the broker's address, if that is not this one."""
    websocket_path: str | None = None
    """Set for a broker that is reached through a WebSocket."""
    is_guessed: bool = False
    """Whether it is a broker's usual place, which the user did not give."""
    hears_anyone: bool = False
    """Whether a client's socket takes datagrams from any sender."""
    shares_port: bool = False
    """Whether others may hear broadcasts on a server's port."""
    multicast: MulticastOptions = field(default_factory=MulticastOptions)
    is_hurried: bool = False
    """Whether a connection is given less than a second, in which no lost SYN is sent again."""

    @property
    def authority(self) -> str:
        whole = Endpoint.of(self.name or self.endpoint.host, self.endpoint.port)
        return whole.removesuffix(":443" if self.is_tls else ":80")


@dataclass(slots=True)
class Traffic:
    packet: Packet
    outgoing: bool
    interface: str | None = None
    """Where a multicast or broadcast went out."""
    is_stray: bool = False
    """Whether it came from anyone but the peer. The node does not get those."""
    messages: Sequence[Message] = ()
    """Filled in by the runner."""


Report = Traffic | Event
Job = Callable[[], Iterable[Report]]
"""What the asyncio thread hands to the runner's, which alone may touch a node."""


class Transport(ABC):
    """Does the I/O of one node."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.local = NOWHERE
        self.is_open = True
        self.wrong_source: str | None = None
        """Set once a datagram has come from anyone but the peer."""

    @classmethod
    def connect(
        cls, address: Address, make_node: Callable[[Endpoint], Node], loop: Callable[[], Any]
    ) -> Self:
        """A client's transport. `loop` gives the run's LoopThread, and `make_node` gets `local`."""
        raise NotImplementedError

    @classmethod
    def listen(cls, address: Address, node: Node, loop: Callable[[], Any]) -> Self:
        """A server's transport."""
        raise NotImplementedError

    @property
    def sources(self) -> Sequence[Readable]:
        return ()

    @property
    def was_reset(self) -> bool:
        """Whether the peer reset the connection, and so may not have read all that was sent."""
        return False

    @property
    def connect_seconds(self) -> float | None:
        """How long the latest connection took to make, with its TLS, if that was timed."""
        return None

    def advance(self, now: float) -> float:
        return self.node.advance(now)

    def read(self, ready: Sequence[Readable]) -> Iterable[Report]:
        return ()

    def _read_strays(self, others: UdpSocket, peer: Endpoint) -> Iterator[Report]:
        for payload, source, _ in others.receive():
            stray = Traffic(
                Packet(None, clock(), source, self.local, payload), False, is_stray=True
            )
            yield stray  # which the runner decodes
            if self.wrong_source is None:
                self.wrong_source = wrong_source(source, peer, stray.messages)
                yield Event("warning", self.wrong_source, {"src": source})

    @abstractmethod
    def flush(self) -> list[Report]:
        """Carry out the node's queued actions."""

    def end(self) -> list[Report]:
        """Begin to close in good order. `is_open` is false once that is done."""
        self.is_open = False
        return []

    @abstractmethod
    def close(self) -> None: ...


def load_class(location: str) -> Any:
    """The class at `module:Class`. A library is imported only by the commands that use it."""
    module, _, name = location.partition(":")
    return getattr(import_module(module), name)
