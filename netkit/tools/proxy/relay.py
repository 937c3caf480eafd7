"""What the UDP and TCP relays have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from netkit.message import Endpoint
from netkit.net.poller import Readable

MAX_CLIENTS = 200
"""With two sockets each, still within the 512 that `select` takes on Windows."""


class Relay(ABC):
    local: Endpoint

    @abstractmethod
    def readers(self) -> Sequence[Readable]: ...

    def writers(self) -> Sequence[Readable]:
        """Those that it is waiting to write to."""
        return ()

    @abstractmethod
    def handle(self, ready: Sequence[Readable]) -> float:
        """Take what has come, send what is due, and return when more will be."""

    @abstractmethod
    def close(self) -> None: ...
