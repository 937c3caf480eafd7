"""Checking several servers side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from queue import SimpleQueue

from netkit.conformance.judge import CheckOptions
from netkit.conformance.rules import Verdict, reason_for, unfinished
from netkit.core.node import Event
from netkit.engine.target import Target
from netkit.errors import NetkitError
from netkit.net.poller import allow_open_files
from netkit.tools.check import check_server
from netkit.tools.check.result import CheckResult, subject_of

AT_ONCE = 8
"""More probes than these would make netkit late with its own Acks and pings."""


def check_servers(
    targets: Sequence[Target],
    options: CheckOptions,
    on_event: Callable[[Event], object] = lambda _: None,
) -> CheckResult:
    """A server that cannot be checked gets the failure FINISHED, and the others go on."""
    events: SimpleQueue[Event] = SimpleQueue()
    ending: BaseException | None = None

    def check(target: Target) -> list[Verdict]:
        def tell(event: Event) -> None:
            events.put(replace(event, text=f"{subject_of(target)}: {event.text}"))

        try:
            if ending is not None:
                return [unfinished(subject_of(target), "It was interrupted before its turn.")]
            verdicts, error, _ = check_server(
                target, options, None, tell, signals=False, should_stop=lambda: ending is not None
            )
        except NetkitError as failure:
            verdicts, error = [], failure
        subject = verdicts[0].subject if verdicts else subject_of(target)
        return [*verdicts, unfinished(subject, reason_for(error))] if error else verdicts

    allow_open_files(4096)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        checks = [pool.submit(check, target) for target in targets]
        is_running = True
        while is_running:
            try:
                is_running = bool(wait(checks, 0.1).not_done)
                while not events.empty():
                    on_event(events.get())
            except KeyboardInterrupt as interrupt:
                ending = interrupt
    return CheckResult([verdict for each in checks for verdict in each.result()], ending)
