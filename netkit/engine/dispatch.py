"""Deciding which protocol each packet belongs to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from netkit import registry
from netkit.carriers.base import Carrier
from netkit.carriers.decryption import Decryption
from netkit.engine.chain import DecoderChain
from netkit.errors import UsageError
from netkit.message import Endpoint, Message, Packet, Stream
from netkit.protocol import TRANSPORTS, Decoder, Protocol

if TYPE_CHECKING:
    from netkit.profile import Profile
    from netkit.protocol import FlowReader
    from netkit.query.paths import Scope

_MAX_READERS = 1024
_READER_LIFETIME = 5.0
_MAX_COUNTED_FLOWS = 4096

_Flow = Stream | tuple[Endpoint, Endpoint]


@dataclass(frozen=True)
class Choice:
    """Which protocols to look for."""

    candidates: Sequence[Protocol]
    by_port: Mapping[int, Protocol] = field(default_factory=dict)
    shows_secrets: bool = False
    is_certain: bool = False
    """Whether all the traffic is the first candidate's, as on a live connection to its server."""
    shows_upkeep: bool = False
    port_sharers: Mapping[int, Protocol] = field(default_factory=dict)
    """A second protocol for a port in `by_port`, which takes the packets of its own transport."""

    @property
    def protocols(self) -> list[Protocol]:
        on_ports = *self.by_port.values(), *self.port_sharers.values()
        return list(dict.fromkeys([*self.candidates, *on_ports]))


def choose(
    requests: Sequence[str],
    profile: "Profile | None" = None,
    *,
    rest_as_raw: bool = False,
    shows_secrets: bool = False,
) -> Choice:
    """The choice that `--protocol` values, each `NAME` or `NAME:PORT`, and a profile make."""
    named, by_port = [], {}
    own = profile.services if profile else []
    for request in requests:
        name, port = name_and_port(request)
        found = (profile and profile.named(name)) or [registry.find(name, (p.name for p in own))]
        if port is None:
            named += found
        else:
            by_port[port] = found[0]
    candidates = named or own or registry.recognised()
    if rest_as_raw:
        candidates = [*candidates, registry.find("raw")]
    sharers = {port: s for port, p in by_port.items() if profile and (s := profile.port_sharer(p))}
    return Choice(candidates, by_port, shows_secrets, port_sharers=sharers)


def name_and_port(request: str) -> tuple[str, int | None]:
    name, colon, port = request.partition(":")
    if colon and not (port.isdecimal() and len(port) <= 5 and 0 < int(port) <= 65535):
        raise UsageError(f"bad --protocol '{request}': write NAME or NAME:PORT")
    return name, int(port) if colon else None


