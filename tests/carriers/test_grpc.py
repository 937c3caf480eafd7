"""gRPC and gRPC-Web in captures."""

import base64
import gzip
import json
import zlib

import pytest
from google.protobuf import timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.json_format import MessageToDict
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2

from netkit.carriers.grpc import Grpc
from netkit.carriers.grpc.standard import standard_methods
from netkit.engine.dispatch import Dispatcher, choose
from netkit.errors import UsageError
from netkit.wire.parsing import MAX_MESSAGE
from tests.support import web
from tests.support.captures import decode, frames_in
from tests.support.grpc import (
    ARENA,
    JOIN_ANN,
    OPENING,
    WELCOME,
    Talk,
    arena_file,
    arena_profile,
    data,
    goaway,
    prefixed,
    reflected,
    reset,
)
from tests.support.needs import ROOT, outside_files
from tests.support.schemas import profile_of, schema_of
from tests.support.web import DOWN, UP

ANN = ("JoinRequest", {"name": "ann"})
HI = ("JoinReply", {"player_id": 7, "motd": "hi"})
STEP = b"\x08\x01\x10\x02\x18\x04"  # only an Input has three numbers
RECORDINGS = outside_files("recordings/protobuf/grpc/a.pcap")


def read(*turns, **how):
    return web.read([*OPENING, *turns], **{"profile": arena_profile()} | how)


def told(messages):
    return [(each.type, each.fields(), *each.problems) for each in messages]


def test_a_call_is_its_two_messages():
    request, reply = (each.record() for each in read(*Talk().unary(1), goaway(0)))
    assert (request["message"], reply["message"]) == ("arena.v1.JoinRequest", "arena.v1.JoinReply")
    assert reply["header"] == {"method": "/arena.v1.Arena/Join", "stream": 1}


@pytest.mark.parametrize("size", [1, 4, 7, 100])
def test_messages_are_cut_out_of_any_frames_among_other_streams(size):
    talk, body = Talk(), prefixed(STEP) + prefixed(b"") + prefixed(b"\x08\x09")
    pieces = [body[at : at + size] for at in range(0, len(body), size)]
    turns = [talk.call(1, "Play"), talk.call(3, "Play")]
    messages = read(*turns, *(data(UP, stream, each) for each in pieces for stream in (1, 3)))
    assert [m.fields().get("tick") for m in messages if m.shown_header()["stream"] == 3] == [
        1,
        None,
        9,
    ]


