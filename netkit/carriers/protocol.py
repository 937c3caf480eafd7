"""What a protocol on a web carrier offers to the tools, in place of datagram nodes."""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

from netkit.carriers.decoder import WebDecoder
from netkit.conformance.judge import CheckOptions
from netkit.core.facts import Observer
from netkit.message import Endpoint, Fields
from netkit.protocol import Decoder, Game, Protocol

if TYPE_CHECKING:
    from netkit.carriers.caller import Caller, Stage
    from netkit.carriers.interpreter import Interpreter
    from netkit.carriers.player import Player
    from netkit.carriers.replay import CarrierReplayAdapter
    from netkit.carriers.scenario import CarrierScenario
    from netkit.core.commands import HttpRequest
    from netkit.core.server import Backend


class WebProtocol(Protocol):
    """Each verb imports its own modules, which keeps them out of the start-up of `decode`."""

    transport = "tcp"
    bedrock = "http"
    """The carrier with which its connections begin."""
    tls_port = 443
    needs_broker = False
    standard = CheckOptions()

    def decoder(self) -> Decoder:
        return WebDecoder([self])

    def interpreter(self) -> "Interpreter | None":
        """None for a carrier."""
        return None

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.carriers.observer import WebObserver

        return WebObserver()

    def held_to(self, standard: CheckOptions) -> Self:
        held = copy(self)
        held.standard = standard
        return held

    def player(self, path: str) -> "Player":
        """`path` is the target's."""
        raise self._lacks("messages to send")

    def template(self, message_type: str) -> Fields:
        return self.player("").template(message_type)

    def web_understudy(self, path: str, *, adapts: bool) -> "CarrierReplayAdapter":
        from netkit.carriers.replay import CarrierReplayAdapter

        return CarrierReplayAdapter(adapts=adapts)

    def identify(self, caller: "Caller", endpoint: Endpoint, path: str) -> Sequence[Game]:
        """What a server of this protocol says about itself. Nothing, if it is not one."""
        raise self._lacks("way to be told from other servers; try ping")

    def spectate(self, caller: "Caller", path: str) -> "HttpRequest | None":
        """Begin to watch, and return what to ask now and then."""
        raise self._lacks("way to watch without playing; give an interface or a capture instead")

    def backend(self, settings: Any) -> "Backend":
        raise self._lacks("server")

    def web_trial(self, stage: "Stage", path: str, *, intrusive: bool) -> "CarrierScenario":
        raise self._lacks("rules to check; `netkit run` takes checks of your own")
