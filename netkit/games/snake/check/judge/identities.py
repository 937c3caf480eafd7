"""The ID rules."""

from netkit.core.cache import LruCache
from netkit.core.node import NEVER
from netkit.games.snake.check.judge.flows import NAMES
from netkit.games.snake.check.loss import Excuse
from netkit.games.snake.check.state import ASSUMED_TICK, HasEnded, NodeState, SnakeCheckState
from netkit.games.snake.decoder import SnakeMessage

_MAX_CLAIMS = 4096
_NOT_TOLD = Excuse(lost=2)
"""A player cannot give an id until an Ack or a State has told it."""


class IdRules:
    def __init__(self, check: SnakeCheckState) -> None:
        self._check = check
        self._strange_ids: LruCache[tuple[NodeState, NodeState, int], bool] = LruCache(
            _MAX_CLAIMS, NEVER
        )
        """The unknown ids that a node was the first to give, to itself or to its peer."""
        self._awaited: set[tuple[NodeState, str, str, NodeState, int]] = set()

    def finish(self, has_ended: HasEnded) -> None:
        for key in [key for key in self._strange_ids if has_ended(key[0]) or has_ended(key[1])]:
            self._strange_ids.remove(key)

    def on_message(
        self, message: SnakeMessage, src: NodeState, dst: NodeState, answered: SnakeMessage | None
    ) -> None:
        """Judge the ids in a message inside a game. Only an Ack and a RoleChange must have any."""
        proto, kind = message.proto, message.type
        if (answered or message).type == "ping" and _is_right(message, src, dst):
            return  # nine messages in ten, of which the rest say enough
        knows_own = src.is_master or (
            bool(src.ids)
            and (answered is None or answered.type != "role_change")
            and (src.has_played or src.loss.answered > 10)
        )
        if kind not in ("ack", "role_change"):
            if proto.HasField("sender_id"):
                self._check_id(message, src, dst, "sender_id", src, knows_own)
            return
        # A master may know a player by sender_id alone. A State names its master.
        knows_other = kind != "ack" or (
            answered is not None
            and answered.type != "join"
            and (
                answered.proto.HasField("sender_id")
                or (answered.type == "state" and not src.is_master)
            )
        )
        for field, owner, is_known in (
            ("sender_id", src, knows_own),
            ("receiver_id", dst, knows_other),
        ):
            if proto.HasField(field):
                self._check_id(message, src, dst, field, owner, is_known)
            elif is_known:
                self._on_missing_id(message, src, dst, field)
        if proto.HasField("sender_id") and proto.HasField("receiver_id"):
            src.met("ID-1", kind=kind)

    def _on_missing_id(
        self, message: SnakeMessage, src: NodeState, dst: NodeState, field: str
    ) -> None:
        kind = message.type
        detail = f"It sent {dst.endpoint} its {NAMES[kind]} with no {field}."
        if src.is_master:
            src.broken("ID-1", [message], detail)
        else:
            src.lapsed("ID-1", [message], detail, _NOT_TOLD, since=self._check.now, kind=kind)

    def _check_id(
        self,
        message: SnakeMessage,
        src: NodeState,
        dst: NodeState,
        field: str,
        owner: NodeState,
        is_known: bool,
    ) -> None:
        """Judge an id. One that is unknown waits for the States that may bring it to light."""
        claimed, kind, since = getattr(message.proto, field), message.type, self._check.now
        if claimed in owner.ids:
            src.met("ID-2", kind=kind + field)
            return
        if self._strange_ids.get((dst, owner, claimed), since):
            return  # it is only repeating the other end's mistake
        self._strange_ids.put((src, owner, claimed), True, since)
        key = src, field, kind, owner, claimed
        if not (is_known and owner.ids) or key in self._awaited or len(self._awaited) > _MAX_CLAIMS:
            return
        self._awaited.add(key)

        def judge(is_due: bool) -> None:
            self._awaited.discard(key)
            if is_due and claimed not in owner.ids:
                held = " or ".join(map(str, sorted(owner.ids)[-3:]))
                detail = f"Its {NAMES[kind]} has {claimed} as {field}; that player is {held}."
                src.lapsed("ID-2", [message], detail, _NOT_TOLD, since=since, kind=kind + field)

        self._check.after(2 * (src.tick or ASSUMED_TICK), judge)


def _is_right(message: SnakeMessage, src: NodeState, dst: NodeState) -> bool:
    proto = message.proto
    if message.type == "ping":
        return proto.sender_id in src.ids
    # An id that is missing reads as 0.
    sender_id, receiver_id = proto.sender_id, proto.receiver_id
    return bool(sender_id and receiver_id) and sender_id in src.ids and receiver_id in dst.ids
