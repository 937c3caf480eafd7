"""The schemas that servers give by reflection."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from netkit.carriers.grpc.methods import Method, methods_in
from netkit.carriers.grpc.standard import REFLECTION, standard_methods
from netkit.errors import UsageError
from netkit.wire.protobuf.schema import Schema

MAX_REFLECTED = 32 * 2**20
"""The limit for all that reflection gives in one capture, which bounds the time and the memory."""

# What these count for, besides their bytes.
_FILE_COST, _SCHEMA_COST, _NAME_COST = 2**10, 2**16, 2**6


def reflection_reply(payload: bytes) -> Any:
    """A ServerReflectionResponse of either version, or None if it is malformed."""
    return standard_methods()[REFLECTION[0]].reply.codec.parse_leniently(payload)


class ReflectionStore:
    """What all the servers in one capture have given. Those that give the same files share them."""

    def __init__(self) -> None:
        self._files: dict[bytes, FileDescriptorProto] = {}
        self._schemas: dict[frozenset[bytes], dict[str, Method]] = {}
        self._left = MAX_REFLECTED
        self.problems: dict[str, None] = {}
        """Why something that a server gave is not used."""

    def spend(self, size: int) -> bool:
        """Count something against the limit, and return whether there was room for it."""
        self._left -= size
        if self._left < 0:
            self._note(f"it is over the limit of {MAX_REFLECTED // 2**20} MiB")
        return self._left >= 0

    def file(self, data: bytes) -> FileDescriptorProto | None:
        if data not in self._files and self.spend(_FILE_COST + len(data)):
            if (file := _descriptor_in(data)) is None:
                self._note("a file is not a descriptor")
            else:
                self._files[data] = file
        return self._files.get(data)

    def methods(self, files: frozenset[bytes]) -> dict[str, Method]:
        if files and files not in self._schemas and self.spend(_SCHEMA_COST + sum(map(len, files))):
            self._schemas[files] = self._built(files)
        return self._schemas.get(files, {})

    def _built(self, files: frozenset[bytes]) -> dict[str, Method]:
        whole = FileDescriptorSet(file=[self._files[each] for each in files]).SerializeToString()
        try:
            return methods_in(Schema([whole], "the schema"))
        except (UsageError, RecursionError):
            self._note("a file is not valid, or lacks one that it imports")
            return {}

    def _note(self, problem: str) -> None:
        self.problems[problem] = None


class ReflectedSchema:
    """The files that one server has given. A service is built when it is first asked for."""

    def __init__(self, store: ReflectionStore) -> None:
        self._store = store
        self._files: dict[str, tuple[bytes, FileDescriptorProto]] = {}
        self._homes: dict[str, str] = {}  # the file of each service
        self._services: dict[str, dict[str, Method]] = {}

    def add(self, files: Iterable[bytes]) -> None:
        """Take the files of one reply."""
        given = {data: file for data in files if (file := self._store.file(data)) is not None}
        is_unlinked = len(given) > 1 and not any(file.dependency for file in given.values())
        for data in _with_imports_inferred(given.values()) if is_unlinked else given:
            file = self._store.file(data)
            if file is None or self._files.get(file.name, (b"",))[0] == data:
                continue
            if not self._store.spend(_NAME_COST * (1 + len(file.service))):
                return
            self._files[file.name] = data, file
            self._services.clear()
            for service in file.service:
                self._homes[f"{file.package}.{service.name}".removeprefix(".")] = file.name

    def lacking(self) -> set[str]:
        """The imported files that the server has not given yet."""
        imported = {name for _, file in self._files.values() for name in file.dependency}
        return imported - self._files.keys()

    def method(self, name: str) -> Method | None:
        return self.methods_of(name.partition("/")[0]).get(name)

    def methods(self) -> dict[str, Method]:
        return {k: v for service in self._homes for k, v in self.methods_of(service).items()}

    def methods_of(self, service: str) -> dict[str, Method]:
        if service not in self._homes:
            return {}
        if service not in self._services:
            found = self._store.methods(self._with_imports(self._homes[service]))
            self._services[service] = {
                k: v for k, v in found.items() if k.startswith(f"{service}/")
            }
        return self._services[service]

    def _with_imports(self, name: str) -> frozenset[bytes]:
        found: dict[str, bytes] = {}
        names = [name]
        for each in names:  # which grows
            if each in self._files and each not in found and self._store.spend(_NAME_COST):
                found[each], file = self._files[each]
                names += file.dependency
        return frozenset(found.values())


def _descriptor_in(data: bytes) -> FileDescriptorProto | None:
    try:
        file = FileDescriptorProto.FromString(data)
    except DecodeError:
        return None
    # The runtime gives bytes for a name that is not UTF-8.
    has_names = all(isinstance(name, str) for name in (file.name, *file.dependency))
    return file if has_names and file.IsInitialized() else None


def _with_imports_inferred(files: Collection[FileDescriptorProto]) -> Iterator[bytes]:
    """Node's server sends a file with those that it uses, but names none of them as an import."""
    homes = {name: file.name for file in files for name in _declared(file)}
    for file in files:
        methods = [method for service in file.service for method in service.method]
        used = [*_types_in(file.message_type), *(m.input_type for m in methods)]
        used += (each.output_type for each in methods)
        parts = {part for name in used for part in str(name).split(".")} - _declared(file)
        linked = FileDescriptorProto()
        linked.CopyFrom(file)
        linked.dependency.extend(sorted({homes[part] for part in parts & homes.keys()}))
        yield linked.SerializeToString()


def _declared(file: FileDescriptorProto) -> set[str]:
    return {each.name for each in file.message_type} | {each.name for each in file.enum_type}


def _types_in(messages: Iterable[DescriptorProto]) -> Iterator[str]:
    for message in messages:
        yield from (field.type_name for field in message.field)
        yield from _types_in(message.nested_type)
