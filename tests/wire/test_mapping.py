import json
import struct
from random import Random

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.json_format import MessageToDict

from netkit.errors import UsageError
from netkit.wire.protobuf import compose
from netkit.wire.protobuf.audit import audit
from netkit.wire.protobuf.codec import Codec
from netkit.wire.protobuf.mapping import is_map, to_fields
from tests.support.schemas import class_in, every_field_type

SYNTAXES = ["proto2", "proto3", "2023"]
RANGES = {
    Field.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    Field.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    Field.CPPTYPE_UINT32: (0, 2**32 - 1),
    Field.CPPTYPE_UINT64: (0, 2**64 - 1),
}


def scalar(field, random):
    if field.cpp_type in RANGES:
        low, high = RANGES[field.cpp_type]
        return random.choice([low, high, 0, 1, random.randint(low, high)])
    if field.cpp_type in (Field.CPPTYPE_FLOAT, Field.CPPTYPE_DOUBLE):
        code = "f" if field.cpp_type == Field.CPPTYPE_FLOAT else "d"
        (any_bits,) = struct.unpack(code, random.randbytes(struct.calcsize(code)))
        return random.choice(
            [any_bits, any_bits, 0.1, -0.0, 3.4028234663852886e38, float("nan"), float("-inf")]
        )
    if field.enum_type:
        return random.choice(
            [*field.enum_type.values_by_number, *([] if field.enum_type.is_closed else [77])]
        )
    if field.type == Field.TYPE_BYTES:
        return random.randbytes(random.randrange(5))
    return (
        random.random() < 0.5
        if field.type == Field.TYPE_BOOL
        else random.choice(["", "a", "é\n\0🚀"])
    )


def fill(proto, random, root, depth=0):
    descriptor = proto.DESCRIPTOR
    match descriptor.name:
        case "Timestamp" | "Duration":
            return proto.FromNanoseconds(random.randrange(10**18))
        case "Struct":
            return proto.update({"a": [1, None, "x", {"b": True}]})
        case "Value":
            return setattr(proto, "number_value", 1.5)
        case "FieldMask":
            return proto.paths.append("one_bool")
        case "Any":
            return proto.Pack(root(one_int64=random.randrange(100)))
    proto.SetInParent()
    for field in (*descriptor.fields, *descriptor.file.pool.FindAllExtensions(descriptor)):
        inner = field.message_type
        if random.random() > (0.5, 0.05, 0.02, 0)[depth] and len(descriptor.fields) > 1:
            continue
        value = proto.Extensions[field] if field.is_extension else getattr(proto, field.name)
        if is_map(field):
            key, entry = scalar(inner.fields[0], random), inner.fields[1]
            if entry.message_type:
                fill(value[key], random, root, depth + 1)
            else:
                value[key] = scalar(entry, random)
        elif inner:
            fill(value.add() if field.is_repeated else value, random, root, min(depth + 1, 3))
        elif field.is_repeated:
            value.extend(scalar(field, random) for _ in range(2))
        elif field.is_extension:
            proto.Extensions[field] = scalar(field, random)
        else:
            setattr(proto, field.name, scalar(field, random))
    return None


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_the_fast_converter_equals_protobufs_own_on_random_messages(syntax):
    everything, random, seen = class_in(every_field_type(syntax), "All"), Random(1), set()
    pool = everything.DESCRIPTOR.file.pool
    for _ in range(150):
        original = everything()
        fill(original, random, everything)
        payload = original.SerializeToString()
        proto, problems = Codec(everything).parse(payload)
        expected = MessageToDict(original, preserving_proto_field_name=True, descriptor_pool=pool)
        # Older releases of protobuf give a repeated extension only its short name.
        expected = json.loads(json.dumps(expected).replace('"extras"', '"[every.extras]"'))
        assert to_fields(proto) == expected
        assert list(problems) == audit(payload, everything.DESCRIPTOR)
        assert all("unknown" in problem and "value 77" in problem for problem in problems)
        seen |= expected.keys()
    assert seen >= set(everything.DESCRIPTOR.fields_by_name)


def test_an_any_of_a_type_outside_the_schema_keeps_its_bytes():
    everything = class_in(every_field_type("proto3"), "All")
    proto = everything(known_any={"type_url": "x/y.Z", "value": b"\x08\x01"})
    assert to_fields(proto) == {"known_any": {"type_url": "x/y.Z", "value": "CAE="}}


def test_a_maps_keys_are_in_order():
    everything = class_in('syntax = "proto3"; message All { map<int32, bool> seen = 1; }', "All")
    keys = [n * 7919 for n in range(20)]
    fields = to_fields(everything(seen=dict.fromkeys(reversed(keys), True)))
    assert list(fields["seen"]) == list(map(str, keys))


def test_nesting_past_the_limit_is_refused():
    everything, payload = class_in(every_field_type("proto2"), "All"), b""
    for _ in range(150):
        payload = b"\x8a\x01" + bytes([len(payload) & 0x7F | 0x80, len(payload) >> 7]) + payload
    proto, problems = Codec(everything).parse(payload)
    assert proto is None
    assert "limit of 100" in problems[-1]


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_a_template_of_every_field_type_can_be_read_back(syntax):
    everything = class_in(every_field_type(syntax), "All")
    template = compose.template(everything())
    assert template["one_int64"] == "0"
    assert compose.build(everything, None, template).WhichOneof("choice") == "word"


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"one_string": ["a"]}, "one_string must be text"),
        ({"one_bytes": 5}, "one_bytes must be text in base64"),
        ({"one_string": "a", "oneUint32": -1}, "oneUint32 must be a whole number that fits uint32"),
        ({"many_string": "a"}, "many_string must be a list in which each item is text"),
        ({"to_bool": {"a": 2}}, "to_bool must be a JSON object in which each key is text and"),
        ({"one_colour": []}, "one_colour must be a value of Colour"),
        ({"known_timestamp": 5}, "known_timestamp must be the JSON form of Timestamp"),
        ({"one_all": []}, "one_all takes a JSON object"),
        ({"many_all": [{}, {"to_all": {"k": {"word": 1}}}]}, "many_all[1].to_all[k].word must be"),
        ({"word": "a", "other": {}}, '"choice" oneof'),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(fields, complaint):
    with pytest.raises(UsageError) as raised:
        compose.build(class_in(every_field_type("proto3"), "All"), None, fields)
    assert complaint in str(raised.value)
