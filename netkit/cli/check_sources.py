"""The three things that `check` can judge: a file, a client and a server."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from netkit import registry
from netkit.capture.source import CaptureSource
from netkit.capture.writer import CaptureWriter
from netkit.cli.options import profiles
from netkit.conformance.judge import CheckOptions, Scenario
from netkit.conformance.rules import Verdict
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice
from netkit.engine.locate import locate
from netkit.engine.target import Target, split_address, url
from netkit.errors import DamagedCaptureError, UsageError
from netkit.files import read_if_json
from netkit.message import Endpoint
from netkit.net.addresses import resolve
from netkit.net.poller import Poller
from netkit.net.system.interfaces import interfaces_bound_by, reachable_address
from netkit.net.udp import UdpSocket
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.protocol import Protocol
from netkit.tools.check import Hearing, Judges
from netkit.tools.check.stalls import stall_warning

Findings = tuple[list[Verdict], BaseException | None]
"""The verdicts, and whatever cut the work short."""
Recording = Callable[[], AbstractContextManager[CaptureWriter | None]]


def check_file(
    screen: Screen, paths: Sequence[str], choice: Choice, standard: CheckOptions, where: str | None
) -> Findings:
    choice = replace(choice, candidates=registry.with_carriers(choice.candidates))
    held = [each.held_to(standard) for each in choice.protocols]
    bench, decoding = Judges(held, profiles.filter_for(where, choice.protocols)), Decoding(choice)
    damage = None
    with CaptureSource(paths) as source, progress(screen, after=1.0, beside_output=False) as update:
        name = source.name
        if source.only_file and (text := read_if_json(source.only_file, name)) is not None:
            return [v for each in choice.protocols for v in each.judge_document(name, text)], None
        try:
            for messages in decoding.messages(source.batches()):
                bench.observe(messages)
                update(name, source.fraction_done())
        except (DamagedCaptureError, KeyboardInterrupt) as error:
            damage = error
    for remark in (*source.remarks(), *decoding.omissions()):
        screen.warning(remark)
    return bench.verdicts(), damage


def check_client(
    screen: Screen, protocol: Protocol, bind: str | None, wait: float, recording: Recording
) -> Findings:
    try:
        host, port = split_address(bind or "127.0.0.1")
    except ValueError as error:
        raise UsageError(f"bad --bind '{bind}': {error}") from None
    if port is not None:
        raise UsageError(f"bad --bind '{bind}': leave out the port, since the check needs several")
    trial, host = protocol.client_trial(wait), reachable_address(resolve(host))
    with recording() as writer:
        return _hear(screen, protocol, trial, host, writer)


def check_target(
    screen: Screen, target: Target, recording: Recording, *, intrusive: bool
) -> Findings:
    if target.is_web:
        from netkit.tools.web.hearing import hear

        with recording() as writer:
            return hear(
                target,
                writer,
                lambda name: screen.hint(f"probe: {name}"),
                intrusive=intrusive,
                on_stall=lambda seconds: screen.warning(stall_warning(seconds)),
            )
    server = locate(target, listen=True)
    trial = target.protocol.server_trial(server.endpoint, server.games, intrusive=intrusive)
    with recording() as writer:
        return _hear(
            screen, target.protocol, trial, UdpSocket.address_facing(server.endpoint), writer
        )


def _hear(
    screen: Screen, protocol: Protocol, trial: Scenario, host: str, writer: CaptureWriter | None
) -> Findings:
    with (
        Hearing(protocol, trial, host, interfaces_bound_by(host), writer) as hearing,
        Poller() as poller,
    ):
        for event in hearing.run(poller):
            if event.kind == "ready":
                target = url(protocol, Endpoint(event.text))
                screen.result(target, {"target": target}, style="bold cyan")
                lan = "; --bind 0.0.0.0 opens it to the LAN" * Endpoint(event.text).is_loopback
                screen.hint(f"join this game with your program now{lan}")
            elif event.kind == "probe":
                screen.hint(f"probe: {event.text}")
            else:
                screen.warning(event.text)
        return hearing.verdicts(), KeyboardInterrupt() if poller.stop_requested else None
