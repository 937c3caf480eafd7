"""Duxit: a card game of hints and votes, on Socket.IO with a little REST."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from netkit.carriers.protocol import WebProtocol
from netkit.conformance.judge import Judge
from netkit.conformance.rules import Rule
from netkit.core.facts import Observer
from netkit.core.settings import Factor, setting
from netkit.message import Endpoint
from netkit.protocol import Game
from netkit.shape import Vocabulary

if TYPE_CHECKING:
    from netkit.carriers.caller import Caller, Stage
    from netkit.carriers.interpreter import Interpreter
    from netkit.carriers.player import Player
    from netkit.carriers.replay import CarrierReplayAdapter
    from netkit.carriers.scenario import CarrierScenario
    from netkit.core.server import Backend

_REAL_TIME = Factor(1.0)


@dataclass(frozen=True)
class ServerSettings:
    time_scale: Factor = setting(_REAL_TIME, "Multiply every timer: 0.1 plays ten times as fast.")
    bots: int = setting(0, "Players who follow the first one into each room.", limits=(0, 5))
    seed: int | None = setting(None, "Seed for room codes, cards and bots.")


@dataclass(frozen=True)
class ClientSettings:
    room: str | None = setting(None, "The room to join first.")


class Duxit(WebProtocol):
    name = "duxit"
    carriers = ("http", "websocket", "engineio", "socketio")
    default_port = 3000
    can_be_asked = True
    server_settings = ServerSettings
    client_settings = ClientSettings

    def vocabulary(self) -> Vocabulary:
        from netkit.games.duxit.codec import vocabulary

        return vocabulary()

    def interpreter(self) -> "Interpreter":
        from netkit.games.duxit.decoder import DuxitInterpreter

        return DuxitInterpreter()

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.games.duxit.observer import DuxitObserver

        return DuxitObserver()

    def player(self, path: str) -> "Player":
        from netkit.games.duxit.client import DuxitSession

        return DuxitSession(path)

    def web_understudy(self, path: str, *, adapts: bool) -> "CarrierReplayAdapter":
        from netkit.games.duxit.replay import DuxitReplayAdapter

        return DuxitReplayAdapter(adapts=adapts)

    def identify(self, caller: "Caller", endpoint: Endpoint, path: str) -> Sequence[Game]:
        from netkit.games.duxit.client import DuxitSession

        is_duxit = DuxitSession(path).finds_server(caller)
        return [Game(self.name, endpoint, "Duxit server")] if is_duxit else []

    def backend(self, settings: ServerSettings) -> "Backend":
        from netkit.games.duxit.server import DuxitServer

        return DuxitServer(settings.time_scale, settings.bots, settings.seed)

    def rules(self) -> Sequence[Rule]:
        from netkit.games.duxit.check.rules import RULES

        return RULES

    def judge(self) -> Judge:
        from netkit.games.duxit.check.judge import DuxitJudge

        return DuxitJudge(self.standard)

    def web_trial(self, stage: "Stage", path: str, *, intrusive: bool) -> "CarrierScenario":
        from netkit.games.duxit.check.scenario import DuxitScenario

        return DuxitScenario(stage, path, self.standard, intrusive=intrusive)
