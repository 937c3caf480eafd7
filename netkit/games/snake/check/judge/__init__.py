"""The Snake judge, which routes each message to the rules that it bears on."""

from dataclasses import replace

from netkit.conformance.judge import Judge, over_the_limit
from netkit.conformance.rules import Verdict
from netkit.core.node import NEVER
from netkit.games.snake.check.judge.announcements import AnnouncementRules, master_ids
from netkit.games.snake.check.judge.delivery import DeliveryRules
from netkit.games.snake.check.judge.failover import FailoverRules
from netkit.games.snake.check.judge.flows import NAMES, SentMessage
from netkit.games.snake.check.judge.form import as_meant, check_form
from netkit.games.snake.check.judge.hosted_games import HostedGames
from netkit.games.snake.check.judge.identities import IdRules
from netkit.games.snake.check.judge.role_changes import RoleChangeRules
from netkit.games.snake.check.loss import Excuse
from netkit.games.snake.check.rules import TIMELESS
from netkit.games.snake.check.state import ASSUMED_TICK, HasEnded, NodeState, SnakeCheckState
from netkit.games.snake.codec.constants import GROUP
from netkit.games.snake.codec.revisions import MODERN
from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, GameConfig
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Endpoint, Message

MAX_ENDPOINTS = 2000

_LONGEST_ABSENCE = 20.0
"""After this many seconds of absence, a node is forgotten and only its verdicts are kept."""
_REVIEW_PERIOD = 0.1
_WEIGHING_PERIOD = 1.0


