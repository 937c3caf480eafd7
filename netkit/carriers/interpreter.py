"""What finds one game's messages among its carriers'."""

from abc import ABC, abstractmethod
from math import inf

from netkit.carriers.messages import CarrierMessage
from netkit.core.cache import LruCache
from netkit.message import Endpoint

MAX_SERVERS = 8192


class Interpreter(ABC):
    def __init__(self) -> None:
        self.server_ports: set[int] = set()
        self._servers: LruCache[Endpoint, bool] = LruCache(MAX_SERVERS, inf)

    @property
    def forgotten_servers(self) -> int:
        return self._servers.evicted_open

    @abstractmethod
    def read(self, message: CarrierMessage) -> CarrierMessage | None: ...

    def is_unsure(self, request: CarrierMessage) -> bool:
        """Whether only the answer to this HTTP request will show if it is the game's."""
        return False

    def _knows(self, message: CarrierMessage, *, is_proof: object = False) -> bool:
        """Whether the server is one of this game's, as this or an earlier message has proved."""
        server = message.connection.server
        if is_proof or self._servers.get(server, 0):
            self._servers.put(server, True, 0)  # so that one in use is the last to be forgotten
            return True
        return server.port in self.server_ports
