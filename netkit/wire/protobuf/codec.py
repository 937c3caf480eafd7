"""Parse one protobuf message, and list everything about it that the parsed form would hide."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

from google.protobuf.message import DecodeError, EncodeError
from google.protobuf.message import Message as Proto

from netkit.wire.protobuf.mapping import descriptor_of, to_fields
from netkit.wire.protobuf.records import MalformedError, read_records
from netkit.wire.protobuf.values import bad_value_test

P = TypeVar("P", bound=Proto)


class Codec(Generic[P]):
    def __init__(self, proto_class: type[P]) -> None:
        self._proto_class = proto_class
        self.descriptor = descriptor_of(proto_class())
        self.has_bad_value = bad_value_test(self.descriptor)
        # Looked up once: a message searches its fields for a name before its methods.
        self._methods = (
            proto_class.FromString,
            proto_class.DiscardUnknownFields,
            proto_class.SerializeToString,
        )

    def parse_whole(self, payload: bytes) -> P | None:
        """The message, if it is complete and lost nothing of the payload. None proves nothing."""
        from_string, discard_unknown, serialise = self._methods
        try:
            proto = from_string(payload)
            discard_unknown(proto)
            rewritten = serialise(proto)  # raises if a required field is missing
        except (DecodeError, EncodeError):
            return None
        if rewritten == payload:
            return proto
        is_same_size = len(rewritten) == len(payload) == from_string(payload).ByteSize()
        is_reordering = is_same_size and sum(rewritten) == sum(payload)
        return proto if is_reordering else None

    def parse_clean(self, payload: bytes) -> P | None:
        """The message, if a few fast tests show that it has no problems."""
        proto = self.parse_whole(payload)
        return None if proto is None or self.has_bad_value(proto) else proto

    def parse(self, payload: bytes) -> tuple[P | None, Sequence[str]]:
        """The message, or None if it is malformed, and its problems."""
        if (proto := self.parse_clean(payload)) is not None:
            return proto, ()
        from netkit.wire.protobuf.audit import audit

        proto, problems = self.parse_leniently(payload), audit(payload, self.descriptor)
        if proto is None and not problems:
            problems = [f"not a valid {self.descriptor.name}"]
        return proto, problems

    def parse_leniently(self, payload: bytes) -> P | None:
        """The message as a receiving program would see it, or None if it is malformed."""
        try:
            return self._proto_class.FromString(payload)
        except DecodeError:
            return None

    def share_understood(self, payload: bytes) -> float:
        """How much of the payload this type accounts for, from 0 to 1."""
        proto = self.parse_leniently(payload)
        if proto is None or not proto.IsInitialized() or self.has_bad_value(proto):
            return 0.0
        proto.DiscardUnknownFields()
        return min(proto.ByteSize() / len(payload), 1.0) if payload else 1.0

    def salvage(self, payload: bytes) -> dict[str, Any]:
        """The top-level fields of a malformed message that can be read on their own."""
        proto = self._proto_class()
        with suppress(MalformedError):
            for record in read_records(payload):
                with suppress(DecodeError):
                    proto.MergeFrom(proto.FromString(payload[record.offset : record.end]))
        return to_fields(proto)
