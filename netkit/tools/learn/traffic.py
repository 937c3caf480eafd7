"""Collecting a capture's payloads, by the service that they belong to."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from ipaddress import ip_address
from typing import TypeVar

from netkit.carriers.grpc.methods import name_in
from netkit.carriers.http.decoder import HttpMessage
from netkit.carriers.http2.messages import Http2Data
from netkit.carriers.messages import CarrierMessage
from netkit.message import Endpoint, Message, Packet, Undecoded
from netkit.profile.config import CARRIERS
from netkit.profile.type_chooser import route_in
from netkit.protocol import ANY_CARRIER, TRANSPORTS, Decoder, Protocol
from netkit.shape import Vocabulary
from netkit.wire.compression import InflationBudget
from netkit.wire.grpc import is_grpc, units_in_body
from netkit.wire.secrets import masked_text
from netkit.wire.text import is_text

T = TypeVar("T")

MAX_KEPT = 32 * 2**20
"""The payloads that are learnt from. Past this, runs are cut short."""
MAX_RUNS = 50_000

_PAYLOAD_OVERHEAD = 48
_KEPT_IF_RANDOM = 2**16
_FIRST_EPHEMERAL_PORT = 32768
_STREAMS = ("tcp", "tls", "websocket", "kcp")
"""The carriers on which a message may span payloads."""
_ID = re.compile(r"\d+|(?=.*\d).{8,}|.{20,}|.*[*?\[+#].*", re.DOTALL)
"""A level of a path or topic that names one user or thing, may be a secret, or is a wildcard."""


@dataclass(slots=True, eq=False)
class Run:
    """What one end sent to another on one route, up to a gap in the capture."""

    carrier: str
    src: Endpoint
    dst: Endpoint
    from_client: bool | None = None
    route: str = ""
    """A pattern for the topic or path, or the name of the gRPC method."""
    is_start: bool = False
    """Whether it begins where its connection does."""
    payloads: list[bytes] = field(default_factory=list)
    kept_size: int = 0
    count: int = 0
    """The payloads that were seen, kept or not."""


@dataclass
class ServiceTraffic:
    """The payloads to and from one server port, on one carrier."""

    carrier: str
    port: int
    runs: list[Run] = field(default_factory=list)

    @property
    def is_stream(self) -> bool:
        return self.carrier in _STREAMS

    @property
    def count(self) -> int:
        return sum(run.count for run in self.runs)

    def payloads(self) -> list[bytes]:
        return [payload for run in self.runs for payload in run.payloads]


class Collector(Protocol, Decoder):
    """Stands where a schema would in the decoder chain, and keeps what it is given."""

    name = "payloads"
    has_framing = False
    over = (*TRANSPORTS, ANY_CARRIER)

    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._open: dict[Hashable, dict[str, Run]] = {}
        self._kept_size, self._allowance = 0, MAX_KEPT
        self._budget = InflationBudget()
        self.texts: Counter[str] = Counter()
        """The payloads of each carrier that are text or JSON."""
        self._seen = 0
        self.selects: Callable[[Message], bool] | None = None
        self.unselected = 0

    def decoder(self) -> Decoder:
        return self

    def vocabulary(self) -> Vocabulary:
        return Vocabulary((), (), dialects=tuple(CARRIERS))

    def expects(self, packet: Packet) -> bool:
        return True

    def recognise(self, packet: Packet) -> Sequence[Message]:
        return self.decode(packet)

    def decode(self, packet: Packet) -> Sequence[Message]:
        if packet.ends_stream:
            self._open.pop(packet.stream, None)
        else:
            self._add(packet.transport, packet, packet.payload)
        return ()

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        if packet.stream is not None:
            self._open[packet.stream] = {}
        return ()

    def decode_carried(self, carrier: Message, is_certain: bool) -> Sequence[Message] | None:
        name = {"http2": "http"}.get(carrier.protocol, carrier.protocol)
        for packet in carrier.inner() if name in CARRIERS else ():
            kind, route = route_in(packet) or ("", "")
            if packet.missing or packet.ends_stream:
                self.decode_incomplete(packet)
            elif isinstance(carrier, Http2Data):
                self._add("grpc", packet, packet.payload, name_in(route))
            elif isinstance(carrier, HttpMessage) and is_grpc(carrier.media_type):
                for unit in units_in_body(carrier.unit, carrier.length, self._budget):
                    if unit.kind == "message":
                        self._add("grpc", packet, unit.data, name_in(route))
            elif carrier.holds_text or (is_text(packet.payload) and not carrier.holds_binary):
                self.texts[name] += bool(packet.payload) and self._is_selected(name, packet)
            elif kind != "failure" and (
                packet.payload or carrier.means_empty_payload(is_routed=True, is_certain=False)
            ):
                self._add(name, packet, packet.payload, _pattern(kind, route))
        is_shown = carrier.type == "encrypted" and self._is_selected(name, carrier.packet)
        return None if is_shown else ()

    @property
    def unkept(self) -> int:
        """The payloads that are past a limit."""
        return self._seen - sum(len(run.payloads) for run in self._runs)

    def take_services(self) -> list[ServiceTraffic]:
        """The busiest first. The collector then holds nothing."""
        datagrams = [run for run in self._runs if run.carrier == "udp" or run.from_client is None]
        servers = dict(_servers(datagrams))
        services: dict[tuple[str, int], ServiceTraffic] = {}
        for run in self._runs:
            if server := servers.get(frozenset((run.src, run.dst))):
                run.from_client = _is_from_client(run, server)
            else:
                server = run.dst if run.from_client else run.src
            if run.carrier == "mqtt":  # a broker only passes on what its clients send
                run.from_client = None
            key = run.carrier, server.port
            services.setdefault(key, ServiceTraffic(*key)).runs.append(run)
        self._runs, self._open = [], {}
        return sorted(services.values(), key=lambda each: -each.count)

    def _is_selected(self, carrier: str, packet: Packet) -> bool:
        if self.selects is None or self.selects(Undecoded(packet, carrier, "payload")):
            return True
        self.unselected += 1
        return False

    def _add(self, carrier: str, packet: Packet, payload: bytes, route: str = "") -> None:
        if not self._is_selected(carrier, packet):
            if carrier in _STREAMS:  # where what is left out is a gap
                self.decode_incomplete(packet)
            return
        self._seen += 1
        flow = packet.stream or (packet.src, packet.dst)
        if (run := self._open.get(flow, {}).get(route)) is None:
            if len(self._runs) == MAX_RUNS:
                return
            run = Run(carrier, packet.src, packet.dst, _side_of(packet), route)
            saw_start = packet.stream is not None and packet.stream.from_client is not None
            run.is_start = saw_start and flow not in self._open
            self._runs.append(self._open.setdefault(flow, {}).setdefault(route, run))
        if run.count == len(run.payloads) and run.kept_size < self._allowance:
            run.payloads.append(payload)
            run.kept_size += len(payload) + _PAYLOAD_OVERHEAD
            self._kept_size += len(payload) + _PAYLOAD_OVERHEAD
        run.count += 1
        if self._kept_size > MAX_KEPT:
            self._make_room()

    def _make_room(self) -> None:
        """Runs that look encrypted are the first to be cut short, and then the longest."""
        for run in self._runs:
            if (
                run.count == len(run.payloads)
                and run.kept_size > _KEPT_IF_RANDOM
                and looks_random(run.payloads)
            ):
                self._shorten(run, _KEPT_IF_RANDOM)
        while self._kept_size > MAX_KEPT * 3 // 4:
            self._allowance = max(run.kept_size for run in self._runs) * 3 // 4
            for run in self._runs:
                self._shorten(run, self._allowance)

    def _shorten(self, run: Run, size: int) -> None:
        while run.kept_size > size:
            freed = len(run.payloads.pop()) + _PAYLOAD_OVERHEAD
            run.kept_size -= freed
            self._kept_size -= freed


def spread(items: Sequence[T], most: int) -> Sequence[T]:
    """Up to so many items, evenly spaced. The step is odd, lest it fall in with a pair's."""
    return items[:: -(-len(items) // most) | 1]


def looks_random(payloads: Sequence[bytes]) -> bool:
    """Whether they are like encrypted or compressed data."""
    data = b"".join(each[:2048] for each in dict.fromkeys(spread(payloads, 30)))
    high = len(data.translate(None, bytes(range(0x80))))
    return len(data) >= 64 and high > 0.4 * len(data) and len(zlib.compress(data)) > 0.9 * len(data)


def is_to_many(run: Run) -> bool:
    """Whether it is sent to a group, or to what looks like a subnet's broadcast address."""
    return run.dst.is_group or ip_address(run.dst.host).packed[3:] == b"\xff"


def _side_of(packet: Packet) -> bool | None:
    if isinstance(packet.carrier, CarrierMessage):
        return packet.carrier.from_client
    return None if packet.stream is None else packet.stream.from_client


def _pattern(kind: str, route: str) -> str:
    wildcard = "+" if kind == "topic" else "*"
    return "/".join(
        wildcard if _ID.fullmatch(level) or not _is_plain(level) else level
        for level in route.split("/")
    )


def _is_plain(level: str) -> bool:
    return level.isprintable() and masked_text(level) == level


def _servers(runs: Sequence[Run]) -> Iterator[tuple[frozenset[Endpoint], Endpoint]]:
    """The likelier server of each conversation that has no handshake to tell."""
    first = {frozenset((run.src, run.dst)): run for run in reversed(runs)}
    peers: dict[Endpoint, list[Endpoint]] = {}
    for run in first.values():
        peers.setdefault(run.src, []).append(run.dst)
        peers.setdefault(run.dst, []).append(run.src)

    @cache
    def likelihood(end: Endpoint) -> tuple[bool, bool, int]:
        hosts, ports = {each.host for each in peers[end]}, {each.port for each in peers[end]}
        return min(len(hosts), len(ports)) > 2, end.port < _FIRST_EPHEMERAL_PORT, len(peers[end])

    for ends, run in first.items():
        yield ends, run.dst if is_to_many(run) else max(run.dst, run.src, key=likelihood)


def _is_from_client(run: Run, server: Endpoint) -> bool | None:
    """None between peers on one port."""
    return None if run.src.port == run.dst.port else run.dst == server
