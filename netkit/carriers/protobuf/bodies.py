"""Reading one protobuf body, as a type or by guessing."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

from netkit.carriers.masking import MaskedBytes, MaskedMessage
from netkit.carriers.protobuf.messages import GuessedMessage, TypedMessage
from netkit.message import Fields, Packet
from netkit.wire.protobuf.records import MalformedProblem
from netkit.wire.protobuf.redaction import bytes_mask, masked_fields, secret_fields
from netkit.wire.protobuf.root_type import RootType
from netkit.wire.protobuf.schema import Schema
from netkit.wire.protobuf.schemaless import guess_fields, looks_like_protobuf


class BodyReader:
    def __init__(self, name: str, schema: Schema | None, *, is_framed: bool) -> None:
        """`name` is the protocol's. With `is_framed`, a problem's offset is the body's."""
        self._name, self._schema = name, schema
        self._offset_prefix = "body " if is_framed else ""

    @cached_property
    def mask_bytes(self) -> Callable[[bytes], bytes]:
        return bytes_mask(secret_fields(self._schema.messages if self._schema else ()))

    def typed(self, payload: bytes, root: RootType, packet: Packet) -> MaskedMessage:
        proto, problems = root.codec.parse(payload)
        if proto is not None:
            return TypedMessage(packet, self._name, root, proto, problems)
        if isinstance(problems[-1], MalformedProblem):
            problems = [*problems[:-1], self._offset_prefix + problems[-1]]
        message = self.undecoded(packet, "malformed", problems, root.codec.salvage(payload))
        message.mask_fields = partial(masked_fields, root.descriptor)
        return message

    def guessed(self, payload: bytes, packet: Packet) -> MaskedMessage:
        guesses, flaw = guess_fields(payload)
        readable = GuessedMessage(packet, self._name, payload, guesses)
        if flaw is None:
            return readable
        for newline in (b"\n", b"\r\n"):  # as print() or std::endl leave after a message
            body = payload.removesuffix(newline)
            if guesses and body != payload and looks_like_protobuf(body):
                readable.body = body
                readable.problems = [f"the message is followed by a newline, {newline.hex()}"]
                return readable
        readable.reveal_secrets()
        problem = f"does not look like protobuf: {self._offset_prefix}{flaw}"
        message = self.undecoded(packet, "malformed", [problem], readable.fields())
        readable.conceal_secrets()
        message.mask_fields = lambda _: readable.fields()
        return message

    def undecoded(
        self, packet: Packet, kind: str, problems: Sequence[str], read_so_far: Fields | None = None
    ) -> MaskedBytes:
        message = MaskedBytes(packet, self._name, kind, problems, read_so_far)
        message.mask_bytes = self.mask_bytes
        return message
