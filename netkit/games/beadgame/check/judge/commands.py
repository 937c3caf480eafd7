"""Judging what the server publishes: what it owes, and what nothing called for."""

from collections import deque
from dataclasses import dataclass

from netkit.carriers.checking import GRACE, game_problems
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import quoted
from netkit.games.beadgame import codec
from netkit.games.beadgame.check.state import BeadCheckState, BeadRoomState, PendingBreach
from netkit.games.beadgame.codec import HOST_LOST, IDLE, IN_BATTLE, LOG
from netkit.games.beadgame.decoder import BeadMessage
from netkit.message import Fields

_FORM_RULES = {
    "newroom": "BG-CMD-01",
    "start": "BG-CMD-04",
    "end": "BG-CMD-05",
    "leave": "BG-CMD-06",
    HOST_LOST: "BG-CMD-07",
    "break": "BG-CMD-08",
}
STATE_RULES = {"start": "BG-ST-02", "end": "BG-ST-05", "leave": "BG-ST-06"}
_SILENT_RULES = ("BG-MQTT-06", "BG-ST-03", "BG-ST-04", "BG-ST-07", "BG-ST-08", "BG-ST-09")
_ON_THE_LOG = ("newroom", HOST_LOST, "break")
_MAX_OPEN = 256


@dataclass(eq=False)
class OwedPublish:
    rule: str
    cause: CarrierMessage
    topic: str
    type: str | None
    content: Fields
    """The fields that the message must have. With no `type`, they are its carrier's."""

    @property
    def is_forbidden(self) -> bool:
        """Whether a faulty server would send this message, and a good one does not."""
        return self.rule in ("BG-DIFF-03", "BG-DIFF-15", "BG-MQTT-06")

    @property
    def wording(self) -> str:
        return f"'{self.type or 'message'}' on {self.topic} after '{self.cause.type}'"

    def covers(self, message: BeadMessage) -> bool:
        source = message if self.type or message.carrier is None else message.carrier
        return (
            message.topic == self.topic
            and self.type in (None, message.type)
            and all(source.content.get(key) == value for key, value in self.content.items())
        )


