"""What is shown of an HTTP/2 connection."""

from collections.abc import Sequence

from netkit.carriers.http.decoder import HttpMessage
from netkit.carriers.http2.streams import Http2Stream
from netkit.carriers.messages import CarrierMessage
from netkit.message import Endpoint, Fields, Packet, counted
from netkit.wire.grpc import GrpcUnit
from netkit.wire.http_head import HttpUnit

_SHOWN_BYTES = 48


class Http2Message(HttpMessage):
    """A request or a response. One of gRPC's has no body: its messages follow, each as `data`."""

    protocol = "http2"
    is_head_only = False
    ends_stream = True

    def __init__(
        self, packet: Packet, stream: Http2Stream, kind: str, unit: HttpUnit, size: int
    ) -> None:
        self.stream = stream
        super().__init__(packet, stream.link.connection, unit, size)
        self.type = kind

    @property
    def client(self) -> Endpoint:
        return self.connection.client

    @property
    def can_be_held(self) -> bool:  # type: ignore[override]
        return False

    def inner(self) -> Sequence[Packet]:
        return () if self.is_head_only else super().inner()

    def exchange_key(self) -> tuple[int, bool] | None:
        if self.type == "request":
            return (self.stream.number, True) if self.from_client else None
        is_interim = self.unit.status is not None and not self.unit.is_final_response
        return None if is_interim else (self.stream.number, False)

    def details(self) -> Fields:
        return super().details() | {"stream": self.stream.id}

    def describe(self) -> str:
        unit, body = self.unit, self.content["body"]
        line = f"{unit.method or '?'} {self.excerpt(unit.path or '?')}"
        if self.type == "response":
            line = f"{unit.status or '?'} to {line}"
        elif not self.from_client:
            line = f"push {line}"
        line = f"{line} (stream {self.stream.id})"
        if body is None or (self.media_type == "text/html" and "<" in body):
            return f"{line}: {counted(len(unit.body), 'byte')} {self.media_type}".rstrip()
        return f"{line}: {self.excerpt(body)}" if body else line


class Http2Event(CarrierMessage):
    """Trailers that follow `data`, the reset of a stream, or a GOAWAY, which has no stream."""

    protocol = "http2"
    stream: Http2Stream | None = None
    is_on_grpc = False
    interrupts = False
    """Whether it comes before the end of a response that it concerns."""


class Http2Data(CarrierMessage):
    """One length-prefixed message in the body of a gRPC call."""

    protocol = "http2"

    def __init__(self, packet: Packet, stream: Http2Stream, unit: GrpcUnit) -> None:
        super().__init__(packet, stream.link.connection, "data", {}, unit.size, unit.problems)
        self.stream, self.unit = stream, unit

    def inner(self) -> Sequence[Packet]:
        if self.unit.kind == "trailers":
            return ()
        return self.payload_packets(self.unit.data if self.unit.kind == "message" else None)

    def means_empty_payload(self, *, is_routed: bool, is_certain: bool) -> bool:
        return is_routed

    def details(self) -> Fields:
        asked = self.stream.request.unit
        status = None if self.from_client else self.stream.response.unit.status
        return {
            "method": asked.method,
            "path": asked.path,
            "status": status,
            "stream": self.stream.id,
        }

    def fields(self) -> Fields:
        self.content = self.details() | {"body_hex": self.unit.data.hex()}
        if self.unit.is_compressed:
            self.content["compressed"] = True
        return super().fields()

    def describe(self) -> str:
        data = self.unit.data
        line = f"data (stream {self.stream.id}), {counted(len(data), 'byte')}"
        more = "..." if len(data) > _SHOWN_BYTES else ""
        return f"{line}: {self.hex_excerpt(data, _SHOWN_BYTES)}{more}" if data else line
