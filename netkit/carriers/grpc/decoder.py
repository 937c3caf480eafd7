"""The calls in HTTP/2 streams and in gRPC-Web bodies, typed by their methods."""

from collections.abc import Collection, Mapping, Sequence
from urllib.parse import unquote
from weakref import WeakKeyDictionary

from netkit.carriers.decoder import MAX_SERVERS, MessageDecoder
from netkit.carriers.grpc.calls import CallMessage, CallSide, GrpcCall, TypeGuess
from netkit.carriers.grpc.methods import Method
from netkit.carriers.grpc.reflection import ReflectedSchema, ReflectionStore, reflection_reply
from netkit.carriers.grpc.standard import REFLECTION, standard_methods
from netkit.carriers.http.decoder import HttpMessage
from netkit.carriers.http2.messages import Http2Data, Http2Event, Http2Message
from netkit.carriers.http2.streams import Http2Stream
from netkit.carriers.masking import MaskedMessage
from netkit.carriers.messages import CarrierMessage, masked_problems
from netkit.carriers.protobuf.bodies import BodyReader
from netkit.core.cache import LruCache
from netkit.message import CaptureProblem, Endpoint, Message, Packet, counted
from netkit.wire.compression import InflationBudget
from netkit.wire.grpc import GrpcUnit, is_grpc, units_in_body
from netkit.wire.grpc_status import (
    GrpcStatus,
    metadata_in,
    status_in,
    status_of_reset,
    web_trailers,
)
from netkit.wire.http_head import HttpUnit
from netkit.wire.protobuf.schema import Schema
from netkit.wire.text import json_field, text_of

MAX_GUESSED = 2**20
"""The largest message that is read with no schema, which takes a hundred times its size."""

_GUESSED_PER_BYTE = 32  # on the wire, since a few compressed ones can stand for a megabyte
_UNGUESSED = CaptureProblem("it is too large to be read without its schema")
_NO_METHOD = "the capture lacks its method"
_MOST_NAMED = 3


