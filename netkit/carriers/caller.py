"""A live client, as a protocol sees it. `tools.web` supplies the real one."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable

from netkit.carriers.messages import CarrierMessage
from netkit.core.commands import (
    Close,
    Command,
    HttpRequest,
    HttpResponse,
    OpenEngineIo,
    SocketIoPacket,
)
from netkit.errors import NegativeAnswerError
from netkit.message import Message
from netkit.wire.text import compact

PATIENCE = 5.0

_INBOX_SIZE = 10_000

Matcher = Callable[[CarrierMessage], object]


class Caller(ABC):
    def __init__(self) -> None:
        self.inbox: deque[Message] = deque(maxlen=_INBOX_SIZE)
        """What has come to it, and has not been taken."""
        self.socket_ids: dict[str, str] = {}
        """By Socket.IO namespace."""
        self.has_begun = False
        """Whether it has opened a lasting connection."""

    @abstractmethod
    def do(self, call: Command) -> None:
        """Return once it is sent, and answered if the carrier answers it."""

    @abstractmethod
    def ask(self, request: HttpRequest) -> HttpResponse: ...

    @abstractmethod
    def wait(self, seconds: float, until: Callable[[], object] | None = None) -> None: ...

    def find(self, message_type: str, matches: Matcher | None = None) -> CarrierMessage | None:
        candidates = (
            m for m in self.inbox if m.type == message_type and isinstance(m, CarrierMessage)
        )
        return next(filter(matches, candidates), None)

    def take(self, message_type: str, matches: Matcher | None = None) -> CarrierMessage | None:
        if message := self.find(message_type, matches):
            self.inbox.remove(message)
        return message

    def connect(self, session: OpenEngineIo, namespace: str = "/", auth: object = None) -> str:
        """Enter a Socket.IO namespace, unless that is done already, and return our id there."""
        if not self.has_begun:
            self.do(session)
        if namespace in self.socket_ids:
            return self.socket_ids[namespace]

        def is_ours(message: CarrierMessage) -> bool:
            return bool(message.content.get("namespace") == namespace)

        self.do(SocketIoPacket("connect", auth, namespace))
        self.wait(
            PATIENCE, lambda: self.find("connect", is_ours) or self.find("connect_error", is_ours)
        )
        welcome = self.take("connect", is_ours)
        if welcome is None or welcome.session is None:
            refusal = self.take("connect_error", is_ours)
            reason = (
                refusal.excerpt(compact(refusal.content.get("data"))) if refusal else "no answer"
            )
            raise NegativeAnswerError(f"cannot enter the namespace {namespace}: {reason}")
        return self.socket_ids.setdefault(namespace, welcome.session.socket_ids.get(namespace, ""))

    def hang_up(self, *, abruptly: bool = False) -> None:
        self.do(Close(abruptly))


class Stage(ABC):
    """Where several callers meet one server."""

    @abstractmethod
    def caller(self) -> Caller: ...

    @property
    @abstractmethod
    def now(self) -> float: ...
