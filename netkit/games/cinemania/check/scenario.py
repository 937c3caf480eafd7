"""Probing a live Cinemania server, with five devices and one game, all removed afterwards."""

from random import Random

from netkit.carriers.scenario import CarrierScenario
from netkit.conformance.judge import CheckOptions
from netkit.core.steps import Steps
from netkit.games.cinemania.client import CinemaniaSession
from netkit.games.cinemania.codec import SEATS
from netkit.games.cinemania.model import CELLS, can_be_edited, new_state
from netkit.wire.text import json_object

_ROUNDS = 2


class CinemaniaScenario(CarrierScenario[CinemaniaSession]):
    def __init__(self, client: CinemaniaSession, options: CheckOptions) -> None:
        super().__init__(client, options)
        self._rng = Random()
        self._devices = [self._rng.randbytes(8).hex() for _ in range(SEATS + 1)]
        self._game: object = None

    def tidy(self) -> Steps[None]:
        for device in self._devices:
            if self._game is not None:
                yield from self.client.post("leave", device=device, game=self._game)
            yield from self.client.post("unregister", device=device)

    def probes(self) -> Steps[None]:
        self.begin("devices")
        first, *_, outsider = self._devices
        yield from self.client.post("register", device=first)
        for device in (*self._devices, first):
            yield from self.client.post("register", device=device, key="netkit")
        self.begin("joining")
        opened = yield from self.client.post("new", device=first, data=new_state(self._rng))
        self._game = game = opened.get("game")
        for device in (first, *self._devices) if game is not None else ():
            yield from self.client.post("join", device=device, game=game)
            yield from self.client.post("available")
        yield from self.client.post("data", device=outsider, game=game)
        self.begin("turns")
        for turn in range(_ROUNDS * SEATS if game is not None else 0):
            yield from self._move(turn)
        yield from self.client.post("available")
        yield from self.client.post("unregister", device=outsider)
        yield from self.client.post("data", device=outsider, game=game)

    def _move(self, turn: int) -> Steps[None]:
        seat = turn % SEATS
        device, too_eager = self._devices[seat], self._devices[(seat + 1) % SEATS]
        served = (yield from self.client.post("data", device=device, game=self._game)).get("game")
        text = served.get("data") if isinstance(served, dict) else None
        state = json_object(text) if isinstance(text, str) else {}
        if can_be_edited(state):
            state["game"] |= {"turn": turn // SEATS + 2, "year": turn // SEATS + 1}
            state["players"][seat] |= {"position": self._rng.randrange(CELLS), "name": "Zoé & Co"}
            for sender in (too_eager, device) if turn == 0 else (device,):
                yield from self.client.post("passturn", device=sender, game=self._game, data=state)
