"""Who has been told what by a RoleChange, and the LEAVE rules."""

from netkit.games.snake.check.judge.failover import Failover
from netkit.games.snake.check.judge.runs import Runs
from netkit.games.snake.check.state import Case, HasEnded, Party
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, VIEWER
from netkit.games.snake.decoder import SnakeMessage


class RoleChanges:
    def __init__(self, case: Case, runs: Runs, failover: Failover) -> None:
        self._case, self._runs, self._failover = case, runs, failover
        self._odd_handovers: dict[Party, SnakeMessage] = {}

    def on_role_change(self, message: SnakeMessage, src: Party, dst: Party) -> None:
        case, change = self._case, message.proto.role_change
        is_goodbye = change.sender_role == VIEWER
        if src.is_master:
            self._from_master(message, src, dst)
        elif is_goodbye:
            case.kept(src.endpoint, "LEAVE-1")
        elif change.receiver_role == VIEWER and dst.is_master:
            is_goodbye = True
            seen = "VIEWER in receiver_role"
            case.broken(src.endpoint, "LEAVE-1", [message], "sender_role VIEWER", seen)
        if is_goodbye and src.left_at is None:
            src.left_at = case.now

    def finish(self, has_ended: HasEnded) -> None:
        for master in list(filter(has_ended, self._odd_handovers)):
            message = self._odd_handovers.pop(master)
            if not self._case.times_kept["LEAVE-2", master.endpoint]:  # it may put that right
                expected, seen = "I am VIEWER, you are MASTER", message.summary()
                self._case.broken(
                    master.endpoint, "LEAVE-2", [message], expected, seen.removeprefix("role: ")
                )

    def _from_master(self, message: SnakeMessage, master: Party, dst: Party) -> None:
        change, run = message.proto.role_change, self._runs[master]
        if change.HasField("receiver_role"):
            run.roster.told[dst, change.receiver_role] = self._case.now
        if change.receiver_role in (DEPUTY, MASTER):
            dst.deputy_of.add(master)
        if change.sender_role == MASTER:
            self._failover.notices.add((master, dst))
        is_goodbye, is_handover = change.sender_role == VIEWER, change.receiver_role == MASTER
        is_deputy = run.latest is not None and not dst.ids.isdisjoint(run.latest.has_role(DEPUTY))
        if is_goodbye and is_handover:
            self._case.kept(master.endpoint, "LEAVE-2")
        elif is_handover or (is_goodbye and is_deputy):
            self._odd_handovers.setdefault(master, message)
