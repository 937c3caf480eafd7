"""Judging the echoes of PINGs."""

from dataclasses import dataclass
from itertools import islice, takewhile

from netkit.conformance.scorecard import Scorecard
from netkit.games.hpw.check.state import IN_FLIGHT, HpwFlow, remember
from netkit.message import Endpoint, Message

_ENOUGH_PINGS = 10
_ENOUGH_PACKETS = 3
_ENOUGH_TIME = 2.0
"""A node that sends for so long while it ignores PINGs is not just cut off."""


@dataclass
class PingRules:
    """Judges one node's packet to another. `inbound` is what the other has sent to it."""

    scorecard: Scorecard
    node: Endpoint
    outbound: HpwFlow
    inbound: HpwFlow

    def on_ping(self, message: Message) -> None:
        time, inbound = message.fields()["time"], self.inbound
        if message.fields()["resend"]:
            if time not in inbound.asked or inbound.echoes:  # or else it is a wrong echo
                remember(self.outbound.asked, time, message)
                self.outbound.unanswered.append(message)
        elif asked := inbound.asked.get(time):
            self._on_echo(asked)
        elif bad := inbound.bad_pings.get(time):
            self.scorecard.record(
                self.node, "HPW-IGNORE", [bad, message], "It answered a bad PING."
            )

    def on_any_packet(self, now: float) -> None:
        """Judge the PINGs that the node has left unanswered, now that it is seen to be there."""
        flow = self.inbound
        later = islice(flow.unanswered, flow.overdue, None)
        newly_due = list(takewhile(lambda ping: now - (ping.packet.time or 0) > IN_FLIGHT, later))
        if not newly_due or not self.outbound.is_whole:
            return
        flow.overdue += len(newly_due)
        flow.ignored_at = [*flow.ignored_at[: _ENOUGH_PACKETS - 1], now]
        is_talking = len(flow.ignored_at) == _ENOUGH_PACKETS
        if is_talking and now - flow.ignored_at[0] > _ENOUGH_TIME and self._is_beyond_loss():
            detail = f"It answered none of {flow.overdue} PINGs in a row, while it went on sending."
            self.scorecard.record(self.node, "HPW-PING", islice(flow.unanswered, 3), detail)
            flow.unanswered.clear()
            flow.overdue, flow.ignored_at = 0, []

    def finish(self) -> None:
        if (overdue := self.inbound.overdue) >= _ENOUGH_PINGS // 2:
            reason = f"It answered none of the last {overdue} PINGs, which may have been lost."
            self.scorecard.doubt(self.node, "HPW-PING", reason)
        elif overdue:
            self.scorecard.skip(self.node, "HPW-PING", "No echo came, of too few PINGs to tell.")

    def _on_echo(self, asked: Message) -> None:
        flow = self.inbound
        flow.echoes += 1
        self.scorecard.kept(self.node, "HPW-PING")
        if asked in flow.unanswered:
            while flow.unanswered.popleft() is not asked:
                flow.lost += 1
        flow.overdue, flow.ignored_at = 0, []
        first_bad = next(iter(flow.bad_pings.values()), None)
        if first_bad and (asked.packet.time or 0) > (first_bad.packet.time or 0):
            self.scorecard.kept(self.node, "HPW-IGNORE")

    def _is_beyond_loss(self) -> bool:
        flow = self.inbound
        loss = (flow.lost + 1) / (flow.lost + flow.echoes + 2) if flow.echoes else 0.0
        return flow.overdue >= _ENOUGH_PINGS and loss**flow.overdue < 1e-7
