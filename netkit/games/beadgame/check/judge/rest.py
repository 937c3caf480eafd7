"""Judging the answers to the calls that make and join rooms."""

from collections.abc import Callable
from dataclasses import replace

from netkit.carriers.checking import http_of
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import quoted
from netkit.games.beadgame import codec
from netkit.games.beadgame.check.judge.commands import CommandRules, OwedPublish
from netkit.games.beadgame.check.judge.room_list import RoomListRules
from netkit.games.beadgame.check.state import BeadCheckState, BeadRoomState, PendingBreach, State
from netkit.games.beadgame.codec import IDLE, LOG, PREFIX
from netkit.games.beadgame.decoder import UID
from netkit.message import Fields
from netkit.wire.text import json_or_none


class BeadRestRules:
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

    def judge(self) -> None:
        name, request, status = self._message.type, self._request, self._response.unit.status
        body = json_or_none(request.unit.body)
        if request.unit.method != codec.METHODS[name]:
            if request.unit.method not in ("HEAD", "OPTIONS"):
                self._require("BG-HTTP-12", status in (404, 405), "404", self._result[:80])
        elif request.unit.method == "GET":
            if status != 304:
                self._get(name)
        elif request.media_type != "application/json":
            is_as_documented = self._check.is_as_documented and request.media_type == "json"
            if name != "mqttpub" and body and not is_as_documented:
                self._expect("BG-HTTP-11", "error")
        elif request.unit.body and not isinstance(body, dict | list):
            self._require("BG-HTTP-12", status == 400, "400", self._result[:80])
        else:
            handle = {"createroom": self._create, "joinroom": self._join, "mqttpub": self._publish}
            handle[name](body if isinstance(body, dict) else {})

    def _require(self, rule: str, holds: object, expected: str, seen: str) -> bool:
        return self._check.require(rule, holds, self._evidence, expected, seen)

    def _expect(self, rule: str, result: str) -> bool:
        return self._require(rule, self._result == result, f"'{result}'", quoted(self._result))

    def _get(self, name: str) -> None:
        check, message = self._check, self._message
        if name == "test":
            self._expect("BG-HTTP-01", codec.GREETING)
        elif name == "roomlist":
            RoomListRules(check, self._request, message).judge()
        elif self._check.require_form("BG-HTTP-02", message, self._response.json, UID):
            new = message.content["id"]
            if earlier := check.fresh_ids.get(new, 0):
                self._check.broken("BG-HTTP-02", [earlier, message], "a new id", f"{new} again")
            if not check.rooms.get(new, 0):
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
            self._depending_on(
                room,
                lambda state: (
                    ("BG-HTTP-04", "success") if state is None else ("BG-HTTP-05", "repeat")
                ),
            )
        elif check.fresh_ids.get(host, 0) or self._result != "repeat":
            self._expect("BG-HTTP-04", "success")
        if self._result == "success" and not (room and room.state):
            self._open(host)

    def _open(self, host: str) -> None:
        state = {"player1": host, "player2": "", "playcou": 1, "p1status": IDLE, "p2status": IDLE}
        asked, now = self._request.time, self._message.time
        room = self._check.add(
            BeadRoomState(
                host, now, [(asked, None), (now, state)], "BG-ROOM-02", self._message, created=now
            )
        )
        self._commands.owe(
            OwedPublish("BG-CMD-01", self._message, LOG, "newroom", {"roomname": host}), since=asked
        )
        broker = self._check.broker

        def confirm() -> None:
            if room.state is not None:
                self._require(
                    "BG-MQTT-03",
                    broker.server_follows(room.topic),
                    f"a subscription to {room.topic}",
                    "none",
                )

        broker.defer(PendingBreach(room.topic, now, now, confirm, is_needed_by_server=True))

    def _join(self, body: Fields) -> None:
        name, guest = body.get("roomid"), body.get("id")
        room = self._check.rooms.get(name, 0) if isinstance(name, str) else None
        if (
            guest is None
            or name is None
            or (isinstance(name, str) and self._check.fresh_ids.get(name, 0))
        ):
            self._expect("BG-HTTP-09", "error")
        elif (guest == name or not codec.is_usable_id(guest)) and self._result != "full":
            rule = "BG-DIFF-16" if guest == name else "BG-DIFF-17"
            if (
                not self._require(rule, self._result != "success", "a refusal", "'success'")
                and room
            ):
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
        for rule, topic in (("BG-CMD-02", room.topic), ("BG-CMD-03", LOG)):
            self._commands.owe(
                OwedPublish(rule, self._message, topic, "join", {"player": guest}),
                since=self._request.time,
            )

    def _publish(self, body: Fields) -> None:
        topic, text = body.get("topic"), body.get("message")
        if not (isinstance(text, str) and codec.is_usable_topic(topic)):
            return
        if self._expect("BG-HTTP-10", "success"):
            due = OwedPublish(
                "BG-HTTP-10", self._message, f"{PREFIX}{topic}", None, {"payload": text}
            )
            if self._check.is_as_documented:
                due = replace(due, rule="BG-DIFF-03", is_quirk=True)
            self._commands.owe(due, since=self._request.time)

    def _depending_on(self, room: BeadRoomState, due: Callable[[State], tuple[str, str]]) -> None:
        start, end = self._request.time, self._message.time
        possible = dict(map(due, room.states_around(start, end)))
        if rule := next(
            (rule for rule, result in possible.items() if result == self._result), None
        ):
            self._check.kept(rule)
            return
        rule, result = due(room.state)
        self._check.suspect(room, rule, self._evidence, f"'{result}'", quoted(self._result), at=end)
