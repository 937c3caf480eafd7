"""Judging the answers to the calls that make, join and list rooms."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from netkit.carriers.checking import ECHO_TIME, MessageRules, http_of
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import TEXT, Form, ValueForm, one_of, pattern, quoted
from netkit.games.beadgame import codec
from netkit.games.beadgame.check.judge.commands import CommandRules, OwedPublish
from netkit.games.beadgame.check.state import BeadCheckState, BeadRoomState, PendingBreach, State
from netkit.games.beadgame.codec import IDLE, LOG, PREFIX
from netkit.games.beadgame.decoder import UID
from netkit.message import Fields
from netkit.wire.text import json_or_none

_ID = ValueForm("an id", lambda value: value is not None)
_SEAT = one_of(codec.IDLE, codec.READY, 1, codec.IN_BATTLE)
_ENTRY: Form = {
    **dict.fromkeys(("roomname", "player1", "player2"), _ID),
    **dict.fromkeys(("p1status", "p2status"), _SEAT),
    "playcou": ValueForm("a number", lambda value: type(value) is int),
    "time": pattern("YYYY-MM-DD HH:mm:ss", r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"),
}
_NUMBERS = {"playcou": (1, 2), **dict.fromkeys(("p1status", "p2status"), (0, 1, 4))}
_TIME_TO_FREE_A_SEAT = 0.2


class BeadHttpRules:
    def __init__(
        self, check: BeadCheckState, commands: CommandRules, message: CarrierMessage
    ) -> None:
        self._check, self._commands, self._message = check, commands, message
        self._response = response = http_of(message)
        assert response.request is not None
        self._request = response.request
        self._result = (
            response.text if response.unit.status == 200 else f"status {response.unit.status}"
        )
        self._evidence = [self._request, message]
        self._seen = f"/{message.type} give {quoted(self._result)}"

    def judge(self) -> None:
        name, request, status = self._message.type, self._request, self._response.unit.status
        body = json_or_none(request.unit.body)
        if request.unit.method != codec.METHODS[name]:
            if request.unit.method not in ("HEAD", "OPTIONS"):
                self._require("BG-HTTP-12", status in (404, 405), "404", self._seen)
        elif request.unit.method == "GET":
            if status != 304:
                self._get(name)
        elif request.media_type != "application/json":
            is_as_documented = self._check.is_as_documented and request.media_type == "json"
            if name != "mqttpub" and body and not is_as_documented:
                self._expect("BG-HTTP-11", "error")
        elif request.unit.body and not isinstance(body, dict | list):
            self._require("BG-HTTP-12", status == 400, "400", self._seen)
        else:
            handle = {"createroom": self._create, "joinroom": self._join, "mqttpub": self._publish}
            handle[name](body if isinstance(body, dict) else {})

    def _require(self, rule: str, holds: object, expected: str, seen: str) -> bool:
        return self._check.require(rule, holds, self._evidence, expected, seen)

    def _expect(self, rule: str, result: str) -> bool:
        return self._require(rule, self._result == result, f"'{result}'", self._seen)

    def _get(self, name: str) -> None:
        check, message = self._check, self._message
        if name == "test":
            self._expect("BG-HTTP-01", codec.GREETING)
        elif name == "roomlist":
            RoomListRules(check, message, self._request).judge()
        elif self._check.require_form("BG-HTTP-02", message, self._response.json, UID):
            new = message.content["id"]
            earlier, room = check.fresh_ids.get(new, 0), check.rooms.get(new, 0)
            if earlier or room:
                check.broken("BG-HTTP-02", [earlier, message], "a new one", f"the id {new} again")
            if not room:
                check.fresh_ids.put(new, message, 0)

    def _create(self, body: Fields) -> None:
        host, check = body.get("id"), self._check
        if host is None:
            self._expect("BG-HTTP-06", "error")
            return
        if not codec.is_usable_id(host):
            self._require(
                "BG-DIFF-17", self._result != "success", "a refusal", f"a room named {quoted(host)}"
            )
            return
        if room := check.rooms.get(host, 0):
            self._depending_on(room, _due_on_creating)
        elif check.fresh_ids.get(host, 0) or self._result != "repeat":
            self._expect("BG-HTTP-04", "success")
        if self._result == "success" and not (room and room.state):
            self._open(host)

    def _open(self, host: str) -> None:
        state = {"player1": host, "player2": "", "playcou": 1, "p1status": IDLE, "p2status": IDLE}
        room = self._check.add(host, state, "BG-ROOM-02", self._message)
        room.history.insert(0, (self._request.time, None))
        room.created = now = self._message.time
        self._owe("BG-CMD-01", LOG, "newroom", {"roomname": host})
        broker = self._check.broker

        def confirm() -> None:
            if room.state is not None:
                is_subscribed = broker.server_follows(room.topic)
                self._require(
                    "BG-MQTT-03", is_subscribed, "one", f"no subscription to {room.topic}"
                )

        broker.defer(PendingBreach(room.topic, now, now, confirm, is_needed_by_server=True))

    def _join(self, body: Fields) -> None:
        name, guest = body.get("roomid"), body.get("id")
        room = self._check.rooms.get(name, 0) if isinstance(name, str) else None
        is_unused = isinstance(name, str) and self._check.fresh_ids.get(name, 0)
        if guest is None or name is None or is_unused:
            self._expect("BG-HTTP-09", "error")
        elif (guest == name or not codec.is_usable_id(guest)) and self._result != "full":
            rule = "BG-DIFF-16" if guest == name else "BG-DIFF-17"
            is_refused = self._require(
                rule,
                self._result != "success",
                "a refusal",
                f"{quoted(guest)} seated in room {quoted(name)}",
            )
            if room and not is_refused:
                room.is_untracked = True
        elif room is not None:
            self._depending_on(room, self._due_on_joining)
            if self._result == "success" and room.state is not None:
                self._seat(room, room.state, guest)

    def _due_on_joining(self, state: State) -> tuple[str, str]:
        if state is None:
            return "BG-HTTP-09", "error"
        is_full = state["playcou"] == 2 if "playcou" in state else self._result == "full"
        return ("BG-HTTP-08", "full") if is_full else ("BG-HTTP-07", "success")

    def _seat(self, room: BeadRoomState, state: Fields, guest: str) -> None:
        if state.get("player2") != guest:
            room.become(state | {"player2": guest, "playcou": 2}, "BG-HTTP-07", self._message)
        room.departed_guest = None
        self._owe("BG-CMD-02", room.topic, "join", {"player": guest})
        self._owe("BG-CMD-03", LOG, "join", {"player": guest})

    def _publish(self, body: Fields) -> None:
        topic, text = body.get("topic"), body.get("message")
        if not (isinstance(text, str) and codec.is_usable_topic(topic)):
            return
        if self._expect("BG-HTTP-10", "success"):
            rule = "BG-DIFF-03" if self._check.is_as_documented else "BG-HTTP-10"
            self._owe(rule, f"{PREFIX}{topic}", None, {"payload": text})

    def _owe(self, rule: str, topic: str, type: str | None, content: Fields) -> None:
        due = OwedPublish(rule, self._message, topic, type, content)
        self._commands.owe(due, since=self._request.time)

    def _depending_on(self, room: BeadRoomState, due: Callable[[State], tuple[str, str]]) -> None:
        for rule, result in map(due, room.states_around(self._request.time, self._message.time)):
            if result == self._result:
                self._check.kept(rule)
                return
        rule, result = due(room.state)
        self._check.suspect(room, rule, self._evidence, f"'{result}'", self._seen)


@dataclass
class RoomListRules(MessageRules):
    """Judges /roomlist, against what the traffic so far has made of each room."""

    check: BeadCheckState
    request: CarrierMessage

    def judge(self) -> None:
        rooms, entries = self.check.rooms, self.content.get("rooms")
        given = self.content if entries is None else entries
        if not self.check.require_form("BG-HTTP-03", self.message, given, [{}]):
            return
        for entry in entries or ():
            self._judge_form(entry)
        if not all("roomname" in entry for entry in entries or ()):
            self.check.note_unjudged("a room was listed with no name")
            return
        listed = {each["roomname"]: each for each in entries or () if TEXT.fits(each["roomname"])}
        names = [quoted(each["roomname"]) for each in entries or ()]
        seen = f"the rooms {', '.join(names[:8])}"
        if names:
            self.require("BG-ROOM-03", len(set(names)) == len(names), "each name once", seen)
        ages = [room.created for name in listed if (room := rooms.get(name, 0)) and room.created]
        if any(later < earlier - ECHO_TIME for earlier, later in pairwise(ages)):
            self.broken("BG-HTTP-03", "the oldest room first", seen)
        for room in rooms.values():
            if not room.is_untracked:
                self._compare(room, listed.get(room.name))
        for name, entry in listed.items():
            room = rooms.get(name, 0)
            if (room is None or room.is_reported) and codec.is_usable_id(name):
                self.check.add(name, _state_of(entry), "BG-ST-10", self.message)

    def _judge_form(self, entry: Fields) -> None:
        if not self.check.require_form("BG-ROOM-01", self.message, entry, _ENTRY):
            return
        if extra := entry.keys() - set(codec.ROOM_KEYS):
            self.broken("BG-ROOM-01", "no other key", f"a room with {', '.join(sorted(extra))}")
        if entry["playcou"] not in (1, 2):
            self.broken("BG-ROOM-03", "1 or 2", f"a playcou of {entry['playcou']}")
        ready = [entry[key] for key in ("p1status", "p2status") if codec.number_in(entry[key]) == 1]
        if ready and self.check.is_as_documented:
            self.require("BG-DIFF-06", ready[0] == 1, "1", f"the status {quoted(ready[0])}")

    def _compare(self, room: BeadRoomState, listing: Fields | None) -> None:
        entry = listing and _state_of(listing)
        start, answer = self.request.time, self.message
        is_settled = room.history[-1][0] < start - ECHO_TIME

        def is_possible() -> bool:
            return any(_agrees(state, entry) for state in room.states_around(start, answer.time))

        if not _agrees(room.state, entry):
            expected = f"it {_differences(room.state, entry)}"
            seen = f"room {room.name} {_differences(entry, room.state)}"
            evidence = room.cause, answer
            self.check.suspect(room, room.rule, evidence, expected, seen, unless=is_possible)
            return
        if entry is None or room.state is None or room.state.keys() <= entry.keys():
            self.check.kept(room.rule)
        else:
            self.check.note_unjudged("a room was listed with keys that could not be read")
        if entry is None or listing is None:
            return
        if "time" in listing:
            self._compare_time(room, quoted(listing["time"]))
        departure = room.departed_guest
        if departure and "playcou" in entry and start - departure.time > _TIME_TO_FREE_A_SEAT:
            room.departed_guest, seen = None, f"{quoted(entry.get('player2'))} seated after leaving"
            self.require("BG-DIFF-14", entry["playcou"] == 1, "a free seat", seen, departure)
        if is_settled:
            room.become(entry, "BG-ST-10", answer)

    def _compare_time(self, room: BeadRoomState, time: str) -> None:
        if (earlier := room.time_listed) is None:
            room.time_listed, room.time_listed_at = time, self.message.time
        elif not self.check.is_as_documented:
            self.require("BG-ROOM-04", time == earlier, earlier, f"a room's time change to {time}")
        elif room.active_at < self.request.time - ECHO_TIME:
            self.require("BG-DIFF-08", time != earlier, "a later one", f"a room's time stay {time}")


def _due_on_creating(state: State) -> tuple[str, str]:
    return ("BG-HTTP-04", "success") if state is None else ("BG-HTTP-05", "repeat")


def _state_of(entry: Fields) -> Fields:
    """What an entry evidently means. A key that cannot be read is left out."""
    state = {"player1": entry.get("player1") or entry["roomname"]}
    if "player2" in entry:
        state["player2"] = "" if entry["player2"] is None else entry["player2"]
    numbers = {key: codec.number_in(entry.get(key)) for key in _NUMBERS}
    return state | {key: number for key, number in numbers.items() if number in _NUMBERS[key]}


def _agrees(state: State, entry: State) -> bool:
    if state is None or entry is None:
        return state is entry
    return all(str(entry.get(key, value)) == str(value) for key, value in state.items())


def _differences(state: State, other: State) -> str:
    if state is None or other is None:
        return "gone" if state is None else "listed"
    differing = [key for key in state if key in other and str(state[key]) != str(other[key])]
    return f"with {quoted({key: state[key] for key in differing})}"
