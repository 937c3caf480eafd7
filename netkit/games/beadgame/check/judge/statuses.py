"""What each status does to a room, and obliges the server to send."""

from dataclasses import dataclass

from netkit.games.beadgame import codec
from netkit.games.beadgame.check.judge.commands import STATE_RULES, CommandRules, OwedPublish
from netkit.games.beadgame.check.state import BeadCheckState, BeadRoomState
from netkit.games.beadgame.codec import HOST_LOST, IDLE, IN_BATTLE, LOG, READY, Status
from netkit.games.beadgame.decoder import BeadMessage
from netkit.message import Fields

_SEATS = {"player1": ("p1status", "p2status"), "player2": ("p2status", "p1status")}


def follow_player(check: BeadCheckState, commands: CommandRules, message: BeadMessage) -> None:
    """Take the first copy of a player's message."""
    status = codec.number_in(message.content.get("status"))
    if status in codec.DEBUG_STATUSES or message.content.get("payload") == "null":
        for each in check.rooms.values():
            each.is_untracked = True
    room = check.room_at(message.topic)
    is_unused = check.fresh_ids.get(codec.room_in(message.topic) or "", 0)
    if is_unused and status == Status.FINISH:
        commands.owe(OwedPublish("BG-MQTT-06", message, message.topic, "end", {}))
    if room is None or room.state is None:
        return
    room.note_activity(message.time)
    if status is None:
        room.become(room.state, "BG-MQTT-06", message)
    else:
        _StatusRules(commands, room, message, status).apply(room.state, check.is_as_documented)


@dataclass
class _StatusRules:
    commands: CommandRules
    room: BeadRoomState
    message: BeadMessage
    status: int

    def apply(self, state: Fields, is_as_documented: bool) -> None:
        room, message, sender = self.room, self.message, self.message.content.get("id")
        seat = next((seat for seat in _SEATS if sender and state.get(seat) == sender), None)
        own, other = _SEATS[seat or "player2"]
        is_in_battle = IN_BATTLE in (state.get(own), state.get(other))
        match self.status:
            case _ if "command" in message.content:  # a server may take it for one of its own
                self._apply_ambiguous(state)
            case Status.CANCEL | Status.READY | Status.FINISH if not (seat or "player2" in state):
                self._apply_ambiguous(state)
            case Status.CANCEL | Status.READY if seat and other not in state:
                self._apply_ambiguous(state)
            case Status.READY if seat and is_in_battle:
                self._apply_ambiguous(state)
            case Status.READY if seat:
                room.become(state | {own: READY}, "BG-ST-01", message)
                if codec.number_in(state[other]) == Status.READY:
                    self._owe("BG-ST-02", "start")
            case Status.CANCEL if seat:
                after = state if state[other] == IN_BATTLE else state | {own: IDLE}
                room.become(after, "BG-ST-03", message)
            case Status.MOVE:
                room.become(state, "BG-ST-04", message)
                if is_as_documented:
                    echo = OwedPublish("BG-DIFF-01", message, room.topic, "echo", message.content)
                    self.commands.owe(echo)
            case Status.FINISH if seat and is_in_battle and room.rule != "BG-ST-05":
                room.become(state, "BG-ST-05", message)
                self._owe("BG-ST-05", "end")
            case Status.FINISH if seat and self._may_have_started():
                self._apply_ambiguous(state)
            case Status.FINISH:
                self._owe("BG-DIFF-15", "end")
            case Status.LEAVE if seat == "player1":
                room.become(None, "BG-ST-06", message)
                self._owe("BG-ST-06", "leave")
            case Status.LOST if seat == "player1":
                room.become(None, "BG-ST-08", message)
                notice = OwedPublish("BG-CMD-07", message, LOG, HOST_LOST, {"id": room.topic})
                self.commands.owe(notice, room)
            case Status.LEAVE | Status.LOST:
                room.become({"player1": state["player1"]} if seat else state, "BG-ST-07", message)
                room.departed_guest = message if seat else room.departed_guest
            case _:
                room.become(state, "BG-ST-09", message)

    def _may_have_started(self) -> bool:
        """Whether a battle may be on, with only its 'start' missing."""
        return self.room.is_reported or self.commands.awaits("start", self.message)

    def _apply_ambiguous(self, state: Fields) -> None:
        """Servers differ here, so the seats are unknown until a command or a list shows them."""
        room, message = self.room, self.message
        known = {key: value for key, value in state.items() if "status" not in key}
        room.become(known, room.rule, message)
        if self.status in (Status.LEAVE, Status.LOST):
            room.is_untracked = True
        elif self.status in (Status.READY, Status.FINISH):
            command = "start" if self.status == Status.READY else "end"
            if "command" in message.content or (command == "start" and room.is_in_battle):
                self._owe("BG-DIFF-15", command)
            else:
                rule = STATE_RULES[command]
                self.commands.allow(OwedPublish(rule, message, room.topic, command, {}))

    def _owe(self, rule: str, command: str) -> None:
        self.commands.owe(OwedPublish(rule, self.message, self.room.topic, command, {}), self.room)
