"""What the inspector shows, and all that can be done in it. It knows nothing of a terminal."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from netkit.capture.writer import CaptureWriter
from netkit.engine.decode_setup import filter_for
from netkit.errors import NetkitError, UsageError
from netkit.message import counted
from netkit.protocol import Checkable
from netkit.tools.watch import passes
from netkit.tools.watch.history import LIVE_LIMIT, HistoryLimit, MessageHistory, Portion
from netkit.tools.watch.matches import Criteria, Matches
from netkit.tools.watch.playback import Playback, PlaybackMode
from netkit.tools.watch.reading import ReadingThread
from netkit.tools.watch.scratch import ScratchFiles
from netkit.tools.watch.source import Source
from netkit.tools.watch.stored import Forms

Job = Generator[float, None, None]
"""Work that is done a step at a time. It yields the share that it has done."""

_CHECKING, _SAVING = "checking rules", "saving"


@contextmanager
def open_inspection(source: Source, speed: float | None) -> Iterator["Inspection"]:
    """Start reading a source. With no speed, a capture begins paused."""
    forms, mode = Forms(), PlaybackMode.PAUSED if speed is None else PlaybackMode.PLAYING
    with ScratchFiles() as scratch:
        history = MessageHistory(
            scratch, forms, LIVE_LIMIT if source.is_endless else HistoryLimit()
        )
        playback = Playback(history, PlaybackMode.FOLLOWING if source.is_live else mode, speed or 1)
        with ReadingThread(source, forms) as portions:
            yield Inspection(source, history, portions, playback)


class Inspection:
    """Nothing here takes long. Whatever would is left for `work`, which does one step."""

    def __init__(
        self,
        source: Source,
        history: MessageHistory,
        portions: Iterable[Portion | None],
        playback: Playback,
    ) -> None:
        """A portion is None when the source has nothing yet."""
        self.source, self.history, self.playback = source, history, playback
        self._portions: Iterator[Portion | None] | None = iter(portions)
        self.broken_rules: dict[int, list[passes.BrokenRule]] = {}
        """By frame."""
        self.matches = Matches(history, Criteria(), self.broken_rules.keys())
        self.notice = ""
        """The outcome of the latest thing that the user asked for."""
        self.progress: dict[str, float] = {}
        self._jobs: dict[str, Job] = {}
        self._judged_end = 0
        self._search: Iterator[None] | None = None
        """A move that waits for messages to be read, filtered or judged."""

    @property
    def is_reading(self) -> bool:
        return self._portions is not None

    @property
    def criteria(self) -> Criteria:
        return self.matches.criteria

    @property
    def is_saving(self) -> bool:
        return _SAVING in self._jobs

    @property
    def is_moving(self) -> bool:
        return self.playback.mode is not PlaybackMode.PAUSED

    @property
    def now(self) -> float:
        """The moment that is shown. Live, it goes on though nothing comes."""
        is_present = self.playback.mode is PlaybackMode.FOLLOWING and self.is_reading
        return (is_present and self.source.now) or self.playback.now

    @property
    def selected(self) -> int | None:
        """The shown message that is at the position, or else before it, or else after it."""
        before = self._nearest(self.playback.position, forwards=False)
        return self._nearest(self.playback.position, forwards=True) if before is None else before

    def work(self) -> bool:
        """Do a step of everything that is under way. Returns whether there was any to do."""
        has_worked = self._read() | self._examine() | bool(self._jobs)
        for name, job in list(self._jobs.items()):
            try:
                self.progress[name] = next(job)
            except (StopIteration, NetkitError) as end:
                del self._jobs[name], self.progress[name]
                if isinstance(end, NetkitError):
                    self.notice = f"{name} failed: {end}"
        self._continue_search()
        return has_worked

    def move(self, rows: int) -> None:
        """Select a message that many rows down, or up."""
        if (selected := self.selected) is not None:
            *_, last = islice(self.matches.walk(selected, forwards=rows > 0), abs(rows) + 1)
            self.select(last)

    def select(self, index: int) -> None:
        self.pause()
        self.playback.go(index)

    def select_first(self) -> None:
        self.select(self.history.start)
        self._begin_search(self._settle())

    def select_last(self) -> None:
        """Stay with the latest message, for as long as more come."""
        self._search, self.playback.mode = None, PlaybackMode.FOLLOWING
        self.playback.advance(0)

    def select_frame(self, number: int) -> None:
        self.pause()
        self._begin_search(self._find_frame(number))

    def select_problem(self, *, forwards: bool) -> None:
        """Select the next message that has a problem or shows a rule being broken."""
        self.pause()
        self._begin_search(self._find_problem(forwards))

    def step(self) -> None:
        """Go on by one message, even if it is hidden."""
        self.select(self.playback.position + 1)

    def seek(self, seconds: float) -> None:
        if self.playback.mode is not PlaybackMode.PLAYING:
            self.pause()
        self.playback.seek(seconds)

    def pause(self) -> None:
        self.playback.now = self.now
        self._search, self.playback.mode = None, PlaybackMode.PAUSED

    def toggle_pause(self) -> None:
        if self.is_moving:
            self.pause()
        elif self.source.is_live:
            self.select_last()
        else:
            self._search, self.playback.mode = None, PlaybackMode.PLAYING

    def with_filter(self, where: str) -> Criteria:
        """The criteria with another filter. Raises UsageError if it is not a valid one."""
        where = where.strip()
        test = filter_for(where or None, self.source.setup.choice.protocols, "filter")
        if test and self.history.start < self.history.end:
            test(self.history[self.history.start])  # which may show that a time is a mistake
        return self.criteria._replace(where=where, test=test)

    def toggle_keep_alives(self) -> None:
        self.show(self.criteria._replace(hides_keep_alives=not self.criteria.hides_keep_alives))

    def toggle_conversation(self) -> None:
        ends = None
        if self.criteria.conversation is None and (selected := self.selected) is not None:
            ends = frozenset(self.history[selected].entry.ends)
        self.show(self.criteria._replace(conversation=ends))

    def show(self, criteria: Criteria) -> None:
        self._use(criteria)
        self._begin_search(self._settle())

    def save(self, path: Path, *, overwrite: bool) -> None:
        """Save the frames of what matches. Hiding keep-alives leaves none out."""
        if self.is_saving:
            raise UsageError("another file is still being saved")
        if self.source.is_read_from(path):
            raise UsageError(f"{path} is being read; write to another file")
        if path.exists() and not overwrite:
            raise FileExistsError(path)
        self._begin(_SAVING, self._save(path, CaptureWriter(str(path), overwrite=overwrite)))

    def _read(self) -> bool:
        if self._portions is None:
            return False
        try:
            portion = next(self._portions)
        except StopIteration:
            self._portions = None
            self.notice = str(self.source.failure or self.notice)
            self._check_rules()
            return True
        if portion is None:
            return False
        is_first = not self.history.end
        self.history.add(portion)
        if self.playback.position < self.history.start:
            self.playback.go(self.history.start)
        if is_first and self.history.end:
            setup = self.source.setup
            self.notice = self.source.hints[-1] if self.source.hints else ""
            if setup.matches and not self.criteria.test:
                setup.matches(self.history[0])
                self.show(self.criteria._replace(where=setup.where or "", test=setup.matches))
            else:
                self.show(self.criteria)
        return True

    def _use(self, criteria: Criteria) -> None:
        self.matches = Matches(self.history, criteria, self.broken_rules.keys())
        self._examine()

    def _examine(self) -> bool:
        try:
            return self.matches.examine_near(self.playback.position)
        except UsageError as error:  # of a filter that was given before any message had come
            self.notice = str(error)
            self._use(self.with_filter(""))
            return True

    def _begin(self, name: str, job: Job) -> None:
        self._jobs[name], self.progress[name] = job, 0.0

    def _check_rules(self) -> None:
        has_rules = any(isinstance(each, Checkable) for each in self.source.setup.choice.protocols)
        if has_rules and self._judged_end < self.history.end and _CHECKING not in self._jobs:
            self._judged_end = self.history.end
            self._begin(_CHECKING, self._judge())

    def _judge(self) -> Job:
        source = self.source
        broken = yield from passes.judge(self.history, source.setup, is_live=source.is_endless)
        self.broken_rules = broken
        self.matches.set_evidence(broken.keys())
        self._examine()

    def _save(self, path: Path, writer: CaptureWriter) -> Job:
        source, criteria = self.source, self.criteria
        while not source.is_endless and self.is_reading:
            yield 0.0
        amount = yield from passes.save(
            self.history, source.setup, criteria, writer, is_live=source.is_endless
        )
        self.notice = f"saved {amount} to {path}"

    def _nearest(self, index: int, *, forwards: bool, marked: bool = False) -> int | None:
        return next(self.matches.walk(index, forwards=forwards, marked=marked), None)

    def _begin_search(self, search: Iterator[None]) -> None:
        self._search = search
        self._continue_search()

    def _continue_search(self) -> None:
        if self._search is not None and next(self._search, True):
            self._search = None

    def _settle(self) -> Iterator[None]:
        """Bring the position to the selected message, once it is known which that is."""
        while not self.is_moving:
            selected, position = self.selected, self.playback.position
            if selected is not None:
                first = selected if selected <= position else self.history.start
                if self.matches.has_examined(first, max(selected, position)):
                    self.playback.go(selected)
                    return
            elif self.matches.is_complete and (self.source.is_live or not self.is_reading):
                return
            yield

    def _find_frame(self, number: int) -> Iterator[None]:
        history = self.history
        while self.is_reading and not self.source.is_live:
            if history.pages and history.pages[-1].last_frame >= number:
                break
            yield
        self.playback.go(history.index_of_frame(number))
        if history.end:
            message = history[self.playback.position]
            if message.packet.frame == number and self.matches.hides(message):
                self._use(self.criteria._replace(hides_keep_alives=False))
        yield from self._settle()
        if (selected := self.selected) is None or history[selected].packet.frame != number:
            self.notice = f"frame {number} has no message that is shown"

    def _find_problem(self, forwards: bool) -> Iterator[None]:
        selected = self.selected
        start = (self.playback.position if selected is None else selected) + (1 if forwards else -1)
        found = yield from self._find_marked(start, forwards)
        # Live traffic has no end at which to judge it, so that is done when it is asked for.
        if self.source.is_live and (found is None or max(start, found) >= self._judged_end):
            self._check_rules()
            while _CHECKING in self._jobs:
                yield
            found = yield from self._find_marked(start, forwards)
        if found is not None:
            self.playback.go(found)
            return
        self.notice = f"no problem or broken rule {'after' if forwards else 'before'} this"
        if self.criteria.test or self.criteria.conversation:
            self.notice += f" among the {counted(self.matches.shown, 'message')} shown"

    def _find_marked(self, start: int, forwards: bool) -> Generator[None, None, int | None]:
        while True:
            found = self._nearest(start, forwards=forwards, marked=True)
            if found is not None and self.matches.has_examined(*sorted((start, found))):
                return found
            is_coming = _CHECKING in self._jobs or (self.is_reading and not self.source.is_live)
            if self.matches.is_complete and (found is not None or not is_coming):
                return found
            yield
