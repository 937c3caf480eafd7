"""The Snake judge, which routes each message to the rules that it bears on."""

from dataclasses import replace

from netkit.conformance.judge import Judge, over_the_limit
from netkit.conformance.rules import Verdict
from netkit.games.snake.check.judge.announcements import AnnouncementRules, master_ids
from netkit.games.snake.check.judge.delivery import DeliveryRules
from netkit.games.snake.check.judge.failover import FailoverRules, RoleChangeRules
from netkit.games.snake.check.judge.flows import SentMessage
from netkit.games.snake.check.judge.hosted_games import HostedGames
from netkit.games.snake.check.judge.identities import IdRules
from netkit.games.snake.check.judge.steers import SteerRules
from netkit.games.snake.check.rules import TIMELESS
from netkit.games.snake.check.state import ASSUMED_TICK, HasEnded, NodeState, SnakeCheckState
from netkit.games.snake.codec.constants import GROUP
from netkit.games.snake.codec.revisions import MODERN
from netkit.games.snake.codec.schema.modern_pb2 import MASTER, VIEWER
from netkit.games.snake.decoder import NO_TYPE, SnakeMessage
from netkit.message import Endpoint, Message
from netkit.wire.protobuf.audit import IgnorableProblem, MissingField, UnknownEnumValue

MAX_ENDPOINTS = 2000

_LONGEST_ABSENCE = 20.0
"""After this many seconds of absence, a node is forgotten and only its verdicts are kept."""
# The rule that each class of problem breaks, and what was expected. Any other breaks WIRE-1.
_WIRE_RULES: dict[type, tuple[str, str]] = {
    MissingField: ("WIRE-2", "every required field"),
    UnknownEnumValue: ("WIRE-3", "a declared value"),
}


