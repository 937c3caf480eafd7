import json
from collections import defaultdict
from dataclasses import astuple
from random import Random

import pytest

from netkit.core.commands import Emit, HttpRequest
from netkit.core.node import NEVER
from netkit.games.duxit import model, server
from netkit.games.duxit.bot import DuxitBot
from netkit.games.duxit.codec import FROM_CLIENT
from netkit.games.duxit.server import DuxitServer
from tests.support.simulation import commands_of


class Players:
    def __init__(self, count, seed=0, bots=0):
        self.server, self.now, self.heard = (
            DuxitServer(bots=bots, seed=seed),
            1e9,
            defaultdict(list),
        )
        self.room = json.loads(self.server.answer(HttpRequest("POST", "/rooms"), 0).body)["roomID"]
        self.players = {
            name: DuxitBot(name, Random(seed + i)) for i, name in enumerate("abcdef"[:count])
        }
        for name in self.players:
            self.server.on_event(name, "join player", [{"roomID": self.room}], self.now)

    def play(self, until):
        for _ in range(5000):
            due = self.server.advance(self.now)
            emits = [astuple(each) for each in commands_of(self.server) if isinstance(each, Emit)]
            for to, event, argument in emits:
                self.heard[to].append((event, argument))
            if any(event == until for _, event, _ in emits):
                return
            for to, event, argument in emits:
                if to in self.players and (move := self.players[to].react(event, argument)):
                    self.server.on_event(to, move[0], [move[1]], self.now)
            assert emits or due != NEVER
            self.now = self.now if emits else due
        raise AssertionError(f"no {until}")

    def events(self, name):
        return [argument for event, argument in self.heard["a"] if event == name]


@pytest.mark.parametrize(
    ("votes", "points"),
    [
        ((1, 1, 1), [(0, 0), (3, 2), (3, 2), (3, 2)]),
        ((3, 2, 2), [(0, 0), (0, 4), (0, 3), (0, 2)]),
        ((1, 2, 2), [(0, 3), (3, 2), (0, 0), (0, 0)]),
    ],
    ids=["all find it", "none does", "some do"],
)
def test_scores(votes, points):
    cards, cast = (
        dict(zip("tabc", (1, 2, 3, 4), strict=True)),
        dict(zip("tabc", (None, *votes), strict=True)),
    )
    assert list(model.scores("t", cards, cast).values()) == points


@pytest.mark.parametrize(("players", "rounds"), [(3, 23), (4, 16), (5, 11), (6, 9)])
def test_the_deck_lasts_as_long_as_its_arithmetic_says(monkeypatch, players, rounds):
    monkeypatch.setattr(model, "WINNING_SCORE", 1000)
    game = Players(players)
    game.play("game end")
    assert len(game.events("end vote")) == rounds
    assert [model.is_deck_spent(players, each) for each in (rounds - 1, rounds)] == [False, True]


def test_bots_fill_a_room_and_go_with_its_last_player():
    game = Players(1, bots=2)
    game.play("game end")
    assert len(game.events("end vote")[0]["players"]) == 3
    game.server.on_departure("a", game.now)
    assert game.server.answer(HttpRequest("GET", f"/rooms/{game.room}"), game.now).status == 403
    assert game.server.advance(game.now) == NEVER


def test_bots_take_a_human_moment():
    game = Players(1, bots=2)
    start = game.now
    game.play("ready player")
    assert game.now - start == server.BOT_DELAY


def test_empty_rooms_make_way_for_new_ones(monkeypatch):
    monkeypatch.setattr(server, "MAX_ROOMS", 5)
    game = Players(3)
    for _ in range(20):
        game.server.answer(HttpRequest("POST", "/rooms"), 0)
    game.play("game end")
    assert len(game.server._rooms) == 5


def test_a_game_survives_100_000_wrong_events():
    game, rng = Players(4), Random(0)
    values = [None, True, 0, -1, 5, 1.5, "", "x", "\ud800", [], {}, {"a": []}, 2**70]
    keys = [key for form in FROM_CLIENT.values() for key in form.argument if key != "bReady"]
    names = [*FROM_CLIENT, "nonsense"]
    game.play("get round data")
    for _ in range(100_000):
        argument = {key: rng.choice(values) for key in rng.sample(keys, 4)}
        arguments = rng.choice([[], [argument], [argument], [rng.choice(values)]])
        game.server.on_event(rng.choice("abcdz"), rng.choice(names), arguments, game.now)
        game.server.take_actions()
    game.play("game end")
    assert game.events("game end")[0]["winnerID"] in "abcd"
