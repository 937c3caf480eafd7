"""A gRPC call, and what is shown of it besides its protobuf messages."""

from collections.abc import Iterable
from itertools import count

from netkit.carriers.grpc.methods import Method, name_in
from netkit.carriers.messages import CarrierMessage
from netkit.message import Endpoint, Fields
from netkit.wire.grpc_status import GrpcStatus, metadata_in
from netkit.wire.http_head import HttpUnit
from netkit.wire.protobuf.root_type import RootType
from netkit.wire.secrets import masked

_call_numbers = count(1)


class CallSide:
    """What the messages in one direction of a call have in common."""

    def __init__(self, header: Fields, head: HttpUnit | None) -> None:
        metadata = metadata_in(head.headers) if head else {}
        self.header = header | {"metadata": metadata} if metadata else header
        self.masked_header = masked(self.header)
        self.is_protobuf = not head or head.media_type.partition("+")[2] in ("", "proto")


class GrpcCall:
    def __init__(self, request: HttpUnit | None, stream_id: int | None) -> None:
        self.number, self.request = next(_call_numbers), request
        path = request.path if request else None
        self.method_name = name_in(path) if path else None
        self._header: Fields = {"method": self.method_name and f"/{self.method_name}"}
        if stream_id is not None:
            self._header["stream"] = stream_id
        self._sides: dict[bool, CallSide] = {}
        self.has_reply = self.has_status = False
        self.requests = 0
        self.requests_passed = 0
        """How many of them a replay has sent or skipped. One packet may hold several."""
        self.guess: TypeGuess | None = None

    def side(self, head: HttpUnit | None, *, from_client: bool) -> CallSide:
        """The direction that began with `head`."""
        if from_client not in self._sides:
            self._sides[from_client] = CallSide(self._header, head)
        return self._sides[from_client]


class CallMessage(CarrierMessage):
    """A status, a message that is not protobuf, or the carrier of one that is."""

    data: bytes | None = None
    """The message, if it is whole."""
    status: GrpcStatus | None = None
    is_first = False
    """Whether it is its sender's first in the call."""

    def __init__(
        self,
        protocol: str,
        carrier: CarrierMessage,
        kind: str,
        call: GrpcCall | None,
        side: CallSide,
    ) -> None:
        self.protocol, self.type, self.call, self._side = protocol, kind, call, side
        self.carrier, self.packet, self.connection = carrier, carrier.packet, carrier.connection
        self.problems, self.length = carrier.problems, carrier.length
        self.header, self.content = side.header, {}

    def inner_header(self) -> Fields:
        return dict(self._side.header if self.shows_secrets else self._side.masked_header)

    @property
    def client(self) -> Endpoint:
        return self.connection.client

    @property
    def refusal(self) -> str | None:
        return self.describe() if self.status and self.status.code else None

    def exchange_key(self) -> tuple[int, bool] | None:
        return (self.call.number, self.from_client) if self.call and self.is_first else None

    def describe(self) -> str:
        if self.type != "status":
            return super().describe()
        line = f"status {self.content['status'] or 'unknown'}"
        if self.call and self.call.method_name:
            line += f" of {self.excerpt(self.call.method_name)}"
        return f"{line}: {self.excerpt(text)}" if (text := self.content["message"]) else line


class TypeGuess:
    """The methods that fit all that was seen of a call whose headers the capture lacks."""

    def __init__(self, methods: Iterable[Method], *, first_is_client: bool | None) -> None:
        """`first_is_client` is about the sender of the first message, and None if unknown."""
        roles = (True, False) if first_is_client is None else (first_is_client,)
        self._candidates = [(method, role) for method in methods for role in roles]
        self._first: Endpoint | None = None
        self._senders: set[Endpoint] = set()

    def types_for(self, data: bytes, sender: Endpoint) -> dict[RootType, Method]:
        """The types that this message may have, each with a method that sends it."""
        self._first = self._first or sender
        is_repeat = sender in self._senders
        self._senders.add(sender)
        fits: dict[RootType, bool] = {}
        found: dict[RootType, Method] = {}
        kept = []
        for method, first_is_client in self._candidates:
            is_request = first_is_client == (sender == self._first)
            if is_repeat and not (
                method.streams_requests if is_request else method.streams_replies
            ):
                continue
            root = method.request if is_request else method.reply
            if root not in fits:
                fits[root] = root.codec.parse_clean(data) is not None
            if fits[root]:
                found[root] = method
                kept.append((method, first_is_client))
        self._candidates = kept or self._candidates  # one bad message refutes nothing
        return found
