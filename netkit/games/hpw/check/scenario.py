"""Probing a live lobby."""

from itertools import count

from netkit.conformance.scenario import Scenario
from netkit.core.steps import Steps, Wait
from netkit.games.hpw.check.judge import ENOUGH_PERIODS
from netkit.games.hpw.check.judge.pauses import ENOUGH_PAUSES
from netkit.games.hpw.client import LobbyMember
from netkit.games.hpw.codec import Dialect, checksum, encode
from netkit.games.hpw.codec.constants import ANNOUNCEMENT_PERIOD
from netkit.games.hpw.settings import PlayerSettings
from netkit.message import Endpoint, Fields

_PINGS = 36
_PING_INTERVAL = 3.3 * ANNOUNCEMENT_PERIOD / _PINGS


class _Visitor(LobbyMember):
    is_connected = False

    def on_packet(self, kind: str, fields: Fields, source: Endpoint, now: float) -> None:
        self.is_connected |= kind == "connected"


class HpwScenario(Scenario):
    def __init__(self, server: Endpoint, dialect: Dialect, *, intrusive: bool) -> None:
        super().__init__()
        self.subject, self._server, self._intrusive = server, server, intrusive
        self._client = _Visitor(server, PlayerSettings("netkit check", dialect), period=0.5)
        self._ping_times = count(1000)

    def steps(self) -> Steps[None]:
        client, server = self._client, self._server
        self.add_node(lambda _: client)
        try:
            self.begin("joining, and pinging")
            began_at = self.now
            for _ in range(_PINGS):
                yield from self._ping()
            if client.last_heard is None:
                self.failure = f"no answer from {server}"
                return
            deadline = began_at + (ENOUGH_PERIODS + 3) * ANNOUNCEMENT_PERIOD
            while not client.is_connected and self.now < deadline:
                yield from self._ping()
            probes = {"pausing": self._pause}
            if self._intrusive:
                probes["malformed packets"] = self._malformed
            is_alive = yield from self._is_alive()
            for name, probe in probes.items():
                if is_alive:
                    self.begin(name)
                    yield from probe()
                    is_alive = yield from self._is_alive()
            self.conclude(None if is_alive else self.probe)
        finally:
            client.stop(self.now)

    def _ping(self) -> Steps[None]:
        self._client.send(encode("ping", time=next(self._ping_times), resend=True), self._server)
        yield Wait(_PING_INTERVAL)

    def _is_alive(self) -> Steps[bool]:
        """Ping until the server is heard, in a packet too late to have been on its way already."""
        since = self.now + _PING_INTERVAL
        for _ in range(_PINGS):
            yield from self._ping()
            if (self._client.last_heard or 0) > since:
                return True
        return False

    def _pause(self) -> Steps[None]:
        self._send_copies(encode("pause"))
        try:
            yield Wait(1.2)
        finally:
            self._send_copies(encode("need_sync"))

    def _send_copies(self, payload: bytes) -> None:
        """Send a packet several times. Nothing is acknowledged, so only copies survive loss."""
        for _ in range(ENOUGH_PAUSES):
            self._client.send(payload, self._server)

    def _malformed(self) -> Steps[None]:
        bad_checksum = encode("ping", time=100, resend=True)[:-1] + b"\0"
        too_long = encode("ping", time=101, resend=True)[:-4] + b"\0"
        for payload in (
            bad_checksum,
            too_long + checksum(too_long),
            b"",
            b"\x09",
            b"\x63" + checksum(b"\x63"),
        ):
            self._client.send(payload, self._server)
        yield Wait(0.2)
