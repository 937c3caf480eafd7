"""A profile's ping."""

from collections.abc import Iterator, Sequence

from netkit.core.facts import Fact, Observer, Reply, Request
from netkit.core.session import Pinger, PingReply
from netkit.message import Message, Packet
from netkit.profile.config import PingSpec
from netkit.profile.field_path import FieldPath, field_path
from netkit.profile.messages import TypedMessage
from netkit.profile.type_table import TypeTable
from netkit.profile.writer import ProfileWriter
from netkit.protocol import Decoder


class ProfilePinger(Pinger, Observer):
    """Makes pings, and pairs those in a capture with their replies."""

    def __init__(
        self,
        spec: PingSpec,
        server_ports: Sequence[int],
        types: TypeTable,
        writer: ProfileWriter,
        decoder: Decoder,
        transport: str,
    ) -> None:
        self._writer, self._decoder, self._as_datagram = writer, decoder, transport == "udp"
        self._server_ports = server_ports
        self._request = types.find(spec.request)
        self._reply = types.find(spec.reply, from_client=False)
        self._parts = writer.compose(self._request, spec.fields)
        self._number = field_path(
            "ping.number_field", spec.number_field, self._request, types, "number", "text"
        )
        self._echo = field_path(
            "ping.reply_number_field", spec.reply_number_field, self._reply, types, "number", "text"
        )
        self.is_numbered = self._number is not None

    def request(self, number: int) -> bytes:
        if self._number is not None:
            self._number.write(*self._parts, number)
        return self._writer.frame(self._request, *self._parts, as_datagram=self._as_datagram)

    def replies(self, packet: Packet) -> Iterator[PingReply]:
        self._decoder.note_server_port(packet.src.port)
        for message in self._decoder.decode(packet):
            if isinstance(message, TypedMessage) and self._reply.describes(
                message.root, message.type
            ):
                yield PingReply(_number(self._echo, message) if self._echo else None)

    def facts(self, message: Message) -> Iterator[Fact]:
        if not isinstance(message, TypedMessage):
            return
        is_request = self._request.describes(message.root, message.type)
        is_reply = self._reply.describes(message.root, message.type)
        if is_request and is_reply:  # an echo, told apart by its direction
            is_reply = message.packet.src.port in self._server_ports
        if is_reply:
            yield Reply(_number(self._echo, message))
        elif is_request:
            yield Request(_number(self._number, message), may_repeat=True)


def _number(target: FieldPath | None, message: TypedMessage) -> int:
    text = "" if target is None else str(target.read(message))
    return int(text) if text.isdecimal() and len(text) <= 20 else 0
