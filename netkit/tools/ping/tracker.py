"""What became of one target's probes."""

import errno
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal

from netkit.core.cache import LruCache
from netkit.core.distribution import Distribution
from netkit.core.node import NEVER
from netkit.message import Endpoint, counted
from netkit.net.failures import UnreachableError
from netkit.net.poller import Readable

NO_ANSWER = "no answer"
Outcome = Literal["reply", "lost", "unsent", "late", "duplicate"]

_LOCAL_ERRORS = (
    errno.ENETUNREACH,
    errno.ENETDOWN,
    errno.EADDRNOTAVAIL,
    errno.EPERM,
    errno.EACCES,
    errno.EMFILE,
)
_REMEMBERED_PROBES = 10_000
_MAX_FOLLOW_UPS = 2


@dataclass(frozen=True)
class ProbeResult:
    """What became of one probe. `late` and `duplicate` follow an earlier outcome."""

    target: str
    seq: int
    outcome: Outcome
    rtt_ms: float | None = None
    reason: str = ""


@dataclass(frozen=True)
class Summary:
    target: str
    sent: int
    received: int
    loss_percent: float | None
    late: int
    duplicates: int
    unsent: int
    min_ms: float | None
    median_ms: float | None
    mean_ms: float | None
    p95_ms: float | None
    max_ms: float | None
    jitter_ms: float | None
    connect_ms: float | None
    """Of the first connection, with its handshakes, where the protocol has one."""
    clock: Literal["kernel", "user", "mixed"] | None
    reason: str | None
    """Why the probes that failed did so, as specifically as is known."""
    remarks: tuple[str, ...]


@dataclass
class _SentProbe:
    payload: bytes
    sent_at: float
    silence: str
    """The reason to give if nothing answers."""
    kernel_ns: int | None = None
    answered: bool = False
    follow_ups: int = 0


class ProbeTracker:
    def __init__(self, target: str, timeout: float) -> None:
        self.target = target
        self.timeout = timeout
        self._waiting: dict[int, _SentProbe] = {}
        self._settled: LruCache[int, _SentProbe] = LruCache(_REMEMBERED_PROBES, lifetime=NEVER)
        self._rtts: dict[int, float] = {}
        self._outcomes: Counter[str] = Counter()
        self._results: list[ProbeResult] = []
        self._kernel_timed = 0
        self.reason: str | None = None
        self.error: OSError | None = None
        """The latest error of a datagram, and in `reporter` who sent it, if ICMP did."""
        self.reporter: str | None = None
        self.other_source: Endpoint | None = None
        """Where a datagram came from, if not from the target."""
        self._stray = ""
        self.is_refused = False
        """Whether the server has turned something down, and so is there and not hung."""
        self._remarks: dict[str, None] = {}
        self.latest = 0
        self._lost: int | None = None
        self.slowest = 0.0
        self.connect_ms: float | None = None

    @property
    def received(self) -> int:
        return len(self._rtts)

    @property
    def waiting(self) -> list[int]:
        return list(self._waiting)

    @property
    def is_latest_unanswered(self) -> bool:
        """Whether the latest probe was lost, so that its reply may yet come."""
        return self._lost == self.latest

    @property
    def next_timeout(self) -> float:
        return next((probe.sent_at + self.timeout for probe in self._waiting.values()), NEVER)

    def sent(self, seq: int, payload: bytes, now: float, silence: str = NO_ANSWER) -> None:
        self._waiting[seq] = _SentProbe(payload, now, silence)
        self.latest = seq

    def restart(self, seq: int, now: float, silence: str = NO_ANSWER) -> None:
        """Time a probe from now, since what went before was only connecting."""
        if self._waiting.pop(seq, None):
            self._waiting[seq] = _SentProbe(b"", now, silence)

    def follow_up(self, seq: int, payload: bytes, now: float) -> bool:
        """Time a probe from a further request. False if it has ended, or has had too many."""
        probe = self._waiting.get(seq)
        if probe is None or probe.follow_ups == _MAX_FOLLOW_UPS:
            self.lose(seq, "it answers only with challenges")
            return False
        del self._waiting[seq]
        self._waiting[seq] = _SentProbe(payload, now, NO_ANSWER, follow_ups=probe.follow_ups + 1)
        return True

    def remark(self, text: str) -> None:
        self._remarks[text] = None

    def note_stray(self, source: Endpoint, warning: str) -> None:
        """Note a datagram from elsewhere, which may be why probes are lost."""
        self.other_source, self.reason, self._stray = source, warning, warning

    def take_results(self) -> list[ProbeResult]:
        results, self._results = self._results, []
        return results

    def send_failed(self, seq: int, reason: str) -> None:
        self._waiting.pop(seq, None)
        self.reason = reason
        self._count(ProbeResult(self.target, seq, "unsent", reason=reason))

    def connect_failed(self, seq: int, cause: object, reason: str) -> None:
        """Count a probe that got no connection as lost, unless this machine could not even try."""
        if isinstance(cause, OSError) and cause.errno in _LOCAL_ERRORS:
            self.send_failed(seq, reason)
        else:
            self.sent(seq, b"", 0)
            self.lose(seq, reason)

    def departed(self, frame: bytes, kernel_ns: int, only: int | None = None) -> None:
        """Note when a datagram left. `only` is the probe whose own socket it was, if any."""
        for seq, probe in reversed(self._waiting.items()):
            if only in (None, seq) and frame.endswith(probe.payload):
                probe.kernel_ns = probe.kernel_ns or kernel_ns  # a bridge or a VLAN stamps again
                return

    def answered(
        self, seq: int, now: float, kernel_ns: int | None = None, remark: str = ""
    ) -> None:
        probe = self._waiting.get(seq) or self._settled.get(seq, now)
        if probe is None:
            return
        if remark:
            self.remark(remark)
        rtt, is_kernel_timed = now - probe.sent_at, False
        # The kernel's stamps are wall-clock time. If that was stepped, they fall outside ours.
        if kernel_ns and probe.kernel_ns and 0 <= (kernel_ns - probe.kernel_ns) / 1e9 <= rtt:
            rtt, is_kernel_timed = (kernel_ns - probe.kernel_ns) / 1e9, True
        rtt_ms = round(rtt * 1000, 4)

        if rtt > self.timeout:
            self.lose(seq, NO_ANSWER)
        outcome: Outcome = "duplicate" if probe.answered else "late"
        if seq in self._waiting:
            self._settled.put(seq, self._waiting.pop(seq), now)
            self._rtts[seq], outcome = rtt_ms, "reply"
            self._kernel_timed += is_kernel_timed
            self.slowest = max(self.slowest, rtt)
        probe.answered = True
        self._count(ProbeResult(self.target, seq, outcome, rtt_ms))

    def bounced(self, quoted: bytes, reason: str, only: int | None = None) -> None:
        """Count an ICMP error. One that quotes nothing is taken to be about the latest probe."""
        self.reason = reason
        for seq, probe in reversed(self._waiting.items()):
            if only in (None, seq) and probe.payload.startswith(quoted):
                self.lose(seq, reason)
                return

    def expire(self, now: float) -> None:
        while self._waiting and now >= self.next_timeout:
            seq, probe = next(iter(self._waiting.items()))
            self.lose(seq, probe.silence)

    def summary(self) -> Summary:
        spread = Distribution.of([self._rtts[seq] for seq in sorted(self._rtts)])
        received, lost = len(self._rtts), self._outcomes["lost"]
        clock: Literal["kernel", "user", "mixed"] = "mixed"
        if self._kernel_timed in (0, received):
            clock = "kernel" if self._kernel_timed else "user"
        return Summary(
            target=self.target,
            sent=received + lost,
            received=received,
            loss_percent=round(100 * lost / (received + lost), 2) if received + lost else None,
            late=self._outcomes["late"],
            duplicates=self._outcomes["duplicate"],
            unsent=self._outcomes["unsent"],
            **spread._asdict(),
            connect_ms=self.connect_ms,
            clock=clock if received else None,
            reason=self.reason,
            remarks=tuple(self._remarks),
        )

    def lose(self, seq: int, reason: str) -> None:
        if probe := self._waiting.pop(seq, None):
            self._settled.put(seq, probe, probe.sent_at)
            self.reason, self._lost = self.reason or reason, seq
            if self._stray not in reason and not self.received:
                reason += f"; {self._stray}"
            self._count(ProbeResult(self.target, seq, "lost", reason=reason))

    def _count(self, result: ProbeResult) -> None:
        self._outcomes[result.outcome] += 1
        self._results.append(result)


