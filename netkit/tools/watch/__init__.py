"""`netkit watch`: following a source of messages, for the inspector or for a pipe."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from netkit.capture.reader import STDIN
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.runner import Runner
from netkit.engine.target import Access, Target, parse_target
from netkit.errors import UsageError
from netkit.net.system.interfaces import all_interfaces
from netkit.tools.watch.sources import FileSource, InterfaceSource, Source, TargetSource

if TYPE_CHECKING:
    from netkit.profile import Profile


def source_kind(names: Sequence[str]) -> Literal["file", "interface", "target"]:
    """Tell what the SOURCE arguments stand for. With none, --interface was given."""
    if len(names) != 1:
        return "file" if names else "interface"
    if names[0] in _interface_names() and not Path(names[0]).is_file():
        return "interface"
    return "file" if names[0] == STDIN or Path(names[0]).exists() else "target"


@contextmanager
def open_source(
    names: Sequence[str],
    interfaces: Sequence[str],
    setup: DecodeSetup,
    access: Access,
    *,
    bpf: str | None,
    is_paced: bool,
) -> Iterator[Source]:
    with Runner() as runner:
        source: Source
        match source_kind(names):
            case "interface":
                source = InterfaceSource(names or interfaces, bpf, setup, runner.poller)
            case "file":
                source = FileSource(names, setup, runner.poller, is_paced=is_paced)
            case "target":
                target = _target(names[0], setup.profile, access, setup.requests)
                source = TargetSource(runner, target, setup)
        with source:
            yield source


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
