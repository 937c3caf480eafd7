"""The messages that a client has received and not yet taken."""

from collections import deque
from collections.abc import Callable

from netkit.message import Message

INBOX_SIZE = 10_000
_MAX_DROPPED_TYPES = 1000


class Inbox(deque[Message]):
    """Keeps the latest messages, and remembers the types of those that it had to drop."""

    def __init__(self) -> None:
        super().__init__(maxlen=INBOX_SIZE)
        self.dropped = 0
        self._last_dropped: dict[tuple[str, str], Message] = {}

    def append(self, message: Message) -> None:
        if len(self) == INBOX_SIZE:
            oldest = self[0]
            self.dropped += 1
            if len(self._last_dropped) < _MAX_DROPPED_TYPES:
                self._last_dropped[oldest.protocol, oldest.type] = oldest
        super().append(message)

    def clear(self) -> None:
        super().clear()
        self.dropped = 0
        self._last_dropped.clear()

    def may_have_dropped(self, matches: Callable[[Message], object]) -> bool:
        """Whether the last dropped message of any type matches, or the types were too many."""
        last = self._last_dropped.values()
        return len(last) == _MAX_DROPPED_TYPES or any(map(matches, last))
