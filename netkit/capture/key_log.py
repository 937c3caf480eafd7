"""The file of --tls-keylog. No error may quote it, since any part of it may be a secret."""

import re
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

from netkit.core.tls_secrets import TlsSecrets
from netkit.errors import CannotRunError, UsageError
from netkit.files import open_to_read

_BEGINNING = rb"(?:#.*\n|\s)*+(?:#.*|[A-Z_0]+(?: [0-9a-f]*){0,2})?"
"""What a program may have written before its first whole entry."""
_CHUNK_SIZE = 2**20
_OVERLAP = 512
"""The end of each chunk is read again with the next, since it may cut a line."""
_LONGEST_PREFACE = 2**20


class KeyLog(TlsSecrets):
    def __init__(self, path: str | None = None) -> None:
        """Read the file, if there is one. An empty one is taken, since it may yet be written."""
        super().__init__()
        self.path, self.is_given = path, path is not None
        self._position, self._tail = 0, b""
        if path is not None:
            self._read_first(path)

    def refresh(self) -> bool:
        has_news = False
        with suppress(OSError):  # the secrets that were read still serve
            if self.path is not None and Path(self.path).is_file():
                with Path(self.path).open("rb") as file:
                    file.seek(self._position - len(self._tail))
                    if file.read(len(self._tail)) != self._tail:  # it has been begun again
                        self._position, self._tail = file.seek(0), b""
                    while self._read_chunk(file):
                        has_news = True
        return has_news

    def _read_first(self, path: str) -> None:
        try:
            with open_to_read(path) as file:
                while self._secrets or self._position <= _LONGEST_PREFACE:
                    if not self._read_chunk(file):
                        break
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            raise UsageError(f"--tls-keylog {path}: no such file") from None
        except OSError as error:
            raise CannotRunError(f"cannot read {path}: {error.strerror}") from None
        if not self._secrets and not re.fullmatch(_BEGINNING, self._tail):
            raise UsageError(
                f"--tls-keylog {path} has no TLS secrets; it takes the file that SSLKEYLOGFILE"
                " names, with lines such as CLIENT_RANDOM or CLIENT_TRAFFIC_SECRET_0, and not a"
                " private key"
            )

    def _read_chunk(self, file: BufferedReader) -> bool:
        if not (chunk := file.read(_CHUNK_SIZE)):
            return False
        text = self._tail + chunk
        self._add(text)
        self._position, self._tail = self._position + len(chunk), text[-_OVERLAP:]
        return True
