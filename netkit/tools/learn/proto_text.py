"""Writing a file's descriptor as `.proto` text. Of the options, only those that netkit reads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FileDescriptorProto,
    ServiceDescriptorProto,
)
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

_LABELS = {Field.LABEL_OPTIONAL: "optional", Field.LABEL_REQUIRED: "required"}

Comments = Mapping[str, str]
"""By the name of a message or a field within its file, such as `Move.Message2.text_1`."""


def proto_text(file: FileDescriptorProto, heading: Sequence[str], comments: Comments) -> str:
    is_proto3 = file.syntax == "proto3"
    blocks = [
        [*(f"// {line}" for line in heading), f'syntax = "{"proto3" if is_proto3 else "proto2"}";'],
        [f"package {file.package};"] if file.package else [],
        [f'import "{name}";' for name in file.dependency],
        *map(_service, file.service),
        *(_message(each, each.name, is_proto3, comments) for each in file.message_type),
        *map(_enum, file.enum_type),
    ]
    return "\n".join(_apart(blocks)) + "\n"


def _service(service: ServiceDescriptorProto) -> Iterator[str]:
    lines = (
        f"rpc {each.name}({'stream ' if each.client_streaming else ''}{each.input_type})"
        f" returns ({'stream ' if each.server_streaming else ''}{each.output_type});"
        for each in service.method
    )
    return _braced(f"service {service.name}", lines)


def _enum(enum: EnumDescriptorProto) -> Iterator[str]:
    alias = ["option allow_alias = true;"] if enum.options.allow_alias else []
    return _braced(f"enum {enum.name}", alias + [f"{v.name} = {v.number};" for v in enum.value])


def _message(
    message: DescriptorProto, name: str, is_proto3: bool, comments: Comments
) -> Iterator[str]:
    entries = {each.name: each for each in message.nested_type if each.options.map_entry}

    def line(field: Field, *, has_label: bool) -> str:
        kind = _type_of(field)
        if entry := entries.get(kind.rpartition(".")[2]):
            kind = f"map<{', '.join(map(_type_of, entry.field))}>"
        elif field.label == Field.LABEL_REPEATED:
            kind = f"repeated {kind}"
        elif has_label and (field.proto3_optional or not is_proto3):
            kind = f"{_LABELS[field.label]} {kind}"
        text = f"{kind} {field.name} = {field.number}{_options_of(field)};"
        comment = comments.get(f"{name}.{field.name}")
        return f"{text}  // {comment}" if comment else text

    chosen = [f for f in message.field if f.HasField("oneof_index") and not f.proto3_optional]
    lines = [line(field, has_label=True) for field in message.field if field not in chosen]
    for index, oneof in enumerate(message.oneof_decl):
        members = [line(field, has_label=False) for field in chosen if field.oneof_index == index]
        lines += _braced(f"oneof {oneof.name}", members) if members else ()
    nested = (
        _message(each, f"{name}.{each.name}", is_proto3, comments)
        for each in message.nested_type
        if each.name not in entries
    )
    if comment := comments.get(name):
        yield f"// {comment}"
    yield from _braced(
        f"message {message.name}", _apart([lines, *nested, *map(_enum, message.enum_type)])
    )


def _type_of(field: Field) -> str:
    return field.type_name or Field.Type.Name(field.type).removeprefix("TYPE_").lower()


def _options_of(field: Field) -> str:
    names = [each for each in ("packed", "debug_redact") if field.options.HasField(each)]
    options = ", ".join(f"{each} = {str(getattr(field.options, each)).lower()}" for each in names)
    return f" [{options}]" if options else ""


def _braced(head: str, lines: Iterable[str]) -> Iterator[str]:
    inner = [f"  {line}" if line else "" for line in lines]
    yield from [f"{head} {{", *inner, "}"] if inner else [f"{head} {{}}"]


def _apart(blocks: Iterable[Iterable[str]]) -> list[str]:
    """The blocks' lines, with an empty one between them."""
    return [line for block in map(list, blocks) if block for line in ("", *block)][1:]
