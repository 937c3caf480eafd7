"""The messages that the list shows. They are looked for outwards from the selected one."""

from array import array
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from netkit.message import Endpoint, Message
from netkit.tools.watch.history import HistoryPage, MessageHistory
from netkit.tools.watch.stored import StoredMessage

_START = attrgetter("start")


class Criteria(NamedTuple):
    where: str = ""
    test: Callable[[Message], bool] | None = None
    conversation: frozenset[Endpoint] | None = None
    hides_keep_alives: bool = True

    def accepts(self, message: Message) -> bool:
        """Whether it matches, though it may be hidden as a keep-alive."""
        if self.conversation and self.conversation != {message.sender, message.receiver}:
            return False
        return self.test is None or self.test(message)


@dataclass
class _PageMatches:
    """Offsets in a page, since a long capture has millions of them."""

    examined: int = 0
    hidden: int = 0
    shown: "array[int]" = field(default_factory=lambda: array("H"))
    marked: "array[int]" = field(default_factory=lambda: array("H"))
    """Those that are shown and have a problem, or show a rule being broken."""


class Matches:
    def __init__(self, history: MessageHistory, criteria: Criteria, evidence: Set[int]) -> None:
        """`evidence` has the frames that show a rule being broken."""
        self._history, self.criteria, self._evidence = history, criteria, evidence
        self._found: dict[HistoryPage, _PageMatches] = {}
        self._pending: list[HistoryPage] = []
        self._start = self._end = history.start
        self.shown = self.hidden = 0

    @property
    def is_complete(self) -> bool:
        return not self._pending and self._end == self._history.end

    @property
    def share_examined(self) -> float:
        return 1 - len(self._pending) / max(len(self._history.pages), 1)

    def examine_near(self, index: int) -> bool:
        """Examine one more page. Returns whether any was left."""
        self._follow_history()
        if not self._pending:
            return False
        at = max(bisect_right(self._pending, index, key=_START) - 1, 0)
        pair = self._pending[at : at + 2]
        is_later_nearer = pair[-1].start - index < index - pair[0].end
        self._examine(self._pending.pop(at + len(pair) - 1 if is_later_nearer else at))
        return True

    def set_evidence(self, evidence: Set[int]) -> None:
        changed, self._evidence = sorted(evidence ^ self._evidence), evidence
        for page in list(self._found):
            if bisect_left(changed, page.first_frame) < bisect_right(changed, page.last_frame):
                self._forget(page)
                if page not in self._pending:
                    insort(self._pending, page, key=_START)

    def walk(self, index: int, *, forwards: bool, marked: bool = False) -> Iterator[int]:
        """The matches known so far, from `index` itself on."""
        pages, first = self._history.pages, self._history.page_number(index)
        for page in pages[first:] if forwards else pages[first::-1]:
            found = self._found.get(page)
            if offsets := found and (found.marked if marked else found.shown):
                if forwards:
                    offsets = offsets[bisect_left(offsets, index - page.start) :]
                else:
                    offsets = offsets[: bisect_right(offsets, index - page.start)][::-1]
                yield from (page.start + offset for offset in offsets)

    def has_examined(self, first: int, last: int) -> bool:
        """Whether no match between the two is still to be found."""
        return last < self._end and not any(
            p.start <= last and p.end > first for p in self._pending
        )

    def hides(self, message: StoredMessage) -> bool:
        is_routine = message.is_keep_alive and not self._is_marked(message)
        return self.criteria.hides_keep_alives and is_routine

    def _is_marked(self, message: Message) -> bool:
        return bool(message.problems) or message.packet.frame in self._evidence

    def _follow_history(self) -> None:
        history = self._history
        if self._end < history.end:
            fresh = history.pages[history.page_number(self._end) :]
            self._pending += [p for p in fresh if p.start < p.end and p not in self._pending[-1:]]
            self._end = history.end
        del self._pending[: bisect_left(self._pending, history.start, key=_START)]
        if self._start < history.start:
            self._start = history.start
            for page in [each for each in self._found if each.start < history.start]:
                self._forget(page)

    def _forget(self, page: HistoryPage) -> None:
        found = self._found.pop(page)
        self.shown, self.hidden = self.shown - len(found.shown), self.hidden - found.hidden

    def _examine(self, page: HistoryPage) -> None:
        found, criteria = self._found.setdefault(page, _PageMatches()), self.criteria
        messages = self._history.messages(page)
        for offset, message in enumerate(messages[found.examined :], found.examined):
            if not criteria.accepts(message):
                continue
            if self.hides(message):
                found.hidden, self.hidden = found.hidden + 1, self.hidden + 1
                continue
            if self._is_marked(message):
                found.marked.append(offset)
            found.shown.append(offset)
            self.shown += 1
        found.examined = len(messages)
