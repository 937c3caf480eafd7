"""A fast test for the bad values that the runtime lets into a parsed message.

Those are invalid UTF-8 in a proto2 string, and an undeclared number in an open enum. The test is
planned once for each message type, and visits only the fields that can lead to one.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field

from netkit.core.cache import Memo
from netkit.wire.protobuf.mapping import entries_of, fields_within, has_field, is_map, which_oneof

Test = Callable[[Any], bool]


@cache
def bad_value_test(descriptor: Descriptor) -> Test:
    if descriptor.is_extendable:
        return lambda proto: any(_field_test(field)(value) for field, value in proto.ListFields())
    risky = [field for field in descriptor.fields if can_be_bad(field)]
    texts = [f.name for f in risky if f.type == Field.TYPE_STRING and not f.is_repeated]
    nested = {field.name: field for field in risky if field.name not in texts}
    # Made on first use, since types can be recursive.
    tests: Memo[str, Test] = Memo(lambda name: _field_test(nested[name]))
    oneofs = list({f.containing_oneof.name for f in nested.values() if f.containing_oneof})
    others = [(f.name, f.has_presence) for f in nested.values() if not f.containing_oneof]

    def has_bad_value(proto: Any) -> bool:
        for name in texts:
            if type(getattr(proto, name)) is bytes:
                return True
        for oneof in oneofs:
            name = which_oneof(proto, oneof)
            if name in nested and tests[name](getattr(proto, name)):
                return True
        for name, optional in others:
            if (not optional or has_field(proto, name)) and tests[name](getattr(proto, name)):
                return True
        return False

    return has_bad_value


def can_be_bad(field: Field) -> bool:
    return any(map(_is_risky, fields_within([field])))


def _is_risky(field: Field) -> bool:
    if field.message_type is not None:
        return bool(field.message_type.is_extendable)
    return field.type == Field.TYPE_STRING or bool(
        field.enum_type and not field.enum_type.is_closed
    )


@cache
def _field_test(field: Field) -> Test:
    if field.message_type is not None and is_map(field):
        bad_value = _item_test(field.message_type.fields_by_name["value"])
        return lambda entries: sum(not bad_value(v) for _, v in entries_of(entries)) < len(entries)
    is_bad = _item_test(field)
    # A slice is a list, which iterates faster.
    return (lambda items: any(map(is_bad, items[:]))) if field.is_repeated else is_bad


def _item_test(field: Field) -> Test:
    if field.message_type is not None:
        return bad_value_test(field.message_type)
    if field.enum_type is not None:
        declared = frozenset(field.enum_type.values_by_number)
        return lambda number: number not in declared
    if field.type == Field.TYPE_STRING:
        return lambda text: isinstance(text, bytes)
    return lambda _: False
