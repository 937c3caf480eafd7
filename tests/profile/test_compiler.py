import re
import subprocess
import sys

import pytest

from netkit.errors import UsageError
from netkit.profile import compiler
from netkit.profile.compiler import load_schema
from netkit.profile.config import Sources
from netkit.profile.loader import load_profile
from netkit.profile.proto_files import MAX_FILES, with_imports

TREE = {
    "tree/live/envelope.proto": 'import "api/user.proto"; message Envelope { User user = 1; }',
    "tree/api/user.proto": "import public 'id.proto'; message User { Id id = 1; }",
    "tree/id.proto": "message Id { int32 n = 1; }",
}


@pytest.fixture
def save(tmp_path):
    def save(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f'syntax = "proto3";\n{text}')

    return save


def names_in(schema):
    return {message.name for message in schema.messages}


@pytest.mark.parametrize("named", ["tree/live/envelope.proto", "tree/live", "tree", "."])
def test_the_import_root_is_found_from_a_file_or_any_folder(save, tmp_path, named):
    save(TREE)
    assert names_in(load_schema(Sources([str(tmp_path / named)]))) == {"Envelope", "User", "Id"}


def test_a_folder_may_hold_a_tree_that_another_imports(save, tmp_path):
    save({"game/a.proto": 'import "lib/b.proto"; message A { B b = 1; }'})
    save({"vendor/lib/b.proto": "message B {}", ".old/b.proto": "message B {}"})
    assert names_in(load_schema(Sources([str(tmp_path)]))) == {"A", "B"}


def test_an_import_in_a_comment_or_a_string_is_none(save, tmp_path):
    text = '// import "b.proto";\n/* import "b.proto"; */ option go_package = "import \'b.proto\'";'
    save({"a.proto": text + "message A {}", "b.proto": "broken"})
    assert names_in(load_schema(Sources([str(tmp_path / "a.proto")]))) == {"A"}


def test_files_of_one_name_are_both_compiled(save, tmp_path):
    save({"a/x.proto": "message A {}", "b/x.proto": "message B {}"})
    assert names_in(load_schema(Sources(["a/x.proto", "b/x.proto"], base=tmp_path))) == {"A", "B"}


def test_a_folder_whose_files_clash_says_what_to_do(save, tmp_path):
    save({"a/one.proto": "message Id {}", "b/two.proto": "message Id {}"})
    with pytest.raises(UsageError, match=r"two\.proto:2:9: .*already defined.* name only the"):
        load_schema(Sources([str(tmp_path)]))


@pytest.mark.parametrize("proto", ["tree/live/envelope.proto", "tree", "."])
def test_a_profiles_proto_is_looked_for_in_the_proto_path(save, tmp_path, monkeypatch, proto):
    save({f"schemas/{name}": text for name, text in TREE.items()})
    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles/game.toml").write_text(f'schema.proto = "{proto}"')
    monkeypatch.chdir(tmp_path)
    (game,) = load_profile(
        ["profiles/game.toml"], Sources(proto_paths=["schemas"]), (), None
    ).services
    assert "Envelope" in names_in(game.schema)


def test_a_proto_beside_the_profile_comes_first(save, tmp_path):
    save({"game.proto": "message Near {}", "far/game.proto": "message Far {}"})
    assert names_in(load_schema(Sources(["game.proto"], ["far"], base=tmp_path))) == {"Near"}


def test_a_missing_proto_names_where_it_was_looked_for(tmp_path):
    (tmp_path / "far").mkdir()
    expected = f"no such file, looking from {tmp_path} or {tmp_path / 'far'};"
    with pytest.raises(UsageError, match=re.escape(expected)):
        load_schema(Sources(["game.proto"], ["far"], base=tmp_path))


def test_a_folder_with_no_proto_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"no \.proto file in it"):
        load_schema(Sources([str(tmp_path)]))


def test_a_folder_over_the_limit_is_refused(save, tmp_path):
    save({f"{number}.proto": "" for number in range(MAX_FILES + 1)})
    with pytest.raises(UsageError, match="over the limit of 2,000"):
        load_schema(Sources([str(tmp_path)]))


def test_the_same_sources_compile_once_until_one_changes(save, tmp_path):
    save(TREE)
    sources = Sources(["tree/live"], base=tmp_path)
    first = load_schema(sources)
    assert load_schema(sources) is first
    save({"tree/id.proto": "message Id {} message More {}"})
    assert "More" in names_in(load_schema(sources))


def test_the_private_compiler_call_gives_what_grpcio_tools_public_command_does(tmp_path):
    """netkit calls `_protoc_compiler` for its quicker start, so a change there must show here."""
    text = 'syntax = "proto3"; import "google/protobuf/any.proto"; message A { int32 x = 1; }'
    (source := tmp_path / "a.proto").write_text(text)
    options = f"-I{tmp_path}", "--include_imports", f"-o{tmp_path / 'public'}", source
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options], check=True, timeout=60)
    files = with_imports([source], Sources())
    assert compiler._compile(files) == (tmp_path / "public").read_bytes()