class Prober(ExitStack, ABC):
    """Probes one target, and tells its tracker what comes of that."""

    def __init__(self, endpoint: Endpoint, tracker: ProbeTracker) -> None:
        super().__init__()
        self.tracker = tracker
        self._endpoint = endpoint

    @abstractmethod
    def probe(self, seq: int) -> None: ...

    @abstractmethod
    def read(self, ready: Sequence[Readable]) -> None: ...

    @property
    def is_busy(self) -> bool:
        """Whether the next probe must wait, since its reply could not be told from the last's."""
        return False

    def take_error(self, error: UnreachableError) -> bool:
        """Count an error that the runner met as a loss. False if it is not about this target."""
        return False

    def readable(self) -> Sequence[Readable]:
        return ()

    def writable(self) -> Sequence[Readable]:
        return ()


def shortfalls(summary: Summary, max_loss: float | None, max_rtt: float | None) -> list[str]:
    """The reasons to call this result a failure."""
    if summary.median_ms is None or summary.loss_percent is None:
        if summary.late:
            return ["every reply came late; allow more time with -W"]
        return [summary.reason or "nothing was sent"]
    reasons = []
    unanswered = 100 * (1 - summary.received / (summary.sent + summary.unsent))
    if max_loss is not None and summary.loss_percent > max_loss:
        reasons.append(f"loss of {summary.loss_percent:g}% is over --max-loss {max_loss:g}%")
    elif max_loss is not None and round(unanswered, 2) > max_loss:
        unsent = counted(summary.unsent, "probe")
        reasons.append(f"{unsent} could not be sent, which is over --max-loss {max_loss:g}%")
    if max_rtt is not None and summary.median_ms > max_rtt * 1000:
        reasons.append(
            f"median of {summary.median_ms:.3f} ms is over --max-rtt {max_rtt * 1000:g}ms"
        )
    return reasons
