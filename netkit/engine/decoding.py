"""From a source of frames to messages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from netkit import registry
from netkit.capture.omissions import Omissions
from netkit.capture.repair import CaptureRepair
from netkit.core.cache import LruCache
from netkit.engine.dispatch import Choice, Dispatcher
from netkit.errors import NegativeAnswerError
from netkit.message import Frame, Message, Packet, Undecoded, counted

_PORTION = 2**16


@dataclass(frozen=True)
class Selection:
    """Which of the decoded messages to keep."""

    where: Callable[[Message], bool] | None = None
    limit: int | None = None
    save: Callable[[Sequence[Frame]], None] | None = None
    saves_all: bool = True
    """If not, only the frames that carried the kept messages are saved."""


class Decoding:
    """One pass over one capture."""

    def __init__(
        self, choice: Choice, selection: Selection | None = None, *, is_live: bool = False
    ) -> None:
        """With `is_live`, no frame waits for others that may belong before it."""
        self._omissions = Omissions()
        self._repair = CaptureRepair(self._omissions, is_live=is_live)
        self._dispatcher = Dispatcher(choice)
        self._selection = selection or Selection()
        self._saved: LruCache[int, bool] = LruCache(8192)
        self.start_time: float | None = None
        self.frame_count = 0
        self.decoded_count = 0
        self.message_count = 0

    @property
    def clock_offset(self) -> float:
        """What is being added to the recorded times, since the capture's clock stepped."""
        return self._repair.spans[-1].offset

    def messages(self, batches: Iterable[list[Frame]]) -> Iterator[list[Message]]:
        """The messages, in batches that may be empty. Damage is raised after the last."""
        for batch in self.packets(batches):
            for packets, frames in _portions(*batch):
                yield self._select(self.decode(packets), frames)
                if self.message_count == self._selection.limit:
                    return

    def packets(self, batches: Iterable[list[Frame]]) -> Iterator[tuple[list[Packet], list[Frame]]]:
        for batch in self._repair.packets(batches):
            self.start_time = self._repair.start_time
            yield batch

    def decode(self, packets: Iterable[Packet]) -> list[Message]:
        messages, origin = self._dispatcher.decode(packets), self.start_time
        for message in messages:
            message.origin = origin
        for message in messages if len(self._repair.spans) > 1 else ():
            message.span = self._repair.span_of(message.packet)
        return messages

    def omissions(self) -> list[str]:
        return self._omissions.sentences()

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

    def _select(self, messages: list[Message], frames: list[Frame]) -> list[Message]:
        selection = self._selection
        self.decoded_count += len(messages)
        if selection.where is not None:
            messages = list(filter(selection.where, messages))
        if selection.limit is not None and self.message_count + len(messages) >= selection.limit:
            del messages[selection.limit - self.message_count :]
            last = max(message.packet.frame or 0 for message in messages)
            frames = [frame for frame in frames if frame.number <= last]
        self.frame_count += len(frames)
        self.message_count += len(messages)
        if selection.save is not None:
            selection.save(frames if selection.saves_all else self._frames_of(messages))
        return messages

    def _frames_of(self, messages: list[Message]) -> list[Frame]:
        """The frames that carried these messages, without those that are saved already."""
        frames = {frame.number: frame for message in messages for frame in message.packet.frames}
        fresh = [frames[number] for number in sorted(frames) if not self._saved.get(number, 0)]
        for frame in fresh:
            self._saved.put(frame.number, True, 0)
        return fresh


def _portions(
    packets: list[Packet], frames: list[Frame]
) -> Iterator[tuple[list[Packet], list[Frame]]]:
    """Split a batch, since filling a hole in a stream may release megabytes, all compressed."""
    start = size = 0
    for end, packet in enumerate(packets):
        if packet.stream is not None and (size := size + len(packet.payload)) > _PORTION:
            last = packet.frame or 0
            yield packets[start : end + 1], [frame for frame in frames if frame.number <= last]
            start, size, frames = end + 1, 0, [frame for frame in frames if frame.number > last]
    yield packets[start:], frames


def require_messages(decoded: int, kept: int) -> None:
    if not decoded:
        raise NegativeAnswerError("no messages found")
    if not kept:
        raise NegativeAnswerError(f"--where matches none of {counted(decoded, 'message')}")


def decode_alone(
    packet: Packet, choice: Choice, *, is_explicit: bool
) -> tuple[Sequence[Message], list[str]]:
    """One datagram out of context, and remarks. It is shown even if nothing recognises it."""
    messages, remarks = _decode_alone(packet, choice, is_explicit)
    for message in messages if choice.shows_secrets else ():
        message.reveal_secrets()
    return messages, remarks


def _decode_alone(
    packet: Packet, choice: Choice, is_explicit: bool
) -> tuple[Sequence[Message], list[str]]:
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
