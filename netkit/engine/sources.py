"""What a SOURCE argument means: capture files, interfaces or a target."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from netkit.capture.key_log import KeyLog
from netkit.capture.reader import STDIN
from netkit.capture.source import CaptureSource
from netkit.errors import UsageError

if TYPE_CHECKING:
    from netkit.engine.decode_setup import DecodeSetup
    from netkit.engine.live_sources import LiveSource
    from netkit.engine.target import Access, Target
    from netkit.profile import Profile

    FrameSource = CaptureSource | LiveSource

_ADDRESS = re.compile(
    r"(localhost|\d+(\.\d+){3}|\[.*:.*\])(:.*)?|[\da-f]*:[\da-f]*:[\da-f:.]*(%.+)?", re.IGNORECASE
)
_NAME_AND_PORT = re.compile(r"[\w.-]+:[1-9]\d{3,4}")
_CAPTURE_SUFFIX = re.compile(r"\.(p?cap(ng)?|json|gz|zst)\b", re.IGNORECASE)
_PLAINLY_A_PATH = re.compile(r"[/\\]|\.[A-Za-z]\w*$")


class SourceKind(Enum):
    FILES = "a capture"
    INTERFACES = "an interface"
    TARGET = "a target"


@dataclass(frozen=True)
class SourceRequest:
    """The traffic that a command was asked to read. Nothing is opened until `open`."""

    kind: SourceKind
    names: Sequence[str]
    keys: KeyLog = field(default_factory=KeyLog)
    bpf: str | None = None
    duration: float = inf
    access: "Access | None" = None

    def open(self, setup: "DecodeSetup") -> "FrameSource":
        """A target is joined, and the `setup` then expects its protocol."""
        if self.kind is not SourceKind.TARGET:
            return self.open_capture()
        from netkit.engine.live_sources import TargetSource

        source = TargetSource(target := self._target(setup), self.keys, self.duration)
        setup.force(target.protocol, source.server.endpoint.port)
        return source

    def open_capture(self) -> "FrameSource":
        """Open the files or the interfaces."""
        if self.kind is SourceKind.FILES:
            return CaptureSource(self.names, self.keys)
        from netkit.engine.live_sources import InterfaceSource

        return InterfaceSource(self.names, self.bpf, self.keys, self.duration)

    def targets(self, profile: "Profile | None" = None) -> "list[Target]":
        from netkit.engine.target import parse_target

        names = self.names if self.kind is SourceKind.TARGET else ()
        return list(dict.fromkeys(parse_target(each, profile, self.access) for each in names))

    def _target(self, setup: "DecodeSetup") -> "Target":
        target, *others = self.targets(setup.profile)
        if others:
            raise UsageError("only one target can be joined at a time")
        if any(request.lower() != target.protocol.name for request in setup.requests):
            raise UsageError("--protocol is for a capture; write a target as PROTOCOL://HOST")
        if target.scheme == target.transport and setup.profile is None:
            raise UsageError(
                f"a plain {target.scheme}:// target has no game to join;"
                " write snake:// or hpw://, or give an interface or a capture"
            )
        return target


def kind_of(words: Sequence[str], accepted: Sequence[SourceKind], command: str) -> SourceKind:
    """The one kind that all the words are, which must be `accepted` by the command."""
    kinds = {word: _kind_of_word(word, accepted) for word in words}
    examples = {kind: word for word, kind in kinds.items() if kind}
    # Among files, a missing one is reported in its turn, and does not hide the rest.
    if list(examples) != [SourceKind.FILES]:
        for word in (each for each in words if kinds[each] is None):
            raise _unknown(word, accepted)
    (kind, word), *others = examples.items()
    for other_kind, other in others:
        raise UsageError(
            f"{word} is {kind.value} and {other} is {other_kind.value}; give one kind of source"
        )
    if kind not in accepted:
        raise UsageError(
            f"{word} is {kind.value}, and {command} reads {either(accepted)};"
            f" `netkit decode {word} --write FILE` saves its traffic"
        )
    return kind


def either(kinds: Sequence[SourceKind]) -> str:
    return " or ".join(each.value for each in kinds).replace(" or ", ", ", max(len(kinds) - 2, 0))


def _kind_of_word(word: str, accepted: Collection[SourceKind]) -> SourceKind | None:
    is_file = word == STDIN or (_may_exist(word) and not os.path.isdir(word))  # noqa: PTH112
    if is_file and (word == STDIN or _PLAINLY_A_PATH.search(word)):
        return SourceKind.FILES  # without the time that it takes to list the interfaces
    if _is_target(word, is_file=is_file):
        kind, spelling = SourceKind.TARGET, f"PROTOCOL://{word}"
    elif word in _interface_names():
        kind, spelling = SourceKind.INTERFACES, f"--interface {word}"
    else:
        return SourceKind.FILES if _may_exist(word) else None
    if is_file and kind in accepted:
        raise UsageError(f"{word} is both a file and {kind.value}; write ./{word} or {spelling}")
    return SourceKind.FILES if is_file else kind


def _may_exist(path: str) -> bool:
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, PermissionError) and "://" not in path
    return True


def _is_target(word: str, *, is_file: bool) -> bool:
    """A bare host name is never a target, since it may be a file's name, mistyped."""
    if "://" in word or _ADDRESS.fullmatch(word):
        return True
    if is_file or not _NAME_AND_PORT.fullmatch(word) or _CAPTURE_SUFFIX.search(word):
        return False
    from difflib import get_close_matches

    return not get_close_matches(word, [e.name for e in Path().glob("*") if ":" in e.name])


def _interface_names() -> list[str]:
    from netkit.net.system.interfaces import all_interfaces

    return ["any", *(each.name for each in all_interfaces())]


def _unknown(word: str, accepted: Collection[SourceKind]) -> UsageError:
    text = f"{word}: no such file"
    if SourceKind.INTERFACES in accepted:
        text += f" or interface ({', '.join(_interface_names())})"
    if SourceKind.TARGET in accepted:
        text += "; write a target as PROTOCOL://HOST"
    return UsageError(text)
