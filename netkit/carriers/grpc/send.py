"""`send` for gRPC: a call, the list of methods, or a template."""

from collections.abc import Callable, Sequence
from functools import partial

from netkit.carriers.arguments import parse_headers
from netkit.carriers.grpc.calls import CallMessage
from netkit.carriers.grpc.client import GrpcSession
from netkit.carriers.grpc.methods import Method
from netkit.carriers.messages import as_carrier_message
from netkit.core.session import Peer, Plan, SendOptions, SendSession, SessionTask
from netkit.core.steps import Steps, Wait
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Message, Undecoded
from netkit.wire.secrets import masked_text

NewSession = Callable[[Peer], GrpcSession]


class GrpcSend(SessionTask[None], SendSession):
    session: GrpcSession

    def __init__(
        self,
        new_session: NewSession,
        options: SendOptions,
        steps: Callable[["GrpcSend"], Steps[None]],
        peer: Peer,
    ) -> None:
        session = new_session(peer)
        session.configure(parse_headers(options.settings.header), options.settings.deadline)
        self.options = options
        self._replies = self._unreadable = 0
        super().__init__(session, steps(self))

    def concerns_user(self, message: Message) -> bool:
        carried = as_carrier_message(message)
        is_own_reset = message.type == "status" and carried is not None and carried.from_client
        is_of_call = isinstance(carried, CallMessage) and not is_own_reset
        return is_of_call and not self.session.is_reflecting and self.leaving is None

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        super().on_message(message, is_incoming=is_incoming)
        self.session.inbox.clear()
        carried = as_carrier_message(message)
        if is_incoming and isinstance(carried, CallMessage):
            self._replies += carried.data is not None
            self._unreadable += isinstance(message, Undecoded)
            if carried.data and not self.session.is_reflecting:  # a reply is never cut short
                message.needs_tree |= message.summary().endswith("...")

    def call(self) -> Steps[None]:
        method = yield from self.session.method(self.options.type)
        payloads = _payloads(method, self.options)
        for number in range(self.options.count):
            yield Wait(self.options.interval if number else 0)
            self._replies = self._unreadable = 0
            status = yield from self.session.invoke(method, payloads)
            if status.code:
                raise NegativeAnswerError(f"{method.name} failed with {masked_text(str(status))}")
            if self._unreadable:
                raise NegativeAnswerError(f"a reply to {method.name} cannot be read")
            if self._replies != 1 and not method.streams_replies:
                raise NegativeAnswerError(f"{method.name} gave {self._replies} replies, not one")

    def list_methods(self) -> Steps[None]:
        methods = yield from self.session.all_methods()
        for method in methods.values():
            self.report("method", str(method), **method.record())
        for name in self.session.unreadable_services():
            self.report("warning", f"the server lists {name}, but does not describe it")
        if not methods:
            raise NegativeAnswerError(f"{self.session.peer.endpoint} describes no method")

    def give_template(self) -> Steps[None]:
        method = yield from self.session.method(self.options.type)
        self.report("template", method.name, fields=method.template())


def plan_call(new_session: NewSession, options: SendOptions) -> Plan:
    if options.arguments or options.keys:
        raise UsageError(f"give the fields of {options.type} with --data (see --template)")
    if method := new_session(Peer()).known_method(options.type):
        _payloads(method, options)  # which checks them
    return _plan(new_session, options, GrpcSend.call)


def plan_listing(new_session: NewSession, options: SendOptions) -> Plan:
    if options.series is not None:
        raise UsageError("--data needs a method; with neither, the methods are listed")
    return _plan(new_session, options, GrpcSend.list_methods)


def plan_template(new_session: NewSession, options: SendOptions) -> Plan:
    return _plan(new_session, options, GrpcSend.give_template)


def _plan(
    new_session: NewSession, options: SendOptions, steps: Callable[[GrpcSend], Steps[None]]
) -> Plan:
    return Plan(partial(GrpcSend, new_session, options, steps))


def _payloads(method: Method, options: SendOptions) -> Sequence[bytes]:
    series = [{}] if options.series is None else options.series
    if len(series) != 1 and not method.streams_requests:
        raise UsageError(f"{method.name} takes one request, and --data has {len(series)}")
    return [method.encode(fields) for fields in series]
