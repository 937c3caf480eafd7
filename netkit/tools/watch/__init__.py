"""`netkit watch`: following a source of messages, and keeping a game's state up to date."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from netkit.capture.key_log import KeyLog
from netkit.capture.source import CaptureSource
from netkit.core.node import Event
from netkit.engine.dispatch import choose
from netkit.engine.runner import Runner
from netkit.engine.target import Access, Target, parse_target
from netkit.errors import UsageError
from netkit.message import Message
from netkit.net.system.interfaces import all_interfaces
from netkit.net.system.keyboard import Keyboard
from netkit.tools.watch.sources import FileSource, InterfaceSource, Source, TargetSource
from netkit.tools.watch.state import WatchState

if TYPE_CHECKING:
    from netkit.profile import Profile

REFRESH_INTERVAL = 0.1


def source_kind(names: Sequence[str]) -> Literal["file", "interface", "target"]:
    """Tell what the SOURCE arguments stand for. With none, --interface was given."""
    if len(names) != 1:
        return "file" if names else "interface"
    if names[0] in _interface_names() and not Path(names[0]).is_file():
        return "interface"
    return "file" if Path(names[0]).exists() else "target"


class Watch(ExitStack):
    def __init__(
        self,
        names: Sequence[str],
        interfaces: Sequence[str],
        protocol_requests: Sequence[str],
        profile: "Profile | None",
        access: Access,
        *,
        bpf: str | None,
        speed: float,
        keys: KeyLog | None = None,
    ) -> None:
        super().__init__()
        choice, kind = choose(protocol_requests, profile), source_kind(names)
        self.source: Source
        with ExitStack() as stack:
            runner = stack.enter_context(Runner())
            if kind == "interface":
                self.source = InterfaceSource(names or interfaces, bpf, choice, keys)
            elif kind == "file":
                capture = stack.enter_context(CaptureSource(names, keys))
                self.source = FileSource(capture, choice, speed)
            else:
                target = _target(names[0], profile, access, protocol_requests)
                self.source = TargetSource(runner, target)
            stack.enter_context(self.source)
            self.state = WatchState(choice.protocols, self.source.games)
            self._poller = runner.poller
            self.push(stack.pop_all())

    def follow(self, duration: float, keyboard: Keyboard | None) -> Iterator[list[Event]]:
        """Yield the new events each time that the screen should be redrawn.

        With a keyboard, a capture that has ended stays until the user leaves.
        """
        source, poller, end = self.source, self._poller, time.monotonic() + duration
        while not poller.stop_requested and (now := time.monotonic()) < end:
            events, until = list[Event](), min(now + REFRESH_INTERVAL, end)
            for key in keyboard.read() if keyboard and poller.wait([keyboard], now) else ():
                if key == "quit":
                    return
                events += self._add(source.press(key))
            while True:
                events += self._add(source.poll(until, poller))
                has_ended = source.is_over and not source.keys
                if poller.stop_requested or time.monotonic() >= until or has_ended:
                    break
            yield events
            if source.is_over and not (keyboard and source.keys):
                return

    def _add(self, messages: Sequence[Message]) -> Iterator[Event]:
        for message in messages:
            yield from self.state.add(message, message.packet.time or self.source.now)


def _interface_names() -> list[str]:
    return ["any", *(each.name for each in all_interfaces())]


def _target(
    text: str, profile: "Profile | None", access: Access, protocol_requests: Sequence[str]
) -> Target:
    if not (":" in text or text.replace(".", "").isdecimal()):
        raise UsageError(
            f"{text}: no such file or interface ({', '.join(_interface_names())});"
            " write a target as PROTOCOL://HOST"
        )
    target = parse_target(text, profile, access)
    if any(request.lower() != target.protocol.name for request in protocol_requests):
        raise UsageError("--protocol is for a capture; write a target as PROTOCOL://HOST")
    if target.scheme == target.transport and profile is None:
        raise UsageError(
            f"a plain {target.scheme}:// target has no game to join;"
            " write snake:// or hpw://, or give an interface or a capture"
        )
    return target
