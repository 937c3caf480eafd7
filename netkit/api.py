"""netkit for Python programs: the whole public interface. See docs/reference/python.md."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from logging import getLogger
from os import PathLike, fspath
from typing import TYPE_CHECKING

from netkit import registry
from netkit.capture.key_log import KeyLog
from netkit.capture.source import CaptureSource
from netkit.capture.writer import CaptureWriter
from netkit.conformance.judge import CheckOptions
from netkit.conformance.rules import Verdict, reason_for, unfinished
from netkit.engine.client import Client, ExpectationError
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.dispatch import choose
from netkit.engine.group_client import client_of
from netkit.engine.locate import locate
from netkit.engine.target import Access, parse_group, parse_target
from netkit.errors import NetkitError, UsageError
from netkit.message import Message
from netkit.net.transports import MulticastOptions, TlsOptions
from netkit.tools import check
from netkit.tools.check.baseline import Baseline
from netkit.tools.check.executing import check_program
from netkit.tools.check.result import CheckResult
from netkit.tools.decode import DecodeRun

if TYPE_CHECKING:
    from netkit.profile import Profile

__all__ = [
    "Client",
    "ExpectationError",
    "Message",
    "NetkitError",
    "Verdict",
    "check_capture",
    "check_server",
    "connect",
    "read_capture",
]

File = str | PathLike[str]


def read_capture(
    path: File | Sequence[File],
    *,
    where: str | None = None,
    protocol: Sequence[str] = (),
    profile: File | Sequence[File] | None = None,
    proto: File | Sequence[File] = (),
    proto_path: File | Sequence[File] = (),
    descriptor_set: File | Sequence[File] = (),
    type: Sequence[str] = (),
    framing: str | None = None,
    show_secrets: bool = False,
    all: bool = False,
    tls_keylog: File | None = None,
) -> Iterator[Message]:
    """The messages that `decode` would show, one at a time. Its remarks go to the `netkit` log."""
    loaded = _load(profile, proto, proto_path, descriptor_set, type, framing)
    setup = DecodeSetup(
        _listed(protocol),
        loaded,
        where,
        rest_as_raw=all,
        shows_secrets=show_secrets,
        where_name="where",
        keys=KeyLog(_path(tls_keylog)),
    )
    log = getLogger("netkit").info
    with DecodeRun(setup, log) as run:
        for files in run.captures(_listed(path)):
            with run.open_files(files) as capture:
                for _, messages in capture:
                    yield from messages
                for remark in capture.decoding.remarks():
                    log(remark)


def connect(
    target: str,
    *,
    profile: File | Sequence[File] | None = None,
    proto: File | Sequence[File] = (),
    proto_path: File | Sequence[File] = (),
    descriptor_set: File | Sequence[File] = (),
    type: Sequence[str] = (),
    framing: str | None = None,
    listen: bool = True,
    broker: str | None = None,
    ca_file: File | None = None,
    insecure: bool = False,
    cert: File | None = None,
    key: File | None = None,
    interface: str | None = None,
) -> Client:
    """A client of a server, or a member of a multicast group.

    With `listen`, it first waits a moment for the game's announcement.
    """
    tls = TlsOptions(_path(ca_file), insecure, _path(cert), _path(key))
    access = Access(broker, tls, MulticastOptions(interface))
    loaded = _load(profile, proto, proto_path, descriptor_set, type, framing)
    return client_of(locate(parse_target(target, loaded, access, sends=""), listen=listen))


def check_capture(
    path: File | Sequence[File],
    *,
    rule: Sequence[str] = (),
    skip: Sequence[str] = (),
    strict: bool = False,
    baseline: File | Sequence[File] = (),
    as_documented: bool = False,
    time_scale: float | None = None,
    group: str | None = None,
    game_config: str | None = None,
    protocol: Sequence[str] = (),
    where: str | None = None,
    tls_keylog: File | None = None,
) -> list[Verdict]:
    """A verdict for each rule and node in a capture, which may be in several files."""
    choice = choose(_listed(protocol))
    rules = check.chosen_rules(choice.protocols, _listed(rule), _listed(skip))
    baselines = list(map(Baseline, _listed(baseline)))
    own_group = parse_group(group, registry.find(registry.DEFAULT))
    options = CheckOptions(as_documented, time_scale, group=own_group, game_config=game_config)
    with CaptureSource(_listed(path), KeyLog(_path(tls_keylog))) as source:
        result = check.check_capture(source, choice, options, where)
    if not (verdicts := _verdicts(result, rules, strict, baselines)):
        raise UsageError(f"{source.name} has no traffic to check")
    return verdicts


def check_server(
    target: str,
    *,
    rule: Sequence[str] = (),
    skip: Sequence[str] = (),
    strict: bool = False,
    baseline: File | Sequence[File] = (),
    as_documented: bool = False,
    time_scale: float | None = None,
    intrusive: bool = False,
    exec: str | None = None,
    wait: float = 120,
    group: str | None = None,
    game_config: str | None = None,
    broker: str | None = None,
    ca_file: File | None = None,
    insecure: bool = False,
    cert: File | None = None,
    key: File | None = None,
    write: File | None = None,
    force: bool = False,
) -> list[Verdict]:
    """Probe a live server, and give a verdict for each rule."""
    access = Access(broker, TlsOptions(_path(ca_file), insecure, _path(cert), _path(key)))
    parsed = parse_target(target, None, access)
    rules = check.chosen_rules([parsed.protocol], _listed(rule), _listed(skip))
    options = CheckOptions(
        as_documented,
        time_scale,
        intrusive,
        parse_group(group, parsed.protocol),
        game_config,
    )
    baselines = list(map(Baseline, _listed(baseline)))
    with CaptureWriter(fspath(write), overwrite=force) if write else nullcontext() as writer:
        probe = partial(check.check_server, parsed, options, writer, signals=False)
        result = (
            probe() if exec is None else check_program(exec, parsed, wait, options.group, probe)
        )
    if exec is not None and isinstance(result.ending, NetkitError):  # keep the program's output
        lost = unfinished(result.verdicts[0].subject, reason_for(result.ending))
        result = CheckResult([*result.verdicts, lost])
    return _verdicts(result, rules, strict, baselines)


def _verdicts(
    result: CheckResult, rules: set[str], strict: bool, baselines: Sequence[Baseline]
) -> list[Verdict]:
    if result.ending is not None:
        raise result.ending
    return check.select(result.verdicts, rules, strict=strict, baselines=baselines)


def _path(file: File | None) -> str | None:
    return fspath(file) if file else None


def _listed(values: File | Sequence[File]) -> list[str]:
    """One value stands for a list of one, as an option that may be repeated does."""
    return [fspath(each) for each in ([values] if isinstance(values, str | PathLike) else values)]


def _load(
    profile: File | Sequence[File] | None,
    proto: File | Sequence[File],
    proto_path: File | Sequence[File],
    descriptor_set: File | Sequence[File],
    types: Sequence[str],
    framing: str | None,
) -> "Profile | None":
    sources = _listed(proto), _listed(proto_path), _listed(descriptor_set)
    if profile is None and framing is None and not types and not any(sources):
        return None
    from netkit.profile.config import Sources
    from netkit.profile.loader import load_profile

    return load_profile(_listed(profile or ()), Sources(*sources), _listed(types), framing)
