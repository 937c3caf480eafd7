"""Cinemania: a board game whose whole state is posted to a server after each turn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from netkit.carriers.protocol import WebProtocol
from netkit.conformance.judge import Judge
from netkit.conformance.rules import Rule, Verdict
from netkit.core.facts import Observer
from netkit.core.settings import NoSettings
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


class Cinemania(WebProtocol):
    name = "cinemania"
    carriers = ("http",)
    default_port = 80
    serving_port = 8080
    can_be_asked = True
    server_settings = NoSettings

    def vocabulary(self) -> Vocabulary:
        from netkit.games.cinemania.codec import vocabulary

        return vocabulary()

    def interpreter(self) -> "Interpreter":
        from netkit.games.cinemania.decoder import CinemaniaInterpreter

        return CinemaniaInterpreter()

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.games.cinemania.observer import CinemaniaObserver

        return CinemaniaObserver()

    def player(self, path: str) -> "Player":
        from netkit.games.cinemania.client import CinemaniaSession

        return CinemaniaSession(path)

    def web_understudy(self, path: str, *, adapts: bool) -> "CarrierReplayAdapter":
        from netkit.games.cinemania.replay import CinemaniaReplayAdapter

        return CinemaniaReplayAdapter(path, adapts=adapts)

    def identify(self, caller: "Caller", endpoint: Endpoint, path: str) -> Sequence[Game]:
        from netkit.games.cinemania.client import CinemaniaSession

        return CinemaniaSession(path).games(caller, endpoint)

    def backend(self, settings: NoSettings) -> "Backend":
        from netkit.games.cinemania.server import CinemaniaServer

        return CinemaniaServer()

    def rules(self) -> Sequence[Rule]:
        from netkit.games.cinemania.check.rules import RULES

        return RULES

    def judge(self) -> Judge:
        from netkit.games.cinemania.check.judge import CinemaniaJudge

        return CinemaniaJudge()

    def judge_document(self, name: str, text: str) -> list[Verdict]:
        from netkit.games.cinemania.check.judge.document import judge_document

        return judge_document(name, text)

    def web_trial(self, stage: "Stage", path: str, *, intrusive: bool) -> "CarrierScenario":
        from netkit.games.cinemania.check.scenario import CinemaniaScenario

        return CinemaniaScenario(stage, path, intrusive=intrusive)
