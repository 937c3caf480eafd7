"""What is known of an HTTP/2 stream, and of each of its directions."""

from dataclasses import dataclass
from itertools import count

from netkit.carriers.messages import Connection
from netkit.message import Packet
from netkit.wire.compression import InflationBudget
from netkit.wire.grpc import GrpcParser
from netkit.wire.http2 import HeadersFrame
from netkit.wire.http2_headers import status_code
from netkit.wire.http_head import HttpUnit
from netkit.wire.parsing import Content

_OVERHEAD = 2048

_stream_numbers = count(1)


@dataclass(eq=False)
class Http2Link:
    """What the streams of one connection share."""

    connection: Connection
    budget: InflationBudget
    knows_roles: bool = False
    """Whether anything but the ports tells which end is the client."""
    carries_grpc: bool = False


class StreamHalf:
    """One direction of a stream."""

    def __init__(self) -> None:
        self.unit = HttpUnit("2", {})
        self.body = Content("the body", self.unit.problems)
        self.parser: GrpcParser | None = None
        """The parser that replaces `body` once that is known to be gRPC's."""
        self.has_head = self.has_ended = False
        self.may_be_grpc = True
        """Whether the capture lacks its content type, and its body has not told."""
        self.is_contiguous = True
        self.unknown = self.head_size = self.size = self._fields_size = 0

    @property
    def has_begun(self) -> bool:
        return self.has_head or self.size > 0

    @property
    def is_head_known(self) -> bool:
        return self.has_head and not self.unknown

    def held(self) -> int:
        pending = len(self.body.data) if self.parser is None else self.parser.held
        return 2 * pending + self._fields_size

    def set_head(self, frame: HeadersFrame, packet: Packet) -> None:
        block, unit = frame.block, self.unit
        fields = block.fields
        unit.headers = {name: value for name, value in fields.items() if not name.startswith(":")}
        if ":authority" in fields:
            unit.headers.setdefault("host", fields[":authority"])
        unit.method, unit.path = fields.get(":method"), fields.get(":path")
        unit.status = status_code(fields)
        unit.problems += block.problems
        self.has_head = self.is_contiguous = True
        self.may_be_grpc = block.unknown > 0 and "content-type" not in fields
        self.unknown, self._fields_size = block.unknown, block.size
        self.head_size = len(packet.payload)


class Http2Stream:
    def __init__(self, link: Http2Link, stream_id: int) -> None:
        self.link, self.id, self.number = link, stream_id, next(_stream_numbers)
        self.request, self.response = StreamHalf(), StreamHalf()
        self.is_grpc = self.was_reset = False
        self.held = 0
        """The bytes that it held at the last call of `weigh`."""

    @property
    def is_closing(self) -> bool:
        """Whether it is over, but for any frames that were on their way."""
        return self.was_reset or self.response.has_ended

    def weigh(self) -> int:
        """Bring `held` up to date, and return by how much it has grown."""
        before, self.held = self.held, _OVERHEAD + self.request.held() + self.response.held()
        return self.held - before
