"""Judging /roomlist, against what the traffic so far has made of each room."""

from itertools import pairwise

from netkit.carriers.checking import ECHO_TIME
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import TEXT, Form, ValueForm, one_of, pattern, quoted
from netkit.games.beadgame import codec
from netkit.games.beadgame.check.state import BeadCheckState, BeadRoomState, State, agrees
from netkit.message import Fields

_ID = ValueForm("an id", lambda value: value is not None)
_SEAT = one_of(codec.IDLE, codec.READY, 1, codec.IN_BATTLE)
_ENTRY: Form = {
    **dict.fromkeys(("roomname", "player1", "player2"), _ID),
    **dict.fromkeys(("p1status", "p2status"), _SEAT),
    "playcou": ValueForm("a number", lambda value: type(value) is int),
    "time": pattern("YYYY-MM-DD HH:mm:ss", r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"),
}
_STATE_KEYS = ("player1", "player2", "playcou", "p1status", "p2status")
_TIME_TO_FREE_A_SEAT = 0.2


class RoomListRules:
    def __init__(
        self, check: BeadCheckState, request: CarrierMessage, answer: CarrierMessage
    ) -> None:
        self._check, self._request, self._answer = check, request, answer

    def judge(self) -> None:
        check, answer, rooms = self._check, self._answer, self._check.rooms
        entries = answer.content.get("rooms")
        if not check.require_form(
            "BG-HTTP-03", answer, entries if entries is not None else answer.content, [{}]
        ):
            return
        if not all(self._is_well_formed(entry) for entry in entries or ()):
            return
        listed = {each["roomname"]: each for each in entries or () if TEXT.fits(each["roomname"])}
        names = [quoted(each["roomname"]) for each in entries or ()]
        if names:
            check.require(
                "BG-ROOM-03",
                len(set(names)) == len(names),
                [answer],
                "each name once",
                ", ".join(names[:8]),
            )
        ages = [room.created for name in listed if (room := rooms.get(name, 0)) and room.created]
        if any(later < earlier - ECHO_TIME for earlier, later in pairwise(ages)):
            check.broken("BG-HTTP-03", [answer], "the oldest room first", ", ".join(names[:8]))
        for room in rooms.values():
            if not room.is_untracked:
                self._compare(room, listed.get(room.name))
        for name, entry in listed.items():
            if not rooms.get(name, 0) and codec.is_usable_id(name):
                self._check.add(
                    BeadRoomState(
                        name, answer.time, [(answer.time, _state_of(entry))], "BG-ST-10", answer
                    )
                )

    def _is_well_formed(self, entry: Fields) -> bool:
        check, answer = self._check, self._answer
        if not check.require_form("BG-ROOM-01", answer, entry, _ENTRY):
            return False
        if extra := entry.keys() - set(codec.ROOM_KEYS):
            check.broken("BG-ROOM-01", [answer], "no other key", ", ".join(sorted(extra)))
        if entry["playcou"] not in (1, 2):
            check.broken("BG-ROOM-03", [answer], "a playcou of 1 or 2", str(entry["playcou"]))
        ready = [
            each for each in (entry["p1status"], entry["p2status"]) if codec.number_in(each) == 1
        ]
        if ready and self._check.is_as_documented:
            check.require("BG-DIFF-06", ready[0] == 1, [answer], "1", quoted(ready[0]))
        return entry["playcou"] in (1, 2)

    def _compare(self, room: BeadRoomState, entry: State) -> None:
        start, answer = self._request.time, self._answer
        is_settled = room.history[-1][0] < start - ECHO_TIME

        def is_possible() -> bool:
            return any(agrees(state, entry) for state in room.states_around(start, answer.time))

        if not agrees(room.state, entry):
            due, shown = _differences(room.state, entry), _differences(entry, room.state)
            expected, seen = f"room {room.name} {due}", f"it {shown}"
            self._check.suspect(
                room,
                room.rule,
                [room.cause, answer],
                expected,
                seen,
                at=answer.time,
                unless=is_possible,
            )
            return
        self._check.kept(room.rule)
        if entry is None:
            return
        self._compare_time(room, entry["time"])
        if (departure := room.departed_guest) and start - departure.time > _TIME_TO_FREE_A_SEAT:
            room.departed_guest, seen = None, f"{quoted(entry['player2'])} still seated"
            self._check.require(
                "BG-DIFF-14", entry["playcou"] == 1, [departure, answer], "a free seat", seen
            )
        if is_settled:
            room.become(_state_of(entry), "BG-ST-10", answer)

    def _compare_time(self, room: BeadRoomState, time: str) -> None:
        check, answer, earlier = self._check, self._answer, room.time_listed
        if earlier is None:
            room.time_listed, room.time_listed_at = time, answer.time
        elif not self._check.is_as_documented:
            check.require("BG-ROOM-04", time == earlier, [answer], earlier, time)
        elif room.active_at < self._request.time - ECHO_TIME:
            check.require(
                "BG-DIFF-08", time != earlier, [answer], f"a time after {earlier}", "the same"
            )


def _state_of(entry: Fields) -> Fields:
    return {key: entry[key] for key in _STATE_KEYS}


def _differences(state: State, other: State) -> str:
    if state is None or other is None:
        return "gone" if state is None else "listed"
    differing = [key for key in state if key in other and str(state[key]) != str(other[key])]
    return f"with {quoted({key: state[key] for key in differing})}"
