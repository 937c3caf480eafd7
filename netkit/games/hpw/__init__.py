"""H.P.W's LAN protocol: a lobby found by broadcast, and players who exchange buttons."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from netkit.core.discovery import Discovery, Game
from netkit.errors import UsageError
from netkit.games.hpw.codec import LAYOUTS, TYPES, Dialect
from netkit.games.hpw.codec.constants import ANNOUNCEMENT_PERIOD, BROADCASTS, PORT
from netkit.games.hpw.decoder import NAME, HpwDecoder, HpwMessage
from netkit.games.hpw.settings import HpwClientSettings, HpwServerSettings, PlayerSettings
from netkit.protocol import (
    Announceable,
    Checkable,
    Decoder,
    Joinable,
    Pingable,
    Playable,
    Watchable,
)
from netkit.shape import Vocabulary

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.conformance.judge import CheckOptions, Judge
    from netkit.conformance.rules import Rule
    from netkit.conformance.scenario import Scenario
    from netkit.core.facts import Observer
    from netkit.core.node import Node
    from netkit.core.server import Service
    from netkit.core.session import Peer, Pinger, Plan, SendOptions, Session
    from netkit.message import Endpoint, Fields, Message


class Hpw(Playable, Pingable, Watchable, Announceable, Joinable, Checkable):
    """Each verb imports its own modules, which keeps them out of the start-up of `decode`."""

    name = NAME
    check_package = f"{__name__}.check"
    default_port = PORT
    discovery = Discovery(BROADCASTS, ANNOUNCEMENT_PERIOD)
    keyboard_type = "buttons"
    keyboard_help = "arrows or WASD move; space or Z shoot; X bomb; F focus; M mode"
    client_settings = HpwClientSettings
    announcer_settings = PlayerSettings
    server_settings = HpwServerSettings

    def decoder(self) -> Decoder:
        return HpwDecoder()

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(TYPES, tuple(layout.body.shape for layout in LAYOUTS))

    def pinger(self, peer: Peer) -> Pinger:
        from netkit.games.hpw.client import HpwPinger

        return HpwPinger()

    def games(self, message: Message) -> Sequence[Game]:
        game = message.game() if isinstance(message, HpwMessage) else None
        return [game] if game else []

    def announcer(
        self, settings: PlayerSettings, interval: float | None, count: int | None
    ) -> Node:
        from netkit.games.hpw.server import HpwAnnouncer

        return HpwAnnouncer(settings, interval or ANNOUNCEMENT_PERIOD, count)

    def service(self, settings: HpwServerSettings) -> Service:
        from netkit.core.server import Service
        from netkit.games.hpw.bot import HpwBot
        from netkit.games.hpw.model import FrameClock
        from netkit.games.hpw.server import Lobby

        clock = FrameClock(settings.rate)
        bots = [partial(HpwBot, number + 1, settings, clock) for number in range(settings.bots)]
        return Service(Lobby(settings, clock), bots)

    def guest(self, settings: HpwServerSettings, server: Endpoint | None) -> Node:
        from netkit.games.hpw.bot import HpwGuest

        if settings.bots:
            raise UsageError("only the lobby's own server can have --bots")
        return HpwGuest(server, settings)

    def spectator(self, peer: Peer) -> Node:
        from netkit.games.hpw.client import HpwSpectator

        return HpwSpectator(peer.endpoint, PlayerSettings("netkit watch", _dialect(peer.games)))

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.games.hpw.observer import HpwObserver

        return HpwObserver()

    def rules(self) -> Sequence[Rule]:
        from netkit.games.hpw.check.rules import RULES

        return RULES

    def judge(self, options: CheckOptions) -> Judge:
        from netkit.games.hpw.check.judge import HpwJudge

        return HpwJudge()

    def scenario(self, peer: Peer, options: CheckOptions) -> Scenario:
        from netkit.games.hpw.check.scenario import HpwScenario

        return HpwScenario(peer.endpoint, _dialect(peer.games), intrusive=options.intrusive)

    def session(self, peer: Peer) -> Session:
        from netkit.games.hpw.client import HpwSession

        return HpwSession(peer, _dialect(peer.games))

    def template(self, message_type: str) -> Fields:
        from netkit.games.hpw.client import template

        return template(message_type)

    def plan(self, options: SendOptions) -> Plan:
        from netkit.games.hpw.client import plan

        return plan(options)

    def server_in(self, message: Message) -> Endpoint | None:
        return message.packet.src if self.games(message) else None


def _dialect(games: Sequence[Game]) -> Dialect:
    dialect: Dialect = games[0].details["dialect"] if games else "struct"
    return dialect
