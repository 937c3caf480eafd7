"""A profile's ping."""

from collections.abc import Iterator

from netkit.carriers.protobuf.messages import TypedMessage
from netkit.core.facts import Fact, Observer, Reply, Request
from netkit.core.session import Pinger, PingReply
from netkit.message import Message, Packet
from netkit.profile.config import PingSpec
from netkit.profile.decoder import ProfileDecoder
from netkit.profile.field_path import FieldPath, field_path
from netkit.profile.type_table import TypeTable, is_of_type
from netkit.profile.writer import OutgoingMessage


class ProfilePinger(Pinger, Observer):
    """Makes pings, and pairs those in a capture with their replies."""

    def __init__(self, spec: PingSpec, types: TypeTable, transport: str) -> None:
        self._decoder, self._transport = ProfileDecoder(types), transport
        self._server_ports = types.spec.ports
        self._request = request = types.find(spec.request)
        self._reply = reply = types.find(spec.reply, from_client=False)
        self._message = OutgoingMessage(request, spec.fields)
        kinds = "number", "text"
        self._number = field_path("ping.number_field", spec.number_field, request, *kinds)
        self._echo = field_path("ping.reply_number_field", spec.reply_number_field, reply, *kinds)
        self.is_numbered = self._number is not None

    def request(self, number: int) -> bytes:
        if self._number is not None:
            self._number.write(self._message, number)
        return self._message.framed(self._transport)

    def replies(self, packet: Packet) -> Iterator[PingReply]:
        self._decoder.note_server_port(packet.src.port)
        for message in self._decoder.decode(packet):
            if is_of_type(message, self._reply):
                yield PingReply(_number(self._echo, message) if self._echo else None)

    def facts(self, message: Message) -> Iterator[Fact]:
        # An echo is of both types, and is told apart by its direction.
        if is_of_type(message, self._reply) and (
            not is_of_type(message, self._request) or message.packet.src.port in self._server_ports
        ):
            yield Reply(_number(self._echo, message))
        elif is_of_type(message, self._request):
            yield Request(_number(self._number, message), may_repeat=True)


def _number(target: FieldPath | None, message: TypedMessage) -> int:
    text = "" if target is None else str(target.read(message))
    return int(text) if text.isdecimal() and len(text) <= 20 else 0
