"""Asking the system's own programs."""

import os
import shutil
import subprocess
import sys

_TIMEOUT = 2.0
_SYSTEM_FOLDERS = ["/usr/local/sbin", "/usr/sbin", "/sbin", "/opt/homebrew/sbin"]
if sys.platform == "win32":
    _SYSTEM_FOLDERS = [os.path.expandvars(r"%ProgramFiles%\mosquitto")]


def find_program(name: str) -> str | None:
    """The path of a program, which may be in a folder that a user's PATH lacks."""
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *_SYSTEM_FOLDERS]))


def output_of(program: str, *arguments: str) -> str | None:
    """Return a program's output, or None if it is absent, fails or hangs."""
    path = find_program(program)
    if path is None:
        return None
    try:
        return subprocess.run(
            [path, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
