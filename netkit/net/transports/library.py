"""One client's connections. Each library is imported when it is first needed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from netkit.core.commands import (
    Close,
    Command,
    HttpResponse,
    OpenMqtt,
    PingBroker,
    Publish,
    Subscribe,
    Unsubscribe,
)
from netkit.errors import NegativeAnswerError
from netkit.message import Packet
from netkit.net.transports.dialer import Address, Dialer

if TYPE_CHECKING:
    from netkit.net.transports.http import Browser
    from netkit.net.transports.mqtt import BrokerLine

_GOODBYE_TIME = 1.0


class Agent:
    """Whatever comes back is seen through its taps, so it only has to speak."""

    def __init__(
        self,
        server: Address,
        broker: Callable[[], Address],
        show: Callable[[Packet], bool],
    ) -> None:
        self._server, self._broker, self._show = server, broker, show
        self._dialers: dict[str, Dialer] = {}
        self.loss: str | None = None
        """How the server ended a lasting connection, unless it did so in good order."""
        self._browser: Browser | None = None
        self._line: BrokerLine | None = None

    @property
    def is_listening(self) -> bool:
        """Whether it has a connection on which the server may speak unasked."""
        return bool(
            (self._line and self._line.is_open) or (self._browser and self._browser.is_listening)
        )

    @property
    def connect_seconds(self) -> float | None:
        return next((each.connect_seconds for each in self._dialers.values()), None)

    async def do(self, call: Command) -> HttpResponse | None:
        if isinstance(call, Close):
            await self._hang_up(call.is_abrupt)
            return None
        kind = "mqtt" if isinstance(call, _MQTT_CALLS) else "http"
        address = self._broker() if kind == "mqtt" else self._server
        dialer = self._dialers.setdefault(kind, Dialer(address, self._show))
        try:
            if not isinstance(call, _MQTT_CALLS):
                return await self._browser_on(dialer).do(call)
            await self._tell_broker(call, dialer)
        except NegativeAnswerError as error:
            raise dialer.failure or NegativeAnswerError(f"{address.endpoint}: {error}") from None
        return None

    def _browser_on(self, dialer: Dialer) -> "Browser":
        from netkit.net.transports.http import Browser

        self._browser = self._browser or Browser(dialer, partial(self._lose, dialer))
        return self._browser

    def _lose(self, dialer: Dialer, reason: str) -> None:
        self.loss = f"{dialer.address.endpoint}: {reason}"

    async def _tell_broker(
        self, call: OpenMqtt | Publish | Subscribe | Unsubscribe | PingBroker, dialer: Dialer
    ) -> None:
        from netkit.net.transports.mqtt import BrokerLine

        if isinstance(call, OpenMqtt) or self._line is None:
            login, address = call if isinstance(call, OpenMqtt) else OpenMqtt(), dialer.address
            if address.username is not None:
                login = replace(login, username=address.username, password=address.password)
            if self._line is not None:
                self._line.close()
            self._line = BrokerLine(login, partial(self._lose, dialer))
            await self._line.connect(dialer)
        match call:
            case Publish():
                await self._line.publish(call)
            case Subscribe(topic, qos):
                await self._line.subscribe(topic, qos)
            case Unsubscribe(topic):
                await self._line.unsubscribe(topic)
            case PingBroker():
                self._line.ping()

    async def _hang_up(self, is_abrupt: bool) -> None:
        dialers, browser, line = list(self._dialers.values()), self._browser, self._line
        self._browser = self._line = None
        for dialer in dialers if is_abrupt else ():
            dialer.abort()
        if line is not None:
            line.close()
        if browser is not None:
            await browser.close(0 if is_abrupt else _GOODBYE_TIME)
        for dialer in dialers:
            await dialer.drain(_GOODBYE_TIME / 4)
            dialer.abort()
        self.loss = None


_MQTT_CALLS = (OpenMqtt, Publish, Subscribe, Unsubscribe, PingBroker)
