"""A layer between a library and its connection, which shows netkit the bytes that pass.

Live traffic is then decoded, judged and saved by the code that reads captures. The tap is above
any TLS, so it sees plain text.
"""

import asyncio
from collections.abc import Callable
from typing import Any, cast

from netkit.message import NOWHERE, Endpoint, Packet, Stream
from netkit.net.addresses import endpoint_of
from netkit.net.clock import clock
from netkit.net.transports import Traffic

_BACKOFF = 0.01


class Tap(asyncio.Protocol, asyncio.Transport):
    """The socket's protocol, and the library's transport.

    `show` gets each packet. It returns False while its reader is behind, which slows the peer.
    """

    def __init__(
        self, library: asyncio.Protocol, show: Callable[[Traffic], bool], *, is_client: bool = True
    ) -> None:
        super().__init__()
        self._library, self._show = library, show
        self._outbound, self._inbound = Stream(is_client), Stream(not is_client)
        self._open_streams: set[Stream] = set()
        self._local = self._peer = NOWHERE
        self._pauses: set[str] = set()
        self.has_received = False
        self.on_error: Callable[[Exception], None] = lambda _: None

    @property
    def is_open(self) -> bool:
        return bool(self._open_streams)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._local, self._peer = (self._endpoint(name) for name in ("sockname", "peername"))
        self._open_streams = {self._outbound, self._inbound}
        self._library.connection_made(self)

    def data_received(self, data: bytes) -> None:
        self.has_received = True
        if not self._record(self._inbound, data):
            self._pause("reader")
            asyncio.get_running_loop().call_later(_BACKOFF, self._resume, "reader")
        self._library.data_received(data)

    def eof_received(self) -> bool | None:
        self._end(self._inbound)
        return self._library.eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        if exc is not None:
            self.on_error(exc)
        self._inbound.is_cut = exc is None and self._inbound in self._open_streams  # we hung up
        for stream in (self._inbound, self._outbound) if exc else (self._outbound, self._inbound):
            self._end(stream)
        self._library.connection_lost(exc)

    def pause_writing(self) -> None:
        self._library.pause_writing()

    def resume_writing(self) -> None:
        self._library.resume_writing()

    def write(self, data: Any) -> None:
        if data and not self.is_closing():
            self._record(self._outbound, bytes(data))
            self._socket.write(data)

    def close(self) -> None:
        self._socket.close()

    def abort(self) -> None:
        if self.is_open:
            self._socket.abort()

    def is_closing(self) -> bool:
        return not self.is_open or self._socket.is_closing()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._socket.get_extra_info(name, default)

    def pause_reading(self) -> None:
        self._pause("library")

    def resume_reading(self) -> None:
        self._resume("library")

    def _pause(self, reason: str) -> None:
        self._pauses.add(reason)
        if not self.is_closing():
            self._socket.pause_reading()

    def _resume(self, reason: str) -> None:
        self._pauses.discard(reason)
        if not self._pauses and not self.is_closing():
            self._socket.resume_reading()

    def _endpoint(self, name: str) -> Endpoint:
        # A connection that was reset at once has no peer any more.
        return endpoint_of(self._socket.get_extra_info(name) or ("0.0.0.0", 0))

    def _record(self, stream: Stream, data: bytes) -> bool:
        ends = (self._local, self._peer) if stream is self._outbound else (self._peer, self._local)
        packet = Packet(None, clock(), *ends, data, stream=stream, ends_stream=not data)
        return self._show(Traffic(packet, outgoing=stream is self._outbound))

    def _end(self, stream: Stream) -> None:
        if stream in self._open_streams:
            self._open_streams.remove(stream)
            self._record(stream, b"")
