"""Cinemania: a board game whose whole state is posted to a server after each turn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from netkit.conformance.judge import Judge
from netkit.conformance.rules import Rule, Verdict
from netkit.core.facts import Observer
from netkit.core.settings import NoSettings
from netkit.message import Endpoint
from netkit.protocol import Game
from netkit.protocols.web.protocol import WebProtocol
from netkit.shape import Vocabulary

if TYPE_CHECKING:
    from netkit.core.server import Backend
    from netkit.protocols.web.caller import Caller, Stage
    from netkit.protocols.web.interpreter import Interpreter
    from netkit.protocols.web.player import Player
    from netkit.protocols.web.trial import WebTrial
    from netkit.protocols.web.understudy import WebUnderstudy


class Cinemania(WebProtocol):
    name = "cinemania"
    carriers = ("http",)
    default_port = 80
    serving_port = 8080
    can_be_asked = True
    server_settings = NoSettings

    def vocabulary(self) -> Vocabulary:
        from netkit.protocols.cinemania.api import vocabulary

        return vocabulary()

    def interpreter(self) -> "Interpreter":
        from netkit.protocols.cinemania.interpreter import CinemaniaInterpreter

        return CinemaniaInterpreter()

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.protocols.cinemania.observer import CinemaniaObserver

        return CinemaniaObserver()

    def player(self, path: str) -> "Player":
        from netkit.protocols.cinemania.player import CinemaniaPlayer

        return CinemaniaPlayer(path)

    def web_understudy(self, path: str, *, adapts: bool) -> "WebUnderstudy":
        from netkit.protocols.cinemania.understudy import CinemaniaUnderstudy

        return CinemaniaUnderstudy(path, adapts=adapts)

    def identify(self, caller: "Caller", endpoint: Endpoint, path: str) -> Sequence[Game]:
        from netkit.protocols.cinemania.player import CinemaniaPlayer

        return CinemaniaPlayer(path).games(caller, endpoint)

    def backend(self, settings: NoSettings) -> "Backend":
        from netkit.protocols.cinemania.server import CinemaniaServer

        return CinemaniaServer()

    def rules(self) -> Sequence[Rule]:
        from netkit.protocols.cinemania.check.rules import RULES

        return RULES

    def judge(self) -> Judge:
        from netkit.protocols.cinemania.check.judge import CinemaniaJudge

        return CinemaniaJudge()

    def judge_document(self, name: str, text: str) -> list[Verdict]:
        from netkit.protocols.cinemania.check.document import judge_document

        return judge_document(name, text)

    def web_trial(self, stage: "Stage", path: str, *, intrusive: bool) -> "WebTrial":
        from netkit.protocols.cinemania.check.trial import CinemaniaTrial

        return CinemaniaTrial(stage, path, intrusive=intrusive)
