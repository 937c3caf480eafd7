"""The records that flow through netkit: a Frame carries a Packet, which decodes to Messages."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from ipaddress import ip_address
from typing import Any, NamedTuple, Self

from netkit.shape import ANY, Shape

Fields = dict[str, Any]
"""A JSON object."""

BROADCAST = "255.255.255.255"
UNKNOWN_LOSS = 2**64
"""A packet's `missing` when nothing tells how much: more than any message can still lack."""


class Endpoint(str):
    """`10.0.0.1:9192` or `[::1]:9192`.

    A string, because decoding hashes and prints every endpoint and seldom takes one apart.
    """

    __slots__ = ()

    @classmethod
    def of(cls, host: str, port: int) -> Self:
        return cls(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")

    @property
    def host(self) -> str:
        return self.rpartition(":")[0].strip("[]")

    @property
    @lru_cache(maxsize=4096)  # noqa: B019  (it is a small string)
    def port(self) -> int:
        return int(self.rpartition(":")[2].strip("*") or 0)

    @property
    def any_port(self) -> Self:
        """The host with any port, as in `10.0.0.1:*`."""
        return type(self)(f"{self.rpartition(':')[0]}:*")

    @property
    def is_ipv6(self) -> bool:
        return self.startswith("[")

    @property
    def is_loopback(self) -> bool:
        return ip_address(self.host).is_loopback

    @property
    def is_group(self) -> bool:
        """Whether this is a multicast group or the all-hosts broadcast address."""
        return self.host == BROADCAST or ip_address(self.host).is_multicast


NOWHERE = Endpoint("")
"""Both ends of bytes that never crossed a network, such as those given to `decode --hex`."""


@dataclass(slots=True)
class Frame:
    """One record of a capture."""

    number: int
    time_ns: int | None
    link_type: int
    data: bytes
    wire_length: int


@dataclass(slots=True, weakref_slot=True, eq=False)
class Stream:
    """One direction of one connection. Its packets all refer to the same object."""

    from_client: bool | None
    """None when the capture missed the handshake, so the stream may begin mid-message."""
    is_cut: bool = False
    """Whether netkit lost sight of it before its sender closed it. Known when it ends."""
    needs_history: bool = False
    """Whether its messages can be decoded only after the earlier bytes of its connection."""
    transport: str = "tcp"
    """It is `udp` for the messages of KCP and ENet."""


@dataclass(slots=True)
class Packet:
    """A UDP datagram, the next run of bytes in a TCP stream, or a carrier's payload."""

    frame: int | None
    time: float | None
    """The time without the steps of the capture's clock, which `Message.recorded_time` has."""
    src: Endpoint
    dst: Endpoint
    payload: bytes
    frames: Sequence[Frame] = ()
    """The frames that it was assembled from."""
    missing: int = 0
    """How many bytes after `payload` were on the wire but are not in the capture."""
    stream: Stream | None = None
    ends_stream: bool = False
    carrier: "Message | None" = None
    """The message that it came out of; None for bare UDP and TCP."""
    acks_unseen: bool = False
    """Whether its sender had received bytes that the capture has not shown so far."""
    missing_since: float | None = None
    """For a gap in a TCP stream, the earliest time at which its bytes can have been sent."""

    @property
    def transport(self) -> str:
        return "udp" if self.stream is None else self.stream.transport


def ends_of(packet: Packet) -> frozenset[Endpoint]:
    """The key of a packet's conversation, which is the same in both directions."""
    return frozenset((packet.src, packet.dst))


class FramingInfo(NamedTuple):
    """What a game's own framing says about a message."""

    length: int
    """This message's share of a datagram that may hold several."""
    header: Fields | None = None
    shape: Shape = ANY


class AnnotatedValue(NamedTuple):
    """A value in a field tree, and a remark to show beside it."""

    value: Any
    remark: str


class Span(NamedTuple):
    """A part of a capture over which its clock can be trusted. Nothing is timed across two."""

    first_frame: int = 0
    offset: float = 0.0
    """What was added to the recorded times, so that they follow on from the span before."""


class CaptureProblem(str):
    """A problem that is not the sender's fault: a snap length, a TCP gap, a limit of netkit's."""

    __slots__ = ()


class Message(ABC):
    """What a protocol made of a packet.

    `fields` and `summary` are worked out on request: most commands want only one of them.
    """

    packet: Packet
    protocol: str
    type: str
    problems: Sequence[str]
    framing: FramingInfo | None = None
    needs_tree = False
    """Whether the summary says too little to stand alone."""
    shows_secrets = False
    holds_text = False
    """Whether a carrier marks its payload as text or JSON, so that no binary schema applies."""
    holds_binary = False
    """Whether a carrier marks its payload as binary, so that even an empty one is a message."""
    can_be_held = False
    """Whether it is a request that is small enough to be held back until its reply comes."""
    is_upkeep = False
    """Whether it is only a carrier's ack or the like, which is measured and never shown."""
    doubt: CaptureProblem | None = None
    """Why a carrier's payload may not be whole, so that no flaw in it is its sender's fault."""
    origin: float | None = None
    """When its capture began; None for a socket's traffic."""
    span = Span()

    @abstractmethod
    def fields(self) -> Fields:
        """Everything the message holds."""

    @abstractmethod
    def summary(self) -> str:
        """One line that a player can read. It may hold text from the wire, unescaped."""

    def is_a(self, type_name: str) -> bool:
        """Whether it is what a script means by that type."""
        return type_name.lower() == self.type.lower()

    @property
    def sender(self) -> Endpoint:
        """The source, under one name for all the connections that a participant uses."""
        return self.packet.src

    @property
    def receiver(self) -> Endpoint:
        return self.packet.dst

    @property
    def recorded_time(self) -> float | None:
        """The time as the capture has it, and as Wireshark shows it."""
        time = self.packet.time
        return None if time is None else time - self.span.offset

    @property
    def faults(self) -> list[str]:
        """The problems that the sender is to blame for."""
        return [each for each in self.problems if not isinstance(each, CaptureProblem)]

    @property
    def is_partial(self) -> bool:
        """Whether netkit saw only a part of it, so that its content cannot be judged."""
        return bool(self.problems) and any(isinstance(p, CaptureProblem) for p in self.problems)

    def inner(self) -> Sequence[Packet]:
        """The payloads that a carrier's message holds. Those of a byte stream share its Stream.

        A packet with `missing` bytes stands for a payload that is lost or not whole.
        """
        return ()

    def means_empty_payload(self, *, is_routed: bool, is_certain: bool) -> bool:
        """Whether a carrier's empty payload is a message of the protocol that rides on it.

        `is_routed` says that the protocol has a type for this topic or path, and `is_certain`
        that the connection is its own.
        """
        return self.holds_binary

    def inner_header(self) -> Fields:
        """What a carrier's message adds to the header of the messages in its payloads."""
        return {}

    def payload_packets(self, payload: bytes | None) -> Sequence[Packet]:
        """The `inner()` of a message with one payload, which is None if it is not whole."""
        if payload is None:
            return (replace(self.packet, payload=b"", missing=UNKNOWN_LOSS, carrier=self),)
        return (replace(self.packet, payload=payload, carrier=self),)

    def reveal_secrets(self) -> None:
        """Stop masking passwords and the like."""
        self._show_secrets(True)

    def conceal_secrets(self) -> None:
        self._show_secrets(False)

    def _show_secrets(self, shows: bool) -> None:
        self.shows_secrets = shows
        if self.packet.carrier is not None:
            self.packet.carrier._show_secrets(shows)

    def shape(self) -> Shape:
        return ANY

    def tree(self) -> Fields:
        """The fields as they are shown to a person."""
        return self._header_tree() | self.fields()

    def _header_tree(self) -> Fields:
        header = self.shown_header()
        return {"(header)": header} if header else {}

    def shown_header(self) -> Fields | None:
        """The details of its carrier and of its framing, with secrets masked as in its fields."""
        header = self.framing.header if self.framing else None
        carrier = self.packet.carrier
        return header if carrier is None else carrier.inner_header() | (header or {})

    def header_shape(self) -> Shape:
        shape, carrier = self.framing.shape if self.framing else ANY, self.packet.carrier
        if carrier is None or shape is ANY:
            return shape
        members = {**dict.fromkeys(carrier.inner_header(), ANY), **shape.members()}
        return replace(shape, members=lambda: members)

    @property
    def length(self) -> int:
        return (
            self.framing.length if self.framing else len(self.packet.payload) + self.packet.missing
        )

    def record(self) -> Fields:
        """The message as `--json` prints it."""
        packet, time = self.packet, self.packet.time
        record = {
            "frame": packet.frame,
            "time": None if time is None else time - self.span.offset,  # quicker than the property
            "src": packet.src or None,
            "dst": packet.dst or None,
            "transport": "udp" if packet.stream is None else packet.stream.transport,
            "protocol": self.protocol,
            "type": self.type,
            "length": self.length,
            "fields": self.fields(),
            "problems": self.problems,
        }
        if (self.framing or packet.carrier) and (header := self.shown_header()):
            record["header"] = header
        return record


class Undecoded(Message):
    """Bytes shown as they are: unrecognised, malformed, or not wholly captured."""

    TYPES = ("malformed", "truncated", "gap", "skipped")
    SUMMARY_BYTES = 64
    SUMMARY_BYTES_WITH_PROBLEMS = 1500  # a problem names an offset, which the reader must find

    def __init__(
        self,
        packet: Packet,
        protocol: str,
        type: str,
        problems: Sequence[str] = (),
        read_so_far: Fields | None = None,
    ) -> None:
        self.packet = packet
        self.protocol = protocol
        self.type = type
        self.problems = problems
        self._read_so_far = read_so_far or {}

    @classmethod
    def incomplete(cls, packet: Packet, protocol: str) -> Self:
        problem = f"the capture lacks {counted(packet.missing, 'byte')}"
        if packet.stream is not None:
            return cls(packet, protocol, "gap", [CaptureProblem(f"{problem} of this stream")])
        problem = CaptureProblem(f"{problem} of this datagram (snap length)")
        return cls(packet, protocol, "truncated", [problem])

    def fields(self) -> Fields:
        return {**self._read_so_far, "hex": self.packet.payload.hex()}

    def summary(self) -> str:
        payload = self.packet.payload
        text = f"{self.type}, {counted(len(payload) + self.packet.missing, 'byte')}"
        if not payload:
            return text
        shown = payload[: self.SUMMARY_BYTES_WITH_PROBLEMS if self.problems else self.SUMMARY_BYTES]
        return f"{text}: {shown.hex()}{'...' if len(shown) < len(payload) else ''}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """A count with its noun: `1 snake`, `3 snakes`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"
