from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import click

from netkit import registry
from netkit.capture.source import CaptureSource
from netkit.cli import options
from netkit.cli.options import headings, sources
from netkit.cli.options.reports import Reports, report_options, with_ending
from netkit.conformance.judge import CheckOptions
from netkit.conformance.rules import FINISHED, matching
from netkit.conformance.scenario import EXEC
from netkit.core.node import Event
from netkit.engine.dispatch import Choice, choose
from netkit.engine.sources import SourceKind, SourceRequest
from netkit.engine.target import (
    parse_address,
    parse_group,
    url,
    without_password,
)
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Endpoint
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.output.verdicts import show_explanations, show_report, show_rules
from netkit.protocol import Checkable, Protocol
from netkit.tools.check import (
    all_rules,
    check_capture,
    check_client,
    check_server,
    chosen_rules,
    require_checkable,
    select,
)
from netkit.tools.check.baseline import Baseline
from netkit.tools.check.result import CheckResult

_RULES = "Rules"


def _refuse_profile(_context: click.Context, _option: object, path: str | None) -> None:
    if path is not None:
        raise UsageError("check has no rules for your own game; `netkit run` runs yours")


_no_profile = click.option(
    "--profile", "--proto", hidden=True, expose_value=False, callback=_refuse_profile
)


