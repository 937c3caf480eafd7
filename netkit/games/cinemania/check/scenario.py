"""Provoking a live Cinemania server, with five devices and one game, all removed afterwards."""

from random import Random

from netkit.carriers.caller import Stage
from netkit.carriers.scenario import CarrierScenario
from netkit.conformance.judge import Steps, Wait
from netkit.games.cinemania.client import CinemaniaSession
from netkit.games.cinemania.codec import SEATS
from netkit.games.cinemania.model import CELLS, can_be_edited, new_state
from netkit.message import Fields
from netkit.wire.text import json_object

_ROUNDS = 2


class CinemaniaScenario(CarrierScenario):
    def __init__(self, stage: Stage, path: str, *, intrusive: bool) -> None:
        super().__init__(stage, intrusive=intrusive)
        self._player, self._caller, self._dice = CinemaniaSession(path), stage.caller(), Random()
        self._devices = [self._dice.randbytes(8).hex() for _ in range(SEATS + 1)]
        self._game: object = None

    def greet(self) -> None:
        self._caller.ask(self._player.request("available", {}))

    def tidy(self) -> None:
        for device in self._devices:
            if self._game is not None:
                self._call("leave", device=device, game=self._game)
            self._call("unregister", device=device)

    def steps(self) -> Steps:
        self.begin("devices")
        first, *_, outsider = self._devices
        self._call("register", device=first)
        for device in (*self._devices, first):
            self._call("register", device=device, key="netkit")
        self.begin("joining")
        self._game = game = self._call("new", device=first, data=new_state(self._dice)).get("game")
        for device in (first, *self._devices) if game is not None else ():
            self._call("join", device=device, game=game)
            self._call("available")
        self._call("data", device=outsider, game=game)
        self.begin("turns")
        for turn in range(_ROUNDS * SEATS if game is not None else 0):
            self._move(turn)
            yield Wait(0)
        self._call("available")
        self._call("unregister", device=outsider)
        self._call("data", device=outsider, game=game)

    def _call(self, action: str, **fields: object) -> Fields:
        return self._player.call(self._caller, action, **fields)

    def _move(self, turn: int) -> None:
        seat = turn % SEATS
        device, too_eager = self._devices[seat], self._devices[(seat + 1) % SEATS]
        served = self._call("data", device=device, game=self._game).get("game")
        text = served.get("data") if isinstance(served, dict) else None
        state = json_object(text) if isinstance(text, str) else {}
        if can_be_edited(state):
            state["game"] |= {"turn": turn // SEATS + 2, "year": turn // SEATS + 1}
            state["players"][seat] |= {"position": self._dice.randrange(CELLS), "name": "Zoé & Co"}
            for sender in (too_eager, device) if turn == 0 else (device,):
                self._call("passturn", device=sender, game=self._game, data=state)
