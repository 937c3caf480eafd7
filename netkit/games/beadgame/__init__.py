"""BeadGame: rooms made over HTTP, and played through an MQTT broker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from netkit.carriers.protocol import WebProtocol
from netkit.conformance.judge import Judge
from netkit.conformance.rules import Rule
from netkit.core.facts import Observer
from netkit.core.settings import setting
from netkit.message import Endpoint
from netkit.protocol import Game
from netkit.shape import Vocabulary

if TYPE_CHECKING:
    from netkit.carriers.caller import Caller, Stage
    from netkit.carriers.interpreter import Interpreter
    from netkit.carriers.player import Player
    from netkit.carriers.replay import CarrierReplayAdapter
    from netkit.carriers.scenario import CarrierScenario
    from netkit.core.commands import HttpRequest
    from netkit.core.server import Backend


@dataclass(frozen=True)
class ServerSettings:
    seed: int | None = setting(None, "Seed for the ids that it hands out.")


@dataclass(frozen=True)
class ClientSettings:
    room: str | None = setting(None, "The room to join first.")


class BeadGame(WebProtocol):
    name = "beadgame"
    carriers = ("http", "mqtt")
    default_port = 9487
    needs_broker = True
    can_be_asked = True
    server_settings = ServerSettings
    client_settings = ClientSettings

    def vocabulary(self) -> Vocabulary:
        from netkit.games.beadgame.codec import vocabulary

        return vocabulary()

    def interpreter(self) -> "Interpreter":
        from netkit.games.beadgame.decoder import BeadInterpreter

        return BeadInterpreter()

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.games.beadgame.observer import BeadObserver

        return BeadObserver()

    def player(self, path: str) -> "Player":
        from netkit.games.beadgame.client import BeadSession

        return BeadSession(path)

    def web_understudy(self, path: str, *, adapts: bool) -> "CarrierReplayAdapter":
        from netkit.games.beadgame.replay import BeadReplayAdapter

        return BeadReplayAdapter(adapts=adapts)

    def identify(self, caller: "Caller", endpoint: Endpoint, path: str) -> Sequence[Game]:
        from netkit.games.beadgame.client import BeadSession

        return BeadSession(path).games(caller, endpoint)

    def spectate(self, caller: "Caller", path: str) -> "HttpRequest":
        from netkit.core.commands import Subscribe
        from netkit.games.beadgame.client import BeadSession
        from netkit.games.beadgame.codec import PREFIX

        caller.do(Subscribe(f"{PREFIX}#"))
        return BeadSession(path).request("roomlist")

    def backend(self, settings: ServerSettings) -> "Backend":
        from netkit.games.beadgame.server import BeadServer

        return BeadServer(settings.seed)

    def rules(self) -> Sequence[Rule]:
        from netkit.games.beadgame.check.rules import RULES

        return RULES

    def judge(self) -> Judge:
        from netkit.games.beadgame.check.judge import BeadJudge

        return BeadJudge(self.standard)

    def web_trial(self, stage: "Stage", path: str, *, intrusive: bool) -> "CarrierScenario":
        from netkit.games.beadgame.check.scenario import BeadScenario

        return BeadScenario(stage, path, self.standard, intrusive=intrusive)
