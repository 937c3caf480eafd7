"""Loading what describes a user's game: schemas and profiles."""

import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from netkit.errors import UsageError
from netkit.files import paste_hint, read_bytes, read_text
from netkit.profile import ProtobufGame
from netkit.profile.config import Profile, Sources, parse_profile
from netkit.profile.layout import Layout, parse_layout
from netkit.wire.protobuf.schema import Schema

MAX_PROFILE_SIZE = 2**16
MAX_SCHEMA_SIZE = 64 * 2**20

_MAX_DOTS = 1000
"""tomllib takes memory by the square of a dotted key's length."""

_COMPILE_TIME_LIMIT = 60


def load_game(
    profile_path: str | None, sources: Sources, types: Sequence[str], framing: str | None
) -> ProtobufGame:
    """Load a game. What the command line gives takes the place of what the profile does."""
    profile = Profile() if profile_path is None else read_profile(Path(profile_path))
    if not (sources.protos or sources.descriptor_sets):
        sources = replace(
            profile.sources, proto_paths=[*sources.proto_paths, *profile.sources.proto_paths]
        )
    if types:
        profile = replace(profile, client_types=types, server_types=types)
    if framing is not None:
        profile = replace(profile, layout=_parse_framing(framing))
    schema = load_schema(sources)
    try:
        return ProtobufGame(profile, schema)
    except UsageError as error:
        raise UsageError(f"{profile_path}: {error}" if profile_path else str(error)) from None


def load_schema(sources: Sources) -> Schema | None:
    sets = [read_bytes(Path(path), MAX_SCHEMA_SIZE) for path in sources.descriptor_sets]
    if sources.protos:
        sets.append(_compile(sources.protos, sources.proto_paths))
    return Schema(sets, ", ".join([*sources.descriptor_sets, *sources.protos])) if sets else None


def read_profile(path: Path) -> Profile:
    text = read_text(path, MAX_PROFILE_SIZE)
    if any(line.count(".") > _MAX_DOTS for line in text.split("\n")):
        raise UsageError(f"{path}: a line is over the limit of {_MAX_DOTS:,} dots")
    try:
        profile = parse_profile(tomllib.loads(text), default_name=path.stem)
    except (ValueError, UsageError, RecursionError) as error:
        # tomllib gives the line only in its text, before Python 3.14.
        line = re.search(r"\(at line (\d+),", str(error))
        raise UsageError(
            f"{path}: {error}{paste_hint(text, int(line[1])) if line else ''}"
        ) from None
    groups = vars(profile.sources).values()
    return replace(
        profile, sources=Sources(*([str(path.parent / p) for p in paths] for paths in groups))
    )


def _parse_framing(text: str) -> Layout:
    try:
        parts = text if text.lstrip().startswith("[") else f"[{text}]"
        return parse_layout(tomllib.loads(f"message = {parts}"))
    except (ValueError, RecursionError):
        example = """'{skip = 4}, {length = "u32be"}'"""
        raise UsageError(
            f"bad --framing: write its parts as in a profile, such as {example}"
        ) from None
    except UsageError as error:
        raise UsageError(f"bad --framing: {error}") from None


def _compile(protos: Sequence[str], proto_paths: Sequence[str]) -> bytes:
    """Compile with grpcio-tools' protoc, in a process of its own to catch what it prints."""
    for path in map(Path, protos):
        if b"\0" in read_bytes(path, MAX_SCHEMA_SIZE):
            raise UsageError(f"{path} is not UTF-8 text; if it is compiled, use --descriptor-set")
    for folder in proto_paths:
        if not Path(folder).is_dir():
            raise UsageError(f"{folder}: no such directory")
    files = [Path(path).absolute() for path in protos]
    folders = [*(Path(p).absolute() for p in proto_paths), *(f.parent for f in files), Path.cwd()]
    with TemporaryDirectory() as scratch:
        output = Path(scratch, "schema")
        includes = [f"--proto_path={os.path.normpath(folder)}" for folder in dict.fromkeys(folders)]
        arguments = [*includes, "--include_imports", f"-o{output}", *map(os.path.normpath, files)]
        try:
            done = subprocess.run(
                [sys.executable, "-P", "-m", "grpc_tools.protoc", *arguments],
                capture_output=True,
                errors="replace",
                timeout=_COMPILE_TIME_LIMIT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise UsageError(f"the schema took over {_COMPILE_TIME_LIMIT} s to compile") from None
        if done.returncode:
            raise UsageError(_first_error(done.stderr))
        return output.read_bytes()


def _first_error(report: str) -> str:
    report = report.replace(f"{Path.cwd()}{os.sep}", "")
    errors = [line for line in report.splitlines() if re.search(r":\d+:\d+: (?!warning)", line)]
    if not errors:
        return f"the schema does not compile: {report.strip().rpartition(os.linesep)[2]}"
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    hint = " Give its folder with --proto-path." if "was not found" in errors[0] else ""
    return errors[0] + hint + more
