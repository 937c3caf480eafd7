"""A user's schema, from its descriptors, with no generated code."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module

from google.protobuf.descriptor import Descriptor, FileDescriptor, ServiceDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from netkit.errors import UsageError, unknown_name

_WELL_KNOWN = "google/protobuf/"
_HELD_BY_ANY = ("duration", "empty", "field_mask", "struct", "timestamp", "wrappers")


class AmbiguousNameError(UsageError):
    """A short name that several messages have."""


class Schema:
    def __init__(self, descriptor_sets: Sequence[bytes], origin: str) -> None:
        self._pool = DescriptorPool()
        self._origin = origin
        try:
            sets = [FileDescriptorSet.FromString(data) for data in descriptor_sets]
        except DecodeError:
            sets = []
        self._files = {file.name: file for each in sets for file in each.file}
        if not self._files or not all(isinstance(name, str) and name for name in self._files):
            raise UsageError(f"{origin} is not a descriptor set; give a .proto file with --proto")
        # The pool cannot find a file by a name that is not ASCII.
        self._added: dict[str, FileDescriptor] = {}
        self._begun: set[str] = set()
        for name in list(self._files):
            self._add(name)
        self._all = [
            message
            for name in self._files
            for message in _within(self._added[name].message_types_by_name.values())
        ]
        self.messages = [each for each in self._all if not each.file.name.startswith(_WELL_KNOWN)]
        self.services: list[ServiceDescriptor] = [
            service
            for name in self._files
            for service in self._added[name].services_by_name.values()
        ]
        if not self._all and not self.services:
            raise UsageError(f"{origin} defines no message")
        # An Any may hold a well-known type that the schema does not import.
        for stem in _HELD_BY_ANY if f"{_WELL_KNOWN}any.proto" in self._added else ():
            with suppress(UsageError):  # the schema has its own copy, under another name
                self._add(f"{_WELL_KNOWN}{stem}.proto")

    def find(self, name: str) -> Descriptor:
        """Find a message by its full name, or by any unique ending of it, in any letter case."""
        name = name.removeprefix(".")
        for matches in (
            [each for each in self._all if each.full_name == name],
            [each for each in self.messages if each.full_name.endswith(f".{name}")],
            [
                each
                for each in self.messages
                if f".{each.full_name}".lower().endswith(f".{name.lower()}")
            ],
        ):
            if len(matches) == 1:
                return matches[0]
            if matches:
                names = ", ".join(each.full_name for each in matches)
                raise AmbiguousNameError(f"'{name}' could be {names}; give its full name")
        known = (each.full_name if "." in name else each.name for each in self.messages)
        raise unknown_name("message", name, known)

    def roots(self) -> list[Descriptor]:
        """The messages that no other contains, which are the likeliest to be sent."""
        parts = {
            field.message_type
            for message in self.messages
            for field in message.fields
            if field.message_type != message
        }
        return [message for message in self.messages if message not in parts]

    def _add(self, name: str) -> None:
        if name in self._begun:
            return
        self._begun.add(name)
        file = self._files.get(name) or self._well_known(name)
        for dependency in file.dependency:
            self._add(dependency)
        try:
            self._added[name] = self._pool.AddSerializedFile(file.SerializeToString())
        except TypeError as error:
            raise UsageError(f"{self._origin}: {error}") from None

    def _well_known(self, name: str) -> FileDescriptorProto:
        stem = name.removeprefix(_WELL_KNOWN).removesuffix(".proto")
        with suppress(ImportError):
            if name.startswith(_WELL_KNOWN) and stem.isidentifier():
                module = import_module(f"google.protobuf.{stem}_pb2")
                return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        raise UsageError(f"{self._origin} lacks {name}; make it with protoc --include_imports")


def _within(messages: Iterable[Descriptor]) -> Iterator[Descriptor]:
    for message in messages:
        if not message.GetOptions().map_entry:
            yield message
            yield from _within(message.nested_types)
