"""Temporary files for what does not fit in memory."""

from collections import deque
from contextlib import AbstractContextManager
from os import SEEK_END
from tempfile import TemporaryFile, gettempdir
from typing import IO, NamedTuple

import lz4.block

from netkit.errors import CannotRunError

_FILE_SIZE = 2**26


class StoredBlock(NamedTuple):
    file: IO[bytes]
    offset: int
    size: int

    def read(self) -> bytes:
        self.file.seek(self.offset)
        data: bytes = lz4.block.decompress(self.file.read(self.size))
        return data


class ScratchFiles(AbstractContextManager["ScratchFiles"]):
    """Blocks in the order of their writing, in several files so that the oldest can go.

    Only their owner can read the files, and the system removes them however the process ends.
    """

    def __init__(self) -> None:
        self._files: deque[IO[bytes]] = deque()

    def __exit__(self, *_: object) -> None:
        for file in self._files:
            file.close()

    def write(self, data: bytes) -> StoredBlock:
        try:
            if not self._files or self._files[-1].seek(0, SEEK_END) > _FILE_SIZE:
                self._files.append(TemporaryFile())  # noqa: SIM115
            file = self._files[-1]
            block = StoredBlock(file, file.tell(), file.write(lz4.block.compress(data)))
            file.flush()
        except OSError as error:
            raise CannotRunError(
                f"cannot keep the history in {gettempdir()}: {error.strerror};"
                " name another folder in TMPDIR"
            ) from None
        return block

    def release_before(self, oldest: StoredBlock) -> None:
        while self._files[0] is not oldest.file:
            self._files.popleft().close()
