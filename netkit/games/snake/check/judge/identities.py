"""The ID rules."""

from netkit.games.snake.check.state import Case, HasEnded, Party
from netkit.games.snake.decoder import SnakeMessage

_MAX_CLAIMS = 10_000


class Identities:
    """An id is judged at the end, by when every id that a player held has come to light."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._claims: dict[tuple[Party, str, Party, int], tuple[SnakeMessage, float]] = {}

    def on_message(
        self, message: SnakeMessage, src: Party, dst: Party, answered: SnakeMessage | None
    ) -> None:
        """For an Ack or a RoleChange inside a game."""
        proto, case = message.proto, self._case
        # A player cannot give an id that it has not been told, nor a master one it has forgotten.
        knows_own = src.is_master or (
            src.ids and (answered is None or answered.type != "role_change") and src.acks_seen > 3
        )
        knows_other = answered is None or (
            answered.type != "join" and answered.proto.HasField("sender_id")
        )
        if message.type == "ack" and answered is None:
            knows_other = False
        for field, owner, is_known in (
            ("sender_id", src, knows_own),
            ("receiver_id", dst, knows_other),
        ):
            if proto.HasField(field):
                if owner.ids and is_known and len(self._claims) < _MAX_CLAIMS:
                    self._claims.setdefault(
                        (src, field, owner, getattr(proto, field)), (message, case.now)
                    )
            elif is_known and src.is_master:
                case.broken(
                    src.endpoint, "ID-1", [message], f"a {field}", f"{message.type} without one"
                )
            elif is_known:
                case.doubt(
                    src,
                    "ID-1",
                    [message],
                    f"a {field}",
                    f"{message.type} without one",
                    unless="packet loss",
                )
        if proto.HasField("sender_id") and proto.HasField("receiver_id"):
            case.kept(src.endpoint, "ID-1")

    def finish(self, has_ended: HasEnded) -> None:
        case = self._case
        for key in [key for key in self._claims if has_ended(key[0]) or has_ended(key[2])]:
            (src, field, owner, claimed), (message, at) = key, self._claims.pop(key)
            if claimed in owner.ids:
                case.kept(src.endpoint, "ID-2")
            elif case.now - at > 2 * (src.tick or 1):
                held = " or ".join(map(str, sorted(owner.ids)))
                case.doubt(src, "ID-2", [message], f"{field} {held}", f"{claimed}")
