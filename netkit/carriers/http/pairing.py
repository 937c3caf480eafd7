"""Which request an HTTP response answers, when the capture may lack some of either."""

from collections import deque
from typing import Generic, Protocol, TypeVar

from netkit.message import CaptureProblem, Packet
from netkit.wire.http_head import HttpUnit

MAX_PIPELINED = 1024

_GUESSED = CaptureProblem("which request it answers is a guess, after a gap")
_UNKNOWN = CaptureProblem("which request it answers cannot be told")


class _Pairable(Protocol):
    packet: Packet
    unit: HttpUnit

    @property
    def weight(self) -> int: ...


R = TypeVar("R", bound=_Pairable)


class Pairing(Generic[R]):
    """Responses come in the order of their requests, but a gap may hide any number of either.

    So after a gap, a response is paired only with a request that waits alone.
    """

    def __init__(self) -> None:
        self._waiting: deque[R] = deque()
        self._unknown = 0  # requests ahead of those, which were lost or forgotten
        self.weight = 0
        self.upgrade: R | None = None
        """The latest request, if it asks for one and no answer has been seen."""
        self._is_in_doubt = self._is_pipelined = False
        self._was_answered = False  # since the last request or gap
        self._has_spare_response = self._may_be_answered = False

    def __len__(self) -> int:
        return self._unknown + len(self._waiting)

    def add_request(self, request: R) -> None:
        if self._waiting and self._waiting[-1].packet.frame == request.packet.frame:
            self._is_pipelined = True
        if self._is_in_doubt and self._was_answered and not self._is_pipelined:
            self.forget()
            self._unknown = 0  # such a client asks again only when it has all its answers
        # In a capture that is out of order, a spare response may be the next request's.
        self._is_in_doubt |= self._may_be_answered and bool(self._waiting)
        self._may_be_answered = self._has_spare_response
        self._was_answered = self._has_spare_response = False
        self._waiting.append(request)
        self.upgrade = request if "upgrade" in request.unit.headers else None
        self.weight += request.weight
        self.forget(keep=MAX_PIPELINED)

    def next_request(self) -> tuple[R | None, list[str]]:
        """The request that the next response answers, and any doubt about that."""
        if self._is_in_doubt and len(self) > 1:
            self.forget()
        if self._unknown:
            return None, [_UNKNOWN]
        if not self._waiting:
            return None, []
        return self._waiting[0], [_GUESSED] if self._is_in_doubt else []

    def add_final_response(self) -> None:
        self._is_pipelined |= len(self) > 1 and not self._is_in_doubt
        self._was_answered, self._has_spare_response = True, not len(self)
        self._remove_first()
        self._is_in_doubt &= len(self) > 0
        self.upgrade = self.upgrade if len(self) else None

    def lose_request(self) -> None:
        # Its response may have come already, since a gap shows only when later bytes do.
        if not self._has_spare_response:
            self.forget()
            self._unknown += 1
        self._has_spare_response = False

    def lose_response(self) -> None:
        self._remove_first()

    def doubt(self) -> None:
        self._is_in_doubt, self._was_answered = True, False

    def forget(self, *, keep: int = 0) -> None:
        """Free the oldest requests, but keep their places."""
        while len(self._waiting) > keep:
            self.weight -= self._waiting.popleft().weight
            self._unknown += 1

    def _remove_first(self) -> None:
        if self._unknown:
            self._unknown -= 1
        elif self._waiting:
            self.weight -= self._waiting.popleft().weight
