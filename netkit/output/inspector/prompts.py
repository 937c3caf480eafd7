"""The questions that the inspector asks on its last line."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

from netkit.errors import UsageError
from netkit.tools.watch.inspection import Inspection


class Question(ABC):
    label: str
    hint: str
    """What is said of an answer that has no fault."""

    def __init__(self, inspection: Inspection) -> None:
        self._inspection = inspection

    def check(self, answer: str) -> None:
        """Raise UsageError if the answer so far would be refused."""

    @abstractmethod
    def submit(self, answer: str) -> None:
        """Act on the answer, or raise NetkitError, and the question stays."""


class FilterQuestion(Question):
    label = "/"
    hint = 'Such as type == "state" or problems. Enter applies it, and Esc goes back.'

    def check(self, answer: str) -> None:
        self._inspection.with_filter(answer)

    def submit(self, answer: str) -> None:
        self._inspection.show(self._inspection.with_filter(answer))


class FrameQuestion(Question):
    label = "Go to frame: "
    hint = "Its number is the one that decode, check and Wireshark give."

    def submit(self, answer: str) -> None:
        if not answer.strip().isdecimal():
            raise UsageError("give a frame's number")
        self._inspection.select_frame(int(answer))


class SaveQuestion(Question):
    label = "Save as: "
    hint = "The filtered frames, as pcapng. Keep-alives and acks are saved though hidden."
    _refused: Path | None = None

    def check(self, answer: str) -> None:
        self._refused = None

    def submit(self, answer: str) -> None:
        if not answer.strip():
            raise UsageError("give a file's name")
        path = Path(os.path.expanduser(answer.strip()))  # noqa: PTH111  (Path's may raise)
        try:
            self._inspection.save(path, overwrite=path == self._refused)
        except FileExistsError:
            self._refused = path
            raise UsageError(f"{path} exists; press Enter again to replace it") from None
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
