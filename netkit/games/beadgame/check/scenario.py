"""Probing a live BeadGame server. It closes every room that it makes."""

from collections.abc import Sequence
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
_HOST, _GUEST, _OUTSIDER = range(3)
_BOTH_READY = (_GUEST, "1"), (_HOST, Status.READY)
_ROOMS: Sequence[Sequence[tuple[int, int | str]]] = (
    [
        (_HOST, Status.READY),
        (_HOST, Status.CANCEL),
        (_GUEST, Status.READY),
        (_GUEST, Status.CANCEL),
    ],
    [*_BOTH_READY, (_GUEST, Status.MOVE), (_GUEST, Status.CANCEL), (_HOST, Status.FINISH)],
    [*_BOTH_READY, (_GUEST, Status.FINISH), *_BOTH_READY[::-1], (_HOST, Status.MOVE)],
    [(_GUEST, Status.LEAVE), (_HOST, Status.LEAVE)],
    [(_GUEST, Status.LOST), (_HOST, 2), (_HOST, 6), (_HOST, 7), (_HOST, 9)],
    [(_OUTSIDER, each) for each in (Status.READY, Status.LEAVE, Status.LOST, Status.FINISH)],
)
"""Who sends which status. Each series has its own room, so that a fault hides no other."""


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
        yield from self.go_on_to("rooms and statuses")
        yield from together([*map(self._play, _ROOMS), self._nonsense(), self._lost_host()])
        # A newcomer is sent whatever was retained.
        yield from self.add(BeadSession(self.peer)).call(Subscribe(f"{PREFIX}#"))
        yield Wait(GRACE + 0.1)
        # The answer shows that nothing was missed for want of a listener.
        yield from self._watcher.call(PingBroker())
        yield Wait(0.1)
        if self.options.intrusive:
            yield from self.go_on_to("the payload null")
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

    def _play(self, statuses: Sequence[tuple[int, int | str]]) -> Steps[None]:
        host = yield from self._create()
        yield from self._list_rooms()
        senders = host, (yield from self._join(host)), (yield from self.client.new_id())
        yield from self._list_rooms()
        yield from self._join(host)
        for sender, status in statuses:
            yield from self._send_status(host, senders[sender], status)
            yield from self._list_rooms()

    def _nonsense(self) -> Steps[None]:
        room, unused = (yield from self._create()), (yield from self.client.new_id())
        yield _SETTLE
        yield from self._send_status(unused, unused, Status.FINISH)
        for message in ("not JSON", {"id": room}):
            yield from self.client.publish(room, message)
            yield from self._list_rooms()

    def _lost_host(self) -> Steps[None]:
        room, host = (yield from self._create()), self.add(BeadSession(self.peer))
        will = Publish(ROOMS + room, encoded({"id": room, "status": Status.LOST}), 2)
        yield from host.call(OpenMqtt(room, will=will))
        yield from self._list_rooms()
        yield from host.close(abruptly=True)
        yield from self._list_rooms()
