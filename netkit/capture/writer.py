"""Writes pcapng, a whole batch at a time, so the file is readable whenever the writing stops."""

import os
import stat
import struct
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from netkit.capture.link import ETHERNET
from netkit.capture.pcapng import BYTE_ORDER_MARK, OPTION_TIME_RESOLUTION, Block
from netkit.errors import CannotRunError, UsageError
from netkit.files import opener
from netkit.message import Frame, counted

_OPTION_COMMENT = 1
_END_OF_OPTIONS = bytes(4)
_NANOSECONDS = struct.pack("<HHB3x", OPTION_TIME_RESOLUTION, 1, 9) + _END_OF_OPTIONS
_SNAP_LENGTH = 262_144
_OWNER_ONLY = 0o600
_WINDOWS_DEVICES = "\\\\.\\"


class CaptureWriter(AbstractContextManager["CaptureWriter"]):
    """A pcapng file. Nothing is buffered, so a kill loses nothing that `write` was given."""

    def __init__(self, path: str, *, overwrite: bool) -> None:
        self._path = path
        self._interfaces: dict[int, int] = {}  # by link type
        self._size = 0
        self.frame_count = 0
        try:
            self._file = open(path, "wb" if overwrite else "xb", 0, opener=_open_private)  # noqa: SIM115
        except FileExistsError:
            raise UsageError(f"{path} exists; choose another name, or add --force") from None
        except OSError as error:
            raise self._failure(error) from None
        self._append(_block(Block.SECTION, struct.pack("<IHHq", BYTE_ORDER_MARK, 1, 0, -1)))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            with self._file:
                if not self._interfaces and not isinstance(error, CannotRunError):
                    self.interface_for(ETHERNET)  # libpcap refuses a file with none
        except OSError as late:  # a network file system may tell only on closing
            raise self._failure(late) from None

    def write(self, frames: Iterable[Frame], comments: Mapping[int, str] | None = None) -> None:
        """Append the frames. `comments` are by frame number, and Wireshark shows them."""
        comments = comments or {}
        blocks = [
            _packet_block(frame, self.interface_for(frame.link_type), comments.get(frame.number))
            for frame in frames
        ]
        self._append(b"".join(blocks))
        self.frame_count += len(blocks)

    def interface_for(self, link_type: int) -> int:
        """The number of the link type's interface, which is added to the file on first use."""
        if link_type not in self._interfaces:
            description = struct.pack("<HxxI", link_type, _SNAP_LENGTH) + _NANOSECONDS
            self._append(_block(Block.INTERFACE, description))
            self._interfaces[link_type] = len(self._interfaces)
        return self._interfaces[link_type]

    def _append(self, blocks: bytes) -> None:
        """Write all the blocks or none, since half a block makes readers call the file damaged."""
        unwritten = blocks
        try:
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            with suppress(OSError):  # a pipe cannot take anything back
                self._file.truncate(self._file.seek(self._size))
            raise self._failure(error) from None
        self._size += len(blocks)

    def _failure(self, error: OSError) -> CannotRunError:
        kept = f", after {counted(self.frame_count, 'frame')}" if self.frame_count else ""
        return CannotRunError(f"cannot write {self._path}: {error.strerror}{kept}")


def _open_private(path: str, flags: int) -> int:
    """A capture holds passwords. A file that cannot be made private is left as it was."""
    with suppress(FileNotFoundError):
        if flags & os.O_TRUNC and stat.S_ISREG(Path(path).stat().st_mode):
            Path(path).chmod(_OWNER_ONLY)
            if sys.platform == "win32":  # which sets permissions only on a new file
                Path(path).resolve().unlink()
    if sys.platform == "win32" and not path.startswith(_WINDOWS_DEVICES):
        from netkit.net.system.windows import create_private

        if create_private(path):
            flags &= ~os.O_EXCL
    return opener(path, flags, _OWNER_ONLY)


def _packet_block(frame: Frame, interface: int, comment: str | None) -> bytes:
    if frame.time_ns is None and interface == 0 and len(frame.data) == frame.wire_length:
        return _block(Block.SIMPLE_PACKET, struct.pack("<I", frame.wire_length) + frame.data)
    high, low = divmod((frame.time_ns or 0) % 2**64, 2**32)
    header = struct.pack("<IIIII", interface, high, low, len(frame.data), frame.wire_length)
    body = header + frame.data
    if comment:
        text = comment.encode()
        option = struct.pack("<HH", _OPTION_COMMENT, len(text)) + text
        body = _padded(body) + _padded(option) + _END_OF_OPTIONS
    return _block(Block.ENHANCED_PACKET, body)


def _block(kind: Block, body: bytes) -> bytes:
    body = _padded(body)
    size = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", kind) + size + body + size


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)
