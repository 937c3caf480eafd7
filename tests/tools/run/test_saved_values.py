"""Whatever a script saves from a message, it can send back."""

import pytest

from netkit.engine.target import parse_target
from netkit.errors import UsageError
from netkit.profile.config import Sources
from netkit.profile.loader import load_profile
from netkit.tools.run import Suite
from tests.support.hosts import address_of

SCHEMA = """syntax = "proto2";
import "google/protobuf/any.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Version { required uint32 major = 1; }
message Build { required Version version = 1; required bytes hash = 2; }
message Hello {
  optional Version version = 1;
  optional Build build = 2;
  repeated Version older = 3;
  map<string, Version> parts = 4;
  optional bytes nonce = 5;
  optional google.protobuf.Timestamp at = 6;
  optional google.protobuf.Duration lasts = 7;
  optional google.protobuf.Struct extras = 8;
  optional google.protobuf.ListValue items = 9;
  optional google.protobuf.Any detail = 10;
  optional google.protobuf.BytesValue salt = 11;
}
"""
FIELDS = "version build older parts nonce at lasts extras items detail salt".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    path = tmp_path_factory.mktemp("schema") / "hello.proto"
    path.write_text(SCHEMA)
    return path


@pytest.fixture(scope="module")
def target(schema):
    profile = load_profile([], Sources([str(schema)], [], []), ["Hello"], None)
    return parse_target("127.0.0.1:1", profile)


def script(folder, saved, sent):
    (path := folder / "back.yaml").write_text(
        "steps:\n"
        "  - send: Hello\n"
        f"  - {{expect: Hello, within: 20s, save: {{value: {saved}}}}}\n"
        f"  - {{send: Hello, fields: {{{sent}: $value}}}}\n"
    )
    return str(path)


@pytest.mark.parametrize("field", FIELDS)
def test_a_script_that_sends_back_what_it_saved_is_valid(target, tmp_path, field):
    assert len(Suite(target, [script(tmp_path, field, field)], {}).tests) == 1


def test_a_saved_message_of_another_type_is_refused(target, tmp_path):
    with pytest.raises(UsageError, match="major"):
        Suite(target, [script(tmp_path, "version", "build")], {})


def test_the_server_gets_its_own_message_back(local, schema, tmp_path):
    server, build = local.socket(), bytes.fromhex("1208 0a02 0807 1202 ff00")
    options = f"--proto {schema} --type Hello --target {address_of(server)}"
    local.start(f"run {options}", script(tmp_path, "build", "build"))
    server.sendto(build, server.recvfrom(100)[1])
    assert server.recv(100) == build