class GrpcDecoder(MessageDecoder):
    def __init__(self, name: str, methods: Mapping[str, Method], ports: Collection[int]) -> None:
        """`methods` are the user's. With `ports`, it reads only the servers on those."""
        self.name, self._methods, self._ports = name, methods, ports
        self._calls: WeakKeyDictionary[Http2Stream | HttpMessage, GrpcCall] = WeakKeyDictionary()
        self._store = ReflectionStore()
        self._reflected: LruCache[Endpoint, ReflectedSchema] = LruCache(MAX_SERVERS)
        self._readers: dict[Schema | None, BodyReader] = {}
        self._budget = InflationBudget()
        self._guessable = MAX_GUESSED
        self._untyped = self._unknown_statuses = 0

    def decode_carried(self, carrier: Message, is_certain: bool) -> Sequence[Message] | None:
        packet = carrier.packet
        if (
            self._ports
            and packet.src.port not in self._ports
            and packet.dst.port not in self._ports
        ):
            return None
        if isinstance(carrier, Http2Data):
            stream = carrier.stream
            head = stream.request if carrier.from_client else stream.response
            return self._read_unit(carrier, carrier.unit, self._call_on(stream), head.unit)
        if isinstance(carrier, Http2Event):
            return self._read_event(carrier) if carrier.is_on_grpc else None
        if isinstance(carrier, Http2Message) and carrier.is_head_only:
            if carrier.type == "request" or not carrier.ends_stream:
                return ()
            return self._read_end(carrier, self._call_on(carrier.stream), carrier.unit.headers)
        return self._read_whole(carrier) if isinstance(carrier, HttpMessage) else None

    def advice(self) -> list[str]:
        lines = [f"gRPC reflection is not wholly used: {each}" for each in self._store.problems]
        if self._untyped:
            count = counted(self._untyped, "gRPC message")
            lines.append(f"no schema for {count}; give the service's with --proto")
        if self._unknown_statuses:
            lines.append(
                f"the capture lacks the status of {counted(self._unknown_statuses, 'call')}"
            )
        return lines

    def _call_on(self, stream: Http2Stream) -> GrpcCall:
        call = self._calls.get(stream)
        # A request that waited behind a hole in the capture may come after its reply.
        if call is None or (call.method_name is None and stream.request.unit.path):
            call = self._calls[stream] = GrpcCall(stream.request.unit, stream.id)
        return call

    def _read_whole(self, carrier: HttpMessage) -> list[Message] | None:
        """A request or response that came with its body: gRPC-Web's, or a proxy's refusal."""
        unit, has_messages = carrier.unit, is_grpc(carrier.media_type)
        request = carrier if carrier.type == "request" else carrier.request
        if isinstance(carrier, Http2Message) and (has_messages or carrier.stream.is_grpc):
            call = self._call_on(carrier.stream)
        elif has_messages or (request is not None and request in self._calls):
            fresh = GrpcCall(request.unit if request else None, None)
            call = self._calls.setdefault(request, fresh) if request else fresh
        else:
            return None
        messages: list[Message] = []
        for each in units_in_body(unit, carrier.length, self._budget) if has_messages else ():
            messages += self._read_unit(carrier, each, call, unit)
        is_final = carrier.type == "response" and unit.is_final_response
        if is_final and (unit.is_whole or not has_messages):
            messages += self._read_end(carrier, call, unit.headers)
        return messages

    def _read_event(self, event: Http2Event) -> Sequence[Message]:
        content, stream = event.content, event.stream
        if stream is None:
            is_notable = content["error"] == "ENHANCE_YOUR_CALM" or (
                event.interrupts and content["error"] != "NO_ERROR"
            )
            goaway = CallMessage(self.name, event, "goaway", None, CallSide({}, None))
            goaway.content = content
            return [goaway] if is_notable else ()
        call = self._call_on(stream)
        call.has_reply |= stream.response.size > 0  # its direction may have been learnt only now
        if event.type == "trailers":
            return () if event.from_client else self._read_end(event, call, content["headers"])
        if not event.interrupts or call.has_status:
            return ()
        status = status_of_reset(content["error"], "client" if event.from_client else "server")
        return [self._status(event, call, status)]

    def _read_end(
        self, carrier: CarrierMessage, call: GrpcCall, trailers: Mapping[str, str]
    ) -> Sequence[Message]:
        """The call's status, unless it is a plain OK after a reply, as most are."""
        if call.has_status:
            return ()
        if "grpc-status" not in trailers and "unknown_headers" in carrier.content:
            if call.has_reply and not trailers.get("grpc-message"):
                self._unknown_statuses += 1
                return ()
            message = self._status(carrier, call, None)
            message.content["message"] = unquote(trailers.get("grpc-message", ""))
            message.problems = [*message.problems, CaptureProblem("the capture lacks the code")]
            return [message]
        status, metadata = status_in(trailers, carrier.content.get("status")), metadata_in(trailers)
        if status.code == 0 and call.has_reply and not metadata:
            call.has_status = True
            return ()
        message = self._status(carrier, call, status)
        message.content |= {"metadata": metadata} if metadata else {}
        return [message]

    def _status(
        self, carrier: CarrierMessage, call: GrpcCall, status: GrpcStatus | None
    ) -> CallMessage:
        side = call.side(None, from_client=carrier.from_client)
        message = CallMessage(self.name, carrier, "status", call, side)
        message.content = {"code": None, "status": None}
        if status is not None:
            message.content = {"code": status.code, "status": status.name}
            message.content["message"] = status.message
        message.is_first = not (call.has_reply or carrier.from_client)
        message.status, call.has_status = status, True
        return message

    def _read_unit(
        self, carrier: CarrierMessage, unit: GrpcUnit, call: GrpcCall, head: HttpUnit
    ) -> Sequence[Message]:
        if unit.kind == "trailers":
            return self._read_end(carrier, call, web_trailers(unit.data))
        from_client, last = carrier.from_client, carrier.packet
        side = call.side(head, from_client=from_client)
        outer = CallMessage(self.name, carrier, "message", call, side)
        outer.is_first = not (call.requests if from_client else call.has_reply)
        call.requests += from_client
        call.has_reply |= not from_client
        if unit.problems:
            outer.problems = list(dict.fromkeys([*outer.problems, *masked_problems(unit.problems)]))
        packet = Packet(
            last.frame, last.time, last.src, last.dst, unit.data, last.frames, 0, last.stream
        )
        packet.carrier = outer
        method = self._method(call.method_name, carrier.connection.server)
        if unit.kind != "message":
            reader = self._reader(method.schema if method else None)
            return [reader.undecoded(packet, unit.kind, outer.problems)]
        outer.data = unit.data
        if not side.is_protobuf:
            text = text_of(unit.data)
            outer.content = {"hex": unit.data.hex()} if text is None else {"text": text}
            outer.content |= json_field(text or "")
            return [outer]
        message = self._read_body(packet, outer, call, method)
        if outer.problems:
            message.problems = [*outer.problems, *message.problems]
        return [message]

    def _read_body(
        self, packet: Packet, outer: CallMessage, call: GrpcCall, method: Method | None
    ) -> Message:
        if method is None:
            if call.method_name is None:
                return self._read_by_fit(packet, outer, call)
            self._untyped += 1
            return self._read_untyped(packet, outer.length)
        from_client = outer.from_client
        if not from_client and method.name in REFLECTION:
            self._learn(packet.src, packet.payload)
        root = method.request if from_client else method.reply
        return self._reader(method.schema).typed(packet.payload, root, packet)

    def _read_untyped(self, packet: Packet, wire_size: int) -> MaskedMessage:
        self._guessable = min(self._guessable + _GUESSED_PER_BYTE * wire_size, MAX_GUESSED)
        if len(packet.payload) > self._guessable:
            return self._reader(None).undecoded(packet, "message", [_UNGUESSED])
        self._guessable -= len(packet.payload)
        return self._reader(None).guessed(packet.payload, packet)

    def _read_by_fit(self, packet: Packet, outer: CallMessage, call: GrpcCall) -> Message:
        """Read a message of an unknown method as the one type that fits, or else as no type."""
        if call.guess is None:
            reflected = self._reflected.get(outer.connection.server, 0)
            own = {**(reflected.methods() if reflected else {}), **self._methods}
            is_sure = (
                not isinstance(outer.carrier, Http2Data) or outer.carrier.stream.link.knows_roles
            )
            call.guess = TypeGuess(
                (standard_methods() | own).values() if own else (),
                first_is_client=outer.from_client if is_sure else None,
            )
        types = call.guess.types_for(packet.payload, packet.src)
        if len(types) == 1:
            ((root, method),) = types.items()
            message = self._reader(method.schema).typed(packet.payload, root, packet)
            doubt = f"{_NO_METHOD}, so its type is a guess"
        else:
            message = self._read_untyped(packet, outer.length)
            names = list(dict.fromkeys(root.descriptor.name for root in types))
            listed = ", ".join(names[:_MOST_NAMED]) + (", ..." if names[_MOST_NAMED:] else "")
            doubt = f"{_NO_METHOD}, and several types fit: {listed}" if types else _NO_METHOD
        message.problems = [CaptureProblem(doubt), *message.problems]
        return message

    def _method(self, name: str | None, server: Endpoint) -> Method | None:
        if name is None:
            return None
        if method := self._methods.get(name):
            return method
        reflected = self._reflected.get(server, 0)
        return (reflected and reflected.method(name)) or standard_methods().get(name)

    def _learn(self, server: Endpoint, reply: bytes) -> None:
        if (proto := reflection_reply(reply)) is not None:
            reflected = self._reflected.get(server, 0) or ReflectedSchema(self._store)
            reflected.add(proto.file_descriptor_response.file_descriptor_proto)
            self._reflected.put(server, reflected, 0)

    def _reader(self, schema: Schema | None) -> BodyReader:
        if schema not in self._readers:
            self._readers[schema] = BodyReader(self.name, schema, is_framed=False)
        return self._readers[schema]
