"""The decoder chain: each carrier's message is offered to the protocols that ride on it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

from netkit import registry
from netkit.carriers.base import Carrier, StreamCarrier
from netkit.core.cache import Memo
from netkit.engine.withheld import WithheldStarts
from netkit.message import CaptureProblem, Endpoint, Message, Packet, Undecoded, counted, ends_of
from netkit.protocol import ANY_CARRIER, TRANSPORTS, Decoder, Protocol
from netkit.wire.text import is_text

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from netkit.carriers.connections import ConnectionDecoder
    from netkit.carriers.decryption import Decryption
    from netkit.protocol import FlowReader

_HIDDEN = {
    "payload": "not recognised: {} of HTTP, WebSocket, MQTT, KCP or ENet",
    "other message": "not shown: {} of the carriers; --all shows them",
}


@dataclass(slots=True)
class _UpperDecoder:
    """A decoder of the next layer up, to which a layer's messages are offered."""

    decoder: Decoder
    is_carrier: bool
    is_wanted: bool


class DecoderChain(Decoder):
    """Shows a message at the highest of the wanted layers that can read it.

    A layer's decoders are made when its first message comes, so a UDP capture loads no parser.
    """

    def __init__(
        self,
        protocols: Sequence[Protocol],
        bare: Mapping[Protocol, Decoder],
        decryption: Decryption,
        *,
        shows_rest: bool,
    ) -> None:
        """`bare` has the decoders that also get packets directly.

        With `shows_rest`, the carriers' messages around those of a schema are shown.
        """
        self.name = protocols[0].name
        self._protocols, self._bare, self._shows_rest = protocols, bare, shows_rest
        self._decryption = decryption
        self._wanted = {each.name for each in protocols if isinstance(each, Carrier)}
        """The carriers that were asked for. A profile may have the name of one that was not."""
        self._decoders = {each: bare[each] for each in protocols if each in bare}
        self._uppers = Memo(self._make_uppers)
        """The decoders above each layer."""
        self._server_ports: set[int] = set()
        self._held: dict[frozenset[Endpoint], Message] = {}
        self._withheld = WithheldStarts()
        self._hidden: Counter[str] = Counter()

    @property
    def reclaimed_bytes(self) -> int:
        reclaimed = sum(upper.decoder.reclaimed_bytes for upper in self._uppers.get("tcp", ()))
        return reclaimed - self._withheld.discarded_bytes  # which were never unrecognised

    def note_server_port(self, port: int) -> None:
        self._server_ports.add(port)
        for decoder in self._all_decoders():
            decoder.note_server_port(port)

    def advice(self) -> list[str]:
        hidden = [(text, self._hidden[noun], noun) for noun, text in _HIDDEN.items()]
        decoders = [each for each in self._all_decoders() if each not in self._bare.values()]
        return [
            *(text.format(counted(count, noun)) for text, count, noun in hidden if count),
            *(line for decoder in decoders for line in decoder.advice()),
        ]

    def expects(self, packet: Packet) -> bool:
        uppers = self._uppers[packet.transport]
        return any(upper.decoder.expects(packet) for upper in uppers) or self._withheld.has(packet)

    def recognise(self, packet: Packet, is_certain: bool = False) -> Sequence[Message] | None:
        for upper in self._uppers["udp" if packet.stream is None else "tcp"]:
            if (messages := upper.decoder.recognise(packet)) is not None:
                if self._withheld:
                    self._withheld.discard(packet)
                return self._climb(messages, is_certain)
        if packet.stream is None or not self._has_connections:
            return None
        return self._withhold_or_release(packet, is_certain)

    def reader_for(self, packet: Packet) -> FlowReader | None:
        if packet.stream is None or packet.ends_stream or not self._has_connections:
            return None
        if (read_whole := self._connections.whole_reader(packet)) is None:
            return None

        def read(packet: Packet) -> Sequence[Message] | None:
            message = read_whole(packet)
            return None if message is None else self._offer(message, False)

        return read

    def decode(self, packet: Packet) -> Sequence[Message]:
        """Decode a packet that is known to be the first protocol's, or its carriers'."""
        if (bare := self._bare.get(self._protocols[0])) is not None:
            messages = self.recognise(packet, is_certain=True)
            return bare.decode(packet) if messages is None else messages
        if not packet.src:
            return self._decode_alone(packet)
        lowest = self._path[-1]
        if packet.transport not in lowest.over:
            problem = f"{self.name} is not sent over {packet.transport.upper()}"
            return (Undecoded(packet, self.name, "malformed", [problem]),)
        if not isinstance(lowest, StreamCarrier):
            return self._climb(self._decoder(lowest).decode(packet), is_certain=True)
        saw_start = packet.stream is not None and packet.stream.from_client is not None
        carrier = lowest if saw_start else self._first_stream_carrier
        return self._climb(self._connections.decode_as(carrier, packet), is_certain=True)

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        if self._withheld.has(packet):
            return self._withheld.release(packet)
        for decoder in (upper.decoder for upper in self._uppers[packet.transport]):
            if decoder.expects(packet):
                return self._climb(decoder.decode_incomplete(packet), is_certain=True)
        bare = self._bare.get(self._protocols[0])
        return bare.decode_incomplete(packet) if bare else ()

    def finish(self) -> Sequence[Message]:
        uppers = self._uppers.get("udp", ())
        return self._climb(
            [m for upper in uppers for m in upper.decoder.finish()], is_certain=False
        )

    def _withhold_or_release(self, packet: Packet, is_certain: bool) -> Sequence[Message] | None:
        """Keep a stream's first bytes from its bare decoder while they may yet be a carrier's."""
        if self._connections.is_undecided(packet):
            for decoder in (self._bare[each] for each in self._protocols if each in self._bare):
                if is_certain or decoder.expects(packet):
                    self._withheld.add(packet, decoder)
                    return ()
        return self._withheld.release(packet) if self._withheld.has(packet) else None

    def _decode_alone(self, packet: Packet) -> Sequence[Message]:
        """Decode the bytes of `--hex` as one payload, or else as a carrier's whole stream."""
        protocol = self._protocols[0]
        if not isinstance(protocol, StreamCarrier) and self._decoder(protocol).reads_packets:
            return self._decoder(protocol).decode(packet)
        found = self._connections.decode_alone(self._first_stream_carrier, packet)
        messages = self._climb(found, is_certain=True)
        for message in messages:
            message.packet = replace(message.packet, src=packet.src, dst=packet.dst)
        return messages

    def _climb(self, messages: Sequence[Message], is_certain: bool) -> list[Message]:
        shown: list[Message] = []
        for message in messages:
            if message.is_upkeep:
                shown.append(message)
            elif self._held or message.can_be_held:
                shown += self._offer_or_hold(message, is_certain)
            else:
                shown += self._offer(message, is_certain)
        return shown

    def _offer_or_hold(self, message: Message, is_certain: bool) -> Sequence[Message]:
        """Offer a message, or hold a request until the reply that identifies it."""
        ends = ends_of(message.packet)
        earlier = None if isinstance(message, Undecoded) else self._held.pop(ends, None)
        uppers = self._uppers[message.protocol] if message.can_be_held else ()
        if any(upper.decoder.needs_reply(message) for upper in uppers):
            self._held[ends] = message
            shown: Sequence[Message] = ()
        else:
            shown = self._offer(message, is_certain)
        return [*self._offer(earlier, is_certain), *shown] if earlier else shown

    def _offer(self, message: Message, is_certain: bool) -> Sequence[Message]:
        """What is shown for a carrier's message: whatever rides on it, or else the message."""
        shown: Sequence[Message] = ()
        is_end = message.packet.ends_stream  # which every decoder above must be told of
        for upper in self._uppers[message.protocol]:
            decoder = upper.decoder
            found = decoder.decode_carried(message, is_certain and decoder.name == self.name)
            if found is None:
                continue
            shown = [*shown, *(self._climb(found, is_certain) if upper.is_carrier else found)]
            for each in (each for each in shown if each.problems) if message.doubt else ():
                each.problems = [*map(CaptureProblem, (*each.problems, message.doubt))]
            if message.problems and not any(_has_problems_of(message, each) for each in shown):
                return [*shown, message]
            if (shown or upper.is_wanted) and not is_end:
                return shown
        if not is_end and (message.protocol in self._wanted or self._shows(message, is_certain)):
            return (message,)
        return shown

    def _shows(self, message: Message, is_certain: bool) -> bool:
        """Whether a message of a carrier that was not asked for is shown all the same."""
        if message.problems and any(message.protocol == each.name for each in self._essential):
            return True
        is_unread = isinstance(message, Undecoded)  # so it may hide what would ride on it
        if is_unread and any(message.protocol in each.over for each in self._essential):
            return True
        carrier = self._searched.get(message.protocol)
        if carrier is None or (message.type in carrier.omitted_types and not self._shows_rest):
            return False
        is_ours = is_certain or any(
            self._decoder(p).expects(message.packet) for p in self._payload_readers
        )
        if self._shows_rest or (is_ours and message.problems):
            return True
        payloads = () if message.holds_text else (each.payload for each in message.inner())
        if any(each and (message.holds_binary or not is_text(each)) for each in payloads):
            self._hidden["payload"] += 1
            return False
        has_port = all(each.default_port is not None for each in self._payload_readers)
        if message.type in carrier.text_types and (is_ours or not has_port):
            return True
        self._hidden["other message"] += 1
        return False

    @cached_property
    def _essential(self) -> list[Protocol]:
        """The wanted protocols and the carriers that they depend on, whose damage is shown."""
        return registry.with_carriers(self._protocols)

    @cached_property
    def _payload_readers(self) -> list[Protocol]:
        """The wanted protocols that know nothing of their carriers, as a schema does not."""
        others = (each for each in self._protocols if not isinstance(each, Carrier))
        return [each for each in others if self._decoder(each).reads_packets]

    @cached_property
    def _searched(self) -> dict[str, Carrier]:
        """The carriers whose payloads are searched for the wanted protocols."""
        return {each.name: each for p in self._payload_readers for each in registry.over(p)}

    @cached_property
    def _needed(self) -> list[Protocol]:
        """The wanted protocols, after every carrier that could lead to them."""
        needed = list(self._protocols)
        for protocol in needed:  # which grows
            needed += [each for each in registry.over(protocol) if each not in needed]
        return sorted(needed, key=lambda each: not isinstance(each, Carrier))

    @cached_property
    def _path(self) -> list[Protocol]:
        """The first protocol and its usual carriers, from the top down."""
        path = [self._protocols[0]]
        while path[-1].over[0] not in TRANSPORTS:
            name = path[-1].over[0]
            path.append(registry.over(path[-1])[0] if name == ANY_CARRIER else registry.find(name))
        return path

    @property
    def _first_stream_carrier(self) -> StreamCarrier:
        return next(each for each in self._path if isinstance(each, StreamCarrier))

    @cached_property
    def _has_connections(self) -> bool:
        return any(isinstance(each, StreamCarrier) and "tcp" in each.over for each in self._needed)

    @property
    def _connections(self) -> ConnectionDecoder:
        return cast("ConnectionDecoder", self._uppers["tcp"][0].decoder)

    def _make_uppers(self, layer: str) -> list[_UpperDecoder]:
        above: list[Protocol]
        if layer in TRANSPORTS:  # where the dispatcher serves all but carriers
            above = [p for p in self._needed if layer in p.over and isinstance(p, Carrier)]
            has_streams = layer == "tcp"
        else:
            carrier = cast(Carrier, registry.find(layer))
            above = [each for each in self._needed if carrier in registry.over(each)]
            has_streams = carrier.carries_streams
        uppers = [
            _UpperDecoder(self._decoder(each), isinstance(each, Carrier), self._is_wanted(each))
            for each in above
            if not isinstance(each, StreamCarrier)
        ]
        streams = [each for each in above if isinstance(each, StreamCarrier)]
        if streams and has_streams:
            is_wanted = any(map(self._is_wanted, streams))
            uppers.insert(0, _UpperDecoder(self._connection_decoder(layer), True, is_wanted))
        return uppers

    def _is_wanted(self, protocol: Protocol) -> bool:
        return protocol in self._protocols or protocol.name in self._wanted | self._searched.keys()

    def _connection_decoder(self, layer: str) -> Decoder:
        """A layer's ConnectionDecoder. It has the unwanted carriers too, to tell them apart."""
        from netkit.carriers.connections import ConnectionDecoder

        known = [each for each in registry.carriers() if isinstance(each, StreamCarrier)]
        if all(isinstance(p, StreamCarrier) and p.is_unmistakable for p in self._protocols):
            known = [each for each in known if each in self._protocols]
        carriers = [each.with_decryption(self._decryption) for each in known]
        # A game's own framing could pass for a carrier's.
        guesses = not all(each in self._bare and each.has_framing for each in self._protocols)
        decoder = ConnectionDecoder([c for c in carriers if layer in c.over], guesses=guesses)
        return self._informed(decoder)

    def _decoder(self, protocol: Protocol) -> Decoder:
        if protocol not in self._decoders:
            self._decoders[protocol] = self._informed(protocol.decoder())
        return self._decoders[protocol]

    def _informed(self, decoder: Decoder) -> Decoder:
        decoder.shows_upkeep = self.shows_upkeep
        for port in self._server_ports:
            decoder.note_server_port(port)
        return decoder

    def _all_decoders(self) -> list[Decoder]:
        uppers = (upper.decoder for layer in self._uppers.values() for upper in layer)
        return list(dict.fromkeys([*uppers, *self._decoders.values()]))


def _has_problems_of(carrier: Message, message: Message) -> bool:
    return all(problem in message.problems for problem in carrier.problems)
