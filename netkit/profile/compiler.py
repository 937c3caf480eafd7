"""Loading a schema from `.proto` files and descriptor sets."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from netkit.errors import UsageError
from netkit.files import read_bytes
from netkit.profile.config import Sources
from netkit.wire.protobuf.schema import Schema

MAX_SCHEMA_SIZE = 64 * 2**20

_COMPILE_TIME_LIMIT = 60


def load_schema(sources: Sources) -> Schema | None:
    sets = [read_bytes(Path(path), MAX_SCHEMA_SIZE) for path in sources.descriptor_sets]
    if sources.protos:
        sets.append(_compile(sources.protos, sources.proto_paths))
    return Schema(sets, ", ".join([*sources.descriptor_sets, *sources.protos])) if sets else None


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
