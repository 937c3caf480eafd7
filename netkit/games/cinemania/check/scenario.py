"""Probing a live Cinemania server. No probe touches a game that it did not make."""

from dataclasses import replace
from random import Random

from netkit.carriers.scenario import CarrierScenario
from netkit.conformance.judge import CheckOptions
from netkit.core.steps import Steps
from netkit.errors import NegativeAnswerError
from netkit.games.cinemania.client import CinemaniaSession
from netkit.games.cinemania.codec import ACTIONS, SEATS
from netkit.games.cinemania.model import CELLS, can_be_edited, new_state
from netkit.message import Fields
from netkit.wire.text import compact, json_object

_ROUNDS = 2
_NAMES_THAT_DECODING_CHANGES = ("Tom + Co", "100%25", "Tom & Co")


class CinemaniaScenario(CarrierScenario[CinemaniaSession]):
    def __init__(self, client: CinemaniaSession, options: CheckOptions) -> None:
        super().__init__(client, options)
        self._devices = [Random().randbytes(8).hex() for _ in range(SEATS + 1)]
        self._rng = Random(0)
        self._states: dict[str, Fields] = {}
        """The latest good state of each game that it made."""
        self._joinable: set[str] = set()

    def tidy(self) -> Steps[None]:
        """Leave every game. A server may keep an empty one, and offer it until it has a move."""
        for game in sorted(self._joinable):
            yield from self._post("join", self._devices[0], game)
            for device in self._devices:
                if game in self._joinable:
                    yield from self._pass(device, game)
        for device in self._devices:
            for game in self._states:
                yield from self._post("leave", device, game)
            yield from self.client.post("unregister", device=device)

    def probes(self) -> Steps[None]:
        self.begin("devices")
        first = self._devices[0]
        for device in (*self._devices, first):
            yield from self.client.post("register", device=device, key="netkit")
        yield from self.go_on_to("joining")
        solo, game = (yield from self._new()), (yield from self._new())
        yield from self._post("join", first, solo)
        for device in (first, *self._devices):
            yield from self._post("join", device, game)
            yield from self.client.post("available")
            yield from self._fetch(first, game)
        yield from self.go_on_to("turns")
        for turn in range(_ROUNDS * SEATS):
            yield from self._move(game, turn)
        yield from self._pass(first, solo)
        yield from self.client.post("available")
        yield from self.go_on_to("outsiders and missing parameters")
        yield from self._outsider(game)
        yield from self._missing_parameters(solo)
        yield from self.go_on_to("leaving")
        yield from self._leaving(game)
        yield from self.go_on_to("raw states, and an upload that is no state")
        yield from self._bad_uploads(solo)

    def _post(self, action: str, device: str, game: str, **more: object) -> Steps[Fields]:
        return self.client.post(action, device=device, game=game, **more)

    def _new(self) -> Steps[str]:
        state = new_state(self._rng)
        answer = yield from self.client.post("new", device=self._devices[0], data=state)
        if "game" not in answer:
            raise NegativeAnswerError(f"'new' made no game: {answer.get('error', 'no reason')}")
        return self._own(answer["game"], state)

    def _own(self, id: object, state: Fields) -> str:
        self._states[str(id)] = state
        self._joinable.add(str(id))
        return str(id)

    def _fetch(self, device: str, game: str) -> Steps[None]:
        served = (yield from self._post("data", device, game)).get("game")
        text = served.get("data") if isinstance(served, dict) else None
        if can_be_edited(state := json_object(text) if isinstance(text, str) else {}):
            self._states[game] = state

    def _pass(self, device: str, game: str) -> Steps[None]:
        self._states[game]["game"]["player"] = device
        answer = yield from self._post("passturn", device, game, data=self._states[game])
        if str(answer.get("success")) == "1":
            self._joinable.discard(game)

    def _move(self, game: str, turn: int) -> Steps[None]:
        seat = turn % SEATS
        device, too_eager = self._devices[seat], self._devices[(seat + 1) % SEATS]
        yield from self._fetch(device, game)
        state = self._states[game]
        state["game"] |= {"turn": turn // SEATS + 2, "year": turn // SEATS + 1}
        state["players"][seat] |= {"position": self._rng.randrange(CELLS), "name": "Zoé & Co"}
        yield from self._pass(too_eager, game)
        yield from self._pass(device, game)

    def _outsider(self, game: str) -> Steps[None]:
        outsider = self._devices[-1]
        yield from self._post("data", outsider, game)
        yield from self._pass(outsider, game)
        yield from self._post("leave", outsider, game)
        yield from self.client.post("unregister", device=outsider)
        yield from self._post("data", outsider, game)
        yield from self.client.post("register", device=outsider, key="netkit")

    def _missing_parameters(self, game: str) -> Steps[None]:
        state = self._states[game]
        values = {"device": self._devices[0], "key": "netkit", "game": game, "data": state}
        for name, action in ACTIONS.items():
            for left_out in action.parameters:
                form = {key: values[key] for key in action.parameters if key != left_out}
                answer = yield from self.client.post(name, **form)
                if name == "new" and "game" in answer:
                    self._own(answer["game"], state)

    def _leaving(self, game: str) -> Steps[None]:
        """Seat 1 leaves while seat 0 is to move, and then seat 2 on its own turn."""
        first, second, third, fourth, _ = self._devices
        yield from self._fetch(first, game)
        yield from self._post("leave", second, game)
        yield from self._post("data", second, game)
        yield from self._pass(first, game)
        yield from self._post("leave", third, game)
        yield from self._fetch(fourth, game)
        yield from self._pass(fourth, game)

    def _bad_uploads(self, game: str) -> Steps[None]:
        device = self._devices[0]
        yield from self._fetch(device, game)
        request = self.client.request_for("passturn", {"device": device, "game": game})
        for name in _NAMES_THAT_DECODING_CHANGES:
            self._states[game]["players"][0]["name"] = name
            raw = f"&data={compact(self._states[game])}".encode()
            yield from self.client.call(replace(request, body=request.body + raw))
            yield from self._post("data", device, game)
        yield from self._pass(device, game)
        yield from self._post("passturn", device, game, data={"junk": 1})
        yield from self._pass(device, game)
