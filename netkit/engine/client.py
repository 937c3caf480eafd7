"""The client of the Python API and of scripts."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar, cast

from netkit.core.inbox import INBOX_SIZE
from netkit.core.node import NEVER, Node
from netkit.core.session import Session
from netkit.core.steps import NOW, Steps, Wait
from netkit.engine.dispatch import scope_of
from netkit.engine.known_secrets import KnownSecrets
from netkit.engine.runner import Monitor, Runner
from netkit.engine.target import Server
from netkit.errors import NegativeAnswerError, NetkitError, unknown_name
from netkit.message import Fields, Message, counted
from netkit.net.failures import UnreachableError
from netkit.net.transports import Transport
from netkit.protocol import SOCKETS, Playable
from netkit.query.paths import Scope
from netkit.query.where import compile_filter
from netkit.wire.durations import duration_text

T = TypeVar("T")
Condition = str | Callable[[Message], object] | None
_NEAREST = 3
_IN_GAME_SILENCE = 1.0
"""A server that says nothing to a player for this long is pinged."""


class ExpectationError(NegativeAnswerError, AssertionError):
    def __init__(
        self, text: str, nearest: list[Message] | None, hide: Callable[[str], str] = str
    ) -> None:
        """The text is followed by the `nearest` messages, unless that is None."""
        self.nearest = nearest or []
        for message in self.nearest:
            message.conceal_secrets()
        received = ", ".join(repr(message.summary()) for message in self.nearest)
        if nearest is not None:
            text += f"; the nearest: {received}" if nearest else "; nothing came"
        super().__init__(hide(text))


class Client:
    """A client of one server, whose methods are the steps of a script.

    `expect` looks at what has come since the latest run of sends began, and uses each once.
    The caller's thread runs the session during a call, and another keeps it alive between calls.
    Messages have nothing masked, since a script must be able to send back a token.
    """

    def __init__(self, server: Server) -> None:
        target = server.target
        self._server, self._scope = server, scope_of(target.protocols)
        self._secrets = KnownSecrets(target)
        self._is_sending = self._is_closed = self._has_left = False
        self._failure: NetkitError | None = None

        with ExitStack() as stack:
            self._runner = stack.enter_context(Runner(signals=False))
            self._session, self._transport = self._connect()
            stack.pop_all()
        self._lock, self._is_idle = threading.Lock(), threading.Event()
        self._is_idle.set()
        self._thread = threading.Thread(target=self._keep_alive, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def was_dropped(self) -> bool:
        """Whether the server has closed the connection."""
        return self._session.is_disconnected and not self._has_left

    def join(self, **options: Any) -> Fields:
        """Join the game, and return the identity that the server gave, such as an `id`."""
        self._secrets.learn(options)
        self._reconnect_after_leaving()
        try:
            identity = self._run(self._sending(self._session.join(options)))
        except UnreachableError:
            raise
        except NegativeAnswerError as error:
            raise self._unmet(
                f"expected to join: {str(error)!r}", list(self._session.inbox)
            ) from None
        finally:
            self._is_sending = False
        self._secrets.learn(identity)
        return identity

    def leave(self) -> None:
        self._run(self._session.leave())
        self._has_left = True

    def send(self, message_type: str, route: Fields | None = None, /, **fields: Any) -> None:
        """A profile's message on a carrier may have a `route` of its own, such as a topic."""
        self._secrets.learn([fields, route])
        self._reconnect_after_leaving()
        self._run(self._sending(self._session.compose_routed(message_type, fields, route or {})))

    def send_bytes(self, payload: bytes) -> None:
        self._reconnect_after_leaving()
        self._run(self._sending(self._session.compose_bytes(payload)))

    def expect(self, message_type: str, where: Condition = None, *, within: float = 1.0) -> Message:
        message = self._find(message_type, where, within)
        if message is None:
            received = list(self._session.inbox)
            nearest = list(filter(type_filter(message_type, self._scope), received)) or received
            wanted = _describe(message_type, where)
            text = f"expected {wanted} within {duration_text(within)}"
            if self.was_dropped:
                text += ", but the server closed the connection"
            raise self._unmet(text, nearest)
        return message

    def expect_no(
        self, message_type: str, where: Condition = None, *, duration: float = 1.0
    ) -> None:
        wanted = _describe(message_type, where)
        if message := self._find(message_type, where, duration):
            raise self._unmet(f"expected no {wanted} for {duration_text(duration)}", [message])
        try:
            self._run(self._confirm_alive())
        except NegativeAnswerError as error:
            text = f"no {wanted} came, but the server is not there: {error}"
            raise ExpectationError(text, None, self._secrets.hide) from None

    def close(self) -> None:
        """Leave the game, and close the connections."""
        if self._is_closed:
            return
        try:
            with suppress(NegativeAnswerError):  # there is nobody left to say goodbye to
                self.leave()
        finally:
            self._is_closed = True
            self._runner.poller.wake()
            self._thread.join()
            self._failure = NegativeAnswerError("the client is closed")
            self._runner.close()

    def _reconnect_after_leaving(self) -> None:
        """Connect again on bare TCP, which leaving closed. A carrier reconnects by itself."""

        def steps() -> Steps[None]:
            yield NOW
            earlier, (self._session, self._transport) = self._transport, self._connect()
            self._runner.remove(earlier)

        target = self._server.target
        is_bare_tcp = target.transport == "tcp" and target.protocol.transport_class == SOCKETS
        if self._has_left and is_bare_tcp:
            self._run(steps())
        self._has_left = False

    def _sending(self, steps: Steps[T]) -> Steps[T]:
        if not self._is_sending:
            yield NOW  # so that what has come already is read, and cleared too
            self._session.inbox.clear()
        self._is_sending = True
        return (yield from steps)

    def _confirm_alive(self) -> Steps[None]:
        """Raise unless the server is there, since a dead one sends nothing unwanted either."""
        runner, session, heard = self._runner, self._session, self._session.heard
        if not self._transport.is_open:  # a live server may drop a bad client, but takes another
            runner.remove(runner.connect(self._server, lambda _: Node(), None))
        elif not session.is_connectionless:
            yield from session.confirm_alive()
        else:
            yield Wait(_IN_GAME_SILENCE if session.is_in_game else 0, lambda: session.heard > heard)
            if session.heard == heard:
                # From another socket, so that whatever a ping provokes is not the user's.
                stranger, transport = self._connect()
                try:
                    yield from stranger.confirm_alive()
                finally:
                    runner.remove(transport)

    def _connect(self) -> tuple[Session, Transport]:
        protocol = self._server.target.protocol.require(Playable)
        port = self._server.endpoint.port
        monitor = Monitor(protocol, port, shows_secrets=True, shows_upkeep=True)
        transport = self._runner.connect(self._server, protocol.session, monitor)
        return cast(Session, transport.node), transport

    def _find(self, message_type: str, where: Condition, seconds: float) -> Message | None:
        has_type, inbox = type_filter(message_type, self._scope), self._session.inbox
        condition = where
        if isinstance(where, str):
            self._secrets.learn_condition(where)
            where = compile_filter(where, self._scope, name="where")
        found: list[Message] = []
        rejected: set[Message] = set()
        has_missed = False

        def take() -> bool:
            nonlocal has_missed
            has_missed |= inbox.may_have_dropped(lambda m: m not in rejected and has_type(m))
            for message in () if found else inbox:
                if message not in rejected and has_type(message) and (not where or where(message)):
                    inbox.remove(message)
                    found.append(message)
                    self._secrets.learn_message(message)
                    break
                rejected.add(message)
            return bool(found)

        def steps() -> Steps[None]:
            yield Wait(seconds, take)

        self._is_sending = False
        try:
            self._run(steps(), lastly=take)
        except NetkitError:
            if not found:  # else it came before the connection failed
                raise
        if has_missed and not found:
            text = (
                f"cannot tell whether {_describe(message_type, condition)} came:"
                f" {counted(inbox.dropped, 'message')} had to be dropped, some of that type,"
                f" since only the latest {INBOX_SIZE:,} are kept"
            )
            raise self._unmet(text, [])
        return found[0] if found else None

    def _unmet(self, text: str, nearest: list[Message]) -> ExpectationError:
        is_explained = self._transport.wrong_source and not nearest
        listed = None if is_explained else _most_telling(nearest)
        return ExpectationError(self._with_stray(text), listed, self._secrets.hide)

    def _with_stray(self, failure: str) -> str:
        stray = self._transport.wrong_source
        return f"{failure}; {stray}" if stray and stray not in failure else failure

    def _run(self, steps: Steps[T], lastly: Callable[[], object] = lambda: None) -> T:
        self._is_idle.clear()
        self._runner.poller.wake()
        with self._lock:
            task = self._runner.start(steps)
            try:
                while self._failure is None and not task.is_done:
                    self._poll(NEVER)
                lastly()
                if self._failure is not None:
                    raise self._failure
                return task.result()
            except NegativeAnswerError as error:
                error.args = (self._with_stray(str(error)),)
                raise
            finally:
                task.cancel()
                self._is_idle.set()

    def _keep_alive(self) -> None:
        while self._is_idle.wait() and not (self._is_closed or self._failure):
            with self._lock:
                if self._is_idle.is_set():
                    self._poll(time.perf_counter() + 1)

    def _poll(self, until: float) -> None:
        try:
            self._runner.wait((), until)
        except NegativeAnswerError as error:
            self._failure = error


def type_filter(message_type: str, scope: Scope) -> Callable[[Message], object]:
    types = scope.attributes["type"].names
    if not scope.is_open and message_type.lower() not in map(str.lower, types):
        raise unknown_name("message type", message_type, types)
    return lambda message: message.is_a(message_type)


def _most_telling(messages: list[Message]) -> list[Message]:
    """The last few of the rarest types, since a game's ticks would crowd out a wrong reply."""
    counts = Counter(each.type for each in messages)
    chosen = sorted(messages, key=lambda each: -counts[each.type])[-_NEAREST:]
    return [each for each in messages if each in chosen]


def _describe(message_type: str, where: Condition) -> str:
    return f"{message_type} where {where}" if isinstance(where, str) else message_type
