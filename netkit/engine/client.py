"""A client for programs and scripts."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any, Self

from netkit.engine.known_secrets import KnownSecrets
from netkit.engine.locate import Server
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError, unknown_name
from netkit.message import Fields, Message
from netkit.query.paths import Scope
from netkit.query.where import compile_filter
from netkit.wire.durations import duration_text

Condition = str | Callable[[Message], object] | None

NEAREST = 3

_INBOX_SIZE = 10_000


class ExpectationError(NegativeAnswerError, AssertionError):
    def __init__(
        self, text: str, nearest: list[Message] | None, hide: Callable[[str], str] = str
    ) -> None:
        """With None for `nearest`, the text says it all."""
        self.nearest = nearest or []
        for message in self.nearest:
            message.conceal_secrets()
        received = ", ".join(repr(message.summary()) for message in self.nearest)
        if nearest is not None:
            text += f"; the nearest: {received}" if nearest else "; nothing came"
        super().__init__(hide(text))


class Client(ABC):
    """`expect` looks at what has come since the latest run of sends began, and uses each once."""

    def __init__(self, target: Target) -> None:
        self._scope = Scope(target.protocols)
        self._secrets = KnownSecrets(target)
        self._inbox: deque[Message] = deque(maxlen=_INBOX_SIZE)
        self._is_sending = self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def join(self, **options: Any) -> Fields:
        """Join the game, and return what that taught us, such as our `id`."""

    @abstractmethod
    def leave(self) -> None: ...

    @abstractmethod
    def send(self, message_type: str, /, **fields: Any) -> None: ...

    @abstractmethod
    def send_bytes(self, payload: bytes) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _await(self, outcome: Callable[[], Any], seconds: float) -> Any:
        """Its first true result, or its last. The inbox holds still while it runs."""

    @abstractmethod
    def _require_server(self) -> None:
        """Raise unless the server is there, since a dead one sends nothing unwanted either."""

    def expect(self, message_type: str, where: Condition = None, *, within: float = 1.0) -> Message:
        message = self._find(message_type, where, within)
        if message is None:
            has_type = type_filter(message_type, self._scope)
            received = self._inbox.copy()
            nearest = list(filter(has_type, received)) or list(received)
            wanted = _describe(message_type, where)
            raise ExpectationError(
                f"expected {wanted} within {duration_text(within)}",
                nearest[-NEAREST:],
                self._secrets.hide,
            )
        return message

    def expect_no(
        self, message_type: str, where: Condition = None, *, duration: float = 1.0
    ) -> None:
        if message := self._find(message_type, where, duration):
            wanted = _describe(message_type, where)
            raise ExpectationError(
                f"expected no {wanted} for {duration_text(duration)}", [message], self._secrets.hide
            )
        try:
            self._require_server()
        except NegativeAnswerError as error:
            text = f"no {_describe(message_type, where)} came, but the server is not there: {error}"
            raise ExpectationError(text, None, self._secrets.hide) from None

    def _find(self, message_type: str, where: Condition, seconds: float) -> Message | None:
        has_type = type_filter(message_type, self._scope)
        holds = (
            compile_filter(where, self._scope, name="where")
            if isinstance(where, str)
            else where or (lambda _: True)
        )
        if isinstance(where, str):
            self._secrets.learn_condition(where)
        rejected: set[Message] = set()

        def take() -> Message | None:
            for message in self._inbox:
                if message not in rejected and has_type(message) and holds(message):
                    self._inbox.remove(message)
                    return message
                rejected.add(message)
            return None

        self._is_sending = False
        found: Message | None = self._await(take, seconds)
        if found is not None:
            self._secrets.learn_message(found)
        return found

    def _begin_sending(self) -> None:
        if not self._is_sending:
            self._await(self._inbox.clear, 0)
        self._is_sending = True


def open_client(target: Target, server: Server) -> Client:
    if target.is_web:
        from netkit.tools.web.client import WebClient

        return WebClient(target)
    from netkit.engine.node_client import NodeClient

    return NodeClient(target, server)


def type_filter(message_type: str, scope: Scope) -> Callable[[Message], object]:
    types = scope.attributes["type"].names
    if message_type.lower() not in map(str.lower, types):
        raise unknown_name("message type", message_type, types)
    return compile_filter(f"type == {message_type!r}", scope)


def _describe(message_type: str, where: Condition) -> str:
    return f"{message_type} where {where}" if isinstance(where, str) else message_type
