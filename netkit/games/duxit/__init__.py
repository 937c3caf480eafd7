"""Duxit: a card game of hints and votes, on Socket.IO with a little REST."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.protocol import HTTP_SERVER, CommandProtocol
from netkit.games.duxit.settings import DuxitClientSettings, DuxitServerSettings
from netkit.protocol import Checkable, Decoder, Identifiable, Servable

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.conformance.judge import CheckOptions, Judge
    from netkit.conformance.rules import Rule
    from netkit.conformance.scenario import Scenario
    from netkit.core.discovery import Game
    from netkit.core.facts import Observer
    from netkit.core.replay import ReplayAdapter, ReplayOptions
    from netkit.core.server import Service
    from netkit.core.session import Peer, SessionTask
    from netkit.games.duxit.client import DuxitSession
    from netkit.shape import Vocabulary


class Duxit(CommandProtocol, Identifiable, Servable, Checkable):
    name = "duxit"
    check_package = f"{__name__}.check"
    over = ("http", "socketio")
    default_port = 3000
    client_settings = DuxitClientSettings
    server_settings = DuxitServerSettings
    server_transport_class = HTTP_SERVER

    def vocabulary(self) -> Vocabulary:
        from netkit.games.duxit.codec import vocabulary

        return vocabulary()

    def decoder(self) -> Decoder:
        from netkit.games.duxit.decoder import DuxitDecoder

        return DuxitDecoder()

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.games.duxit.observer import DuxitObserver

        return DuxitObserver()

    def session(self, peer: Peer) -> DuxitSession:
        from netkit.games.duxit.client import DuxitSession

        return DuxitSession(peer)

    def identify(self, peer: Peer) -> SessionTask[list[Game]]:
        session = self.session(peer)
        return session.task(session.identify())

    def replay_adapter(self, options: ReplayOptions) -> ReplayAdapter:
        from netkit.games.duxit.replay import DuxitReplayAdapter

        return DuxitReplayAdapter(self.name, options)

    def service(self, settings: DuxitServerSettings) -> Service:
        from netkit.core.server import Service
        from netkit.games.duxit.server import DuxitServer

        return Service(DuxitServer(settings.time_scale, settings.bots, settings.seed))

    def rules(self) -> Sequence[Rule]:
        from netkit.games.duxit.check.rules import RULES

        return RULES

    def judge(self, options: CheckOptions) -> Judge:
        from netkit.games.duxit.check.judge import DuxitJudge

        return DuxitJudge(options)

    def scenario(self, peer: Peer, options: CheckOptions) -> Scenario:
        from netkit.games.duxit.check.scenario import DuxitScenario

        return DuxitScenario(self.session(peer), options)
