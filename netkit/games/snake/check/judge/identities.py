"""The ID rules."""

from functools import partial

from netkit.games.snake.check.state import HasEnded, NodeState, SnakeCheckState
from netkit.games.snake.decoder import SnakeMessage

_MAX_IDS = 10_000


class IdRules:
    """An id is judged at the end, by when every id that a player held has come to light."""

    def __init__(self, check: SnakeCheckState) -> None:
        self._check = check
        self._given_ids: dict[
            tuple[NodeState, str, NodeState, int], tuple[SnakeMessage, float]
        ] = {}

    def on_message(
        self, message: SnakeMessage, src: NodeState, dst: NodeState, answered: SnakeMessage | None
    ) -> None:
        """Note the ids in an Ack or a RoleChange inside a game."""
        proto, check = message.proto, self._check
        # A player cannot give an id that it has not been told, nor a master one it has forgotten.
        knows_own = src.is_master or (
            src.ids and (answered is None or answered.type != "role_change") and src.acks_seen > 3
        )
        knows_other = message.type != "ack"
        if answered is not None:
            knows_other = answered.type != "join" and answered.proto.HasField("sender_id")
        for field, owner, is_known in (
            ("sender_id", src, knows_own),
            ("receiver_id", dst, knows_other),
        ):
            if proto.HasField(field):
                if owner.ids and is_known and len(self._given_ids) < _MAX_IDS:
                    self._given_ids.setdefault(
                        (src, field, owner, getattr(proto, field)), (message, check.now)
                    )
            elif is_known:
                record = src.broken if src.is_master else partial(src.suspect, unless="packet loss")
                record("ID-1", [message], f"a {field}", f"{message.type} without one")
        if proto.HasField("sender_id") and proto.HasField("receiver_id"):
            src.kept("ID-1")

    def finish(self, has_ended: HasEnded) -> None:
        check = self._check
        for key in [key for key in self._given_ids if has_ended(key[0]) or has_ended(key[2])]:
            (src, field, owner, claimed), (message, at) = key, self._given_ids.pop(key)
            if claimed in owner.ids:
                src.kept("ID-2")
            elif check.now - at > 2 * (src.tick or 1):
                held = " or ".join(map(str, sorted(owner.ids)))
                src.suspect("ID-2", [message], f"{field} {held}", f"{claimed}")
