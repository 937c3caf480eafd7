import struct
import subprocess
import sys

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from netkit.games.snake.codec.schema import modern_pb2, old_pb2, v2_pb2
from tests.support.needs import ROOT, outside_files


def compile_proto(folder, name, output):
    argv = [
        sys.executable,
        "-m",
        "grpc_tools.protoc",
        f"-I{folder}",
        f"-o{output}",
        str(folder / name),
    ]
    subprocess.run(argv, check=True)
    return FileDescriptorSet.FromString(output.read_bytes()).file[0]


def default_of(field):
    """Some releases of protobuf write a float's 0.1 as 0.100000001."""
    text = field.default_value
    return struct.pack("f", float(text)) if text and field.type == field.TYPE_FLOAT else text


def shape(scope):
    """Every name, number, type and default, whatever the package or the order."""
    messages = scope.message_type if isinstance(scope, FileDescriptorProto) else scope.nested_type
    fields = {
        (
            f.name,
            f.number,
            f.label,
            f.type,
            f.type_name.split(".")[-1],
            default_of(f),
            f.HasField("oneof_index"),
        )
        for f in getattr(scope, "field", ())
    }
    enums = {enum.name: [(v.name, v.number) for v in enum.value] for enum in scope.enum_type}
    return fields, enums, {message.name: shape(message) for message in messages}


def built_in(module):
    return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)


@pytest.mark.parametrize("module", [modern_pb2, old_pb2, v2_pb2])
def test_the_generated_code_is_up_to_date(module, tmp_path):
    assert shape(compile_proto(ROOT, module.DESCRIPTOR.name, tmp_path / "set")) == shape(
        built_in(module)
    )


@pytest.mark.parametrize("original", outside_files("protocols/original/snake-schema.txt"))
def test_the_schema_matches_the_games_own(original, tmp_path):
    text = original.read_text()
    (tmp_path / "theirs.proto").write_text(text[text.index("syntax") :])
    assert shape(compile_proto(tmp_path, "theirs.proto", tmp_path / "set")) == shape(
        built_in(modern_pb2)
    )
