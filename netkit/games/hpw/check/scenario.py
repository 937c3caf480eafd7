"""Probing a live lobby."""

from netkit.conformance.scenario import Scenario
from netkit.core.steps import Steps, Wait
from netkit.games.hpw.check.judge import ENOUGH_PAUSES
from netkit.games.hpw.client import LobbyMember
from netkit.games.hpw.codec import Dialect, checksum, encode
from netkit.games.hpw.codec.constants import ANNOUNCEMENT_PERIOD
from netkit.games.hpw.settings import PlayerSettings
from netkit.message import Endpoint


class HpwScenario(Scenario):
    def __init__(self, server: Endpoint, dialect: Dialect, *, intrusive: bool) -> None:
        super().__init__()
        self.subject, self._server, self._intrusive = server, server, intrusive
        self._client = LobbyMember(server, PlayerSettings("netkit check", dialect), period=0.5)

    def steps(self) -> Steps[None]:
        client, server = self._client, self._server
        self.add_node(lambda _: client)
        try:
            self.begin("joining, and pinging")
            for number in range(12):
                client.send(encode("ping", time=number, resend=True), server)
                yield Wait(3.3 * ANNOUNCEMENT_PERIOD / 12)
            if client.last_heard is None:
                self.failure = f"no answer from {server}"
                return
            self.begin("pausing")
            self._send_copies(encode("pause"))
            try:
                yield Wait(1.2)
            finally:
                self._send_copies(encode("need_sync"))
            if self._intrusive:
                self.begin("malformed packets")
                yield from self._malformed()
        finally:
            client.stop(self.now)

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
        since = self.now + 0.1
        yield Wait(0.2)
        self._client.send(encode("ping", time=102, resend=True), self._server)
        yield Wait(2 * ANNOUNCEMENT_PERIOD, lambda: (self._client.last_heard or 0) > since)
        self.conclude(None if (self._client.last_heard or 0) > since else "malformed packets")
