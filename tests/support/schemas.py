"""Schemas and profiles for tests, written to disk as a user would."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf.message_factory import GetMessageClass

from netkit.profile import Profile
from netkit.profile.compiler import load_schema
from netkit.profile.config import Sources
from netkit.profile.game import ProtobufGame
from netkit.profile.loader import load_profile
from tests.support.needs import ROOT

ORBIT = ROOT / "docs/orbit"

_SCALARS = (
    *("double", "float", "int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32"),
    *("fixed64", "sfixed32", "sfixed64", "bool", "string", "bytes", "Colour", "All"),
)
_WELL_KNOWN = (
    *("Timestamp", "Duration", "Struct", "Value", "FieldMask", "Any", "Empty"),
    *("Int64Value", "FloatValue", "BytesValue"),
)


def every_field_type(syntax):
    """A message `All` with a field of each type and cardinality that the syntax has."""
    singular = "optional " if syntax == "proto2" else ""
    fields = [f"{singular}{kind} one_{kind.lower()}" for kind in _SCALARS]
    fields += [f"repeated {kind} many_{kind.lower()}" for kind in _SCALARS]
    fields += [f"map<string, {kind}> to_{kind.lower()}" for kind in _SCALARS]
    fields += [f"map<{kind}, string> by_{kind}" for kind in ("bool", "int32", "uint64", "sint64")]
    fields += [f"{singular}google.protobuf.{kind} known_{kind.lower()}" for kind in _WELL_KNOWN]
    fields += [f"{singular}google.protobuf.NullValue nothing"]
    body = "".join(f"{field} = {number};\n" for number, field in enumerate(fields, 1))
    body += "oneof choice { string word = 200; All other = 201; }\n"
    extension = "extend All { optional sint64 extra = 1000; repeated All extras = 1001; }"
    if syntax == "proto2":
        body += (
            "repeated group Block = 300 { optional int64 inside = 1; }\nextensions 1000 to 1999;"
        )
    elif syntax == "2023":
        body += "All block = 300 [features.message_encoding = DELIMITED];\nextensions 1000 to 1999;"
        extension = extension.replace("optional ", "")
    else:
        body, extension = body + "optional int32 explicit = 300;", ""
    files = ("timestamp", "duration", "struct", "field_mask", "any", "wrappers", "empty")
    imports = "".join(f'import "google/protobuf/{name}.proto";\n' for name in files)
    return f"""{"edition" if syntax == "2023" else "syntax"} = "{syntax}"; package every;\n{imports}
        enum Colour {{ RED = 0; GREEN = 1; ULTRA = -5; }}
        message All {{ {body} }} {extension}"""


@cache
def schema_of(text):
    with TemporaryDirectory() as folder:
        Path(folder, "test.proto").write_text(text)
        return load_schema(Sources([f"{folder}/test.proto"]))


def class_in(text, name):
    return GetMessageClass(schema_of(text).find(name))


def game_of(profile, proto=None):
    (game,) = profile_of(profile, proto).services
    return game


def as_profile(profile):
    return Profile.of(profile) if isinstance(profile, ProtobufGame) else profile


def profile_of(profile, proto=None):
    """`proto` is saved beside the profile as game.proto."""
    with TemporaryDirectory() as folder:
        Path(folder, "game.toml").write_text(profile)
        Path(folder, "game.proto").write_text(proto or (ORBIT / "orbit.proto").read_text())
        return load_profile([f"{folder}/game.toml"], Sources(), (), None)
