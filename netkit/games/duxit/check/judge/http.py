"""Judging the two REST calls."""

import re
from collections import deque
from functools import partial

from netkit.carriers.checking import ECHO_TIME, http_of
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import TEXT, Form, fits, one_of, pattern, quoted
from netkit.games.duxit import model
from netkit.games.duxit.check.state import JOINABLE, DuxitCheckState, DuxitRoomState

_CREATED: Form = {
    "status": one_of(200),
    "roomID": pattern("five digits and capitals", model.ROOM_CODE),
}
_REFUSED: Form = {"CODE": one_of(1, 2, 3), "MESSAGE": TEXT}
_SOCKET_ID = re.compile(r"[\w-]{20}")
_RULES = {
    JOINABLE: "DX-HTTP-02",
    model.UNKNOWN_ROOM: "DX-HTTP-06",
    model.FULL_ROOM: "DX-HTTP-04",
    model.STARTED_ROOM: "DX-HTTP-05",
}


class DuxitHttpRules:
    """Judges each REST answer a moment late, as it races with the events that change the room."""

    def __init__(self, check: DuxitCheckState) -> None:
        self._check = check
        self._waiting: deque[tuple[CarrierMessage, DuxitRoomState, int | None]] = deque(maxlen=1024)

    def request(self, message: CarrierMessage) -> None:
        is_creating = http_of(message).unit.method == "POST"
        room = self._check.rooms.get(str(message.content.get("roomID")), 0)
        code = room.history[-1][1] if room and room.history else None
        rule = "DX-HTTP-03" if code is None else _RULES[code]
        self._check.await_answer("DX-HTTP-01" if is_creating else rule, message)

    def answer(self, message: CarrierMessage) -> None:
        http, content = http_of(message), message.content
        status, name = http.unit.status, http.route.rpartition("/rooms")[2].strip("/")
        if http.unit.method == "POST":
            if not name and self._check.require_form(
                "DX-HTTP-01", message, content | {"status": status}, _CREATED
            ):
                self._open(message, self._check.room(content["roomID"]))
            return
        code = JOINABLE if status in (200, 304) else None
        if status == 403 and fits(content, _REFUSED):
            code = content["CODE"]
        if room := self._check.rooms.get(name, 0):
            self._waiting.append((message, room, code))
        elif code in (None, model.UNKNOWN_ROOM) or not re.fullmatch(model.ROOM_CODE, name):
            rule = "DX-DIFF-20" if _SOCKET_ID.fullmatch(name) else "DX-HTTP-03"
            is_refused, expected = code == model.UNKNOWN_ROOM, _words(model.UNKNOWN_ROOM)
            self._check.require(rule, is_refused, [message], expected, _seen(message))

    def _open(self, message: CarrierMessage, room: DuxitRoomState) -> None:
        if any(seat.is_whole for seat in room.seats):
            seen = f"the code {message.content['roomID']} given out while that room had players"
            room.pending_breach = partial(
                self._check.broken, "DX-HTTP-01", [message], "a new code", seen
            )
        else:
            room.becomes(JOINABLE, -1)

    def settle(self, now: float) -> None:
        while self._waiting and now - self._waiting[0][0].time > ECHO_TIME:
            self._judge(*self._waiting.popleft())

    def conclude(self) -> None:
        """Judge the last answers, which what came just after the traffic's end might explain."""
        while self._waiting:
            self._judge(*self._waiting.popleft(), is_cut_short=True)

    def _judge(
        self,
        message: CarrierMessage,
        room: DuxitRoomState,
        code: int | None,
        *,
        is_cut_short: bool = False,
    ) -> None:
        request = http_of(message).request or message
        start, end = request.time - ECHO_TIME, message.time + ECHO_TIME
        earlier = [each for time, each in room.history if time <= start][-1:] or [None]
        possible = [*earlier, *(each for time, each in room.history if start < time <= end)]
        if code is not None and code in possible:
            self._check.kept(_RULES[code])
        elif None not in possible:
            due = possible[-1] or JOINABLE
            report = partial(
                self._check.broken, _RULES[due], [request, message], _words(due), _seen(message)
            )
            if is_cut_short:
                reason = f"It saw {_seen(message)}, too near the end of the traffic to judge."
                self._check.doubt(_RULES[due], reason)
            elif code is None or due == model.UNKNOWN_ROOM:
                report()
            else:  # unless a seen player is still there, unseen ones may have changed the room
                room.pending_breach = report


def _words(code: int) -> str:
    return f"403 with CODE {code}" if code else "200"


def _seen(message: CarrierMessage) -> str:
    http = http_of(message)
    return f"{http.unit.status} with {quoted(message.content)} for {http.route}"
