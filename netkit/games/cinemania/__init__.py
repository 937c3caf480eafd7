"""Cinemania: a board game whose whole state is posted to a server after each turn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.protocol import HTTP_SERVER, CommandProtocol
from netkit.protocol import Checkable, Decoder, Identifiable, Servable

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.conformance.judge import CheckOptions, Judge
    from netkit.conformance.rules import Rule, Verdict
    from netkit.conformance.scenario import Scenario
    from netkit.core.discovery import Game
    from netkit.core.facts import Observer
    from netkit.core.replay import ReplayAdapter, ReplayOptions
    from netkit.core.server import Service
    from netkit.core.session import Peer, SessionTask
    from netkit.core.settings import NoSettings
    from netkit.games.cinemania.client import CinemaniaSession
    from netkit.shape import Vocabulary


class Cinemania(CommandProtocol, Identifiable, Servable, Checkable):
    name = "cinemania"
    check_package = f"{__name__}.check"
    over = ("http",)
    default_port = 80
    serving_port = 8080
    server_transport_class = HTTP_SERVER

    def vocabulary(self) -> Vocabulary:
        from netkit.games.cinemania.codec import vocabulary

        return vocabulary()

    def decoder(self) -> Decoder:
        from netkit.games.cinemania.decoder import CinemaniaDecoder

        return CinemaniaDecoder()

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.games.cinemania.observer import CinemaniaObserver

        return CinemaniaObserver()

    def session(self, peer: Peer) -> CinemaniaSession:
        from netkit.games.cinemania.client import CinemaniaSession

        return CinemaniaSession(peer)

    def identify(self, peer: Peer) -> SessionTask[list[Game]]:
        session = self.session(peer)
        return session.task(session.identify())

    def replay_adapter(self, options: ReplayOptions) -> ReplayAdapter:
        from netkit.games.cinemania.replay import CinemaniaReplayAdapter

        return CinemaniaReplayAdapter(self.name, options)

    def service(self, settings: NoSettings) -> Service:
        from netkit.core.server import Service
        from netkit.games.cinemania.server import CinemaniaServer

        return Service(CinemaniaServer())

    def rules(self) -> Sequence[Rule]:
        from netkit.games.cinemania.check.rules import RULES

        return RULES

    def judge(self, options: CheckOptions) -> Judge:
        from netkit.games.cinemania.check.judge import CinemaniaJudge

        return CinemaniaJudge()

    def scenario(self, peer: Peer, options: CheckOptions) -> Scenario:
        from netkit.games.cinemania.check.scenario import CinemaniaScenario

        return CinemaniaScenario(self.session(peer), options)

    def judge_document(self, name: str, text: str) -> list[Verdict]:
        from netkit.games.cinemania.check.judge.document import judge_document

        return judge_document(name, text)
