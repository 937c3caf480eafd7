from random import Random

import pytest

from netkit.wire.protobuf.mapping import descriptor_of, to_fields
from netkit.wire.protobuf.redaction import masked_fields
from netkit.wire.protobuf.summary import Summariser, brief
from tests.support.schemas import class_in, every_field_type

SECRETS = """syntax = "proto3";
    message M { string password = 1; repeated M more = 2; M token = 3; string note = 4;
                int32 pin = 5 [debug_redact = true]; M hidden = 6 [debug_redact = true];
                map<string, M> by_name = 7; sint64 n = 8; }"""


def filled(proto, random, depth=0):
    """With some of its integers, texts and messages set."""
    for field in random.sample(list(proto.DESCRIPTOR.fields), 5):
        values = {field.CPPTYPE_INT32: [-5], field.CPPTYPE_INT64: [-(2**60), 7]}
        values[field.CPPTYPE_STRING] = ["a b", "token=abc123"] * (field.type == field.TYPE_STRING)
        held = getattr(proto, field.name)
        if field.message_type == proto.DESCRIPTOR and depth < 3:
            for each in [held.add() for _ in range(3)] if field.is_repeated else [held]:
                filled(each, random, depth + 1).SetInParent()
        elif (choices := values.get(field.cpp_type)) and field.is_repeated:
            held.extend(choices)
        elif choices:
            setattr(proto, field.name, random.choice(choices))
    return proto


@pytest.mark.parametrize("shows_secrets", [False, True])
@pytest.mark.parametrize(
    ("text", "name"), [(SECRETS, "M"), (every_field_type("proto3"), "All")], ids=["M", "All"]
)
def test_a_summary_is_the_start_of_the_messages_json(text, name, shows_secrets):
    random, summariser = Random(1), Summariser(shows_secrets=shows_secrets)
    for _ in range(200):
        proto, room = filled(class_in(text, name)(), random), random.randrange(200)
        fields = to_fields(proto)
        fields = fields if shows_secrets else masked_fields(descriptor_of(proto), fields)
        whole = f" {brief(fields)[1:-1]}".rstrip()
        assert summariser.pairs(proto, room)[:room] == whole[:room]
