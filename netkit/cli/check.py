from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from netkit import registry
from netkit.capture.key_log import KeyLog
from netkit.capture.reader import STDIN
from netkit.capture.source import CaptureSource
from netkit.cli import options
from netkit.cli.options import tls
from netkit.cli.options.reports import Reports, report_options
from netkit.conformance.judge import CheckOptions
from netkit.core.node import Event
from netkit.engine.dispatch import choose
from netkit.engine.target import (
    Access,
    looks_like_target,
    parse_address,
    parse_target,
    url,
    without_password,
)
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Endpoint
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.output.verdicts import show_rules, show_verdicts
from netkit.protocol import Protocol
from netkit.tools.check import (
    CheckResult,
    all_rules,
    check_capture,
    check_client,
    check_server,
    chosen_rules,
    require_checkable,
    select,
)


@click.command("check")
@click.argument("sources", metavar="[FILE...|TARGET]", type=options.FILE, nargs=-1)
@click.option("--client", is_flag=True, help="Host a game, and judge the program that joins it.")
@click.option(
    "--bind",
    metavar="ADDR",
    help="Where --client hosts; 0.0.0.0 opens it to the LAN.  [default: 127.0.0.1]",
)
@options.wait("2m", "How long --client waits for a join.")
@click.option(
    "--intrusive", is_flag=True, help="Also run the probes that can crash or disturb a server."
)
@click.option("--strict", is_flag=True, help="Fail a broken SHOULD too.")
@click.option(
    "--as-documented", is_flag=True, help="Hold a web game to its document, not to its real server."
)
@click.option(
    "--time-scale",
    type=options.Factor(),
    help="(duxit) The server's timers are multiplied by this.",
)
@click.option("--list", "list_rules", is_flag=True, help="List the rules, and check nothing.")
@click.option(
    "--rule",
    "only",
    metavar="ID",
    multiple=True,
    help="Report only this rule or family, such as ACK.",
)
@click.option("--skip", metavar="ID", multiple=True, help="Leave out this rule or family.")
@options.protocols
@options.tls_keylog
@options.where
@click.option("--all", "show_all", is_flag=True, help="Show what passed and what was skipped too.")
@tls.tls_and_broker
@report_options
@options.write("Save a live check's traffic, as evidence.")
@options.json
def command(
    sources: Sequence[str],
    client: bool,
    bind: str | None,
    wait: float,
    intrusive: bool,
    strict: bool,
    as_documented: bool,
    time_scale: float | None,
    list_rules: bool,
    only: Sequence[str],
    skip: Sequence[str],
    protocol_requests: Sequence[str],
    tls_keylog: str | None,
    where: str | None,
    show_all: bool,
    junit: str | None,
    html: str | None,
    write_path: str | None,
    force: bool,
    access: Access,
    as_json: bool,
) -> None:
    """Say which rules of its protocol a program breaks.

    A capture, in one file or several, has every node in it judged. A server is joined by several
    players, who provoke it. With --client, netkit is the server, and your program joins. A JSON
    file is a Cinemania state.

    \b
    Examples:
      netkit check game.pcap
      netkit check snake://192.168.1.20 --html report.html
      netkit check --client --bind 0.0.0.0
      netkit check beadgame://192.168.1.20 --broker 192.168.1.21 --as-documented
      netkit check state.json
      netkit check --list
    """
    screen, choice = Screen(json=as_json), choose(protocol_requests)
    rules = chosen_rules(choice.protocols, only, skip)
    if list_rules:
        show_rules(screen, [rule for rule in all_rules(choice.protocols) if rule.id in rules])
        return
    source = sources[0] if sources else None
    if client == bool(sources) or (len(sources) > 1 and any(map(_is_target, sources))):
        raise click.UsageError("Give one thing to check: a capture, a target, or --client.")
    is_live = source is None or _is_target(source)
    for option, is_misplaced, place in (
        ("--write", write_path and not is_live, "a live check"),
        ("--intrusive", intrusive and (client or not is_live), "a target"),
        ("--where", where and is_live, "a capture"),
        ("--tls-keylog", tls_keylog and is_live, "a capture"),
        ("--bind", bind and not client, "--client"),
    ):
        if is_misplaced:
            raise click.UsageError(f"{option} is only for {place}.")

    reports = Reports(junit, html, force)
    checking = CheckOptions(as_documented, time_scale, intrusive)
    try:
        if is_live:
            target = None if source is None else parse_target(source, None, access)
            usual = choice.protocols[0] if protocol_requests else registry.find(registry.DEFAULT)
            protocol = target.protocol if target else usual
            require_checkable([protocol], rules)
            host, show = _host(bind), partial(_show_event, screen, protocol)
            with options.open_writer(write_path, force) as writer:
                if target is None:
                    result = check_client(protocol, host, wait, checking, writer, show)
                else:
                    result = check_server(target, checking, writer, show)
        else:
            require_checkable(choice.protocols, rules)
            with (
                CaptureSource(sources, KeyLog(tls_keylog)) as capture,
                progress(screen, after=1.0, beside_output=False) as update,
            ):
                result = check_capture(
                    capture,
                    choice,
                    checking,
                    where,
                    lambda: update(capture.name, capture.fraction_done()),
                )
    except NegativeAnswerError as error:
        result = CheckResult([], error)

    verdicts, ending, remarks = result
    for remark in remarks:
        screen.warning(remark)
    if not (verdicts or ending):
        holder = source if len(sources) == 1 else "the capture"
        which = " that --where matches" if where else ""
        raise UsageError(f"{holder} has no traffic of a protocol with rules to check{which}")
    verdicts = select(verdicts, rules, strict=strict)
    is_empty = all(each.verdict == "skip" for each in verdicts)
    if verdicts:
        show_verdicts(screen, verdicts, everything=show_all or is_empty)
    if is_empty and ending is None:
        raise UsageError("nothing was checked: the traffic exercises none of those rules")
    title = f"netkit check {without_password(' '.join(sources) or '--client')}"
    reports.conclude(screen, title, verdicts, ending)


def _is_target(source: str) -> bool:
    return source != STDIN and not Path(source).exists() and looks_like_target(source)


def _host(bind: str | None) -> str:
    host, port = parse_address("--bind", bind or "127.0.0.1")
    if port is not None:
        raise UsageError(f"bad --bind '{bind}': leave out the port, since the check needs several")
    return host


def _show_event(screen: Screen, protocol: Protocol, event: Event) -> None:
    if event.kind == "ready":
        endpoint = Endpoint(event.text)
        screen.result(target := url(protocol, endpoint), {"target": target}, style="bold cyan")
        advice = "; --bind 0.0.0.0 opens it to the LAN" if endpoint.is_loopback else ""
        screen.hint(f"join this game with your program now{advice}")
    elif event.kind == "probe":
        screen.hint(f"probe: {event.text}")
    else:
        screen.warning(event.text)
