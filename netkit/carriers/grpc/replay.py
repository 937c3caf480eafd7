"""Making a capture's gRPC calls again, on one connection for each recorded host."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

from netkit.carriers.client import CarrierSession
from netkit.carriers.grpc.calls import CallMessage, GrpcCall
from netkit.carriers.grpc.client import DEADLINE
from netkit.carriers.http2.messages import Http2Data
from netkit.carriers.http2.streams import StreamHalf
from netkit.carriers.messages import as_carrier_message
from netkit.carriers.protobuf.messages import TypedMessage
from netkit.carriers.replay.protobuf import FieldFilter
from netkit.core.commands import GrpcRequest
from netkit.core.node import NEVER, Call
from netkit.core.replay import (
    ENDED,
    INCOMPLETE,
    OTHER_SENDER,
    UNMATCHED,
    UPKEEP,
    ClientKey,
    Contents,
    ReplayAdapter,
    ReplayClient,
    ReplayItem,
    ReplayOptions,
    Selector,
)
from netkit.core.session import Peer
from netkit.core.steps import Steps, Task, no_steps
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Endpoint, Message, counted
from netkit.wire.grpc import framed
from netkit.wire.grpc_status import GrpcStatus, metadata_in

_MOST_STATUSES = 32


class GrpcReplayAdapter(ReplayAdapter):
    """Waits for a call's first reply where the recorded one came.

    The replay fails if a status other than OK comes more often than it was recorded.
    """

    is_conversation = True

    def __init__(self, name: str, options: ReplayOptions) -> None:
        if options.adapts:
            raise UsageError(f"{name} has no session for --adapt to mend")
        self._name, self.options = name, options
        self._recorded: Counter[str] = Counter()
        self._awaited: int | None = None
        self.statuses: Counter[str] = Counter()
        self.unanswered: set[int] = set()
        """The recorded calls that have been made again, and have had no live reply yet."""

    def selector(self) -> Selector:
        return _CallSelector(self._name, self.options)

    def client(self, peer: Peer, key: ClientKey) -> ReplayClient:
        return _GrpcReplayClient(peer, self)

    def expect(self, reply: ReplayItem) -> bool:
        message = _call_message(reply.messages[0])
        if message.status is not None and len(self._recorded) < _MOST_STATUSES:
            self._recorded[message.status.name] += 1
        self._awaited = message.call.number if message.call and message.is_first else None
        return not self.has_caught_up

    @property
    def has_caught_up(self) -> bool:
        return self._awaited not in self.unanswered

    def is_reply(self, message: Message) -> bool:
        return message.protocol == self._name and super().is_reply(message)

    def failures(self, server: Endpoint) -> list[str]:
        if not self.has_caught_up:  # the recorded statuses of other calls are still to be read
            return []
        unrecorded = self.statuses - self._recorded
        del unrecorded["OK"]
        return [
            f"{server} ended {counted(n, 'call')} with {name}" for name, n in unrecorded.items()
        ]


class _CallSelector(Selector):
    def __init__(self, name: str, options: ReplayOptions) -> None:
        self._name, self._options = name, options
        self._servers: set[Endpoint] = set()

    def survey(self, contents: Contents) -> bool:
        is_found = False
        for shown in (each for _, found in contents for each in found):
            is_found |= shown.protocol == self._name
            if shown.protocol == self._name and self._reason_to_skip(shown) is None:
                self._servers.add(shown.packet.dst)
            if len(self._servers) > 1:
                raise UsageError(
                    f"the capture has several servers ({', '.join(sorted(self._servers))});"
                    " pick one with --where \"dst == 'ADDR:PORT'\""
                )
        return is_found

    def select(self, contents: Contents, skipped: Counter[str]) -> Iterator[ReplayItem]:
        for packet, messages in contents:
            for shown in (each for each in messages if each.protocol == self._name):
                message = _call_message(shown)
                if not message.from_client:
                    if packet.src in self._servers:
                        yield ReplayItem(_client_key(message), packet, [shown], is_reply=True)
                    continue
                if reason := self._reason_to_skip(shown):
                    skipped[reason] += 1
                else:
                    yield ReplayItem(_client_key(message), packet, [shown])
                if message.call is not None and message.type == "message":
                    message.call.requests_passed += 1

    def advice(self) -> str:
        return "--where matches none of it" if self._options.where else "no whole call is chosen"

    def _reason_to_skip(self, shown: Message) -> str | None:
        message, options = _call_message(shown), self._options
        if not (message.from_client and options.is_chosen(message.connection.client)):
            return OTHER_SENDER
        if message.call is None or message.type != "message":
            return UPKEEP
        if message.data is None:
            return INCOMPLETE
        if message.call.method_name is None:
            return "of a call whose method the capture lacks"
        if options.where is not None and not options.where(shown):
            return UNMATCHED
        options.without_credentials(_request(shown, options), message)  # for a dry run's list
        return None


class _OpenCall(NamedTuple):
    request: GrpcRequest
    half: StreamHalf | None
    """The recorded request, unless it came whole."""


class _GrpcReplayClient(CarrierSession, ReplayClient):
    """Repeats one host's calls. It polls each for its end, which is a frame and no message."""

    def __init__(self, peer: Peer, adapter: GrpcReplayAdapter) -> None:
        super().__init__(peer)
        self._adapter = adapter
        self._open: dict[GrpcCall, _OpenCall] = {}
        self._endings: dict[Call, int] = {}
        self._departing = 0
        self._recorded_numbers: dict[int, int] = {}  # by the live call's
        self._task, self._is_stopping = Task(no_steps()), False

    def play(self, item: ReplayItem, now: float) -> str | None:
        if self.failure is not None:
            return ENDED
        self._task, self.is_busy = Task(self._play(item.messages[0])), True
        return None

    def stop(self, now: float) -> None:
        self._task.cancel()
        self._is_stopping = True

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        carried = as_carrier_message(message)
        if not (isinstance(carried, CallMessage) and carried.call and carried.is_first):
            return
        if is_incoming:
            self._adapter.unanswered.discard(self._recorded_numbers.pop(carried.call.number, 0))
        else:
            self._recorded_numbers[carried.call.number] = self._departing

    def advance(self, now: float) -> float:
        deadline = self._task.advance(now)
        self.is_busy = not self._task.is_done
        for call, (request, half) in list(self._open.items()):
            if call.requests_passed == call.requests and (half is None or half.has_ended):
                del self._open[call]
                ending = replace(request, body=b"", ends=True, waits=True)
                self._endings[self.issue(ending)] = call.number
        for ended in [each for each in self._endings if each.is_done]:
            self._adapter.unanswered.discard(self._endings.pop(ended))
            if isinstance(ended.result, GrpcStatus):
                self._adapter.statuses[ended.result.name] += 1
            elif ended.error is not None:
                self.failure = self.failure or str(ended.error)
        self.awaits_replies = bool(self._endings or self._open)
        self.finished = self._is_stopping
        return NEVER if self.finished else deadline

    def _play(self, shown: Message) -> Steps[None]:
        message = _call_message(shown)
        options, call = self._adapter.options, cast(GrpcCall, message.call)
        allowed = options.without_credentials(_request(shown, options), message)
        if call not in self._open:
            self._departing = call.number
            self._adapter.unanswered.add(call.number)
        try:
            yield from self.call(allowed, DEADLINE)
        except NegativeAnswerError as error:
            self.failure = f"frame {message.packet.frame}: {error}"
            return
        half = message.carrier.stream.request if isinstance(message.carrier, Http2Data) else None
        self._open[call] = _OpenCall(cast(GrpcRequest, allowed), half)


def _call_message(shown: Message) -> CallMessage:
    return cast(CallMessage, as_carrier_message(shown))


def _client_key(message: CallMessage) -> ClientKey:
    return message.connection.client.any_port


def _request(shown: Message, options: ReplayOptions) -> GrpcRequest:
    message = _call_message(shown)
    call, body = cast(GrpcCall, message.call), message.data or b""
    if not isinstance(shown, TypedMessage):
        body = options.without_secrets(body, message)
    elif options.withholds((), message):
        allowed = FieldFilter(shown, options).body()
        body = body if allowed is None else allowed
    return GrpcRequest(
        "POST",
        f"{options.path.rstrip('/')}/{call.method_name}",
        metadata_in(call.request.headers) if call.request else {},
        framed(body),
        call=call.number,
        ends=False,
        waits=False,
    )