class CommandRules:
    def __init__(self, check: BeadCheckState) -> None:
        self._check = check
        self._owed: deque[OwedPublish] = deque(maxlen=_MAX_OPEN)
        self._unexplained: deque[BeadMessage] = deque(maxlen=_MAX_OPEN)

    def owe(
        self, due: OwedPublish, room: BeadRoomState | None = None, *, since: float | None = None
    ) -> None:
        """Expect a publish. With a `room`, it is owed only while that room is tracked."""
        since = due.cause.time if since is None else since
        early = (each for each in self._unexplained if each.time >= since and due.covers(each))
        if message := next(early, None):
            self._unexplained.remove(message)
            self._settle(due, message)
            return
        self._owed.append(due)
        what = due.wording

        def is_open() -> bool:
            return due in self._owed and not (room and room.is_untracked)

        def confirm() -> None:
            if is_open():
                self._owed.remove(due)
                if due.is_forbidden:
                    self._check.kept(due.rule)
                    return
                self._check.broken(due.rule, [due.cause], f"it within {GRACE:g} s", f"no {what}")
                if room:
                    self._check.set_aside(room)

        def doubt() -> None:
            if is_open() and not due.is_forbidden and self._check.now - due.cause.time > GRACE:
                self._check.doubt(due.rule, f"It saw no {what}, but its subscriber may have gone.")

        since = room.since if room and due.topic == room.topic else since
        self._check.broker.defer(
            PendingBreach(due.topic, since, due.cause.time, confirm, doubt=doubt)
        )

    def allow(self, due: OwedPublish) -> None:
        """Accept a publish that the server may or may not send."""
        self._owed.append(due)

    def awaits(self, command: str, message: BeadMessage) -> bool:
        """Whether a command is still to come on a message's topic."""
        return any(
            (each.type, each.topic) == (command, message.topic)
            and message.time - each.cause.time < 2 * GRACE
            for each in self._owed
            if not each.is_forbidden
        )

    def observe(self, message: BeadMessage) -> bool:
        """Take the first copy of a message, and return whether it is the server's command."""
        matching = [
            each
            for each in self._owed
            if each.covers(message) and message.time - each.cause.time < 2 * GRACE
        ]
        due = min(matching, key=lambda each: each.is_forbidden, default=None)
        is_command = message.type in (*codec.COMMANDS, HOST_LOST) and self._is_genuine(message)
        if due is None:
            self._unexplained.append(message)
        else:
            self._owed.remove(due)
            self._settle(due, message)
        if is_command:
            self._apply(message, is_explained=due is not None)
        return is_command

    def judge_form(self, message: BeadMessage) -> None:
        """Judge a command's form. Every copy is judged, since not all of them show the QoS."""
        kind, check, qos = message.type, self._check, self._check.broker.qos_sent(message)
        is_on_log = message.topic == LOG
        join_rule = "BG-CMD-03" if is_on_log else "BG-CMD-02"
        rule = join_rule if kind == "join" else _FORM_RULES.get(kind)
        if rule is None:
            return
        if kind != "join":
            wanted = "the log topic" if kind in _ON_THE_LOG else "a room's topic"
            check.require(
                rule,
                is_on_log == (kind in _ON_THE_LOG),
                [message],
                wanted,
                f"'{kind}' on {message.topic}",
            )
        is_retained = (message.header or {})["retain"]
        if is_retained or message.from_client:
            check.require(
                "BG-MQTT-04", not is_retained, [message], "nothing retained", f"'{kind}' retained"
            )
        if rule == "BG-CMD-02":
            rule = "BG-DIFF-02" if self._check.is_as_documented else None
        if qos is not None and rule is not None:
            check.require(rule, qos == 2, [message], "QoS 2", f"'{kind}' at QoS {qos}")
        if kind == HOST_LOST and self._check.is_as_documented:
            check.require(
                "BG-DIFF-05",
                not game_problems(message),
                [message],
                "JSON alone",
                "text after the notice",
            )

    def _settle(self, due: OwedPublish, message: BeadMessage) -> None:
        self._check.require(
            due.rule, not due.is_forbidden, [due.cause, message], "none", due.wording
        )

    def _is_genuine(self, message: BeadMessage) -> bool:
        """An echo bears its player's id, so only the move before it shows who sent it."""
        room = self._check.room_at(message.topic)
        move = room.cause.content if room else {}
        return message.type != "echo" or message.content == move | {"command": "echo"}

    def _apply(self, message: BeadMessage, *, is_explained: bool) -> None:
        kind, content, rooms = message.type, message.content, self._check.rooms
        if kind == "break":
            self._check.reset()
            return
        if kind == "newroom":
            if (room := rooms.get(str(content.get("roomname")), 0)) and room.state is None:
                rooms.remove(room.name)
            self._check.fresh_ids.remove(str(content.get("roomname")))
            return
        room = self._check.room_at(message.topic)
        if room is None or (room.state is None and is_explained):
            return
        if kind == "echo" and not self._check.is_as_documented:
            self._check.broken("BG-ST-04", [message], "no reply", "an echo of a move")
        elif kind == "join" and room.state is not None and room.state.get("playcou") != 2:
            room.become(
                room.state | {"player2": content.get("player"), "playcou": 2}, "BG-HTTP-07", message
            )
            room.departed_guest = None
        elif kind in STATE_RULES:
            if not is_explained:
                rule = room.rule if room.rule in _SILENT_RULES else STATE_RULES[kind]
                seen = f"'{kind}', with the room as {quoted(room.state)}"
                self._check.suspect(room, rule, [room.cause, message], "none", seen)
            room.is_in_battle = kind == "start"
            seats = dict.fromkeys(("p1status", "p2status"), IN_BATTLE if kind == "start" else IDLE)
            room.become(
                None if kind == "leave" or room.state is None else room.state | seats,
                STATE_RULES[kind],
                message,
            )
