"""The judges of one capture."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from netkit import registry
from netkit.capture.synthesis import Mark, mark_of
from netkit.conformance.judge import CheckOptions, Judge, over_the_limit
from netkit.conformance.rules import Verdict
from netkit.core.cache import LruCache
from netkit.core.node import NEVER
from netkit.errors import UsageError
from netkit.message import Endpoint, Message, Packet, Span
from netkit.protocol import Checkable, Protocol
from netkit.tools.check.describing import DescribingJudge

MAX_JUDGES = 2000
_MAX_SENDERS = 2**16
_PROBES, _DELAYED = (Mark.PROBE, Mark.BUSY_PROBE), (Mark.BUSY, Mark.BUSY_PROBE)


class Judges:
    """A judge for each protocol, made when its first message comes.

    What was sent into an impaired proxy may never have arrived, so there each sender is judged
    apart. Otherwise it would be blamed for ignoring what was dropped, damaged or late.
    """

    def __init__(
        self,
        protocols: Sequence[Protocol],
        options: CheckOptions,
        where: Callable[[Message], bool] | None = None,
    ) -> None:
        """Everything is judged. With `where`, only the senders of what it matches are reported."""
        self._options, self._where = options, where
        self._chosen: LruCache[str, bool] = LruCache(_MAX_SENDERS, NEVER)
        self._probes: LruCache[str, bool] = LruCache(_MAX_SENDERS, NEVER)
        self._span = Span()
        self._concerned: defaultdict[str, list[Checkable]] = defaultdict(list)
        for protocol in (each for each in protocols if isinstance(each, Checkable)):
            carriers = (each.name for each in registry.carriers_of(protocol))
            for name in (protocol.name, *protocol.vocabulary().dialects, *carriers):
                self._concerned[name].append(protocol)
        self._judges: dict[tuple[Protocol, Endpoint | None], Judge] = {}

    def observe(self, messages: Iterable[Message]) -> None:
        for message in messages:
            mark = mark_of(message.packet)
            if mark in _PROBES:
                self._probes.put(message.sender, True, 0)
            if self._where is not None and self._where(message):
                self._chosen.put(message.sender, True, 0)
            if message.span > self._span:
                self._span = message.span
                for judge in self._judges.values():
                    judge.resume()
            if mark == Mark.LATE:
                for judge in self._judges.values():
                    judge.miss()
                continue
            for protocol in self._concerned[message.protocol]:
                judge = self._judge_for(protocol, message.packet, mark)
                if mark in _DELAYED:
                    judge.note_delay()
                judge.observe(message)

    def _judge_for(self, protocol: Checkable, packet: Packet, mark: int) -> Judge:
        sender = packet.src if mark == Mark.IMPAIRED else None
        if (protocol, sender) not in self._judges:
            if sender and packet.stream:
                raise UsageError(
                    "`netkit proxy` delayed this traffic, and its rules depend on timing;"
                    " record it with no --delay or --jitter"
                )
            if len(self._judges) == MAX_JUDGES:
                raise over_the_limit(MAX_JUDGES, "senders")
            self._judges[protocol, sender] = DescribingJudge(protocol, self._options)
        return self._judges[protocol, sender]

    def verdicts(self) -> list[Verdict]:
        return [
            verdict
            for judge in self._judges.values()
            for verdict in judge.verdicts()
            if not self._probes.get(verdict.subject, 0)
            and (self._where is None or self._chosen.get(verdict.subject, 0))
        ]
