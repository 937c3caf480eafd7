"""Probing a live BeadGame server. It closes every room that it makes."""

from dataclasses import replace

from netkit.carriers.arguments import encoded
from netkit.carriers.checking import ECHO_TIME, GRACE
from netkit.carriers.scenario import CarrierScenario
from netkit.conformance.judge import CheckOptions
from netkit.core.commands import OpenMqtt, PingBroker, Publish, Subscribe
from netkit.core.steps import Steps, Wait, together
from netkit.errors import NegativeAnswerError
from netkit.games.beadgame.client import BeadSession
from netkit.games.beadgame.codec import PREFIX, ROOMS, Status
from netkit.wire.text import compact

_SETTLE = Wait(ECHO_TIME + 0.1)


class BeadScenario(CarrierScenario[BeadSession]):
    def __init__(self, client: BeadSession, options: CheckOptions) -> None:
        super().__init__(client, options)
        self._watcher = BeadSession(self.peer)
        self._rooms: list[str] = []
        self._has_its_broker = False

    def tidy(self) -> Steps[None]:
        for room in self._rooms:
            if self._has_its_broker:
                yield from self._send_status(room, room, Status.LEAVE)
            else:
                goodbye = compact({"id": room, "status": Status.LEAVE})
                yield from self._call("mqttpub", topic=f"room/{room}", message=goodbye)

    def probes(self) -> Steps[None]:
        self.add(self._watcher)
        self.begin("the endpoints")
        yield from self._call("test")
        yield from self._watcher.call(Subscribe(f"{PREFIX}#"))
        yield from self._endpoints()
        self.begin("rooms and statuses")
        yield from together([self._match(), self._outsiders(), self._lost_host()])
        # A newcomer is sent whatever was retained.
        yield from self.add(BeadSession(self.peer)).call(Subscribe(f"{PREFIX}#"))
        yield Wait(GRACE + 0.1)
        # The answer shows that nothing was missed for want of a listener.
        yield from self._watcher.call(PingBroker())
        yield Wait(0.1)
        if self.options.intrusive:
            self.begin("the payload null")
            room = yield from self._create()
            yield _SETTLE
            yield from self.client.publish(room, "null")
            yield Wait(1)

    def _call(self, name: str, **body: object) -> Steps[None]:
        yield from self.client.call(self.client.request_for(name, body))

    def _create(self) -> Steps[str]:
        self._rooms.append((yield from self.client.new_id()))
        yield from self._call("createroom", id=self._rooms[-1])
        return self._rooms[-1]

    def _join(self, room: str) -> Steps[str]:
        guest = yield from self.client.new_id()
        yield from self._call("joinroom", roomid=room, id=guest)
        return guest

    def _send_status(self, room: str, sender: str, status: int | str) -> Steps[None]:
        action = {"action": "OrangeCat 100 20"} if status == Status.MOVE else {}
        return self.client.publish(room, {"id": sender, "status": status, **action})

    def _list_rooms(self) -> Steps[None]:
        yield _SETTLE
        yield from self._call("roomlist")
        yield _SETTLE

    def _endpoints(self) -> Steps[None]:
        room, unused = (yield from self._create()), (yield from self.client.new_id())
        topic = f"{ROOMS if self.options.as_documented else 'room/'}{room}"
        yield from self._call("mqttpub", topic=topic, message="from netkit")
        yield Wait(GRACE, lambda: self._watcher.find("newroom") or self._watcher.find("other"))
        if not (self._watcher.find("newroom") or self._watcher.find("other")):
            # Closed first, so that the broker's silence is held against nobody.
            yield from self._watcher.close(abruptly=True)
            raise NegativeAnswerError(
                "the server publishes nothing on this broker; name its own with --broker"
            )
        self._has_its_broker = True
        yield from self._call("createroom")
        yield from self._call("joinroom", roomid=unused, id=room)
        yield from self._call("joinroom", roomid=room)
        creating = self.client.request_for("createroom", {"id": unused})
        self._rooms.append(unused)  # in case one of these is taken
        yield from self.client.call(replace(creating, headers={"Content-Type": "text/plain"}))
        yield from self.client.call(replace(creating, body=b"{"))
        yield from self.client.call(replace(creating, method="GET", body=b""))
        yield _SETTLE
        yield from self._call("createroom", id=room)
        yield from self._call("joinroom", roomid=room, id=room)
        yield from self._call("joinroom", roomid=(yield from self._create()), id="a/b")

    def _match(self) -> Steps[None]:
        host = yield from self._create()
        yield from self._list_rooms()
        guest = yield from self._join(host)
        yield from self._list_rooms()
        yield from self._join(host)
        moves: list[tuple[str, int | str]] = [
            (host, Status.READY),
            (host, Status.CANCEL),
            (guest, "1"),
            (host, Status.READY),
        ]
        moves += [(guest, Status.MOVE), (guest, Status.CANCEL), (host, Status.FINISH)]
        for sender, status in (*moves, (guest, Status.LEAVE), (host, Status.LEAVE)):
            yield from self._send_status(host, sender, status)
            yield from self._list_rooms()

    def _outsiders(self) -> Steps[None]:
        host, outsider = (yield from self._create()), (yield from self.client.new_id())
        yield from self._join(host)
        yield _SETTLE
        yield from self.client.publish(host, "not JSON")
        yield from self._list_rooms()
        for sender, status in (
            (outsider, Status.READY),
            (host, 2),
            (outsider, Status.LEAVE),
            (outsider, Status.FINISH),
        ):
            yield from self._send_status(host, sender, status)
            yield from self._list_rooms()

    def _lost_host(self) -> Steps[None]:
        room, host = (yield from self._create()), self.add(BeadSession(self.peer))
        will = Publish(ROOMS + room, encoded({"id": room, "status": Status.LOST}), 2)
        yield from host.call(OpenMqtt(room, will=will))
        yield from self._list_rooms()
        yield from host.close(abruptly=True)
        yield from self._list_rooms()
