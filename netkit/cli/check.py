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
from netkit.cli.options.reports import Reports, report_options, with_ending
from netkit.conformance.judge import CheckOptions
from netkit.conformance.rules import FINISHED, matching
from netkit.conformance.scenario import EXEC
from netkit.core.node import Event
from netkit.engine.dispatch import Choice, choose
from netkit.engine.target import (
    Access,
    looks_like_target,
    parse_address,
    parse_group,
    parse_target,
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


@click.command("check")
@click.argument("sources", metavar="[FILE...|TARGET...]", type=options.FILE, nargs=-1)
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
@click.option(
    "--group", metavar="ADDR[:PORT]", help="(snake) The multicast group, if not the usual one."
)
@click.option(
    "--game-config",
    metavar="WxH,FOOD,TICK",
    help="(snake) The config, if no announcement gives it: 40x30,1,500ms.",
)
@click.option(
    "--intrusive", is_flag=True, help="Also run the probes that can crash or disturb a server."
)
@click.option("--strict", is_flag=True, help="Fail a broken SHOULD too.")
@click.option(
    "--baseline",
    "baseline_paths",
    metavar="FILE.json",
    type=options.FILE,
    multiple=True,
    help="Fail only on what this earlier --json run did not find.",
)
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
    "--explain",
    metavar="ID",
    multiple=True,
    help="Say why a rule exists and what usually breaks it, and check nothing.",
)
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
    players, who provoke it, and several servers are compared. With --client, netkit is the server,
    and your program joins. A JSON file is a Cinemania state.

    \b
    Examples:
      netkit check game.pcap
      netkit check snake://192.168.1.20 --html report.html
      netkit check snake://127.0.0.1 --exec './run.sh' --baseline known.json
      netkit check 192.168.1.20 192.168.1.21 192.168.1.22
      netkit check --client --bind 0.0.0.0
      netkit check beadgame://192.168.1.20 --broker 192.168.1.21 --as-documented
      netkit check state.json
      netkit check --explain SEQ-1
    """
    screen, choice = Screen(json=as_json), choose(protocol_requests)
    rules = chosen_rules(choice.protocols, only, skip)
    if explain:
        _explain(screen, choice.protocols, explain)
        return
    if list_rules:
        show_rules(screen, [rule for rule in all_rules(choice.protocols) if rule.id in rules])
        return
    if client == bool(sources) or len(set(map(_is_target, sources))) > 1:
        raise click.UsageError("Give one thing to check: a capture, targets, or --client.")
    named = (parse_target(each, None, access) for each in sources if _is_target(each))
    targets = list(dict.fromkeys(named))
    is_live = client or bool(targets)
    for option, is_misplaced, place in (
        ("--write", write_path and not is_live, "a live check"),
        ("--write", write_path and len(targets) > 1, "one target"),
        ("--exec", program is not None and len(targets) != 1, "one target"),
        ("--intrusive", intrusive and not targets, "a target"),
        ("--where", where and is_live, "a capture"),
        ("--tls-keylog", tls_keylog and is_live, "a capture"),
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
        with options.open_writer(write_path, force) as writer:
            if client:
                result = check_client(usual, host, wait, checking, writer, show)
            elif len(targets) > 1:
                from netkit.tools.check.several import check_servers

                result = check_servers(targets, checking, show)
            elif targets:
                check = partial(check_server, targets[0], checking, writer, show)
                if program is None:
                    result = check()
                else:
                    from netkit.tools.check.executing import check_program

                    screen.hint(f"starting the program, and waiting for it at {targets[0]}")
                    result = check_program(program, targets[0], wait, checking.group, check)
            else:
                result = _check_files(screen, sources, tls_keylog, choice, checking, where)
    except NegativeAnswerError as error:
        result = CheckResult([], error)

    verdicts, ending, remarks = result
    for remark in remarks:
        screen.warning(remark)
    if not (verdicts or ending):
        holder = sources[0] if len(sources) == 1 else "the capture"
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
    title = f"netkit check {' '.join(map(without_password, sources)) or '--client'}"
    reports.conclude(screen, title, verdicts, ending)


def _explain(screen: Screen, protocols: Sequence[Protocol], patterns: Sequence[str]) -> None:
    from netkit.tools.check.explaining import explanations

    rules = [*all_rules(protocols), EXEC, FINISHED]
    ids = matching(patterns, [rule.id for rule in rules])
    show_explanations(screen, [rule for rule in rules if rule.id in ids], explanations())


def _check_files(
    screen: Screen,
    paths: Sequence[str],
    tls_keylog: str | None,
    choice: Choice,
    checking: CheckOptions,
    where: str | None,
) -> CheckResult:
    with (
        CaptureSource(paths, KeyLog(tls_keylog)) as capture,
        progress(screen, after=1.0, beside_output=False) as update,
    ):
        return check_capture(
            capture, choice, checking, where, lambda: update(capture.name, capture.fraction_done())
        )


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