@pytest.mark.parametrize(
    ("name", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_a_compressed_message_is_read(name, compress):
    turns = Talk().call(1, "Join", grpc_encoding=name), data(UP, 1, prefixed(compress(JOIN_ANN), 1))
    assert told(read(*turns)) == [ANN]


@pytest.mark.parametrize(
    ("encoding", "body", "problem", "is_fault"),
    [
        ("gzip", prefixed(gzip.compress(JOIN_ANN)[:-3], 1), "cut short", True),
        ("snappy", prefixed(b"abc", 1), "'snappy'", False),
        ("identity", prefixed(gzip.compress(JOIN_ANN), 1), "names no grpc-encoding", True),
        ("gzip", prefixed(JOIN_ANN, 7), "unknown flags 0x07", True),
        ("gzip", prefixed(JOIN_ANN)[:-1], "unfinished", True),
        ("gzip", prefixed(gzip.compress(bytes(MAX_MESSAGE + 1), 1), 1), "over the limit", False),
    ],
    ids=range(6),
)
def test_a_bad_message_says_why_and_whose_fault_it_is(encoding, body, problem, is_fault):
    (message,) = read(Talk().call(1, "Join", grpc_encoding=encoding), data(UP, 1, body, ends=True))
    assert (problem in message.problems[0], bool(message.faults)) == (True, is_fault)


@pytest.mark.parametrize(
    ("ending", "status", "text"),
    [
        (lambda t: [t.answer(1, ends=True, grpc_status="6", grpc_message="a%20b")], 6, "a b"),
        (lambda t: [t.answer(1), t.trailers(1, 16)], 16, ""),
        (lambda t: [t.answer(1), t.trailers(1), reset(DOWN, 1, 0)], 0, ""),
        (lambda t: [reset(UP, 1), reset(DOWN, 1)], 1, "the client reset the stream (CANCEL)"),
        (lambda t: [t.response(1, 503, ends=True)], 14, "the answer has HTTP status 503"),
    ],
)
def test_a_call_with_no_reply_ends_in_one_status(ending, status, text):
    talk = Talk()
    (message,) = read(talk.call(1, "Watch"), *ending(talk))
    assert (message.fields()["code"], message.fields()["message"].split(",")[0]) == (status, text)


def test_a_goaway_that_breaks_a_call_is_shown():
    assert [each.type for each in read(Talk().call(1, "Watch"), goaway(2))] == ["goaway"]


def test_metadata_is_in_the_header_with_its_secrets_masked():
    metadata = {"authorization": "Bearer s3cr3t", "api_key_bin": "czNjcjN0", "room": "7"}
    (message,) = read(Talk().call(1, "Join", **metadata), data(UP, 1, prefixed(JOIN_ANN)))
    shown = message.record()["header"]["metadata"]
    assert (shown.pop("room"), set(shown.values())) == ("7", {"***"})


def test_another_codec_is_not_read_as_protobuf():
    call = Talk().call(1, "Join", content_type="application/grpc+json")
    (message,) = read(call, data(UP, 1, prefixed(b'{"name":"ann"}')))
    assert message.fields()["json"] == {"name": "ann"}


def test_with_no_schema_a_message_is_guessed():
    request, _ = read(*Talk().unary(1), profile=None)
    assert (request.fields(), "message" in request.record()) == ({"1": "ann"}, False)


def test_a_schema_with_no_service_reads_the_messages_as_payloads():
    proto = 'syntax = "proto3"; message JoinRequest { string name = 1; }'
    profile = profile_of('schema = {proto = "game.proto", type = "JoinRequest"}', proto)
    assert told(read(*Talk().unary(1)[:2], profile=profile)) == [ANN]


@pytest.mark.parametrize(("port", "count"), [(web.SERVER.split(":")[1], 2), (1, 0)])
def test_a_strict_service_keeps_to_its_ports(port, count):
    profile = profile_of(f'carrier = "grpc"\nstrict = true\nports = {port}')
    assert len(read(*Talk().unary(1), profile=profile)) == count


@pytest.mark.parametrize("version", [0, 1])
def test_reflection_gives_the_types(version):
    talk = Talk()
    messages = read(*reflected(talk, version, arena_file()), *talk.unary(3), profile=None)
    assert told(messages[2:]) == [ANN, HI]


def test_reflection_may_leave_the_imports_unnamed_as_nodes_does():
    talk, file = Talk(), FileDescriptorProto.FromString(arena_file())
    file.ClearField("dependency")
    files = file.SerializeToString(), timestamp_pb2.DESCRIPTOR.serialized_pb
    assert told(read(*reflected(talk, 0, *files), *talk.unary(3), profile=None)[2:]) == [ANN, HI]


@pytest.mark.parametrize(
    "file", [b"\xff", arena_file().replace(b"google/", b"goggle/")], ids=range(2)
)
def test_reflection_that_cannot_be_used_is_named(file):
    talk, dispatcher = Talk(), Dispatcher(choose(()))
    dispatcher.decode(web.packets([*OPENING, *reflected(talk, 0, file), *talk.unary(3)]))
    assert "reflection is not wholly used" in dispatcher.advice()[0]


@pytest.mark.parametrize("module", [reflection_pb2, health_pb2])
def test_the_standard_services_are_those_of_grpcio(module):
    def names(*descriptors):
        return [each and each.name for each in descriptors]

    def outline(file):
        proto = FileDescriptorProto.FromString(file.serialized_pb)
        messages = {
            name: [
                (
                    f.name,
                    f.number,
                    f.type,
                    f.is_repeated,
                    *names(f.message_type, f.containing_oneof),
                )
                for f in message.fields
            ]
            for name, message in file.message_types_by_name.items()
        }
        methods = {
            m.name: (m.client_streaming, m.server_streaming) for m in proto.service[0].method
        }
        return messages | methods

    package = module.DESCRIPTOR.package
    own = next(m for name, m in standard_methods().items() if name.startswith(f"{package}."))
    # An older grpcio lacks the health service's List.
    assert outline(own.request.descriptor.file).items() >= outline(module.DESCRIPTOR).items()


def wrapper_method():
    proto = """syntax = "proto3"; import "google/protobuf/wrappers.proto";
        service S { rpc M(google.protobuf.Int32Value) returns (google.protobuf.Int32Value); }"""
    return Grpc(schema_of(proto)).methods["S/M"]


@pytest.mark.parametrize(
    ("fields", "wire"), [(7, b"\x08\x07"), ({"value": 7}, b"\x08\x07"), ({}, b"")]
)
def test_a_wrapper_is_sent_as_its_json_or_as_decode_shows_it(fields, wire):
    assert wrapper_method().encode(fields) == wire


@pytest.mark.parametrize("fields", ["a", {"other": 1}, [1]])
def test_a_wrong_value_for_a_wrapper_is_a_usage_error(fields):
    with pytest.raises(UsageError):
        wrapper_method().encode(fields)


def web_bodies(is_text):
    trailers = prefixed(b"grpc-status:9\r\nGrpc-Message: full\r\n", 0x80)
    encode = base64.b64encode if is_text else bytes
    media_type = "application/grpc-web-text" if is_text else "application/grpc-web+proto"
    return media_type, encode(prefixed(JOIN_ANN)), encode(prefixed(WELCOME)) + encode(trailers)


FULL = ("status", {"code": 9, "status": "FAILED_PRECONDITION", "message": "full"})


@pytest.mark.parametrize("is_text", [False, True])
def test_grpc_web_on_http_1(is_text):
    kind, request, reply = web_bodies(is_text)
    turns = [
        web.request("POST", "/api/arena.v1.Arena/Join", request, content_type=kind),
        web.response(reply, content_type=kind),
    ]
    assert told(web.read(turns, profile=arena_profile())) == [ANN, HI, FULL]


@pytest.mark.parametrize("is_text", [False, True])
def test_grpc_web_on_http_2(is_text):
    talk, (kind, request, reply) = Talk(), web_bodies(is_text)
    turns = [talk.call(1, "Join", content_type=kind), data(UP, 1, request, ends=True)]
    turns += [talk.answer(1, content_type=kind), data(DOWN, 1, reply[:7]), data(DOWN, 1, reply[7:])]
    assert told(read(*turns)) == [ANN, HI, FULL]


def test_a_compressed_body_of_countless_messages_is_cut_short():
    headers = {"content_type": "application/grpc-web", "content_encoding": "gzip"}
    messages = web.read([web.request("POST", "/a.B/C", gzip.compress(bytes(10**6)), **headers)])
    assert (len(messages) < 2000, messages[-1].type) == (True, "skipped")


def test_midway_the_one_type_that_fits_is_shown_as_a_guess():
    (message,) = web.read([data(UP, 5, prefixed(STEP))], profile=arena_profile(), saw_start=False)
    assert (message.type, message.shown_header()["method"], message.faults) == ("Input", None, [])
    assert message.problems == ["the capture lacks its method, so its type is a guess"]


def test_midway_several_types_that_fit_are_only_listed():
    turns = [data(UP, 5, prefixed(JOIN_ANN))]
    (message,) = web.read(turns, profile=arena_profile(), saw_start=False)
    assert (message.type, "several types fit" in message.problems[0]) == ("message", True)


def test_midway_a_method_from_the_lost_table_is_unknown():
    talk = Talk()
    talk.unary(1)
    messages = web.read(
        [*talk.unary(3), *talk.unary(5, "Leave", b"\x08\x07", b"")], saw_start=False
    )
    methods = [each.shown_header()["method"] for each in messages]
    assert methods == [None, None, "/arena.v1.Arena/Leave", "/arena.v1.Arena/Leave"]


@pytest.mark.parametrize(("text", "types"), [("", ["message"]), ("no", ["message", "status"])])
def test_midway_an_unknown_status_is_shown_only_if_it_has_a_message(text, types):
    talk = Talk()
    talk.trailers(1)
    turns = [data(DOWN, 3, prefixed(WELCOME)), talk.trailers(3, grpc_message=text)]
    assert [each.type for each in web.read(turns, saw_start=False)] == types


def test_midway_a_compressed_message_is_told_by_its_magic():
    (message,) = web.read([data(UP, 5, prefixed(gzip.compress(JOIN_ANN), 1))], saw_start=False)
    assert message.fields() == {"1": "ann"}


def test_after_a_gap_the_call_goes_on_with_its_next_message():
    long = prefixed(b"\x0a\x30" + b"x" * 48)
    turns = [Talk().call(1, "Play"), data(UP, 1, long[:20]), (UP, 19), data(UP, 1, long[30:])]
    messages = read(*turns, data(UP, 1, prefixed(STEP)))
    assert [each.type for each in messages] == ["gap", "truncated", "skipped", "Input"]
    assert [fault for each in messages for fault in each.faults] == []


def test_a_gap_inside_a_frame_costs_one_message():
    _, frame = data(UP, 1, prefixed(b"\x0a\x30" + b"x" * 48))
    turns = [Talk().call(1, "Play"), (UP, frame[:30]), (UP, 5), (UP, frame[35:])]
    messages = read(*turns, data(UP, 1, prefixed(STEP)))
    assert [each.type for each in messages] == ["gap", "truncated", "Input"]


@pytest.mark.parametrize("capture", RECORDINGS)
@pytest.mark.parametrize(
    "options",
    [
        "",
        f"--proto {ARENA}",
        f"--profile {ROOT}/docs/profiles/grpc.toml --proto-path {ARENA.parent}",
    ],
    ids=["reflection", "proto", "profile"],
)
def test_the_recording_decodes_to_exactly_what_was_logged(local, capture, options):
    methods = standard_methods() | arena_profile().services[0].methods

    def logged(entry):
        if "status" in entry:
            return entry["method"], None, entry["status"], entry["details"]
        method = methods[entry["method"][1:]]
        root = method.request if entry["direction"] == "to_server" else method.reply
        proto = root.proto_class.FromString(bytes.fromhex(entry["hex"]))
        return (
            entry["method"],
            entry["type"],
            MessageToDict(proto, preserving_proto_field_name=True),
        )

    def found(record):
        fields, method = record["fields"], record["header"]["method"]
        if record["type"] == "status":
            return method, None, fields["status"], fields["message"]
        return method, record["message"], fields, *record["problems"]

    def canonical(entries):
        return sorted(json.dumps(each, sort_keys=True) for each in entries)

    records = local.run(f"decode {capture} --show-secrets --json {options}").records
    log = map(json.loads, capture.with_suffix(".jsonl").read_text().splitlines())
    assert canonical(map(found, records)) == canonical(map(logged, log))


@pytest.mark.parametrize("capture", RECORDINGS)
def test_the_recording_with_any_start_or_frame_lost_blames_nobody_and_mistypes_nothing(capture):
    def facts(frames):
        messages = decode(frames, profile=arena_profile())[0]
        assert [fault for each in messages for fault in each.faults] == []
        sure = (each for each in messages if not each.problems and each.shown_header()["method"])
        return {(each.type, each.shown_header()["method"], each.packet.payload) for each in sure}

    frames = list(frames_in(capture))
    whole = facts(frames)
    for at in range(len(frames)):
        assert facts(frames[at:]) <= whole
        assert facts(frames[:at] + frames[at + 1 :]) <= whole