class SnakeJudge(Judge):
    def __init__(self) -> None:
        self._check = check = SnakeCheckState()
        self._groups: dict[Endpoint, bool] = {}
        self._revisions: dict[Endpoint, str] = {}
        """The revision that each sender speaks."""
        self._has_times = True
        self._next_closing = 0.0
        self._delivery, self._announcements = DeliveryRules(check), AnnouncementRules(check)
        self._identities = IdRules(check)
        self._games = HostedGames(self._delivery)
        self._failover = FailoverRules(check, self._games, self._delivery, self._announcements)
        self._role_changes = RoleChangeRules(check, self._games, self._failover)
        self._joins_by_host: dict[tuple[NodeState, str], SnakeMessage] = {}

    def _finish(self, has_ended: HasEnded) -> None:
        """Finish judging the nodes that have ended, and forget them."""
        self._delivery.finish(has_ended)
        self._identities.finish(has_ended)
        self._role_changes.finish(has_ended)
        self._failover.finish(has_ended)
        self._announcements.finish(has_ended)
        for master in list(filter(has_ended, self._games)):
            self._games.pop(master).finish()
        for key in [key for key in self._joins_by_host if has_ended(key[0])]:
            del self._joins_by_host[key]
        self._delivery.forget(has_ended)
        self._check.finish(has_ended)

    def resume(self) -> None:
        if self._check.start is not None:
            self._finish(lambda _: True)
            self._check.start_again()

    def observe(self, message: Message) -> None:
        check, packet = self._check, message.packet
        if max(len(check.nodes), len(self._revisions)) > MAX_ENDPOINTS:
            raise over_the_limit(MAX_ENDPOINTS, "endpoints")
        if packet.time is None:
            self._has_times = False
        elif packet.time < check.now - 1:  # a live check's clock, which nothing steadies
            self.resume()
        check.advance(check.now if packet.time is None else packet.time)
        if check.now > self._next_closing:
            self._next_closing = check.now + _LONGEST_ABSENCE / 4
            self._finish(lambda node: check.now - node.last_seen > _LONGEST_ABSENCE)
        if message.is_partial:
            check.note_missed(packet.src, packet.dst)
            return
        if message.protocol != MODERN.name:
            self._revisions[packet.src] = message.protocol
            return
        self._revisions.setdefault(packet.src, MODERN.name)
        src = check.node(packet.src)
        if packet.dst not in self._groups:
            self._groups[packet.dst] = packet.dst.is_group or (
                packet.dst.host.endswith(".255") and packet.dst.port == GROUP.port
            )
        dst = None if self._groups[packet.dst] else check.node(packet.dst)
        if _check_form(message, src) and isinstance(message, SnakeMessage):
            if message.type != "ack":
                check.note_number(src, message.proto.msg_seq)
            if dst is None:
                self._on_group_message(message, src)
            else:
                self._on_unicast(message, src, dst)
        src.has_sent, src.last_heard, src.last_seen = True, check.now, check.now
        if dst is not None:
            src.last_sent_to[packet.dst] = dst.last_seen = check.now

    def _on_group_message(self, message: SnakeMessage, src: NodeState) -> None:
        self._delivery.on_group_message(message, src)
        if message.type == "announcement":
            self._on_announcement(message, src, is_to_group=True)
        elif message.type == "discover":
            self._announcements.expect_replies(message, src, None)
        else:
            src.broken(
                "NET-3", [message], "unicast", f"{message.type} sent to {message.packet.dst}"
            )

    def _on_announcement(self, message: SnakeMessage, src: NodeState, *, is_to_group: bool) -> None:
        games = message.proto.announcement.games
        masters = master_ids(games[0]) if games else []
        if masters and (not src.ids or masters[0] in src.ids):
            self._acts_as_master(message, src)
            src.ids.add(masters[0])
        self._announcements.on_announcement(message, src, is_to_group)

    def _on_unicast(self, message: SnakeMessage, src: NodeState, dst: NodeState) -> None:
        kind = message.type
        if kind == "state" or (
            kind == "role_change" and message.proto.role_change.sender_role == MASTER
        ):
            self._acts_as_master(message, src)
        is_in_game = kind in ("state", "role_change") or self._are_in_a_game(src, dst)
        earlier = self._delivery.on_unicast(message, src, dst, is_in_game)
        if is_in_game and not src.is_master:
            self._failover.last_messages[src, dst] = message
        if kind == "ack":
            self._on_ack(message, src, dst, earlier, is_in_game)
        elif kind == "ping" or kind == "steer":
            self._on_move(message, src, dst, earlier)
        elif kind == "state":
            if not dst.is_master and dst.master is None:
                dst.master = src
            self._games[src].on_state(message, dst, is_resend=earlier is not None)
            src.kept("NET-3")
        elif kind == "role_change":
            self._identities.on_message(message, src, dst, None)
            self._role_changes.on_role_change(message, src, dst)
        elif kind == "join":
            self._joins_by_host[src, dst.endpoint.host] = message
            if src.is_master and src.predecessor is None and src.left_at is not None:
                src.is_master = False
            self._games[dst].joins.on_join(message, src, self._games[dst].latest)
        elif kind == "error":
            self._games[src].joins.on_error(dst)
        elif kind == "announcement":
            self._on_announcement(message, src, is_to_group=False)
        else:
            self._announcements.expect_replies(message, src, dst)

    def _are_in_a_game(self, one: NodeState, other: NodeState) -> bool:
        """Whether one is the other's master. The rules do not say what an outsider is owed."""
        for master, player in ((one, other), (other, one)):
            if (
                master.is_master
                and (hosted := self._games.get(master))
                and player.ids
                and player.left_at is None
            ):
                state = hosted.roster.last_state_to.get(player)
                if state is not None and self._check.now - state.time < 1.5 * (master.tick or 3):
                    return True
        return False

    def _on_ack(
        self,
        ack: SnakeMessage,
        src: NodeState,
        dst: NodeState,
        sent: SentMessage | None,
        is_in_game: bool,
    ) -> None:
        answered = sent.message if sent else None
        kind = answered and answered.type
        if is_in_game or kind == "join":
            self._identities.on_message(ack, src, dst, answered)
        if answered is None:
            join = self._joins_by_host.get((dst, src.endpoint.host))
            if join is not None and join.proto.msg_seq == ack.proto.msg_seq and not src.has_sent:
                seen = f"a Join to {join.packet.dst} answered from {src.endpoint}"
                self._check.broken(join.packet.dst, "NET-2", [join, ack], "one port", seen)
        elif kind == "join":
            self._games[src].joins.on_ack(ack, dst)
        elif kind == "steer":
            self._games[src].steers[dst].acknowledged(ack.proto.msg_seq, self._check.now)
        elif kind == "state":
            state = self._games[dst].states.get(answered.proto.state.state.state_order)
            known = self._failover.acked_states
            if state is not None and (
                (src, dst) not in known or known[src, dst].order < state.order
            ):
                known[src, dst] = state
                src.master = src.master if src.is_master else dst
        elif kind == "role_change" and answered.proto.role_change.sender_role == VIEWER:
            self._games[src].roster.acked_goodbyes[dst] = self._check.now

    def _on_move(
        self, message: SnakeMessage, src: NodeState, dst: NodeState, earlier: SentMessage | None
    ) -> None:
        check, master, is_steer = self._check, src.master, message.type == "steer"
        if is_steer:
            is_repeat = earlier is not None and earlier.acked_at is not None
            self._games[dst].steers.setdefault(src, SteerRules()).sent(
                message, check.now, is_repeat=is_repeat
            )
        if master is None or src.is_master:
            return
        if dst is master:
            if is_steer or (earlier is None and not check.times_kept["NET-4", src.endpoint]):
                src.kept("NET-3", "NET-4")
            if is_steer:
                src.kept("STEER-1")
        elif dst.master is master and not dst.is_master and not dst.deputy_of and not src.deputy_of:
            heard_ago = check.now - self._delivery.flow(master, src).last_ack_at
            if heard_ago < (master.tick or ASSUMED_TICK) / 2:
                seen = f"{message.type} sent to {dst.endpoint}, another player"
                src.suspect(
                    "STEER-1" if is_steer else "NET-4",
                    [message],
                    f"only the MASTER, {master.endpoint}",
                    seen,
                )

    def _acts_as_master(self, message: SnakeMessage, node: NodeState) -> None:
        if node.is_master:
            return
        old, node.is_master = node.master, True
        # Long after its last game, it is starting one of its own.
        if (
            old is not None
            and node.left_at is None
            and self._check.now - node.last_heard < 3 * (old.tick or 3)
        ):
            node.predecessor, node.config = old, old.config
            node.members = {id: each for id, each in old.members.items() if each is not node}
            self._failover.on_takeover(message, node, old)
        else:
            node.left_at = None

    def verdicts(self) -> list[Verdict]:
        self._finish(lambda _: True)
        return [
            self._if_applicable(verdict, revision)
            for endpoint, revision in self._revisions.items()
            for verdict in self._check.verdicts(endpoint)
        ]

    def _if_applicable(self, verdict: Verdict, revision: str) -> Verdict:
        if revision != MODERN.name:
            reason = f"This node speaks {revision}, and the rules are the modern revision's."
        elif not self._has_times and verdict.rule not in TIMELESS:
            reason = "It needs the packets' times, which the capture lacks."
        else:
            return verdict
        return replace(verdict, verdict="skip", detail=reason, evidence=())


def _check_form(message: Message, src: NodeState) -> bool:
    """Judge a datagram by itself. Returns False if it is too broken for any other rule."""
    is_usable = True
    if not src.has_sent and src.endpoint.port == GROUP.port:
        src.broken("NET-2", [message], "a port of its own", "9192")
    if not src.has_sent or message.type == "state":
        src.kept("WIRE-1", "WIRE-2", "WIRE-3", "NET-2")
    for problem in message.problems:
        if problem == NO_TYPE:
            src.broken("WIRE-2", [message], "a message type", "none", level="SHOULD")
        elif not isinstance(problem, IgnorableProblem):
            rule, expected = _WIRE_RULES.get(type(problem), ("WIRE-1", "one GameMessage"))
            src.broken(rule, [message], expected, problem)
            is_usable = False
    return is_usable