@headings.command("check")
@sources.source_options(*SourceKind, timed=[SourceKind.INTERFACES], required=False)
@click.option("--client", is_flag=True, help="Host a game, and judge the program that joins it.")
@click.option(
    "--bind",
    metavar="ADDR",
    help="Where --client hosts; 0.0.0.0 opens it to the LAN.  [default: 127.0.0.1]",
)
@click.option(
    "--exec",
    "program",
    metavar="COMMAND",
    help="Start the server with this shell command, and stop it afterwards.",
)
@options.wait("2m", "How long --client waits for a join, and --exec for the server.")
@headings.option(
    headings.only_for("snake"),
    "--group",
    metavar="ADDR[:PORT]",
    help="The multicast group, if not the usual one.",
)
@headings.option(
    headings.only_for("snake"),
    "--game-config",
    metavar="WxH,FOOD,TICK",
    help="The config, if no announcement gives it: 40x30,1,500ms.",
)
@click.option(
    "--intrusive", is_flag=True, help="Also run the probes that can crash or disturb a server."
)
@headings.option(_RULES, "--strict", is_flag=True, help="Fail a broken SHOULD too.")
@headings.option(
    _RULES,
    "--baseline",
    "baseline_paths",
    metavar="FILE.json",
    type=options.FILE,
    multiple=True,
    help="Fail only on what this earlier --json run did not find.",
)
@headings.option(
    _RULES,
    "--as-documented",
    is_flag=True,
    help="Hold a web game to its document, not to its real server.",
)
@headings.option(
    headings.only_for("duxit"),
    "--time-scale",
    type=options.Factor(),
    help="The server's timers are multiplied by this.",
)
@headings.option(
    _RULES, "--list", "list_rules", is_flag=True, help="List the rules, and check nothing."
)
@headings.option(
    _RULES,
    "--explain",
    metavar="ID",
    multiple=True,
    help="Say why a rule exists and what usually breaks it, and check nothing.",
)
@headings.option(
    _RULES,
    "--rule",
    "only",
    metavar="ID",
    multiple=True,
    help="Report only this rule or family, such as ACK.",
)
@headings.option(
    _RULES, "--skip", metavar="ID", multiple=True, help="Leave out this rule or family."
)
@options.protocols
@options.where
@options.show_all("Show what passed and what was skipped too.")
@options.secrets
@_no_profile
@report_options
@options.write("Save a live check's traffic, as evidence.")
@options.json
def command(
    source: SourceRequest | None,
    client: bool,
    bind: str | None,
    program: str | None,
    wait: float,
    group: str | None,
    game_config: str | None,
    intrusive: bool,
    strict: bool,
    baseline_paths: Sequence[str],
    as_documented: bool,
    time_scale: float | None,
    list_rules: bool,
    explain: Sequence[str],
    only: Sequence[str],
    skip: Sequence[str],
    protocol_requests: Sequence[str],
    where: str | None,
    show_all: bool,
    show_secrets: bool,
    junit: str | None,
    html: str | None,
    write_path: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Say which rules of its protocol a program breaks.

    SOURCE is a capture, '-' for a pipe, or an interface, where every node is judged; or a target,
    which is joined by several players, who provoke it. Several targets are compared. With
    --client, netkit is the server, and your program joins. A JSON file is a Cinemania state.

    \b
    Examples:
      netkit check game.pcap
      netkit check eth0 --duration 1m --write evidence.pcapng
      netkit check snake://192.168.1.20 --html report.html
      netkit check 127.0.0.1 --exec "python game.py" --baseline known.json
      netkit check 192.168.1.20 192.168.1.21 192.168.1.22
      netkit check --client --bind 0.0.0.0
      netkit check beadgame://192.168.1.20 --broker 192.168.1.21 --as-documented
      netkit check state.json
      netkit check --explain SEQ-1
    """
    screen, choice = Screen(json=as_json), choose(protocol_requests, shows_secrets=show_secrets)
    rules = chosen_rules(choice.protocols, only, skip)
    if explain:
        _explain(screen, choice.protocols, explain)
        return
    if list_rules:
        show_rules(screen, [rule for rule in all_rules(choice.protocols) if rule.id in rules])
        return
    if client == bool(source):
        raise click.UsageError("Give one thing to check: a SOURCE, or --client.")
    names, kind = (source.names, source.kind) if source else ((), None)
    targets = source.targets() if source else []
    is_live = client or bool(targets)
    for option, is_misplaced, place in (
        ("--write", write_path and kind is SourceKind.FILES, "a live check"),
        ("--write", write_path and len(targets) > 1, "one target"),
        ("--exec", program is not None and len(targets) != 1, "one target"),
        ("--intrusive", intrusive and not targets, "a target"),
        ("--where", where and is_live, "a capture or an interface"),
        ("--show-secrets", show_secrets and is_live, "a capture or an interface"),
        ("--game-config", game_config and client, "a target or a capture"),
        ("--bind", bind and not client, "--client"),
    ):
        if is_misplaced:
            raise click.UsageError(f"{option} is only for {place}.")

    usual = choice.protocols[0] if protocol_requests else registry.find(registry.DEFAULT)
    protocols = [each.require(Checkable) for each in [e.protocol for e in targets] or [usual]]
    require_checkable(protocols if is_live else choice.protocols, rules)
    reports, baselines = Reports(junit, html, force), list(map(Baseline, baseline_paths))
    checking = CheckOptions(
        as_documented,
        time_scale,
        intrusive,
        parse_group(group, *protocols),
        game_config,
    )
    host, show = _host(bind), partial(_show_event, screen, protocols[0])
    try:
        if source and not targets:
            result = _check_traffic(screen, source, choice, checking, where, write_path, force)
        elif len(targets) > 1:
            from netkit.tools.check.several import check_servers

            result = check_servers(targets, checking, show)
        else:
            with options.open_writer(write_path, force) as writer:
                if client:
                    result = check_client(usual, host, wait, checking, writer, show)
                elif program is None:
                    result = check_server(targets[0], checking, writer, show)
                else:
                    from netkit.tools.check.executing import check_program

                    check = partial(check_server, targets[0], checking, writer, show)
                    screen.hint(f"starting the program, and waiting for it at {targets[0]}")
                    result = check_program(program, targets[0], wait, checking.group, check)
    except NegativeAnswerError as error:
        result = CheckResult([], error)

    verdicts, ending, remarks = result
    for remark in remarks:
        screen.warning(remark)
    if not (verdicts or ending):
        holder = names[0] if len(names) == 1 else "the capture"
        which = " that --where matches" if where else ""
        raise UsageError(f"{holder} has no traffic of a protocol with rules to check{which}")
    verdicts = select(verdicts, rules, strict=strict, baselines=baselines)
    is_empty = all(
        e.verdict == "skip" or (e.rule, e.verdict) == (EXEC.id, "pass") for e in verdicts
    )
    if verdicts:
        shown = with_ending(verdicts, ending)
        show_report(screen, shown, everything=show_all or is_empty, compares=len(targets) > 1)
    if is_empty and ending is None:
        raise UsageError("nothing was checked: the traffic exercises none of those rules")
    title = f"netkit check {' '.join(map(without_password, names)) or '--client'}"
    reports.conclude(screen, title, verdicts, ending)


def _explain(screen: Screen, protocols: Sequence[Protocol], patterns: Sequence[str]) -> None:
    from netkit.tools.check.explaining import explanations

    rules = [*all_rules(protocols), EXEC, FINISHED]
    ids = matching(patterns, [rule.id for rule in rules])
    show_explanations(screen, [rule for rule in rules if rule.id in ids], explanations())


def _check_traffic(
    screen: Screen,
    source: SourceRequest,
    choice: Choice,
    checking: CheckOptions,
    where: str | None,
    write_path: str | None,
    force: bool,
) -> CheckResult:
    """An interface's traffic is saved first, so that judging it costs no frames."""
    opened = (
        nullcontext((CaptureSource(source.names, source.keys), None))
        if source.kind is SourceKind.FILES
        else sources.whole_capture(screen, source, write_path, force=force)
    )
    with (
        opened as (capture, ending),
        capture,
        progress(screen, after=1.0, beside_output=False) as update,
    ):
        result = check_capture(
            capture, choice, checking, where, lambda: update("judging", capture.fraction_done())
        )
    return result._replace(ending=result.ending or ending)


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
