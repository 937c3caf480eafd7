"""A user's own messages, inside WebSocket messages, MQTT payloads and HTTP bodies."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from netkit.carriers.decoder import WebDecoder
from netkit.carriers.http import Http
from netkit.carriers.mqtt import Mqtt
from netkit.carriers.tls import Tls
from netkit.carriers.websocket import WebSocket
from netkit.message import Message, Packet, counted
from netkit.protocol import Decoder

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage
    from netkit.carriers.messages import CarrierMessage
    from netkit.carriers.websocket.decoder import WebSocketMessage

_BINARY_MEDIA = ("proto", "octet-stream", "binary")
_UNKNOWN_LOSS = 2**64  # more than any message can still lack

_Reader = Callable[[Packet], Sequence[Message] | None]


class Unloader:
    def __init__(self) -> None:
        self.carriers = WebDecoder([Http(), WebSocket(), Mqtt(), Tls()], guesses=False)
        self.encrypted = 0

    def unload(self, packet: Packet) -> Sequence[Message] | None:
        """The carriers' messages in a packet. None if it is no carrier's."""
        messages = self.carriers.recognise(packet)
        self.encrypted += sum(message.protocol == "tls" for message in messages or ())
        return messages

    def packets(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        for packet in packets:
            messages = self.unload(packet)
            yield from filter(None, map(_payload_packet, messages or ()))
            if messages is None or packet.ends_stream:
                yield packet


class CargoDecoder(Decoder):
    """Gives a decoder the carriers' payloads, and all other packets as they are."""

    def __init__(self, inner: Decoder, *, has_port: bool, shows_rest: bool) -> None:
        """With `shows_rest`, what is not the game's is shown as its carrier's, and not counted."""
        self.name, self._inner = inner.name, inner
        self._has_port, self._shows_rest = has_port, shows_rest
        self._unloader = Unloader()
        self._payloads_left = self._others_left = 0

    def note_server_port(self, port: int) -> None:
        self._inner.note_server_port(port)

    def expects(self, packet: Packet) -> bool:
        return self._unloader.carriers.expects(packet) or self._inner.expects(packet)

    def recognise(self, packet: Packet) -> Sequence[Message] | None:
        return self._read(packet, self._inner.recognise)

    def decode(self, packet: Packet) -> Sequence[Message]:
        return self._read(packet, self._inner.decode, is_ours=True) or ()

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        if self._unloader.carriers.expects(packet):
            return self.decode(packet)
        return self._inner.decode_incomplete(packet)

    def advice(self) -> list[str]:
        counts = (
            ("not recognised: {} of HTTP, WebSocket or MQTT", self._payloads_left, "payload"),
            ("not shown: {} of the carriers; --all shows them", self._others_left, "other message"),
            ("not read: {} encrypted with TLS", self._unloader.encrypted, "connection"),
        )
        lines = [text.format(counted(count, noun)) for text, count, noun in counts if count]
        return lines + self._inner.advice()

    def _read(
        self, packet: Packet, read: _Reader, *, is_ours: bool = False
    ) -> Sequence[Message] | None:
        carried = self._unloader.unload(packet)
        if carried is None:
            return read(packet)
        messages = [each for carrier in carried for each in self._inside(carrier, read, is_ours)]
        return [*messages, *(read(packet) or ())] if packet.ends_stream else messages

    def _inside(self, carrier: Message, read: _Reader, is_ours: bool) -> Sequence[Message]:
        payload = _payload_packet(carrier)
        if payload is not None and (found := read(payload)) is not None:
            for message in found if carrier.problems else ():
                message.problems = [*carrier.problems, *message.problems]
            return found or ([carrier] if carrier.problems else [])
        is_expected = self._inner.expects(carrier.packet)
        is_ours |= is_expected
        if is_expected and carrier.is_partial:
            return [*self._interrupt(carrier.packet), carrier]
        is_text = payload is None and carrier.type in ("text", "publish", "event")
        if (
            self._shows_rest
            or (is_ours and carrier.problems)
            or (is_text and (is_ours or not self._has_port))
        ):
            return [carrier]
        if payload is None:
            self._others_left += 1
        else:
            self._payloads_left += 1
        return []

    def _interrupt(self, packet: Packet) -> list[Message]:
        """A game's own framing may span payloads, and must not join those around a loss."""
        lost = replace(packet, payload=b"", missing=_UNKNOWN_LOSS, ends_stream=False)
        return [each for each in self._inner.decode_incomplete(lost) if each.type != "gap"]


def _payload_packet(message: Message) -> Packet | None:
    payload = _payload(message)
    return replace(message.packet, payload=payload, ends_stream=False) if payload else None


def _payload(message: Message) -> bytes:
    """Nothing, unless it is whole and may be binary."""
    if message.protocol == "websocket" and message.type == "binary":
        frame = cast("WebSocketMessage", message)
        return cast(bytes, frame.data) if frame.is_whole else b""
    if message.protocol == "mqtt" and message.type == "publish":
        from netkit.wire.mqtt import payload_of
        from netkit.wire.parsing import MAX_MESSAGE

        content = cast("CarrierMessage", message).content
        return (
            b""
            if "json" in message.fields() or message.length > MAX_MESSAGE
            else payload_of(content)
        )
    if message.protocol == "http" and message.type in ("request", "response"):
        http = cast("HttpMessage", message)
        is_binary = not http.media_type or any(word in http.media_type for word in _BINARY_MEDIA)
        return http.unit.body if is_binary and http.unit.is_whole else b""
    return b""
