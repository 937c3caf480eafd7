"""Provoking a live BeadGame server. It closes every room that it makes."""

from dataclasses import replace

from netkit.carriers.caller import Stage
from netkit.carriers.checking import ECHO_TIME, GRACE
from netkit.carriers.player import encoded
from netkit.carriers.scenario import CarrierScenario
from netkit.conformance.judge import CheckOptions, Steps, Wait
from netkit.core.commands import OpenMqtt, PingBroker, Publish, Subscribe
from netkit.errors import NegativeAnswerError
from netkit.games.beadgame.client import BeadSession
from netkit.games.beadgame.codec import PREFIX, ROOMS, Status
from netkit.message import Fields
from netkit.wire.text import compact

_SETTLING = Wait(ECHO_TIME + 0.1)


class BeadScenario(CarrierScenario):
    def __init__(self, stage: Stage, path: str, standard: CheckOptions, *, intrusive: bool) -> None:
        super().__init__(stage, intrusive=intrusive)
        self._player, self._standard = BeadSession(path), standard
        self._caller, self._watcher = stage.caller(), stage.caller()
        self._rooms: list[str] = []
        self._has_its_broker = False

    def greet(self) -> None:
        self._caller.ask(self._player.request("test"))

    def tidy(self) -> None:
        for room in self._rooms:
            if self._has_its_broker:
                self._say(room, room, Status.LEAVE)
            else:
                goodbye = compact({"id": room, "status": Status.LEAVE})
                self._call("mqttpub", topic=f"room/{room}", message=goodbye)

    def steps(self) -> Steps:
        self.begin("the endpoints")
        self._call("test")
        self._watcher.do(Subscribe(f"{PREFIX}#"))
        yield from self._endpoints()
        self.begin("rooms and statuses")
        yield from self.together([self._match(), self._strangers(), self._lost_host()])
        self.stage.caller().do(Subscribe(f"{PREFIX}#"))  # a newcomer is sent whatever was retained
        yield Wait(GRACE + 0.1)
        self._watcher.do(PingBroker())  # which shows that nothing was missed for want of a listener
        yield Wait(0.1)
        if self.intrusive:
            self.begin("the payload null")
            room = self._create()
            yield _SETTLING
            self._player.say(self._caller, room, "null")
            yield Wait(1)

    def _call(self, name: str, **body: object) -> None:
        self._caller.ask(self._player.request(name, body))

    def _create(self) -> str:
        self._rooms.append(self._player.new_id(self._caller))
        self._call("createroom", id=self._rooms[-1])
        return self._rooms[-1]

    def _join(self, room: str) -> str:
        guest = self._player.new_id(self._caller)
        self._call("joinroom", roomid=room, id=guest)
        return guest

    def _say(self, room: str, sender: str, status: int | str, **more: str) -> None:
        message: Fields = {"id": sender, "status": status, **more}
        self._player.say(self._caller, room, message)

    def _look(self) -> Steps:
        yield _SETTLING
        self._call("roomlist")
        yield _SETTLING

    def _endpoints(self) -> Steps:
        room, unused = self._create(), self._player.new_id(self._caller)
        topic = f"{ROOMS if self._standard.as_documented else 'room/'}{room}"
        self._call("mqttpub", topic=topic, message="from netkit")
        yield Wait(GRACE, lambda: self._watcher.find("newroom") or self._watcher.find("other"))
        if not (self._watcher.find("newroom") or self._watcher.find("other")):
            self._watcher.hang_up(abruptly=True)  # so that its silence is held against nobody
            raise NegativeAnswerError(
                "the server publishes nothing on this broker; name its own with --broker"
            )
        self._has_its_broker = True
        self._call("createroom")
        self._call("joinroom", roomid=unused, id=room)
        self._call("joinroom", roomid=room)
        creating = self._player.request("createroom", {"id": unused})
        self._rooms.append(unused)  # in case one of these is taken
        self._caller.ask(replace(creating, headers={"Content-Type": "text/plain"}))
        self._caller.ask(replace(creating, body=b"{"))
        self._caller.ask(replace(creating, method="GET", body=b""))
        yield _SETTLING
        self._call("createroom", id=room)
        self._call("joinroom", roomid=room, id=room)
        self._call("joinroom", roomid=self._create(), id="a/b")

    def _match(self) -> Steps:
        host = self._create()
        yield from self._look()
        guest = self._join(host)
        yield from self._look()
        self._join(host)
        moves: list[tuple[str, int | str]] = [
            (host, Status.READY),
            (host, Status.CANCEL),
            (guest, "1"),
            (host, Status.READY),
        ]
        moves += [(guest, Status.MOVE), (guest, Status.CANCEL), (host, Status.FINISH)]
        for sender, status in (*moves, (guest, Status.LEAVE), (host, Status.LEAVE)):
            self._say(
                host,
                sender,
                status,
                **({"action": "OrangeCat 100 20"} if status == Status.MOVE else {}),
            )
            yield from self._look()

    def _strangers(self) -> Steps:
        host, stranger = self._create(), self._player.new_id(self._caller)
        self._join(host)
        yield _SETTLING
        self._player.say(self._caller, host, "not JSON")
        yield from self._look()
        for sender, status in (
            (stranger, Status.READY),
            (host, 2),
            (stranger, Status.LEAVE),
            (stranger, Status.FINISH),
        ):
            self._say(host, sender, status)
            yield from self._look()

    def _lost_host(self) -> Steps:
        room, doomed = self._create(), self.stage.caller()
        doomed.do(
            OpenMqtt(
                room, will=Publish(ROOMS + room, encoded({"id": room, "status": Status.LOST}), 2)
            )
        )
        yield from self._look()
        doomed.hang_up(abruptly=True)
        yield from self._look()
