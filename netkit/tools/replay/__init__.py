"""Sending a capture's traffic again, from a client for each recorded one."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from netkit.capture.source import CaptureSource
from netkit.core.node import NEVER, Event
from netkit.core.replay import (
    ENDED,
    FROM_SERVER,
    MAX_CLIENTS,
    ClientKey,
    ReplayClient,
    ReplayItem,
    ReplayOptions,
)
from netkit.engine.locate import locate
from netkit.engine.runner import GOODBYE_TIME, Monitor, Runner
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Endpoint, Message
from netkit.net.failures import RESET, UnreachableError
from netkit.net.transports import Report, Traffic, Transport
from netkit.tools.replay.plan import Pace, ReplayPlan, ReplaySchedule

_SPIN_TIME = 0.0003
"""Sleeping overshoots by about this much, so the last stretch is spent watching the clock."""
_SENDS_BETWEEN_READS = 32
_MOST_FAILURES = 5
_CLOSED = "after the server closed the connection"


@dataclass
class ReplayCounts:
    senders: int
    skipped: Counter[str]
    sent: int = 0
    replies: int | None = 0
    """Datagrams, or whole messages of a stream. None for a plain stream, which has neither."""
    reply_bytes: int = 0
    seconds: float = 0.0
    withheld: list[str] = field(default_factory=list)


class _LiveClient(NamedTuple):
    key: ClientKey
    node: ReplayClient
    transport: Transport


class Replay(ExitStack):
    def __init__(
        self,
        source: CaptureSource,
        target: Target,
        options: ReplayOptions,
        pace: Pace,
        *,
        sends_credentials: bool = False,
        shows_secrets: bool = False,
    ) -> None:
        """Choose what to send. Nothing is sent yet."""
        super().__init__()
        self._is_plain_stream = target.transport == "tcp" and target.protocol.name == "raw"
        credentials, unfiltered = None, options
        if not sends_credentials:
            from netkit.tools.replay.credentials import (
                connections_with_credentials,
                credential_filter,
            )

            credentials = credential_filter(target)
            withheld = (
                connections_with_credentials(source, credentials) if self._is_plain_stream else ()
            )
            options = replace(
                options,
                without_credentials=credentials.apply,
                without_secrets=credentials.without_secrets,
                withholds=credentials.withholds,
                withheld_connections=withheld,
            )
        self.plan = plan = ReplayPlan(source, target, options, pace, shows_secrets=shows_secrets)
        if credentials and not credentials.withheld:
            plan.options = unfiltered  # planning saw every message, so spare the timing a search
        self._adapter = plan.new_adapter()
        if options.intrusive and not self._adapter.is_conversation:
            raise UsageError("--intrusive is for a web game; other payloads are all sent")
        self.counts = ReplayCounts(plan.client_count, plan.skipped)
        self.remarks = plan.remarks + (credentials.sentences() if credentials else [])
        self.counts.withheld = sorted(
            {name for name, _ in credentials.withheld} if credentials else ()
        )
        self.items_done = 0
        self._playing: dict[ClientKey, _LiveClient] = {}
        self._clients: list[_LiveClient] = []
        self._failures: list[str] = []
        self._was_reset = False

    def dry_run(self) -> Iterator[Message]:
        for at, item in self.plan.timed_items():
            self.counts.seconds = at
            self.counts.sent += bool(item.messages)
            yield from item.messages
        if self.plan.damage:
            raise self.plan.damage

    def run(self, wait: float, *, decodes: bool) -> Iterator[Report]:
        """Yield the traffic and the events, then raise if the replay failed."""
        plan, target = self.plan, self.plan.target
        self._server = locate(target, listen=plan.options.adapts)
        self._runner = self.enter_context(Runner())
        self._monitor = None
        has_messages = target.transport == "tcp" and not self._is_plain_stream
        if decodes or has_messages or self._adapter.is_conversation:
            self._monitor = Monitor(
                target.protocol, self._server.endpoint.port, shows_secrets=plan.shows_secrets
            )
        self.counts.replies = None if self._is_plain_stream else 0
        for key in plan.datagram_senders:
            self._connect(key)
        self._schedule, self._start, self._first = ReplaySchedule(plan.pace), 0.0, 0.0
        for loop in range(1, plan.pace.loops + 1):
            yield from self._play_loop()
            if self._adapter.is_conversation or loop == plan.pace.loops or self._is_stopped():
                yield from self._finish(wait)
            if self._is_stopped():
                raise KeyboardInterrupt
        if self.counts.skipped[_CLOSED]:
            self._failures.append(f"{self._server.endpoint} closed a connection early")
        elif self._was_reset:
            self._failures.append(f"{self._server.endpoint} {RESET}")
        if self._failures:
            raise NegativeAnswerError("; ".join(self._failures[:_MOST_FAILURES]))
        if self.counts.skipped[FROM_SERVER] and not self.counts.reply_bytes:
            yield Event("warning", "nothing came back, though the recorded server spoke")
        if plan.damage:
            raise plan.damage

    def _play_loop(self) -> Iterator[Report]:
        self._schedule.begin_loop()
        poller, is_conversation = self._runner.poller, self._adapter.is_conversation
        for item in self.plan.items():
            if item.is_reply:
                yield from self._await_server(item)
                continue
            if self.items_done % _SENDS_BETWEEN_READS == 0 or item.packet.stream is not None:
                yield from self._poll(0)
            at = self._schedule.at(item.packet.time)
            if not self._first:
                self._start = self._first = time.perf_counter()
            while (now := time.perf_counter()) < self._start + at and not poller.stop_requested:
                if now < self._start + at - _SPIN_TIME:
                    yield from self._poll(self._start + at - _SPIN_TIME)
            if poller.stop_requested:
                return
            if is_conversation:
                self._start = now - at
            yield from self._play(item, now)
            self.counts.seconds = (time.perf_counter() if is_conversation else now) - self._first

    def _await_server(self, reply: ReplayItem) -> Iterator[Report]:
        """Wait for the live server to hand out what the recorded one does here."""
        adapter, client = self._adapter, self._playing.get(reply.client)
        if client is None and reply.is_greeting:
            client = self._connect(reply.client)
        if client is None or client.node.failure or not adapter.expect(reply):
            return

        def is_over() -> bool:
            has_failed = adapter.failures(self._server.endpoint)
            return bool(adapter.has_caught_up or has_failed or self._is_stopped())

        yield from self._poll_until(is_over, adapter.timeout)
        if not (adapter.has_caught_up or self._is_stopped()):
            missing = (
                f"the live server sent nothing like frame {reply.packet.frame}"
                f" ({reply.messages[0].summary()}) in {adapter.timeout:g} s"
            )
            raise NegativeAnswerError("; ".join(adapter.failures(self._server.endpoint)) or missing)
        self._start = time.perf_counter() - self._schedule.at(reply.packet.time)

    def _play(self, item: ReplayItem, now: float) -> Iterator[Report]:
        if not item.messages:
            if client := self._playing.pop(item.client, None):
                client.node.end_connection()
                yield from self._carry_out(client)
            return
        self.items_done += 1
        key = self._adapter.map_client(item)
        if key is None:
            self.counts.skipped[ENDED] += 1
            return
        client = self._playing.get(key) or self._connect(key)
        reason = client.node.play(item, now) if client.transport.is_open else _CLOSED
        was_busy = client.node.is_busy
        try:
            yield from self._carry_out(client) if was_busy else self._runner.flush(client.transport)
        except UnreachableError as error:
            if item.packet.stream is None or not isinstance(error.cause, ConnectionError):
                raise
            reason = _CLOSED
        if reason is not None:
            self.counts.skipped[reason] += 1
        elif not (was_busy and client.node.failure):
            self.counts.sent += 1
        elif not self.counts.sent:  # the server is not there at all
            raise NegativeAnswerError(client.node.failure)

    def _carry_out(self, client: _LiveClient) -> Iterator[Report]:
        yield from self._runner.flush(client.transport)
        yield from self._poll_until(lambda: not client.node.is_busy or self._is_stopped(), NEVER)

    def _finish(self, wait: float) -> Iterator[Report]:
        """Wait for the last replies, have every client leave, and note what went wrong."""
        clients = self._clients

        def is_quiet() -> bool:
            return not any(each.transport.is_open and each.node.awaits_replies for each in clients)

        yield from self._poll_until(lambda: is_quiet() or self._is_stopped(), wait)
        for client in clients:
            client.node.stop(time.perf_counter())
        # That is time enough for an unanswered Join to fail.
        yield from self._poll_until(lambda: all(e.node.finished for e in clients), 2 * GOODBYE_TIME)
        for client in list(clients):
            self._remove(client)
        self._failures += self._adapter.failures(self._server.endpoint)
        self._adapter, self._playing = self.plan.new_adapter(), {}

    def _connect(self, key: ClientKey) -> _LiveClient:
        if len(self._clients) >= MAX_CLIENTS:
            playing = {each.transport for each in self._playing.values() if each.transport.is_open}
            idle = next((each for each in self._clients if each.transport not in playing), None)
            if idle is None:
                raise UsageError(
                    f"over {MAX_CLIENTS} connections are open at once; pick some with --from"
                )
            self._remove(idle)
        transport = self._runner.connect(
            self._server, lambda peer: self._adapter.client(peer, key), self._monitor
        )
        assert isinstance(transport.node, ReplayClient)
        self._playing[key] = client = _LiveClient(key, transport.node, transport)
        self._clients.append(client)
        return client

    def _remove(self, client: _LiveClient) -> None:
        if client.node.failure:
            is_sender = isinstance(client.key, Endpoint) and client.key.port
            self._failures.append(
                f"{client.key}: {client.node.failure}" if is_sender else client.node.failure
            )
        self._was_reset |= client.transport.was_reset
        self._clients.remove(client)
        self._runner.remove(client.transport)

    def _is_stopped(self) -> bool:
        return self._runner.poller.stop_requested

    def _poll_until(self, is_done: Callable[[], bool], seconds: float) -> Iterator[Report]:
        end = time.perf_counter() + seconds
        while not is_done() and time.perf_counter() < end:
            yield from self._poll(end)

    def _poll(self, until: float) -> Iterator[Report]:
        counts = self.counts
        for _, report in self._runner.poll(until):
            if isinstance(report, Traffic) and not (report.outgoing or report.is_stray):
                counts.reply_bytes += len(report.packet.payload)
                if counts.replies is not None:
                    is_datagram = report.packet.stream is None and not self._adapter.is_conversation
                    counts.replies += (
                        1 if is_datagram else sum(map(self._adapter.is_reply, report.messages))
                    )
            yield report
