"""netkit for Python programs. These names are its whole public interface: see docs/python.md."""

from collections.abc import Iterator, Sequence
from os import PathLike, fspath

from netkit.capture.reader import open_capture, read_frames
from netkit.conformance.rules import Verdict
from netkit.engine.client import Client, ExpectationError, open_client
from netkit.engine.decoding import Decoding, Selection
from netkit.engine.dispatch import choose
from netkit.engine.locate import locate
from netkit.engine.target import Access, parse_target
from netkit.errors import NetkitError, UsageError
from netkit.message import Message
from netkit.net.poller import Poller
from netkit.net.system.interfaces import interfaces_bound_by
from netkit.net.udp import UdpSocket
from netkit.protocol import Protocol
from netkit.query.paths import Scope
from netkit.query.where import compile_filter
from netkit.tools.check import Hearing, Judges, chosen_rules, select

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
    path: File, *, where: str | None = None, profile: File | None = None
) -> Iterator[Message]:
    """The messages in a capture, one at a time."""
    choice = choose((), _load(profile))
    matches = (
        None if where is None else compile_filter(where, Scope(choice.protocols), name="where")
    )
    with open_capture(fspath(path)) as file:
        for batch in Decoding(choice, Selection(matches)).messages(read_frames(file, fspath(path))):
            yield from batch


def connect(
    target: str,
    *,
    profile: File | None = None,
    listen: bool = True,
    broker: str | None = None,
    ca_file: File | None = None,
) -> Client:
    """A client of a server. With `listen`, it first waits a moment for the game's announcement."""
    parsed = parse_target(
        target, _load(profile), Access(broker, fspath(ca_file) if ca_file else None)
    )
    return open_client(parsed, locate(parsed, listen=listen))


def check_capture(path: File, *, skip: Sequence[str] = (), strict: bool = False) -> list[Verdict]:
    """A verdict for each rule and node in a capture."""
    protocols = choose(()).protocols
    bench = Judges(protocols)
    bench.observe(read_capture(path))
    verdicts = select(bench.verdicts(), chosen_rules(protocols, (), skip), strict=strict)
    if not verdicts:
        raise UsageError(f"{fspath(path)} has no traffic to check")
    return verdicts


def check_server(
    target: str,
    *,
    skip: Sequence[str] = (),
    strict: bool = False,
    intrusive: bool = False,
    broker: str | None = None,
    ca_file: File | None = None,
) -> list[Verdict]:
    """Probe a live server, and give a verdict for each rule."""
    parsed = parse_target(target, None, Access(broker, fspath(ca_file) if ca_file else None))
    protocol, server = parsed.protocol, locate(parsed, listen=True)
    rules = chosen_rules([protocol], (), skip)
    if parsed.is_web:
        from netkit.tools.web.hearing import hear

        verdicts, ending = hear(parsed, None, lambda _: None, intrusive=intrusive)
        if ending is not None:
            raise ending
        return select(verdicts, rules, strict=strict)
    trial = protocol.server_trial(server.endpoint, server.games, intrusive=intrusive)
    host = UdpSocket.address_facing(server.endpoint)
    with (
        Hearing(protocol, trial, host, interfaces_bound_by(host), None) as hearing,
        Poller(signals=False) as poller,
    ):
        for _ in hearing.run(poller):
            pass
        return select(hearing.verdicts(), rules, strict=strict)


def _load(profile: File | None) -> Protocol | None:
    if profile is None:
        return None
    from netkit.profile.config import Sources
    from netkit.profile.loader import load_game

    return load_game(fspath(profile), Sources(), (), None).for_sending("")
