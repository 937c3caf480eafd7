"""Starting the server that is to be checked, and stopping it afterwards."""

import re
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from time import perf_counter

from netkit.conformance.rules import Verdict, unfinished
from netkit.conformance.scenario import ALIVE, EXEC
from netkit.engine.locate import locate
from netkit.engine.target import Target
from netkit.errors import CannotRunError, NegativeAnswerError
from netkit.message import Endpoint
from netkit.net.system.child import ChildProgram
from netkit.net.system.ports import holders
from netkit.tools.check.result import CheckResult, subject_of
from netkit.wire.secrets import masked_text

MAX_LINES = 30
LONGEST_LINE = 300

_PAUSE = 0.1
_SILENT_TRIES = 3
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def check_program(
    command: str,
    target: Target,
    timeout: float,
    group: Endpoint | None,
    check: Callable[[], CheckResult],
) -> CheckResult:
    """Run the command, `check` it once it serves at the target, and add the verdict EXEC."""
    if _answers(target, group) or _holds_port(target):
        raise CannotRunError(f"{target} is served already; stop that program, or leave out --exec")
    with ChildProgram(command) as program:
        try:
            failure = _await_server(program, target, timeout, group)
            result = CheckResult([unfinished(subject_of(target), failure)]) if failure else check()
        except (NegativeAnswerError, KeyboardInterrupt) as error:
            result = CheckResult([], error)
        code, output = program.exit_code(within=3 * _PAUSE), program.output
    if code is not None:
        output = program.output  # its last words may have been still in the pipe
    verdicts = result.verdicts
    subject = verdicts[0].subject if verdicts else subject_of(target)
    own = Verdict(EXEC.id, EXEC.level, "pass", subject, EXEC.text, "It ran until it was stopped.")
    if verdicts:
        own = replace(own, name=verdicts[0].name, roles=verdicts[0].roles)
    if code is not None:
        own = replace(own, verdict="fail", detail=_ending(code))
        verdicts = [
            replace(each, cause=EXEC.id) if each.rule == ALIVE.id and each.is_finding else each
            for each in verdicts
        ]
    return result._replace(verdicts=[replace(own, output=_last_lines(output)), *verdicts])


def _await_server(
    program: ChildProgram, target: Target, timeout: float, group: Endpoint | None
) -> str | None:
    """Wait until it serves, or else say why it does not."""
    deadline, silent_tries = perf_counter() + timeout, 0
    while program.exit_code(within=_PAUSE) is None:
        if _answers(target, group):
            return None
        # A server that never announces is still worth checking.
        if _holds_port(target) and (silent_tries := silent_tries + 1) == _SILENT_TRIES:
            return None
        if perf_counter() >= deadline:
            return f"Nothing served at {target} within {timeout:g} s, so no probe happened."
    return f"The program ended before it served at {target}, so no probe happened."


def _answers(target: Target, group: Endpoint | None) -> bool:
    if target.transport == "tcp":
        with suppress(OSError), socket.create_connection((target.host, target.port or 0), 1):
            return True
        return False
    with suppress(NegativeAnswerError):
        return bool(locate(target, listen=True, group=group).games)
    return False


def _holds_port(target: Target) -> bool:
    if target.transport == "tcp" or target.port is None:
        return False
    addresses = (target.address(), "0.0.0.0", "::")
    return any(each.address in addresses for each in holders(target.port))


def _ending(code: int) -> str:
    names = {each.value: each.name for each in signal.Signals}
    if code < 0:
        return f"The program was ended by {names.get(-code, f'signal {-code}')}."
    by_signal = f", as a shell does after {names[code - 128]}" if code - 128 in names else ""
    return f"The program exited with code {code}{by_signal}."


def _last_lines(output: str) -> Sequence[str]:
    lines = masked_text(_COLOUR.sub("", output)).rstrip().splitlines()[-MAX_LINES:]
    cut = (line.expandtabs(4) for line in lines)
    return [line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}..." for line in cut]
