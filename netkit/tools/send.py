"""Carrying out a `send`."""

import errno
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import repeat

from netkit.capture.synthesis import Recorder
from netkit.capture.writer import CaptureWriter
from netkit.carriers.exchange import Exchange
from netkit.core.node import Event
from netkit.engine.locate import locate
from netkit.engine.runner import drive
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError
from netkit.message import Message
from netkit.net.failures import UnreachableError
from netkit.net.poller import Poller
from netkit.net.system.keyboard import Keyboard
from netkit.net.tcp import TcpSocket, connect
from netkit.net.transports.sockets import Station, Traffic
from netkit.protocol import Peer, Plan, SendOptions

RESET = "reset the connection, so it may not have read what was sent"


def plan_bytes(payload: bytes, order: SendOptions) -> Plan:
    """Send exactly these bytes. Nothing says that they deserve a reply."""
    payloads = repeat(payload, order.count)
    return Plan(lambda peer: Exchange(peer.endpoint, payloads, order, reply_is_due=False))


def converse(
    target: Target,
    plan: Plan,
    *,
    keys: bool,
    everything: bool,
    shows_secrets: bool,
    writer: CaptureWriter | None,
) -> Generator[Message | Event, None, None]:
    """Yield both sides of the conversation, then raise if it failed."""
    with ExitStack() as stack:
        keyboard = stack.enter_context(Keyboard()) if keys else None
        server = locate(target, listen=plan.needs_announcement)
        sock = connect(server.endpoint, target.transport)
        stack.callback(sock.close)
        stack.enter_context(explaining_stalls())
        conversation = plan.start(Peer(server.endpoint, sock.local, server.games))
        poller = stack.enter_context(Poller())
        decoder = target.protocol.decoder()
        decoder.note_server_port(server.endpoint.port)
        recorder = Recorder(writer) if writer else None
        station = Station(conversation, sock)
        items = drive([station], poller, keyboard=keyboard)
        for item in stack.enter_context(closing(items)):
            if not isinstance(item, Traffic):
                yield item
                continue
            if recorder is not None:
                recorder.record(item.packet)
            for message in decoder.decode(item.packet):
                is_from_elsewhere = server.endpoint not in (item.packet.src, item.packet.dst)
                if is_from_elsewhere or conversation.concerns_user(message) or everything:
                    if shows_secrets:
                        message.reveal_secrets()
                    yield message
        if isinstance(sock, TcpSocket) and sock.was_reset:
            raise NegativeAnswerError(f"{server.endpoint} {RESET}")
    if poller.stop_requested and not keys:
        raise KeyboardInterrupt
    if conversation.failure is not None:
        raise NegativeAnswerError(
            "; ".join(filter(None, [conversation.failure, station.wrong_source]))
        )


@contextmanager
def explaining_stalls() -> Iterator[None]:
    """On a connection that is already made, a timeout means that the peer's buffer stayed full."""
    try:
        yield
    except UnreachableError as error:
        if error.cause.errno != errno.ETIMEDOUT:
            raise
        raise NegativeAnswerError(
            "the server accepted the connection but has stopped reading from it;"
            " it may be hung, or too busy for this pace"
        ) from None
