"""Networked Snake, the peer-to-peer game set at Novosibirsk State University."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from netkit.core.discovery import Discovery, Game
from netkit.errors import UsageError
from netkit.games.snake.codec.announcements import games_in, master_in, own_game
from netkit.games.snake.codec.constants import ALL_HOSTS_GROUP, ANNOUNCEMENT_PERIOD, GROUP, V2_GROUP
from netkit.games.snake.codec.revisions import MODERN, OLD, V2
from netkit.games.snake.codec.schema.modern_pb2 import GameConfig, GameMessage
from netkit.games.snake.decoder import SnakeDecoder
from netkit.games.snake.settings import (
    GameSettings,
    SnakeClientSettings,
    SnakeServerSettings,
    parse_game_config,
)
from netkit.protocol import (
    Announceable,
    Checkable,
    Decoder,
    Joinable,
    Pingable,
    Playable,
    Replayable,
    Watchable,
)
from netkit.shape import Shape, Vocabulary
from netkit.wire.protobuf.shapes import shape_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.conformance.judge import CheckOptions, Judge
    from netkit.conformance.rules import Rule
    from netkit.conformance.scenario import Scenario
    from netkit.core.facts import Observer, Picture
    from netkit.core.node import Node
    from netkit.core.replay import ReplayAdapter, ReplayOptions
    from netkit.core.server import Service
    from netkit.core.session import Peer, Pinger, Plan, SendOptions, Session
    from netkit.message import Endpoint, Fields, Message

# One real program needs a sender_id to be present in a Discover.
_DISCOVER = GameMessage(msg_seq=1, sender_id=0, discover=GameMessage.DiscoverMsg())


class Snake(Playable, Pingable, Replayable, Watchable, Announceable, Joinable, Checkable):
    """Each verb imports its own modules, which keeps them out of the start-up of `decode`."""

    name = "snake"
    check_package = f"{__name__}.check"
    discovery = Discovery(
        addresses=(GROUP,),
        period=ANNOUNCEMENT_PERIOD,
        query=_DISCOVER.SerializeToString(),
        game_port_answers=True,
        strays=(ALL_HOSTS_GROUP, V2_GROUP),
    )
    keyboard_type = "steer"
    keyboard_help = "arrows or WASD steer"
    client_settings = SnakeClientSettings
    announcer_settings = GameSettings
    server_settings = SnakeServerSettings

    def decoder(self) -> Decoder:
        return SnakeDecoder()

    def vocabulary(self) -> Vocabulary:
        envelopes = [revision.codec.descriptor for revision in (MODERN, OLD, V2)]
        types = {field.name: None for each in envelopes for field in each.oneofs[0].fields}
        return Vocabulary(
            tuple(types), tuple(map(shape_of, envelopes)), dialects=(OLD.name, V2.name)
        )

    def pinger(self, peer: Peer) -> Pinger:
        from netkit.games.snake.client.pinger import SnakePinger

        return SnakePinger()

    def games(self, message: Message) -> Sequence[Game]:
        return games_in(message)

    def announcer(self, settings: GameSettings, interval: float | None, count: int | None) -> Node:
        from netkit.games.snake.server.announcer import SnakeAnnouncer

        return SnakeAnnouncer(settings, interval or ANNOUNCEMENT_PERIOD, count)

    def service(self, settings: SnakeServerSettings) -> Service:
        from netkit.core.server import Service
        from netkit.games.snake.bot import SnakeBot
        from netkit.games.snake.server.faults import with_fault
        from netkit.games.snake.server.master import Master

        game = own_game(settings)
        bots = [partial(SnakeBot, f"bot {number + 1}", game) for number in range(settings.bots)]
        return Service(with_fault(Master(settings), settings), bots)

    def guest(self, settings: SnakeServerSettings, server: Endpoint | None) -> Node:
        from netkit.games.snake.server.faults import with_fault
        from netkit.games.snake.server.guest import SnakeGuest

        if settings.bots:
            raise UsageError("only a game's own server can have --bots")
        return with_fault(SnakeGuest(settings, server), settings)

    def spectator(self, peer: Peer) -> Node:
        from netkit.games.snake.client.member import SnakeSpectator

        return SnakeSpectator(peer)

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.games.snake.observer import SnakeObserver

        return SnakeObserver(games)

    def rules(self) -> Sequence[Rule]:
        from netkit.games.snake.check.rules import RULES

        return RULES

    def draw_state(self, rule: str, message: Message, game: Game | None) -> Picture | None:
        from netkit.games.snake.check.pictures import draw_state

        return draw_state(rule, message, game)

    def judge(self, options: CheckOptions) -> Judge:
        from netkit.games.snake.check.judge import SnakeJudge

        given = options.game_config
        config = None if given is None else GameConfig(**parse_game_config(given))
        return SnakeJudge(config, options.group or GROUP)

    def scenario(self, peer: Peer, options: CheckOptions) -> Scenario:
        from netkit.games.snake.check.scenario.master import MasterScenario

        return MasterScenario(peer, options)

    def client_scenario(self, timeout: float) -> Scenario:
        from netkit.games.snake.check.scenario.client import ClientScenario

        return ClientScenario(timeout)

    def session(self, peer: Peer) -> Session:
        from netkit.games.snake.client.session import SnakeSession

        return SnakeSession(peer)

    def template(self, message_type: str) -> Fields:
        from netkit.games.snake.client import send

        return send.template(message_type)

    def shape_to_send(self, message_type: str) -> Shape:
        from netkit.games.snake.client import send

        return send.shape_to_send(message_type)

    def plan(self, options: SendOptions) -> Plan:
        from netkit.games.snake.client import send

        return send.plan(options)

    def server_in(self, message: Message) -> Endpoint | None:
        return master_in(message)

    def replay_adapter(self, options: ReplayOptions) -> ReplayAdapter:
        from netkit.games.snake.replay import SnakeReplayAdapter

        return SnakeReplayAdapter(adapts=options.adapts)
