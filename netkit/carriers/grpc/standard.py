"""The services that most gRPC servers offer beside their own: reflection and health."""

from collections.abc import Mapping
from functools import cache

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)

from netkit.carriers.grpc.methods import Method, methods_in
from netkit.wire.protobuf.schema import Schema

HEALTH_CHECK = "grpc.health.v1.Health/Check"
REFLECTION = tuple(
    f"grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
    for version in ("v1", "v1alpha")
)

# Each field is "[repeated|ONEOF] TYPE NAME NUMBER".
_REFLECTION_MESSAGES = {
    "ServerReflectionRequest": (
        "string host 1",
        "message_request string file_by_filename 3",
        "message_request string file_containing_symbol 4",
        "message_request ExtensionRequest file_containing_extension 5",
        "message_request string all_extension_numbers_of_type 6",
        "message_request string list_services 7",
    ),
    "ExtensionRequest": ("string containing_type 1", "int32 extension_number 2"),
    "ServerReflectionResponse": (
        "string valid_host 1",
        "ServerReflectionRequest original_request 2",
        "message_response FileDescriptorResponse file_descriptor_response 4",
        "message_response ExtensionNumberResponse all_extension_numbers_response 5",
        "message_response ListServiceResponse list_services_response 6",
        "message_response ErrorResponse error_response 7",
    ),
    "FileDescriptorResponse": ("repeated bytes file_descriptor_proto 1",),
    "ExtensionNumberResponse": ("string base_type_name 1", "repeated int32 extension_number 2"),
    "ListServiceResponse": ("repeated ServiceResponse service 1",),
    "ServiceResponse": ("string name 1",),
    "ErrorResponse": ("int32 error_code 1", "string error_message 2"),
}
_HEALTH_MESSAGES = {
    "HealthCheckRequest": ("string service 1",),
    "HealthCheckResponse": ("ServingStatus status 1",),
    "HealthListRequest": (),
    "HealthListResponse": ("repeated StatusesEntry statuses 1",),
}
_SERVING_STATUSES = ("UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN")


@cache
def standard_methods() -> dict[str, Method]:
    files = [_reflection("v1"), _reflection("v1alpha"), _health()]
    return methods_in(Schema([FileDescriptorSet(file=files).SerializeToString()], "netkit"))


def _reflection(version: str) -> FileDescriptorProto:
    file = _file(f"grpc.reflection.{version}", _REFLECTION_MESSAGES)
    file.service.add(name="ServerReflection").method.add(
        name="ServerReflectionInfo",
        input_type="ServerReflectionRequest",
        output_type="ServerReflectionResponse",
        client_streaming=True,
        server_streaming=True,
    )
    return file


def _health() -> FileDescriptorProto:
    file = _file("grpc.health.v1", _HEALTH_MESSAGES)
    _, checked, _, listed = file.message_type
    statuses = checked.enum_type.add(name="ServingStatus")
    for number, name in enumerate(_SERVING_STATUSES):
        statuses.value.add(name=name, number=number)
    entry = _message("StatusesEntry", ("string key 1", "HealthCheckResponse value 2"))
    entry.options.map_entry = True
    listed.nested_type.append(entry)
    methods = file.service.add(name="Health").method
    for name, stem in (("Check", "Check"), ("List", "List"), ("Watch", "Check")):
        methods.add(
            name=name,
            input_type=f"Health{stem}Request",
            output_type=f"Health{stem}Response",
            server_streaming=name == "Watch",
        )
    return file


def _file(package: str, messages: Mapping[str, tuple[str, ...]]) -> FileDescriptorProto:
    return FileDescriptorProto(
        name=f"{package}.proto",
        package=package,
        syntax="proto3",
        message_type=[_message(name, fields) for name, fields in messages.items()],
    )


def _message(name: str, fields: tuple[str, ...]) -> DescriptorProto:
    message = DescriptorProto(name=name)
    for *marks, kind, field_name, number in map(str.split, fields):
        field = message.field.add(name=field_name, number=int(number), label="LABEL_OPTIONAL")
        if kind.islower():
            field.type = getattr(FieldDescriptorProto, f"TYPE_{kind.upper()}")
        else:
            field.type_name = kind
        if marks == ["repeated"]:
            field.label = FieldDescriptorProto.LABEL_REPEATED
        elif marks:
            if not message.oneof_decl:
                message.oneof_decl.add(name=marks[0])
            field.oneof_index = 0
    return message
