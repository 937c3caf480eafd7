"""Opening users' files, and reading the small ones that they write."""

import errno
import os
import re
import sys
from io import BufferedReader, BytesIO, TextIOWrapper
from pathlib import Path

from netkit.errors import CannotRunError, UsageError

MAX_JSON = 2**18

# UTF-16 is let in, so that the error can name it.
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff\x00)?\s*(?:[{\["]|/[/*\x00])')
_PASTE_MISTAKES = (
    (r"^```", "remove the ``` lines around it"),
    (r"^ *\t", "the line is indented with a tab"),
    ("[\xa0\u202f]", "the line has a no-break space"),
    ("[\u2018\u2019\u201c\u201d]", "the line has curly quotes"),
)


def opener(path: str | Path, flags: int, mode: int = 0o666) -> int:
    """For `open`: raises the same errors on every system."""
    try:
        return os.open(path, flags, mode)
    except OSError as error:
        if sys.platform == "win32" and error.errno in (errno.EACCES, errno.EINVAL):
            # EINVAL is for a name that no file can have, such as a wildcard that matched nothing.
            number = errno.ENOENT if error.errno == errno.EINVAL else error.errno
            number = errno.EISDIR if Path(path).is_dir() else number
            raise OSError(number, os.strerror(number), path) from None
        raise


def is_same_file(one: os.stat_result, other: os.stat_result) -> bool:
    """On Windows, every pipe and device has the number 0."""
    return one.st_ino != 0 and os.path.samestat(one, other)


def open_to_read(path: str | Path) -> BufferedReader:
    return open(path, "rb", opener=opener)


def write_bytes(path: Path, data: bytes) -> None:
    try:
        with open(path, "wb", opener=opener) as file:
            file.write(data)
    except OSError as error:
        raise CannotRunError(f"cannot write {path}: {error.strerror}") from None


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with open_to_read(path) as file:
            data = file.read(limit + 1)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        raise UsageError(f"{path}: no such file") from None
    except OSError as error:
        raise CannotRunError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise UsageError(f"{path} is over the limit of {limit:,} bytes")
    return data


def read_text(path: Path, limit: int) -> str:
    return _decoded(read_bytes(path, limit), str(path))


def read_if_json(file: BufferedReader, name: str) -> str | None:
    """The file's text if it starts as JSON or a comment does. Otherwise nothing is consumed."""
    if not _JSON_START.match(file.peek(1)):
        return None
    data = file.read(MAX_JSON + 1)
    if len(data) > MAX_JSON:
        raise UsageError(f"{name} is over the limit of {MAX_JSON:,} bytes for a state")
    return _decoded(data, name)


def paste_hint(text: str, line: int) -> str:
    """Words to add to a parser's complaint, if that line has what pasting often leaves."""
    content = "".join(text.split("\n")[line - 1 : line])
    return next(
        (f"; {words}" for mistake, words in _PASTE_MISTAKES if re.search(mistake, content)), ""
    )


def _decoded(data: bytes, name: str) -> str:
    try:
        return TextIOWrapper(BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text; save it as UTF-8") from None
