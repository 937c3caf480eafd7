"""Sending a message, and collecting the replies."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager

from netkit.capture.writer import CaptureWriter
from netkit.core.node import Event
from netkit.core.session import Plan, SendOptions, SendSession
from netkit.engine.locate import locate
from netkit.engine.runner import Monitor, Runner
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError
from netkit.message import Fields, Message
from netkit.net.failures import RESET
from netkit.net.system.job_control import open_keyboard
from netkit.protocol import Playable, Reflective


def template_for(target: Target, options: SendOptions) -> Fields:
    """A skeleton for the data of a type. Only a Reflective protocol may ask the server."""
    protocol = target.protocol.require(Playable)
    if not isinstance(protocol, Reflective):
        return protocol.template(options.type)
    (event,) = (e for e in send(target, protocol.plan_template(options)) if isinstance(e, Event))
    fields: Fields = event.details["fields"]
    return fields


def send(
    target: Target,
    plan: Plan,
    *,
    keys: bool = False,
    everything: bool = False,
    shows_secrets: bool = False,
    writer: CaptureWriter | None = None,
) -> Generator[Message | Event, None, None]:
    """Yield both sides of the conversation, then raise if it failed."""
    has_heard = False

    @contextmanager
    def advising() -> Iterator[None]:
        try:
            yield
        except NegativeAnswerError as error:
            if has_heard:
                raise
            raise NegativeAnswerError(target.with_advice(str(error))) from None

    with ExitStack() as stack:
        keyboard = stack.enter_context(open_keyboard()) if keys else None
        server = locate(target, listen=plan.needs_announcement)
        stack.enter_context(advising())
        runner = stack.enter_context(Runner())
        monitor = Monitor(
            target.protocol, server.endpoint.port, writer, shows_secrets=shows_secrets
        )
        transport = runner.connect(server, plan.start, monitor)
        session = transport.node
        assert isinstance(session, SendSession)
        for report in runner.run(transport, keyboard=keyboard):
            if isinstance(report, Event):
                yield report
                continue
            has_heard |= not (report.outgoing or report.is_stray) and bool(report.packet.payload)
            for message in report.messages:
                if report.is_stray or session.concerns_user(message) or everything:
                    yield message
        if transport.was_reset:
            raise NegativeAnswerError(f"{server.endpoint} {RESET}")
        if runner.poller.stop_requested and not keys:
            raise KeyboardInterrupt
        if session.failure is not None:
            raise NegativeAnswerError(
                "; ".join(filter(None, [session.failure, transport.wrong_source]))
            )
