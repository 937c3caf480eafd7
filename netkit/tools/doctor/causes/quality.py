"""Why a game that answers plays badly: delay and loss."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from netkit.tools.doctor.causes.reach import ASK_LISTENER
from netkit.tools.doctor.causes.traffic import against_loss
from netkit.tools.doctor.checklist import delay_in_words
from netkit.tools.doctor.finding import Finding, Fix, Verdict, possibilities
from netkit.tools.doctor.path import SLOW_MS, Attempt, PlayerPath
from netkit.tools.doctor.results import is_lossy

_SEVERE_LOSS = 0.15  # higher than between two doctors, since a game is sent few pings
_RESEND_MS = 200  # the least that TCP waits
_STOP_TRANSFERS = "Stop downloads, uploads and backups"


def latency(path: PlayerPath, attempt: Attempt, subject: str, *, is_tcp: bool) -> Iterator[Finding]:
    if not attempt.is_slow:
        return
    delay, gateway = attempt.delay, path.gateway
    detail = f"a round trip to {subject} takes {delay_in_words(attempt)}"
    host_ms, gateway_ms = path.tcp_test.delay.median_ms, gateway and gateway.delay.median_ms
    if attempt.pings and host_ms is not None and host_ms < min(SLOW_MS, (delay.median_ms or 0) / 4):
        detail += f", though {path.host} itself answers in {host_ms:.1f} ms"
        fix = Fix(
            "The game is slow to answer, or only its traffic is queued. See if the server is busy."
        )
    elif gateway is None or gateway_ms is None:
        detail += "; no gateway answered to compare with"
        fix = Fix(f"{_STOP_TRANSFERS} on both machines, and try a cable.")
    elif gateway.is_slow:
        detail += (
            f"; the gateway is slow too, at {gateway_ms:.0f} ms,"
            " so the delay is on this machine's side"
        )
        fix = Fix(f"{_STOP_TRANSFERS} here and on this Wi-Fi, or use a cable.")
    else:
        detail += (
            f"; the gateway answers in {gateway_ms:.1f} ms, so the delay is on the server's side"
        )
        fix = Fix(f"{_STOP_TRANSFERS} on {path.host}, or give it a cable.")
    facts = {"median_ms": delay.median_ms, "jitter_ms": delay.jitter_ms, "gateway_ms": gateway_ms}
    slow = Finding("latency", attempt.speed, detail, fix, facts)
    # TCP hides a loss as a wait: most round trips are quick, and the others have waited to resend.
    quick = [each for each in attempt.times_ms if each < _RESEND_MS]
    if (
        is_tcp
        and path.measured is None
        and len(quick) < len(attempt.times_ms)
        and _are_quick(quick)
    ):
        detail = "some round trips are quick and others slow, as when TCP resends what is lost"
        yield Finding("loss", attempt.speed, detail, Fix(ASK_LISTENER), is_possibility=True)
        slow = replace(slow, is_possibility=True)
    yield slow


def _are_quick(times_ms: Sequence[float]) -> bool:
    return bool(times_ms) and max(times_ms) < SLOW_MS / 2


def loss(path: PlayerPath, attempt: Attempt) -> Iterator[Finding]:
    count = attempt.count
    if is_lossy("unicast", count):
        detail = f"{count.sent - count.received} of {count.sent} pings got no answer"
        verdict: Verdict = "fail" if count.loss >= _SEVERE_LOSS else "warn"
        if path.measured is None and len(macs := path.here.peer_macs) > 1:
            twice = f"two machines may take turns to answer for {path.host}: {' and '.join(macs)}"
            both = possibilities(ASK_LISTENER, duplicate_address=twice, loss=detail)
            yield from (replace(each, verdict=verdict) for each in both)
        else:
            yield Finding("loss", verdict, detail, against_loss(path.here, path.there))
