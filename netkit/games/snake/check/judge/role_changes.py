"""RoleChanges: appointments, goodbyes and hand-overs."""

from netkit.games.snake.check.judge.hosted_games import HostedGames
from netkit.games.snake.check.loss import Excuse
from netkit.games.snake.check.state import ASSUMED_TICK, NodeState, SnakeCheckState
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, VIEWER, NodeRole
from netkit.games.snake.decoder import SnakeMessage


class RoleChangeRules:
    def __init__(self, check: SnakeCheckState, games: HostedGames) -> None:
        self._check, self._games = check, games

    def on_role_change(self, message: SnakeMessage, src: NodeState, dst: NodeState) -> None:
        change = message.proto.role_change
        is_goodbye = change.sender_role == VIEWER
        if src.is_master:
            self._from_master(message, src, dst)
        elif is_goodbye:
            src.kept("LEAVE-1")
        elif change.receiver_role == VIEWER and dst.is_master:
            is_goodbye = True
            src.broken(
                "LEAVE-1", [message], "Its goodbye has VIEWER as receiver_role, not sender_role."
            )
        if is_goodbye and src.left_at is None:
            src.left_at = self._check.now

    def _from_master(self, message: SnakeMessage, master: NodeState, dst: NodeState) -> None:
        change, hosted = message.proto.role_change, self._games[master]
        is_appointed = master in dst.deputy_of
        if change.HasField("receiver_role"):
            hosted.roster.roles_sent[dst, change.receiver_role] = self._check.now
        if change.receiver_role in (DEPUTY, MASTER):
            dst.deputy_of.add(master)
            if hosted.joins.is_viewer(dst) and not hosted.has_snake(dst):
                role = NodeRole.Name(change.receiver_role)
                detail = f"It made {dst.endpoint}, who joined as a VIEWER, the {role}."
                master.broken("ROLE-5", [message], detail)
        if change.sender_role == MASTER:
            hosted.roster.told_who_is_master.add(dst)
        is_goodbye, is_handover = change.sender_role == VIEWER, change.receiver_role == MASTER
        is_deputy = hosted.latest is not None and not dst.ids.isdisjoint(
            hosted.latest.has_role(DEPUTY)
        )
        if (
            is_goodbye
            and is_handover
            and not is_appointed
            and hosted.latest
            and hosted.latest.has_role(DEPUTY)
        ):
            detail = f"It handed the game to {dst.endpoint}, who is not the DEPUTY."
            since = hosted.latest.time
            master.lapsed(
                "LEAVE-2", [hosted.latest.message, message], detail, Excuse(lost=2), since=since
            )
        elif is_goodbye and is_handover:
            master.met("LEAVE-2")
        elif is_handover or (is_goodbye and is_deputy):
            self._expect_correction(message, master)

    def _expect_correction(self, message: SnakeMessage, master: NodeState) -> None:
        """Judge half a hand-over, unless a whole one follows."""

        def judge(is_due: bool) -> None:
            if is_due and not self._check.times_kept["LEAVE-2", master.endpoint]:
                said = message.summary().removeprefix("role: ")
                detail = f"It handed over with '{said}', not 'I am VIEWER, you are MASTER'."
                master.broken("LEAVE-2", [message], detail)

        self._check.after(1.5 * (master.tick or ASSUMED_TICK), judge)