class SnakeJudge(Judge):
    def __init__(self, config: GameConfig | None = None, group: Endpoint = GROUP) -> None:
        """`config` is that of any master that has announced none."""
        self._check = check = SnakeCheckState(group)
        self._config = config
        self._groups: dict[Endpoint, bool] = {}
        self._revisions: dict[Endpoint, str] = {}
        """The revision that each sender speaks."""
        self._has_times = True
        self._is_delayed = False
        self._next_review = self._next_weighing = self._next_closing = 0.0
        self._delivery, self._announcements = DeliveryRules(check), AnnouncementRules(check)
        self._identities = IdRules(check)
        self._games = HostedGames(self._delivery)
        self._failover = FailoverRules(check, self._games, self._delivery, self._announcements)
        self._role_changes = RoleChangeRules(check, self._games)
        self._joins_by_host: dict[tuple[NodeState, str], SnakeMessage] = {}

    def _finish(self, has_ended: HasEnded) -> None:
        """Forget the nodes that have ended."""
        self._delivery.finish(has_ended)
        self._identities.finish(has_ended)
        self._failover.finish(has_ended)
        self._announcements.finish(has_ended)
        self._games.finish(has_ended)
        for key in [key for key in self._joins_by_host if has_ended(key[0])]:
            del self._joins_by_host[key]
        self._check.finish(has_ended)

    def resume(self) -> None:
        if self._check.start is not None:
            self._finish(lambda _: True)
            self._check.start_again()
            self._next_review = self._next_weighing = self._next_closing = 0.0

    def note_delay(self) -> None:
        self._is_delayed = True

    def observe(self, message: Message) -> None:
        check, packet = self._check, message.packet
        if len(check.nodes) > MAX_ENDPOINTS or len(self._revisions) > MAX_ENDPOINTS:
            raise over_the_limit(MAX_ENDPOINTS, "endpoints")
        if packet.time is None:
            self._has_times = False
        elif packet.time < check.now - 1:  # a live check's clock, which nothing steadies
            self.resume()
        if packet.time and packet.time > check.now:
            check.now = packet.time
        if self._is_delayed:
            check.delayed_at, self._is_delayed = check.now, False
        if check.start is None:
            check.start = check.now
        if message.is_partial:
            for node in map(check.node, (packet.src, packet.dst)):
                node.loss.uncaptured += 1
                node.last_seen = node.last_unread_at = check.now
        elif message.protocol != MODERN.name:
            self._revisions[packet.src] = message.protocol
        else:
            self._on_message(message)
        if check.now > self._next_review:
            self._review()

    def _review(self) -> None:
        """Judge what has not happened."""
        check, now = self._check, self._check.now
        self._next_review = now + _REVIEW_PERIOD
        self._delivery.settle()
        for hosted in self._games.values():
            hosted.review()
        self._failover.review()
        if now > self._next_weighing:
            self._next_weighing = now + _WEIGHING_PERIOD
            check.weigh_again()
        if now > self._next_closing:
            self._next_closing = now + _LONGEST_ABSENCE / 4
            self._finish(lambda node: now - node.last_seen > _LONGEST_ABSENCE)

    def _on_message(self, message: Message) -> None:
        check, packet = self._check, message.packet
        if packet.dst not in self._groups:
            self._groups[packet.dst] = packet.dst.is_group or (
                packet.dst.host.endswith(".255") and packet.dst.port == check.group.port
            )
        readable = as_meant(message)
        src = check.node(packet.src)
        if readable and readable.type == "announcement":
            src = self._announcements.author_of(readable, src)
        self._revisions.setdefault(src.endpoint, MODERN.name)
        dst = None if self._groups[packet.dst] else check.node(packet.dst)
        request = readable.proto if readable and readable.type != "ack" else None
        if request and not request.HasField("msg_seq"):
            src.numbering.note_unnumbered()
        check.note_packet(src, request.msg_seq if request else None)
        check_form(message, src)
        if readable is None:
            src.last_unread_at = check.now
        elif dst is None:
            self._on_group_message(readable, src)
        else:
            self._on_unicast(readable, src, dst)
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
            detail = f"It sent its {NAMES[message.type]} to the group {message.packet.dst}."
            src.broken("NET-3", [message], detail)

    def _on_announcement(self, message: SnakeMessage, src: NodeState, *, is_to_group: bool) -> None:
        games = message.proto.announcement.games
        masters = master_ids(games[0]) if games else []
        if masters and (not src.ids or masters[0] in src.ids):
            self._acts_as_master(message, src)
            src.ids.add(masters[0])
        elif is_to_group and _has_lost_its_master(src):  # and its list of players is out of date
            self._acts_as_master(message, src)
        self._announcements.on_announcement(message, src, is_to_group)

    def _on_unicast(self, message: SnakeMessage, src: NodeState, dst: NodeState) -> None:
        kind = message.type
        if kind == "state" or (kind == "role_change" and _is_from_a_master(message, dst)):
            self._acts_as_master(message, src)
        is_in_game = kind in ("state", "role_change") or self._are_in_a_game(src, dst)
        earlier = self._delivery.on_unicast(message, src, dst, is_in_game)
        answered = earlier.message if earlier and kind == "ack" else None
        if is_in_game or (answered and answered.type == "join"):
            self._identities.on_message(message, src, dst, answered)
        if kind == "ack":
            self._on_ack(message, src, dst, answered)
        elif kind == "ping" or kind == "steer":
            self._on_move(message, src, dst, earlier)
        elif kind == "state":
            if not dst.is_master and dst.master is None:
                dst.master = src
            self._announcements.on_state(message, src)
            self._games[src].on_state(message, dst, is_resend=earlier is not None)
            src.kept("NET-3")
        elif kind == "role_change":
            self._role_changes.on_role_change(message, src, dst)
        elif kind == "join":
            self._joins_by_host[src, dst.endpoint.host] = message
            if src.is_master and src.left_at is not None:
                src.is_master, src.predecessor = False, None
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
        self, ack: SnakeMessage, src: NodeState, dst: NodeState, answered: SnakeMessage | None
    ) -> None:
        if answered is None:
            join = self._joins_by_host.get((dst, src.endpoint.host))
            if join is not None and join.proto.msg_seq == ack.proto.msg_seq and not src.has_sent:
                detail = f"It answered a Join from another port, {src.endpoint.port}."
                self._check.record(join.packet.dst, "NET-2", [join, ack], detail)
        elif answered.type == "join":
            self._games[src].joins.on_ack(ack, dst)
        elif answered.type == "steer":
            self._games[src].steers.acknowledged(answered, dst)
        elif answered.type == "state":
            self._games[dst].on_state_acknowledged(answered, src)

    def _on_move(
        self, message: SnakeMessage, src: NodeState, dst: NodeState, earlier: SentMessage | None
    ) -> None:
        now, master, is_steer = self._check.now, src.master, message.type == "steer"
        if is_steer:
            is_repeat = earlier is not None and earlier.acked_at is not None
            self._games[dst].steers.sent(message, src, is_repeat=is_repeat)
        if master is None or src.is_master:
            return
        src.has_played = True
        rule = "STEER-1" if is_steer else "NET-4"
        if dst is master:
            src.met(rule)
            if is_steer:
                src.kept("NET-3")
            return
        tick, name = master.tick or ASSUMED_TICK, NAMES[message.type]
        is_in_touch = now - self._delivery.flow(master, src).answers.last < tick / 2
        if not is_in_touch or dst.master is not master or dst.is_master or master.left_at:
            return
        if not dst.deputy_of and not src.deputy_of:
            detail = f"It sent its {name} to another player, {dst.endpoint}, not to the MASTER."
            src.lapsed(rule, [message], detail, Excuse(lost=2), since=now, peer=dst)
        elif master in dst.deputy_of and max(src.heard_by(dst), dst.heard_by(src)) == -NEVER:
            detail = "It turned to the DEPUTY, though it had only just heard from the MASTER."
            src.lapsed("TIME-2", [message], detail, Excuse(lost=2), since=now - 2 * tick)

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
            node.predecessor = old
            node.configure(old.config)
            node.members = {id: each for id, each in old.members.items() if each is not node}
            self._failover.on_takeover(message, node, old)
        else:
            node.left_at = None
            node.configure(node.config or self._config)

    def verdicts(self) -> list[Verdict]:
        self.resume()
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


def _is_from_a_master(message: SnakeMessage, dst: NodeState) -> bool:
    change = message.proto.role_change
    return bool(
        change.sender_role == MASTER or (change.receiver_role == DEPUTY and not dst.is_master)
    )


def _has_lost_its_master(node: NodeState) -> bool:
    old = node.master
    if old is None or node.left_at is not None:
        return False
    return node.check.now - old.heard_by(node) > 0.7 * (old.tick or ASSUMED_TICK)
