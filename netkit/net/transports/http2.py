"""A client's HTTP/2 connection, through h2."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes

from netkit.errors import NegativeAnswerError, UsageError
from netkit.net.failures import CLOSED
from netkit.wire.http2_frames import SETTINGS, error_name

_WINDOW = 2**24
_TLS_RECORDS = (b"\x15\x03", b"\x16\x03")


@dataclass(eq=False)
class ClientStream:
    """What has come of a response. Its body is left to the decoder behind the tap."""

    id: int
    headers: dict[str, str] = field(default_factory=dict)
    """With the trailers."""
    has_ended: bool = False
    reset: str | None = None

    @property
    def is_over(self) -> bool:
        return self.has_ended or self.reset is not None


class _DrainingConnection(H2Connection):
    """A connection that reads on after a GOAWAY, where h2 would drop the unfinished streams."""

    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[events.Event]]:
        event = events.ConnectionTerminated()
        event.error_code, event.last_stream_id = frame.error_code, frame.last_stream_id
        return [], [event]


class ClientConnection(asyncio.Protocol):
    def __init__(self) -> None:
        self._h2 = _DrainingConnection(H2Configuration(validate_inbound_headers=False))
        self._streams: dict[int, ClientStream] = {}
        self._changed = asyncio.Event()
        self._start = b""
        self._is_ready = self._is_paused = False
        self._goaway: str | None = None
        self._fault: str | None = None

    @property
    def takes_streams(self) -> bool:
        return self._fault is None and self._goaway is None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._h2.initiate_connection()
        wishes = {SettingCodes.ENABLE_PUSH: 0, SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW}
        self._h2.update_settings(dict(wishes.items()))
        self._h2.increment_flow_control_window(_WINDOW)
        self._flush()

    def data_received(self, data: bytes) -> None:
        self._start += data[: 4 - len(self._start)]
        if len(self._start) == 4 and self._start[3] != SETTINGS:
            self._fail(_not_http2(self._start))
            return
        try:
            for event in self._h2.receive_data(data):
                self._handle(event)
        except ProtocolError:
            self._fail("the server broke the rules of HTTP/2")
        self._flush()
        self._notify()

    def connection_lost(self, exc: Exception | None) -> None:
        if not self._start:
            self._fail(f"{CLOSED} unanswered; if it wants TLS, add an s to the scheme")
        self._fail(CLOSED if self._goaway in (None, "NO_ERROR") else f"{CLOSED} ({self._goaway})")

    def pause_writing(self) -> None:
        self._is_paused = True

    def resume_writing(self) -> None:
        self._is_paused = False
        self._notify()

    async def ready(self) -> None:
        await self._until(lambda: self._is_ready)

    async def open_stream(self, headers: Sequence[tuple[str, str]]) -> ClientStream:
        h2 = self._h2
        await self._until(
            lambda: h2.open_outbound_streams < h2.remote_settings.max_concurrent_streams
        )
        stream = ClientStream(h2.get_next_available_stream_id())
        try:
            h2.send_headers(stream.id, headers)
        except ProtocolError as error:
            raise UsageError("HTTP/2 does not allow one of those headers") from error
        self._streams[stream.id] = stream
        self._flush()
        return stream

    async def send(self, stream: ClientStream, data: bytes, *, ends: bool) -> None:
        """Send as the windows allow, unless the response ends first."""
        h2, position = self._h2, 0

        def room() -> int:
            window = 0 if self._is_paused else h2.local_flow_control_window(stream.id)
            return min(window, h2.max_outbound_frame_size)

        while data or ends:
            await self._until(lambda: not data or room() > 0, stream)
            if stream.is_over:
                return
            piece = data[position : position + room()] if data else b""
            position += len(piece)
            is_last = position == len(data)
            h2.send_data(stream.id, piece, end_stream=ends and is_last)
            self._flush()
            if is_last:
                return

    async def end_of(self, stream: ClientStream) -> None:
        await self._until(lambda: False, stream)

    def cancel(self, stream: ClientStream) -> None:
        stream.reset = stream.reset or "CANCEL"
        self._close_stream(stream.id)
        self._flush()
        self._notify()

    def close(self) -> None:
        if self._fault is None:
            self._h2.close_connection()
            self._flush()
        self._fault = self._fault or CLOSED
        self._transport.close()

    async def _until(self, is_met: Callable[[], bool], stream: ClientStream | None = None) -> None:
        """Wait for a condition or the end of a stream, and raise if the connection fails first."""
        while stream is None or not stream.is_over:
            if self._fault is not None:
                raise NegativeAnswerError(self._fault)
            if is_met():
                return
            await self._changed.wait()

    def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.RemoteSettingsChanged):
            self._is_ready = True
        elif isinstance(event, events.DataReceived):
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, events.ConnectionTerminated):
            self._goaway = error_name(event.error_code or 0)
            for each in [s for s in self._streams.values() if s.id > (event.last_stream_id or 0)]:
                each.reset = "REFUSED_STREAM"
                self._close_stream(each.id)
        elif (stream := self._streams.get(getattr(event, "stream_id", 0))) is None:
            return
        elif isinstance(event, events.ResponseReceived | events.TrailersReceived):
            stream.headers |= {_text(name): _text(value) for name, value in event.headers}
        elif isinstance(event, events.StreamEnded):
            stream.has_ended = True
            self._close_stream(stream.id)
        elif isinstance(event, events.StreamReset):
            stream.reset = error_name(event.error_code)
            self._close_stream(stream.id)

    def _close_stream(self, stream_id: int) -> None:
        if self._streams.pop(stream_id, None) and self._fault is None:
            with suppress(ProtocolError):  # both ends have ended it already
                self._h2.reset_stream(stream_id, ErrorCodes.CANCEL)

    def _fail(self, fault: str) -> None:
        self._fault = self._fault or fault
        self._transport.close()
        self._notify()

    def _flush(self) -> None:
        self._transport.write(self._h2.data_to_send())

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


def _not_http2(start: bytes) -> str:
    if start.startswith(_TLS_RECORDS):
        return "the server wants TLS; add an s to the scheme"
    return (
        "the server speaks HTTP/1, not HTTP/2" if start == b"HTTP" else "the answer is not HTTP/2"
    )


def _text(value: bytes | str) -> str:
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")
