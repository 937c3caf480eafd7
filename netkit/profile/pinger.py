"""A profile's ping."""

from collections.abc import Iterator

from netkit.carriers.protobuf.messages import TypedMessage
from netkit.core.facts import Fact, Observer, Reply, Request
from netkit.core.session import Pinger, PingReply
from netkit.message import Fields, Message, Packet
from netkit.profile.config import PingSpec
from netkit.profile.decoder import ProfileDecoder
from netkit.profile.field_path import FieldPath, field_path
from netkit.profile.session_rules import MatcherFactory
from netkit.profile.type_table import TypeTable, is_of_type
from netkit.profile.writer import OutgoingMessage


class ProfilePinger(Pinger, Observer):
    """Makes pings, and pairs those in a capture with their replies."""

    def __init__(
        self, spec: PingSpec, types: TypeTable, matcher: MatcherFactory, transport: str
    ) -> None:
        self._decoder, self._transport = ProfileDecoder(types), transport
        self._server_ports, self._fields = types.spec.ports, spec.fields
        self._id_names = types.spec.session.ids
        self.ids: Fields = {}
        """What the server has handed out, which a session keeps up to date."""
        self.request_type = spec.request
        self.request_ref = request = types.find(spec.request)
        reply = types.find(spec.reply, from_client=False)
        self._is_reply = matcher(reply, spec.where, "ping.where")
        kinds = "number", "text", "list of numbers"
        self._number = field_path("ping.number_field", spec.number_field, request, *kinds)
        self._echo = field_path("ping.reply_number_field", spec.reply_number_field, reply, *kinds)
        self.is_numbered = self._number is not None

    def request(self, number: int) -> bytes:
        message = OutgoingMessage(self.request_ref, self._fields)
        message.fill(dict.fromkeys(self._id_names) | self.ids)
        if self._number is not None:
            self._number.write(message, number)
        return message.framed(self._transport)

    def is_request(self, message: Message) -> bool:
        return is_of_type(message, self.request_ref)

    def number_of(self, request: Message) -> int:
        return _number(self._number, request) if isinstance(request, TypedMessage) else 0

    def reply_in(self, message: Message) -> PingReply | None:
        if not (isinstance(message, TypedMessage) and self._is_reply(message)):
            return None
        return PingReply(_number(self._echo, message) if self._echo else None)

    def replies(self, packet: Packet) -> Iterator[PingReply]:
        self._decoder.note_server_port(packet.src.port)
        return filter(None, map(self.reply_in, self._decoder.decode(packet)))

    def facts(self, message: Message) -> Iterator[Fact]:
        # An echo is of both types, and is told apart by its direction.
        if (reply := self.reply_in(message)) and (
            not self.is_request(message) or message.packet.src.port in self._server_ports
        ):
            yield Reply(reply.number or 0)
        elif self.is_request(message):
            yield Request(self.number_of(message), may_repeat=True)


def _number(target: FieldPath | None, message: TypedMessage) -> int:
    value = "" if target is None else target.read(message)
    text = str(next(iter(value), "") if target and target.field.is_repeated else value)
    return int(text) if text.isdecimal() and len(text) <= 20 else 0
