"""Reading captures compressed with gzip, zstd or lz4, which the first byte identifies."""

from collections.abc import Callable, Iterator
from io import BufferedReader

from netkit.errors import DamagedCaptureError

Read = Callable[[int], bytes]
"""A read returns what has arrived, or b"" at the end. It raises EOFError or DamagedCaptureError."""

_ZSTD_STEP = 128
"""zstandard has no limit on one call's output, and this much input makes at most 4 MiB."""


def decompressing(file: BufferedReader) -> Read:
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
