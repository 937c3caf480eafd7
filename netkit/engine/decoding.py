"""From a source of frames to messages."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from netkit import registry
from netkit.capture.key_log import KeyLog
from netkit.capture.omissions import Omissions
from netkit.capture.repair import CaptureRepair
from netkit.carriers.decryption import Decryption
from netkit.engine.dispatch import Choice, Dispatcher
from netkit.errors import DamagedCaptureError, NegativeAnswerError
from netkit.message import Frame, Message, Packet, Undecoded, counted

_PORTION = 2**16


class Decoding:
    """One pass over one capture."""

    def __init__(
        self, choice: Choice, keys: KeyLog | None = None, *, is_live: bool = False
    ) -> None:
        """With `is_live`, no frame waits for others that may belong before it."""
        self._omissions = Omissions()
        self._repair = CaptureRepair(self._omissions, is_live=is_live)
        decryption = Decryption(keys or KeyLog(), self._omissions.add, is_live)
        self._dispatcher = Dispatcher(choice, decryption)
        self._has_ended = False
        self.start_time: float | None = None

    @property
    def clock_offset(self) -> float:
        """What is being added to the recorded times, since the capture's clock stepped."""
        return self._repair.spans[-1].offset

    def messages(self, batches: Iterable[list[Frame]]) -> Iterator[list[Message]]:
        """The messages, in batches that may be empty. Damage is raised after the last."""
        return (self.decode(packets) for packets, _ in self.packets(batches))

    def packets(self, batches: Iterable[list[Frame]]) -> Iterator[tuple[list[Packet], list[Frame]]]:
        """The packets and their frames, in portions that are safe to decode at once.

        The last is empty, and decoding it gives the messages that were still held.
        """
        try:
            yield from self._portions(batches)
        except (DamagedCaptureError, KeyboardInterrupt):
            self._has_ended = True
            yield [], []
            raise
        self._has_ended = True
        yield [], []

    def _portions(
        self, batches: Iterable[list[Frame]]
    ) -> Iterator[tuple[list[Packet], list[Frame]]]:
        """Split large batches, since filling a stream's gap may release megabytes to inflate."""
        for packets, frames in self._repair.packets(batches):
            self.start_time = self._repair.start_time
            start = size = 0
            for end, packet in enumerate(packets):
                if packet.stream is not None and (size := size + len(packet.payload)) > _PORTION:
                    last = packet.frame or 0
                    yield packets[start : end + 1], [each for each in frames if each.number <= last]
                    frames = [each for each in frames if each.number > last]
                    start, size = end + 1, 0
            yield packets[start:], frames

    def decode(self, packets: Iterable[Packet]) -> list[Message]:
        messages = self._dispatcher.decode(packets)
        if self._has_ended:
            messages += self._dispatcher.finish()
        return self.timed(messages)

    def timed(self, messages: list[Message]) -> list[Message]:
        """The same messages, each told when the capture began and how its clock stepped."""
        origin = self.start_time
        for message in messages:
            message.origin = origin
        for message in messages if len(self._repair.spans) > 1 else ():
            message.span = self._repair.span_of(message.packet)
        return messages

    def omissions(self) -> list[str]:
        return self._omissions.sentences()

    def unknown_conversations(self) -> Counter[str]:
        """The packets that nothing recognised, by their transport and their two ends."""
        counts: Counter[str] = Counter()
        if self._dispatcher.unrecognised_datagrams or self._dispatcher.unrecognised_tcp_bytes:
            for (transport, src, dst), count in self._dispatcher.unrecognised_flows.items():
                reverse = f"{transport} {dst} - {src}"
                counts[reverse if reverse in counts else f"{transport} {src} - {dst}"] += count
        return counts

    def remarks(self) -> list[str]:
        """What the capture held besides the messages."""
        datagrams = self._dispatcher.unrecognised_datagrams
        tcp_bytes = self._dispatcher.unrecognised_tcp_bytes
        unrecognised = [
            *([counted(datagrams, "UDP datagram")] if datagrams else []),
            *([f"{counted(tcp_bytes, 'byte')} of TCP"] if tcp_bytes else []),
        ]
        remarks = self.omissions()
        if unrecognised:
            remarks.append(f"not recognised: {' and '.join(unrecognised)}; --all shows the bytes")
        return remarks + self._dispatcher.advice()


def require_messages(decoded: int, kept: int) -> None:
    if not decoded:
        raise NegativeAnswerError("no messages found")
    if not kept:
        raise NegativeAnswerError(f"--where matches none of {counted(decoded, 'message')}")


def decode_alone(
    packet: Packet, choice: Choice, *, is_explicit: bool
) -> tuple[Sequence[Message], list[str]]:
    """One datagram out of context, and remarks. It is shown even if nothing recognises it."""
    dispatcher = Dispatcher(choice)
    if not choice.by_port and (messages := dispatcher.decode([packet])):
        return messages, dispatcher.advice()
    if is_explicit:
        decoder = dispatcher.decoder_for(next(iter(choice.by_port.values()), choice.candidates[0]))
        messages = list(decoder.decode(packet))
        return messages, [*dict.fromkeys(decoder.advice() + dispatcher.advice())]
    for protocol, decoder in dispatcher.bare.items():
        messages = list(decoder.decode(packet)) if protocol.transport == "udp" else []
        if messages and not any(isinstance(message, Undecoded) for message in messages):
            hint = "--protocol protobuf reads it with no schema"
            return messages, [f"this is not flawless {protocol.name}; {hint}"]
    decoder = registry.find("protobuf").decoder()
    return decoder.decode(packet), [
        "no game recognised, so read as protobuf with no schema",
        *decoder.advice(),
    ]
