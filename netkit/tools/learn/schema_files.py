"""The `.proto` files that `learn` writes: its guesses, and what gRPC servers told of themselves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from netkit.carriers.grpc.methods import Method
from netkit.carriers.grpc.reflection import ReflectedSchema, ReflectionStore, reflection_reply
from netkit.carriers.grpc.standard import REFLECTION, standard_methods
from netkit.message import counted
from netkit.tools.learn.examples import comment_on, public_words
from netkit.tools.learn.groups import Group, LearntService, TypeChoice
from netkit.tools.learn.guessing import GuessedType, Names, guess_types, types_in
from netkit.tools.learn.inference import InferredField, descriptor
from netkit.tools.learn.proto_text import proto_text

SCHEMA = "schema.proto"

_METHOD = re.compile(r"(?:((?:[A-Za-z_]\w*\.)*[A-Za-z_]\w*)\.)?([A-Za-z_]\w*)/([A-Za-z_]\w*)", re.A)
_GUESSED = (
    "Guessed by netkit learn. The numbers are facts; the names and the types are not.",
    "Rename each as you come to understand it. A field named like a secret is then masked.",
)
_REFLECTED = ("From the server's own reflection, as the capture has it.",)


@dataclass
class _File:
    proto: FileDescriptorProto
    heading: Sequence[str]
    comments: dict[str, str] = field(default_factory=dict)
    names: Names = field(default_factory=Names)


class SchemaFiles:
    """Gives each service its choices of type, and keeps the files that define them."""

    def __init__(self, services: Sequence[LearntService]) -> None:
        self._files: dict[object, _File] = {}
        self._public = public_words(services)
        plain = [each for each in services if each.carrier != "grpc"]
        for service in plain:
            prefix = f"{service.carrier.title()}{service.ports[0]}" if len(plain) > 1 else ""
            file = self._file(None, FileDescriptorProto(), _GUESSED)
            service.schema_keys["proto"] = file.proto.name
            for each in guess_types(service, file.names, prefix):
                self._add_type(file, each)
        for service in (each for each in services if each.carrier == "grpc"):
            self._add_calls(service)

    def texts(self) -> dict[str, str]:
        return {
            each.proto.name: proto_text(each.proto, each.heading, each.comments)
            for each in self._files.values()
        }

    def _file(self, key: object, proto: FileDescriptorProto, heading: Sequence[str]) -> _File:
        """A name from the wire never names a file."""
        if key not in self._files:
            proto.name = f"schema-{len(self._files) + 1}.proto" if self._files else SCHEMA
            self._files[key] = _File(proto, heading)
        return self._files[key]

    def _add_type(self, file: _File, guess: GuessedType) -> None:
        file.proto.message_type.append(descriptor(guess.name, guess.fields))
        if guess.groups:
            count = counted(sum(group.count for group in guess.groups), "message")
            remark = ", not protobuf" if guess.is_raw else ""
            sender = guess.side is not None and guess.groups[0].sender
            origin = f" from the {sender}" if sender else ""
            file.comments[guess.name] = f"Seen in {count}{origin}{remark}."
        file.comments.update(self._comments(guess.name, guess.fields))

    def _comments(self, name: str, fields: Sequence[InferredField]) -> Iterator[tuple[str, str]]:
        for each in fields:
            yield f"{name}.{each.name}", comment_on(each, self._public)
            yield from self._comments(f"{name}.{each.type_name}", each.fields)

    def _add_calls(self, service: LearntService) -> None:
        reflected, used = _reflected_by(service), dict[str, None]()
        calls: dict[str, dict[bool | None, Group]] = {}
        for group in service.busiest_groups():
            calls.setdefault(group.context.route, {})[group.context.from_client] = group
        for name, sides in calls.items():
            if method := standard_methods().get(name):
                service.choices += choices_of(method, sides)
            elif method := reflected.method(name):
                files = (each.file for each in method.schema.services)
                used |= {self._add_reflected(service, file): None for file in files}
                service.choices += choices_of(method, sides)
            elif (parts := _METHOD.fullmatch(name)) and all(g.is_protobuf for g in sides.values()):
                used[self._add_guessed_call(service, parts, sides)] = None
        if used:
            service.schema_keys["proto"] = list(used)

    def _add_reflected(self, service: LearntService, reflected: FileDescriptor) -> str:
        if reflected.name.startswith("google/protobuf/") and reflected.package == "google.protobuf":
            return f"google/protobuf/{re.sub(r'[^a-z_.]', '', reflected.name.split('/')[-1])}"
        proto = FileDescriptorProto.FromString(reflected.serialized_pb)
        file = self._file((service.ports[0], reflected.name), proto, _REFLECTED)
        if file.proto is proto:
            proto.dependency[:] = [self._add_reflected(service, d) for d in reflected.dependencies]
        return file.proto.name

    def _add_guessed_call(
        self, service: LearntService, parts: re.Match[str], sides: dict[bool | None, Group]
    ) -> str:
        package, service_name, name = parts.groups("")
        key = service.ports[0], "package", package
        file = self._file(key, FileDescriptorProto(package=package or None), _GUESSED)
        declared = next((each for each in file.proto.service if each.name == service_name), None)
        method = (declared or file.proto.service.add(name=service_name)).method.add(name=name)
        file.names.add(service_name.lower())
        guesses = []
        for side, ending in ((True, "Request"), (False, "Reply")):
            guess = types_in(sides[side])[0] if side in sides else GuessedType([], [], {})
            guess.name = file.names.new(name + ending)
            service.choices += (TypeChoice(group, [guess.name]) for group in guess.groups)
            self._add_type(file, guess)
            guesses.append(guess)
        method.input_type, method.output_type = (each.name for each in guesses)
        requests, replies = (sum(group.count for group in each.groups) for each in guesses)
        method.client_streaming, method.server_streaming = (
            requests > 2 * replies > 0,
            replies > requests,
        )
        return file.proto.name


def choices_of(method: Method, sides: dict[bool | None, Group]) -> Iterator[TypeChoice]:
    for side, group in sides.items():
        yield TypeChoice(group, [(method.request if side else method.reply).descriptor.name])


def _reflected_by(service: LearntService) -> ReflectedSchema:
    reflected = ReflectedSchema(ReflectionStore())
    for context, group in service.groups.items():
        if context.route in REFLECTION and not context.from_client:
            for reply in filter(None, map(reflection_reply, group.bodies)):
                reflected.add(reply.file_descriptor_response.file_descriptor_proto)
    return reflected
