"""Judging a capture, a live server or a live client."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from netkit import registry
from netkit.capture.source import CaptureSource
from netkit.capture.writer import CaptureWriter
from netkit.conformance.judge import CheckOptions
from netkit.conformance.rules import FINISHED, Rule, Verdict, matching
from netkit.conformance.scenario import ALIVE, EXEC
from netkit.core.node import NEVER, Event
from netkit.core.steps import Steps, Wait
from netkit.engine.decode_setup import filter_for
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice
from netkit.engine.locate import locate
from netkit.engine.runner import Runner
from netkit.engine.target import Target
from netkit.errors import DamagedCaptureError, UsageError
from netkit.files import read_if_json
from netkit.net.addresses import resolve
from netkit.net.system.interfaces import reachable_address
from netkit.protocol import Checkable, Protocol
from netkit.tools.check.baseline import Baseline
from netkit.tools.check.describing import classified
from netkit.tools.check.judges import Judges
from netkit.tools.check.live import LiveCheck
from netkit.tools.check.result import CheckResult


def all_rules(protocols: Sequence[Protocol]) -> list[Rule]:
    return [
        *(rule for each in protocols if isinstance(each, Checkable) for rule in each.rules()),
        ALIVE,
    ]


def chosen_rules(
    protocols: Sequence[Protocol], only: Sequence[str], skip: Sequence[str]
) -> set[str]:
    ids = [rule.id for rule in all_rules(protocols)]
    return (matching(only, ids) if only else set(ids)) - matching(skip, ids)


def require_checkable(protocols: Sequence[Protocol], chosen: set[str]) -> None:
    """Refuse now, and not after a minute of probing."""
    rules = [rule for rule in all_rules(protocols) if rule.id in chosen]
    if not rules:
        raise UsageError("no rule is left to check; see `netkit check --list`")
    if not any(rule.is_checkable for rule in rules):
        raise UsageError(f"{rules[0].id} cannot be checked. {rules[0].needs}")


def select(
    verdicts: Iterable[Verdict],
    rules: set[str],
    *,
    strict: bool,
    baselines: Sequence[Baseline] = (),
) -> list[Verdict]:
    """The verdicts to report. No choice of rules hides a crash or an incomplete run."""
    verdicts = list(verdicts)
    for baseline in baselines:
        verdicts = baseline.applied_to(verdicts)
    return [
        replace(each, verdict="fail") if strict and each.verdict == "warn" else each
        for each in verdicts
        if each.rule in rules or each.rule in (FINISHED.id, EXEC.id)
    ]


def check_capture(
    source: CaptureSource,
    choice: Choice,
    options: CheckOptions,
    where: str | None = None,
    on_progress: Callable[[], object] = lambda: None,
) -> CheckResult:
    """Judge every node in a capture, or a game's state in a JSON file."""
    choice = replace(choice, candidates=registry.with_carriers(choice.candidates))
    matches = filter_for(where, choice.protocols)
    if source.only_file and (text := read_if_json(source.only_file, source.name)) is not None:
        checkable = [each for each in choice.protocols if isinstance(each, Checkable)]
        return CheckResult(
            [
                v
                for each in checkable
                for v in classified(each, each.judge_document(source.name, text))
            ]
        )
    judges, ending = Judges(choice.protocols, options, matches), None
    decoding = Decoding(choice, source.keys)
    try:
        for messages in decoding.messages(source.batches()):
            judges.observe(messages)
            on_progress()
    except (DamagedCaptureError, KeyboardInterrupt) as error:
        ending = error
    return CheckResult(judges.verdicts(), ending, [*source.remarks(), *decoding.omissions()])


def check_server(
    target: Target,
    options: CheckOptions,
    writer: CaptureWriter | None,
    on_event: Callable[[Event], object] = lambda _: None,
    *,
    signals: bool = True,
    should_stop: Callable[[], bool] = lambda: False,
) -> CheckResult:
    protocol = target.protocol.require(Checkable)
    server = locate(target, listen=True, group=options.group)
    scenario = protocol.scenario(server.peer(), options)
    with Runner(signals=signals) as runner:
        runner.start(_stopping(runner, should_stop))
        return _result_of(LiveCheck(runner, protocol, scenario, server, options, writer), on_event)


def _stopping(runner: Runner, should_stop: Callable[[], bool]) -> Steps[None]:
    yield Wait(NEVER, should_stop)
    runner.poller.request_stop()


def check_client(
    protocol: Protocol,
    host: str,
    timeout: float,
    options: CheckOptions,
    writer: CaptureWriter | None,
    on_event: Callable[[Event], object],
) -> CheckResult:
    """Host a game at `host`, and judge the program that joins it within `timeout`."""
    checkable = protocol.require(Checkable)
    scenario, address = checkable.client_scenario(timeout), reachable_address(resolve(host))
    with Runner() as runner:
        check = LiveCheck(runner, checkable, scenario, address, options, writer)
        return _result_of(check, on_event)


def _result_of(check: LiveCheck, on_event: Callable[[Event], object]) -> CheckResult:
    for event in check.run():
        on_event(event)
    return CheckResult(check.verdicts(), check.ending)