class Dispatcher:
    def __init__(self, choice: Choice, decryption: Decryption | None = None) -> None:
        self._decryption = decryption or Decryption()
        self._shows_rest = any(each.name == "raw" for each in choice.candidates)
        self._shows_upkeep = choice.shows_upkeep
        self.bare = {each: each.decoder() for each in choice.protocols if _runs_bare(each)}
        """The decoders that get UDP and TCP packets directly."""
        self._candidates = self._decoders_for(choice.candidates)
        first = choice.candidates[0] if choice.is_certain else None
        if first is not None and first in self.bare and first.over[0] in TRANSPORTS:
            self._candidates = [self.bare[first]]
        self._by_port: dict[tuple[str, int], Decoder] = {}
        decoder_for = cache(self.decoder_for)
        for port, protocol in choice.by_port.items():
            sharer = choice.port_sharers.get(port, protocol)
            for transport in TRANSPORTS:
                decoder = decoder_for(sharer if sharer.transport == transport else protocol)
                decoder.note_server_port(port)
                self._by_port[transport, port] = decoder
        self._shows_secrets, self._is_certain = choice.shows_secrets, choice.is_certain
        self._readers: dict[_Flow, tuple[float, FlowReader]] = {}
        """Each flow's quick reader, and when it was made. Recognising costs more than reading."""
        self.unrecognised_datagrams = 0
        self._unclaimed_tcp_bytes = 0
        self.unrecognised_flows: Counter[tuple[str, Endpoint, Endpoint]] = Counter()
        """The packets of the first flows that nothing recognised."""

    @property
    def unrecognised_tcp_bytes(self) -> int:
        reclaimed = sum(decoder.reclaimed_bytes for decoder in self._candidates)
        return max(self._unclaimed_tcp_bytes - reclaimed, 0)

    def decoder_for(self, protocol: Protocol) -> Decoder:
        """A decoder for packets that are known to be one protocol's."""
        return self._decoders_for([protocol])[0]

    def advice(self) -> list[str]:
        """What the decoders left out, and how traffic that did not decode might be made to."""
        used = dict.fromkeys([*self._candidates, *self._by_port.values(), *self.bare.values()])
        return [line for decoder in used for line in decoder.advice()]

    def note_server_port(self, port: int) -> None:
        self._readers.clear()
        for decoder in self._candidates:
            decoder.note_server_port(port)

    def decode(self, packets: Iterable[Packet]) -> list[Message]:
        if self._is_certain:
            return self._revealed([m for each in packets for m in self._candidates[0].decode(each)])
        messages: list[Message] = []
        readers = self._readers
        for packet in packets:
            if (packet.missing or self._by_port) and (
                found := self._decode_by_address(packet)
            ) is not None:
                messages += found
                continue
            if readers:
                flow = (stream := packet.stream) or (packet.src, packet.dst)
                if known := readers.get(flow):
                    since, read = known
                    # A stream is one connection's, but a port may pass to another program.
                    is_valid = stream or 0.0 <= (packet.time or 0.0) - since < _READER_LIFETIME
                    if is_valid and not packet.missing and (found := read(packet)) is not None:
                        messages += found
                        continue
                    del readers[flow]
            for decoder in () if packet.missing else self._candidates:
                if (found := decoder.recognise(packet)) is not None:
                    messages += found
                    if len(found) == 1 and (reader := decoder.reader_for(packet)):
                        self._keep_reader(packet, reader)
                    break
            else:
                self._count_unrecognised(packet)
        return self._revealed(messages)

    def finish(self) -> list[Message]:
        """The messages that were still held when the capture ended."""
        used = dict.fromkeys([*self._candidates, *self._by_port.values()])
        return self._revealed([message for decoder in used for message in decoder.finish()])

    def _count_unrecognised(self, packet: Packet) -> None:
        if packet.stream is None:
            self.unrecognised_datagrams += 1
        else:
            self._unclaimed_tcp_bytes += len(packet.payload)
        flows, flow = self.unrecognised_flows, (packet.transport, packet.src, packet.dst)
        if packet.payload and (len(flows) < _MAX_COUNTED_FLOWS or flow in flows):
            flows[flow] += 1

    def _keep_reader(self, packet: Packet, reader: "FlowReader") -> None:
        if len(self._readers) == _MAX_READERS:
            self._readers.clear()
        self._readers[packet.stream or (packet.src, packet.dst)] = packet.time or 0.0, reader

    def _revealed(self, messages: list[Message]) -> list[Message]:
        for message in messages if self._shows_secrets else ():
            message.reveal_secrets()
        return messages

    def _decode_by_address(self, packet: Packet) -> Sequence[Message] | None:
        find, transport = self._by_port.get, packet.transport
        decoder = find((transport, packet.dst.port)) or find((transport, packet.src.port))
        if not packet.missing:
            return decoder.decode(packet) if decoder else None
        decoder = decoder or next((each for each in self._candidates if each.expects(packet)), None)
        return decoder.decode_incomplete(packet) if decoder else None

    def _decoders_for(self, protocols: Sequence[Protocol]) -> list[Decoder]:
        """The bare decoders in order, with one chain before the first protocol that needs it."""
        chained = [each for each in dict.fromkeys(protocols) if _needs_chain(each)]
        decoders: list[Decoder] = []
        for protocol in dict.fromkeys(protocols):
            if chained and protocol is chained[0]:
                decoders.append(
                    DecoderChain(chained, self.bare, self._decryption, shows_rest=self._shows_rest)
                )
                decoders[-1].shows_upkeep = self._shows_upkeep
            if protocol in self.bare:
                decoders.append(self.bare[protocol])
        return decoders


def _runs_bare(protocol: Protocol) -> bool:
    return not isinstance(protocol, Carrier) and any(each in TRANSPORTS for each in protocol.over)


def _needs_chain(protocol: Protocol) -> bool:
    return isinstance(protocol, Carrier) or any(each not in TRANSPORTS for each in protocol.over)


def scope_of(protocols: Sequence[Protocol]) -> "Scope":
    """The names that a filter may use for these protocols, their carriers' details included."""
    from netkit.query.paths import Scope

    carriers = (c for each in protocols for c in registry.over(each))
    return Scope(protocols, [c.inner_header for c in dict.fromkeys(carriers) if c.inner_header])
