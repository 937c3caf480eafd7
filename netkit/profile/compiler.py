"""Loading a schema from `.proto` files and descriptor sets."""

import os
import re
import subprocess
import sys
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from netkit.errors import UsageError
from netkit.files import read_bytes
from netkit.profile.config import Sources
from netkit.profile.proto_files import MAX_SCHEMA_SIZE, ProtoFile, locate, with_imports
from netkit.wire.protobuf.schema import Schema

_COMPILE_TIME_LIMIT = 60
# What `python -m grpc_tools.protoc` does. That public module's imports would add 30 ms to a start.
_PROTOC = """
import os, sys
from grpc_tools import __path__, _protoc_compiler
arguments = "protoc", sys.argv[1], "-I" + os.path.join(__path__[0], "_proto")
sys.exit(_protoc_compiler.run_main(list(map(os.fsencode, arguments))))
"""


class CompileError(UsageError):
    """What protoc found wrong."""


def load_schema(sources: Sources) -> Schema | None:
    compiled = [locate(written, sources) for written in sources.descriptor_sets]
    named = [locate(written, sources) for written in sources.protos]
    if not compiled and not named:
        return None
    sets = tuple(read_bytes(path, MAX_SCHEMA_SIZE) for path in compiled)
    try:
        return _schema(sets, with_imports(named, sources), ", ".join(map(str, compiled + named)))
    except CompileError as error:
        if not (folders := [str(path) for path in named if path.is_dir()]):
            raise
        raise UsageError(
            f"{error} All the files under {' and '.join(folders)} are compiled as one schema. If"
            " they do not belong together, name only the files or the subfolder that you need;"
            " in a profile, each [[service]] can have its own."
        ) from None


@lru_cache(maxsize=16)
def _schema(sets: tuple[bytes, ...], files: tuple[ProtoFile, ...], origin: str) -> Schema:
    """Cached by the files' contents, so that services with the same sources share a schema."""
    return Schema([*sets, _compile(files)] if files else sets, origin)


def _compile(files: tuple[ProtoFile, ...]) -> bytes:
    """Compile with grpcio-tools' protoc, in a process of its own to catch what it prints."""
    with TemporaryDirectory() as scratch:
        output, arguments = Path(scratch, "schema"), Path(scratch, "arguments")
        lines = [f"--proto_path={file.name}={file.path}" for file in files]
        lines += ["--include_imports", f"-o{output}", *(str(file.path) for file in files)]
        arguments.write_bytes(os.fsencode("\n".join(lines)))
        try:
            done = subprocess.run(
                [sys.executable, "-P", "-c", _PROTOC, f"@{arguments}"],
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_COMPILE_TIME_LIMIT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise UsageError(f"the schema took over {_COMPILE_TIME_LIMIT} s to compile") from None
        if done.returncode:
            raise CompileError(_first_error(done.stderr))
        return output.read_bytes()


def _first_error(report: str) -> str:
    report = report.replace(f"{Path.cwd()}{os.sep}", "")
    errors = [line for line in report.splitlines() if re.search(r":\d+:\d+: (?!warning)", line)]
    if not errors:
        return f"the schema does not compile: {report.strip().rpartition(os.linesep)[2]}"
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    hint = " Give its folder with --proto-path." if "was not found" in errors[0] else ""
    return errors[0] + hint + more
