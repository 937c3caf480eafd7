"""What each status does to a room, and obliges the server to send."""

from netkit.games.beadgame import codec
from netkit.games.beadgame.check.judge.commands import STATE_RULES, CommandRules, OwedPublish
from netkit.games.beadgame.check.state import BeadCheckState, BeadRoomState
from netkit.games.beadgame.codec import HOST_LOST, IDLE, IN_BATTLE, LOG, READY, Status
from netkit.games.beadgame.decoder import BeadMessage

_SEATS = {"player1": ("p1status", "p2status"), "player2": ("p2status", "p1status")}


class StatusRules:
    def __init__(self, check: BeadCheckState, commands: CommandRules) -> None:
        self._check, self._commands = check, commands

    def observe(self, message: BeadMessage) -> None:
        """Take the first copy of a player's message."""
        status = codec.number_in(message.content.get("status"))
        if status in codec.DEBUG_STATUSES or message.content.get("payload") == "null":
            for each in self._check.rooms.values():
                each.is_untracked = True
        room = self._check.room_at(message.topic)
        if room is None or room.state is None:
            return
        room.note_activity(message.time)
        if status is None:
            room.become(room.state, "BG-MQTT-06", message)
        elif "command" in message.content:  # a server may take it for one of its own
            self._on_ambiguous_status(room, message)
        else:
            self._status(room, status, message)

    def _status(self, room: BeadRoomState, status: int, message: BeadMessage) -> None:
        state, sender = room.state or {}, message.content.get("id")
        seat = next((seat for seat in _SEATS if sender and state.get(seat) == sender), None)
        if (
            seat is None
            and "player2" not in state
            and status in (Status.CANCEL, Status.READY, Status.FINISH)
        ):
            self._on_ambiguous_status(room, message)
            return
        own, other = _SEATS[seat or "player2"]
        is_in_battle = IN_BATTLE in (state.get(own), state.get(other))
        match status:
            case Status.READY if seat and (is_in_battle or other not in state):
                self._on_ambiguous_status(room, message)
            case Status.READY if seat:
                room.become(state | {own: READY}, "BG-ST-01", message)
                if codec.number_in(state[other]) == Status.READY:
                    self._owe(room, "BG-ST-02", message, "start")
            case Status.CANCEL if seat and other not in state:
                self._on_ambiguous_status(room, message)
            case Status.CANCEL if seat:
                room.become(
                    state if state[other] == IN_BATTLE else state | {own: IDLE}, "BG-ST-03", message
                )
            case Status.MOVE:
                room.become(state, "BG-ST-04", message)
                if self._check.is_as_documented:
                    self._commands.owe(
                        OwedPublish("BG-DIFF-01", message, room.topic, "echo", message.content)
                    )
            case Status.FINISH if seat and is_in_battle and room.rule != "BG-ST-05":
                room.become(state, "BG-ST-05", message)
                self._owe(room, "BG-ST-05", message, "end")
            case Status.FINISH:
                self._owe(room, "BG-DIFF-15", message, "end", is_quirk=True)
            case Status.LEAVE if seat == "player1":
                room.become(None, "BG-ST-06", message)
                self._owe(room, "BG-ST-06", message, "leave")
            case Status.LOST if seat == "player1":
                room.become(None, "BG-ST-08", message)
                self._commands.owe(
                    OwedPublish("BG-CMD-07", message, LOG, HOST_LOST, {"id": room.topic}), room
                )
            case Status.LEAVE | Status.LOST:
                room.become({"player1": state["player1"]} if seat else state, "BG-ST-07", message)
                room.departed_guest = message if seat else room.departed_guest
            case _:
                room.become(state, "BG-ST-09", message)

    def _on_ambiguous_status(self, room: BeadRoomState, message: BeadMessage) -> None:
        """Servers differ here, so the seats are unknown until a command or a list shows them."""
        state, status = room.state or {}, codec.number_in(message.content.get("status"))
        room.become(
            {key: value for key, value in state.items() if "status" not in key}, room.rule, message
        )
        if status in (Status.LEAVE, Status.LOST):
            room.is_untracked = True
        elif status in (Status.READY, Status.FINISH):
            command = "start" if status == Status.READY else "end"
            if "command" in message.content or (command == "start" and room.is_in_battle):
                self._owe(room, "BG-DIFF-15", message, command, is_quirk=True)
            else:
                self._commands.allow(
                    OwedPublish(STATE_RULES[command], message, room.topic, command, {})
                )

    def _owe(
        self,
        room: BeadRoomState,
        rule: str,
        message: BeadMessage,
        command: str,
        *,
        is_quirk: bool = False,
    ) -> None:
        self._commands.owe(OwedPublish(rule, message, room.topic, command, {}, is_quirk), room)
