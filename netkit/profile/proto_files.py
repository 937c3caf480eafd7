"""Finding the `.proto` files that a user names, and those that they import."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from netkit.errors import UsageError
from netkit.files import read_bytes
from netkit.profile.config import Sources

MAX_SCHEMA_SIZE = 64 * 2**20
MAX_FILES = 2000
"""The most `.proto` files in one folder, with its subfolders."""

# Comments and strings are matched too, so that an import inside one is passed over.
_IMPORT = re.compile(
    rb"""//.*|/\*(?s:.*?)(?:\*/|\Z)|\bimport\s*(?:\w+\s*)?["']([^"'\n]+)["']"""
    rb"""|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?"""
)
_BUILT_IN = "google/protobuf/*"


class ProtoFile(NamedTuple):
    name: str
    """The name that protoc knows it by, which must be the one that it is imported by."""
    path: Path
    text: bytes


def locate(written: str, sources: Sources) -> Path:
    """A file, or a folder of `.proto` files: at the base, or else in an import folder."""
    places = list(dict.fromkeys([Path(sources.base), *_import_folders(sources)]))
    paths = [place / written for place in places]
    for path in paths:
        if any(_files_in(path)) if path.is_dir() else path.exists():
            return path
    lack = "no .proto file in it" if any(path.is_dir() for path in paths) else "no such file"
    if Path(written).is_absolute() or places == [Path()]:
        raise UsageError(f"{written}: {lack}")
    looked = " or ".join(str(_absolute(place)) for place in places)
    raise UsageError(f"{written}: {lack}, looking from {looked}; give its folder with --proto-path")


def files_read(sources: Sources) -> list[Path]:
    """The files that the sources name, themselves or by their folder, and those they import."""
    protos = with_imports([locate(written, sources) for written in sources.protos], sources)
    compiled = [locate(written, sources) for written in sources.descriptor_sets]
    return [*compiled, *(file.path for file in protos)]


def with_imports(named: Sequence[Path], sources: Sources) -> tuple[ProtoFile, ...]:
    """The named files and folders, and all that they import. What is missing is left to protoc."""
    root_of = {
        file: path if path.is_dir() else path.parent
        for path in map(_absolute, named)
        for file in _listed(path)
    }
    roots = list(dict.fromkeys([*map(_absolute, _import_folders(sources)), *root_of.values()]))
    texts = {file: _read(file) for file in root_of}
    paths: dict[str, Path] = {}
    pending = list(root_of)
    while pending:
        importer = pending.pop()
        for name in _imports(texts[importer]):
            if name not in paths and (path := _imported(name, importer, roots, list(root_of))):
                paths[name] = path
                if path not in texts:
                    texts[path] = _read(path)
                    pending.append(path)
    imported = set(paths.values())
    for file, root in root_of.items():
        if file not in imported:
            name = file.relative_to(root).as_posix()
            paths[file.relative_to(file.anchor).as_posix() if name in paths else name] = file
    return tuple(ProtoFile(name, path, texts[path]) for name, path in paths.items())


def _imported(name: str, importer: Path, roots: list[Path], named: list[Path]) -> Path | None:
    """An import is written from the root of its tree, which is most often above the importer."""
    for folder in (*roots, *importer.parents, Path.cwd()):
        if (path := _absolute(folder / name)) != importer and os.path.isfile(path):  # noqa: PTH113
            return path
    return next((file for file in named if file.as_posix().endswith(f"/{name}")), None)


def _imports(text: bytes) -> list[str]:
    return [os.fsdecode(name) for name in _IMPORT.findall(text) if name]


def _import_folders(sources: Sources) -> list[Path]:
    folders = [Path(sources.base, folder) for folder in sources.proto_paths]
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"{folder}: no such directory")
    return folders


def _listed(path: Path) -> list[Path]:
    files = list(islice(_files_in(path), MAX_FILES + 1)) if path.is_dir() else [path]
    if len(files) > MAX_FILES:
        raise UsageError(f"{path} is over the limit of {MAX_FILES:,} .proto files")
    return files


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.suffix == ".proto" and not file.match(_BUILT_IN))


def _read(path: Path) -> bytes:
    if b"\0" in (text := read_bytes(path, MAX_SCHEMA_SIZE)):
        raise UsageError(f"{path} is not UTF-8 text; if it is compiled, use --descriptor-set")
    return text


def _absolute(path: Path) -> Path:
    """An absolute path with no `..`, which protoc refuses. It keeps links, which imports use."""
    return Path(os.path.normpath(path.absolute()))
