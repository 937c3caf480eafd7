"""BeadGame: rooms made over HTTP, and played through an MQTT broker."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.protocol import HTTP_SERVER, CommandProtocol
from netkit.games.beadgame.settings import BeadClientSettings, BeadServerSettings
from netkit.protocol import Checkable, Decoder, Identifiable, Servable, Watchable

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.conformance.judge import CheckOptions, Judge
    from netkit.conformance.rules import Rule
    from netkit.conformance.scenario import Scenario
    from netkit.core.discovery import Game
    from netkit.core.facts import Observer
    from netkit.core.node import Node
    from netkit.core.replay import ReplayAdapter, ReplayOptions
    from netkit.core.server import Service
    from netkit.core.session import Peer, SessionTask
    from netkit.games.beadgame.client import BeadSession
    from netkit.shape import Vocabulary


class BeadGame(CommandProtocol, Identifiable, Watchable, Servable, Checkable):
    name = "beadgame"
    check_package = f"{__name__}.check"
    over = ("http", "mqtt")
    default_port = 9487
    needs_broker = True
    watching = "subscribed"
    client_settings = BeadClientSettings
    server_settings = BeadServerSettings
    server_transport_class = HTTP_SERVER

    def vocabulary(self) -> Vocabulary:
        from netkit.games.beadgame.codec import vocabulary

        return vocabulary()

    def decoder(self) -> Decoder:
        from netkit.games.beadgame.decoder import BeadDecoder

        return BeadDecoder()

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.games.beadgame.observer import BeadObserver

        return BeadObserver()

    def session(self, peer: Peer) -> BeadSession:
        from netkit.games.beadgame.client import BeadSession

        return BeadSession(peer)

    def identify(self, peer: Peer) -> SessionTask[list[Game]]:
        session = self.session(peer)
        return session.task(session.identify())

    def replay_adapter(self, options: ReplayOptions) -> ReplayAdapter:
        from netkit.games.beadgame.replay import BeadReplayAdapter

        return BeadReplayAdapter(self.name, options)

    def service(self, settings: BeadServerSettings) -> Service:
        from netkit.core.server import Service
        from netkit.games.beadgame.server import BeadServer

        return Service(BeadServer(settings.seed))

    def rules(self) -> Sequence[Rule]:
        from netkit.games.beadgame.check.rules import RULES

        return RULES

    def judge(self, options: CheckOptions) -> Judge:
        from netkit.games.beadgame.check.judge import BeadJudge

        return BeadJudge(options)

    def scenario(self, peer: Peer, options: CheckOptions) -> Scenario:
        from netkit.games.beadgame.check.scenario import BeadScenario

        return BeadScenario(self.session(peer), options)

    def spectator(self, peer: Peer) -> Node:
        session = self.session(peer)
        return session.task(session.watch())
