"""What a test may need from the machine, and where its files are."""

import os
import shutil
import signal
import sys
from ctypes.util import find_library
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CAPTURES = ROOT / "captures"
SHARED = ROOT.parent / "shared"


def need(is_present, what):
    """Skip on a user's machine. In CI nothing may be missing."""
    if not is_present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def need_program(name):
    need(shutil.which(name), name)


def need_library(name):
    need(find_library(name), f"lib{name}")


def linux_only(reason):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"only on Linux: {reason}")


def not_on_windows(reason):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"not on Windows: {reason}")


def skip_on_windows(reason):
    if sys.platform == "win32":
        pytest.skip(f"not on Windows: {reason}")


def signals(*names):
    """Test parameters for the signals of these names."""
    mark = not_on_windows("one process cannot send another a signal")
    return [pytest.param(getattr(signal, name, None), id=name, marks=mark) for name in names]


def outside_files(pattern):
    """Test parameters for reference captures that are kept beside the project, not in it."""
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"no {SHARED / pattern}"))
    return [pytest.param(path, id=path.name) for path in sorted(SHARED.glob(pattern))] or [absent]
