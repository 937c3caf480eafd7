"""Probing a live Cinemania server, with five devices and one game, all removed afterwards."""

from random import Random

from netkit.carriers.scenario import CarrierScenario
from netkit.conformance.judge import CheckOptions
from netkit.core.session import Peer
from netkit.core.steps import Steps
from netkit.games.cinemania.client import CinemaniaSession
from netkit.games.cinemania.codec import SEATS
from netkit.games.cinemania.model import CELLS, can_be_edited, new_state
from netkit.wire.text import json_object

_ROUNDS = 2


class CinemaniaScenario(CarrierScenario):
    def __init__(self, peer: Peer, options: CheckOptions) -> None:
        self._client, self._rng = CinemaniaSession(peer), Random()
        super().__init__(peer, options, self._client)
        self._devices = [self._rng.randbytes(8).hex() for _ in range(SEATS + 1)]
        self._game: object = None

    def tidy(self) -> Steps[None]:
        for device in self._devices:
            if self._game is not None:
                yield from self._client.post("leave", device=device, game=self._game)
            yield from self._client.post("unregister", device=device)

    def probes(self) -> Steps[None]:
        self.begin("devices")
        first, *_, outsider = self._devices
        yield from self._client.post("register", device=first)
        for device in (*self._devices, first):
            yield from self._client.post("register", device=device, key="netkit")
        self.begin("joining")
        self._game = game = (
            yield from self._client.post("new", device=first, data=new_state(self._rng))
        ).get("game")
        for device in (first, *self._devices) if game is not None else ():
            yield from self._client.post("join", device=device, game=game)
            yield from self._client.post("available")
        yield from self._client.post("data", device=outsider, game=game)
        self.begin("turns")
        for turn in range(_ROUNDS * SEATS if game is not None else 0):
            yield from self._move(turn)
        yield from self._client.post("available")
        yield from self._client.post("unregister", device=outsider)
        yield from self._client.post("data", device=outsider, game=game)

    def _move(self, turn: int) -> Steps[None]:
        seat = turn % SEATS
        device, too_eager = self._devices[seat], self._devices[(seat + 1) % SEATS]
        served = (yield from self._client.post("data", device=device, game=self._game)).get("game")
        text = served.get("data") if isinstance(served, dict) else None
        state = json_object(text) if isinstance(text, str) else {}
        if can_be_edited(state):
            state["game"] |= {"turn": turn // SEATS + 2, "year": turn // SEATS + 1}
            state["players"][seat] |= {"position": self._rng.randrange(CELLS), "name": "Zoé & Co"}
            for sender in (too_eager, device) if turn == 0 else (device,):
                yield from self._client.post("passturn", device=sender, game=self._game, data=state)
