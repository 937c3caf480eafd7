"""The base of every view of messages, and the two for a pipe: lines and JSON."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from netkit.message import Message
from netkit.output.escape import printable
from netkit.output.screen import Screen

if TYPE_CHECKING:
    from netkit.core.node import Event


class MessageView(ABC):
    def __init__(self, screen: Screen, *, verbose: bool = False) -> None:
        self._screen = screen
        self._verbose = verbose
        self._origin: float | None = None

    def begin_file(self, name: str) -> None:
        """Mark the start of one of several files."""
        self._origin = None
        self._screen.line(f"==> {name} <==", style="bold")

    def show(self, messages: Sequence[Message], origin: float | None = None) -> None:
        """Times are shown from `origin`, or else from the first message."""
        if messages:
            if self._origin is None:
                self._origin = messages[0].packet.time if origin is None else origin
            self._write(messages, self._origin or 0.0)

    def show_one(self, item: "Message | Event") -> None:
        if isinstance(item, Message):
            self.show([item])
        else:
            self._screen.event(item)

    @abstractmethod
    def _write(self, messages: Sequence[Message], origin: float) -> None: ...


class JsonView(MessageView):
    _file: str | None = None

    def begin_file(self, name: str) -> None:
        self._file = printable(name)

    def _write(self, messages: Sequence[Message], origin: float) -> None:
        records = (message.record() for message in messages)
        if self._file is not None:
            records = (record | {"file": self._file} for record in records)
        self._screen.records(records)


class LineView(MessageView):
    """The view for a pipe: one line for each message, with `-` for what is not known."""

    def _write(self, messages: Sequence[Message], origin: float) -> None:
        lines = []
        for message in messages:
            packet, summary = message.packet, message.summary()
            if message.problems:
                summary += "".join(f" ! {problem}" for problem in message.problems)
            if not summary.isprintable():
                summary = printable(summary)
            if packet.src:
                # This is `recorded_time`, without the cost of a call for each line.
                seconds = packet.time
                time = "-" if seconds is None else f"{seconds - message.span.offset - origin:.6f}"
                frame, src, dst = f"{packet.frame or '-'}", packet.src, packet.dst
                lines.append(" ".join((frame, time, src, ">", dst, message.protocol, summary)))
            else:
                lines.append(f"{message.protocol} {summary}")
            if self._verbose or message.needs_tree:
                from netkit.output.tree import tree_lines

                lines += ("    " + printable("".join(each)) for each in tree_lines(message.tree()))
        sys.stdout.write("\n".join(lines) + "\n")
        sys.stdout.flush()
