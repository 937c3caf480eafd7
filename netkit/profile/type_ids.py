"""The numbers that stand for types: as a profile writes them, or as a schema gives them."""

from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

from netkit.errors import UsageError, unknown_name
from netkit.wire.protobuf.schema import Schema

_OPTIONS = "google.protobuf.MessageOptions"


def id_names(descriptor: Descriptor, name: str, key: str) -> dict[str, int]:
    """The names for the values of a field that chooses a type. `key` is the profile's for it."""
    field = descriptor.fields_by_name.get(name)
    if field is None:
        raise unknown_name(f"{descriptor.name} field", name, descriptor.fields_by_name)
    if not _is_one_number(field):
        raise UsageError(f"{key} {field.name} must be one integer or enum")
    return {value.name: value.number for value in field.enum_type.values} if field.enum_type else {}


def parse_id(key: str, names: dict[str, int]) -> int:
    if key in names:
        return names[key]
    try:
        number = int(key, 16 if key.lower().startswith("0x") else 10)
    except ValueError:
        number = -1
    if number < 0:
        raise unknown_name(
            "key", f"types.{key}", [f"types.{name}" for name in names] or ["a number"]
        )
    return number


def ids_in_order(schema: Schema, first: int) -> dict[int, Descriptor]:
    """Number the top-level messages as they are declared, leaving out those of imported files."""
    files = {each.file for each in schema.messages}
    imported = {other for file in files for other in file.dependencies}
    own = (m for m in schema.messages if m.containing_type is None and m.file not in imported)
    return dict(enumerate(own, first))


def ids_from_option(schema: Schema, name: str) -> dict[int, Descriptor]:
    option = _option_named(schema, name.strip("()"))
    options_class: Any = GetMessageClass(option.containing_type)  # type: ignore[arg-type]
    by_id: dict[int, Descriptor] = {}
    for message in schema.messages:
        # The runtime's own options class does not know the schema's extensions.
        options = options_class.FromString(message.GetOptions().SerializeToString())
        if options.HasExtension(option):
            number = options.Extensions[option]
            if (other := by_id.setdefault(number, message)) is not message:
                raise UsageError(f"{other.name} and {message.name} both have the id {number}")
    if not by_id:
        raise UsageError(f"no message of the schema has the option ({name})")
    return by_id


def _option_named(schema: Schema, name: str) -> FieldDescriptor:
    options = id_options(schema)
    for option in options:
        if f".{option.full_name}".endswith(f".{name}"):
            return option
    raise unknown_name("message option", name, (each.name for each in options))


def id_options(schema: Schema) -> list[FieldDescriptor]:
    """The schema's options for messages that could hold an id."""
    pool = schema.messages[0].file.pool if schema.messages else None
    try:
        options = pool.FindAllExtensions(pool.FindMessageTypeByName(_OPTIONS)) if pool else ()
    except KeyError:  # nothing imports descriptor.proto
        return []
    return list(filter(_is_one_number, options))


def _is_one_number(field: FieldDescriptor) -> bool:
    return not field.is_repeated and type(field.default_value) is int
