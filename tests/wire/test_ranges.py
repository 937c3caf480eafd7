import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netkit.carriers.protobuf.bodies import BodyReader
from netkit.message import NOWHERE, Packet
from netkit.wire.json_ranges import json_ranges
from netkit.wire.protobuf.mapping import to_fields
from netkit.wire.protobuf.ranges import SchemaLocator, locate_guesses
from tests.support.inspecting import values_in
from tests.support.schemas import class_in, every_field_type
from tests.wire.test_mapping import fill

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)
SMALL = """syntax = "proto2"; enum E { A = 1; B = 2; }
    message M { repeated E es = 1; repeated fixed32 ns = 2; optional M m = 3;
                oneof o { M a = 4; int32 b = 5; } map<int32, M> by = 6; }"""


def pieces(data, places):
    return [data[each.start : each.end] for each in places]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(VALUES, st.booleans())
def test_each_json_value_is_where_its_range_says(value, is_ascii):
    data = json.dumps(value, ensure_ascii=is_ascii, indent=None if is_ascii else 1).encode()
    found = {p: json.loads(data[r.value_start : r.end]) for p, (r,) in json_ranges(data).items()}
    assert found == {(): value, **dict(values_in(value))}


@pytest.mark.parametrize("syntax", ["proto2", "proto3", "2023"])
def test_the_runtime_reads_each_field_from_its_ranges_alone(syntax):
    proto_class, random = class_in(every_field_type(syntax), "All"), Random(1)
    for _ in range(10):
        fill(proto := proto_class(), random, proto_class)
        data, fields = proto.SerializeToString(), to_fields(proto)
        ranges = SchemaLocator(proto.DESCRIPTOR)(data, fields)
        for name, value in fields.items():
            alone = proto_class.FromString(b"".join(pieces(data, ranges[name,])))
            assert to_fields(alone) == {name: value}
        assert {p for p, _ in values_in(fields) if "known_" not in str(p)} <= ranges.keys()


@pytest.mark.parametrize(
    ("data", "path", "wanted"),
    [
        ("0801 0a02 0102", ("es", 2), ["02"]),
        ("0801 0a02 0102", ("es",), ["0801", "0a020102"]),
        ("0809 0a02 0902", ("es", 0), ["02"]),
        ("1208 01000000 02000000", ("ns", 1), ["02000000"]),
        ("1001 1503000000", ("ns", 0), ["1503000000"]),
        ("1a02 0801 1a02 0802", ("m", "es", 1), ["0802"]),
        ("2202 0801 2801 2202 0802", ("a", "es", 0), ["0802"]),
        ("3206 1202 0801 0807", ("by", "7", "es", 0), ["0801"]),
    ],
    ids=[
        *("packed in part", "whole list", "unknown enum value", "fixed", "wrong wire type"),
        *("merged", "oneof set again", "map"),
    ],
)
def test_what_the_runtime_merges_or_sets_aside(data, path, wanted):
    proto = class_in(SMALL, "M").FromString(data := bytes.fromhex(data))
    ranges = SchemaLocator(proto.DESCRIPTOR)(data, to_fields(proto))
    assert path in dict(values_in(to_fields(proto)))
    assert [each.hex() for each in pieces(data, ranges[path])] == wanted


def test_with_no_schema_nested_and_repeated_fields_are_located():
    data = bytes.fromhex("0805 1204 0801 1002 1204 0803 1004")
    packet = Packet(None, None, NOWHERE, NOWHERE, data)
    tree = BodyReader("", None, is_framed=False).guessed(data, packet).tree()
    assert pieces(data, locate_guesses(data, tree)["2", 1, "2"]) == [b"\x10\x04"]
