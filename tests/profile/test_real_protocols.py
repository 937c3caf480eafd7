"""The manual's profiles against what the real programs logged as they were recorded."""

import json
from collections import defaultdict

import pytest
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

from netkit.profile.config import Sources
from netkit.profile.loader import load_profile
from tests.support.needs import ROOT, outside_files

PROFILES = sorted((ROOT / "docs/profiles").glob("*.toml"))


@pytest.mark.parametrize("path", PROFILES, ids=lambda path: path.stem)
def test_a_profile_is_short(path):
    assert len(path.read_text().splitlines()) <= 25 or path.stem == "robocup-ssl"


@pytest.fixture(
    params=[
        pytest.param(*found.values, marks=found.marks, id=profile.stem)
        for profile in PROFILES
        for found in outside_files(f"recordings/protobuf/{profile.stem}/a.pcap")
        if profile.stem != "grpc"
    ]
)
def recording(request, local):
    """The decoded records, the log, and the schemas. gRPC has a test of its own."""
    capture = request.param
    path = ROOT / f"docs/profiles/{capture.parent.name}.toml"
    folder = capture.parents[3] / "public/schemas" / path.stem
    folder = folder if folder.exists() else capture.parent
    keys = [f"--tls-keylog={each}" for each in capture.parent.glob("*.keylog")]
    options = f"--profile={path}", f"--proto-path={folder}", *keys
    done = local.run("decode --show-secrets --json", capture, *options)
    log = map(json.loads, capture.with_suffix(".jsonl").read_text().splitlines())
    profile = load_profile([str(path)], Sources(proto_paths=[str(folder)]), (), None)
    return done.records, list(log), [each.schema for each in profile.services if each.schema]


def expected_fields(entry, schemas):
    descriptor = next(d for s in schemas for d in s.messages if d.full_name == entry["type"])
    proto_class, body = GetMessageClass(descriptor), bytes.fromhex(entry["hex"])
    is_raw = descriptor.name == "UDPTunnel"
    proto = proto_class(packet=body) if is_raw else proto_class.FromString(body)
    return MessageToDict(proto, preserving_proto_field_name=True)


def test_a_recording_decodes_to_exactly_what_was_logged(recording):
    records, log, schemas = recording
    found, logged = defaultdict(list), defaultdict(list)
    for record in records:
        found[record.get("message")].append(record["fields"])
    for entry in log:
        is_protobuf = "not protobuf" not in entry["type"]
        fields = expected_fields(entry, schemas) if is_protobuf else None
        logged[entry["type"] if is_protobuf else None].append(fields)
    found.pop("MumbleProto.UserRemove", None)  # sent after the client had stopped logging
    assert [problem for record in records for problem in record["problems"]] == []
    assert len(found.pop(None, [])) == len(logged.pop(None, []))
    assert {name: sorted(map(canonical, each)) for name, each in found.items()} == {
        name: sorted(map(canonical, each)) for name, each in logged.items()
    }


def canonical(fields):
    return json.dumps(fields, sort_keys=True)
