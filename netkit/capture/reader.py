"""Frames from a file or a pipe, whose format is told by its content."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from io import BufferedReader
from typing import cast

from netkit.capture import pcap, pcapng
from netkit.capture.key_log import KeyLog
from netkit.errors import CannotRunError, DamagedCaptureError, UsageError
from netkit.files import open_to_read
from netkit.message import Frame

STDIN = "-"

_CHUNK_SIZE = 2**14
"""A smaller batch has more overhead, and a larger one does not stay in the CPU's cache."""
_MAGIC_SIZE = 4
_ZSTD_STEP = 128
"""zstandard has no limit on one call's output, and this much input makes at most 4 MiB."""

Read = Callable[[int], bytes]
"""A read returns what has arrived, or b"" at the end. It raises EOFError or DamagedCaptureError."""


def open_capture(path: str) -> AbstractContextManager[BufferedReader]:
    if path == STDIN:
        if sys.stdin.isatty():
            raise UsageError("'-' reads a capture from a pipe: tcpdump -U -w - | netkit decode -")
        return nullcontext(cast(BufferedReader, sys.stdin.buffer))
    try:
        return open_to_read(path)
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"{path}: no such file") from None
    except IsADirectoryError:
        raise UsageError(f"{path} is a directory; name the capture files in it") from None
    except OSError as error:
        raise CannotRunError(f"cannot read {path}: {error.strerror}") from None


def read_frames(
    file: BufferedReader, name: str, keys: KeyLog | None = None
) -> Iterator[list[Frame]]:
    """Yield frames as soon as they are whole. Damage is raised after the frames before it.

    Any TLS secrets in the capture go to `keys`.
    """
    name = "standard input" if name == STDIN else name
    read, unparsed = _decompressing(file), b""
    try:
        while len(unparsed) < _MAGIC_SIZE and (chunk := read(_CHUNK_SIZE)):
            unparsed += chunk
    except EOFError:
        raise UsageError(f"{name} is not a pcap or pcapng capture, or is cut short") from None
    except DamagedCaptureError:
        raise UsageError(f"{name} is not a pcap or pcapng capture, plain or compressed") from None
    parser = _parser_for(unparsed[:_MAGIC_SIZE], name, keys)

    frames: list[Frame] = []
    try:
        while chunk:
            unparsed = unparsed[parser.parse(unparsed, frames) :]
            yield frames
            frames = []
            unparsed += (chunk := read(max(_CHUNK_SIZE, len(unparsed))))
        if unparsed:
            raise EOFError
    except EOFError:
        raise DamagedCaptureError(
            f"{name} is cut short {_after(parser.frame_count)}; was it still being written?"
        ) from None
    except DamagedCaptureError as error:
        yield frames
        raise DamagedCaptureError(
            f"{name} is damaged {_after(parser.frame_count)}: {error}"
        ) from None


def _parser_for(
    magic: bytes, name: str, keys: KeyLog | None
) -> pcap.PcapParser | pcapng.PcapngParser:
    if magic == pcapng.MAGIC:
        return pcapng.PcapngParser(None if keys is None else keys.embed)
    if magic in pcap.VARIANTS:
        return pcap.PcapParser(magic)
    if not magic:
        raise UsageError(f"{name} is empty; a capture has a header even with no packets")
    raise UsageError(
        f"{name} is not a pcap or pcapng capture (it begins {magic.hex(' ')});"
        " save it as one from Wireshark, or with tcpdump -w"
    )


def _after(frame_count: int) -> str:
    return f"after frame {frame_count}" if frame_count else "before its first frame"


def _decompressing(file: BufferedReader) -> Read:
    """The first byte identifies gzip, lz4 and zstd."""
    match file.peek(1)[:1]:
        case b"\x1f":
            import gzip
            import zlib

            return _reporting(gzip.GzipFile(fileobj=file).read1, gzip.BadGzipFile, zlib.error)
        case b"\x04":
            import lz4.frame

            return _reporting(lz4.frame.LZ4FrameFile(file).read1, RuntimeError)
        case b"\x28" | b"\x50":  # pzstd begins with a skippable frame
            from zstandard import ZstdError

            pieces = filter(None, _zstd_pieces(file))
            return _reporting(lambda _: next(pieces, b""), ZstdError)
    return file.read1


def _reporting(read: Read, *damage: type[Exception]) -> Read:
    def checked(size: int) -> bytes:
        try:
            return read(size)
        except damage as error:
            raise DamagedCaptureError(str(error)) from None

    return checked


def _zstd_pieces(file: BufferedReader) -> Iterator[bytes]:
    """zstandard's own stream reader takes a file that is cut short for a whole one."""
    from zstandard import ZstdDecompressor

    decompressor, unused = ZstdDecompressor(), b""
    while unused or file.peek(1):
        frame = decompressor.decompressobj()
        while not frame.eof:
            data, unused = unused or file.read1(_ZSTD_STEP), b""
            if not data:
                raise EOFError
            yield frame.decompress(data)
        unused = frame.unused_data
