"""A Cinemania client, for `send`, `ping`, `discover` and scripts."""

from collections.abc import Callable
from dataclasses import replace
from random import Random
from urllib.parse import urlencode

from netkit.carriers.caller import Caller
from netkit.carriers.player import (
    FORM,
    Errand,
    Ping,
    Player,
    by_position,
    check_fields,
    encoded,
    nothing,
)
from netkit.core.commands import HttpRequest
from netkit.errors import NegativeAnswerError
from netkit.games.cinemania.codec import ACTIONS, path_of
from netkit.games.cinemania.model import new_state
from netkit.message import Endpoint, Fields, Message, counted
from netkit.protocol import Game, SendOptions
from netkit.wire.text import json_object


class CinemaniaSession(Player):
    templates = {  # noqa: RUF012
        name: {key: new_state(Random(0)) if key == "data" else "" for key in action.parameters}
        for name, action in ACTIONS.items()
    }
    identity_keys = ("id", "room", "seat")

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._membership: Fields = {}
        """Stands in for the device and game that a message leaves out."""

    def known_type(self, typed: str) -> str:
        return super().known_type(typed.rstrip("/").rpartition("/")[2])

    def request(self, action: str, fields: Fields) -> HttpRequest:
        """Percent-encoded, which the server reads the same, and which no title can break."""
        body = urlencode({name: encoded(value) for name, value in fields.items()})
        return HttpRequest("POST", path_of(self.path, action), FORM, body.encode())

    def call(self, caller: Caller, action: str, /, **fields: object) -> Fields:
        return json_object(caller.ask(self.request(action, fields)).body)

    def compose(self, message_type: str, fields: Fields) -> Errand:
        action = self.known_type(message_type)

        def send(caller: Caller) -> None:
            known = self._membership | ({"data": new_state(Random())} if action == "new" else {})
            defaults = {name: known[name] for name in ACTIONS[action].parameters if name in known}
            caller.do(self.request(action, defaults | fields))

        return send

    def errands(self, order: SendOptions) -> list[Errand]:
        action = self.known_type(order.type)
        is_state = order.data is not None and "board" in order.data
        order = replace(order, data={"data": order.data}) if is_state else order
        return [self.compose(action, by_position(order, *ACTIONS[action].parameters))]

    def joining(self, options: Fields) -> Callable[[Caller], Fields]:
        check_fields(options, {"room": object, "id": str})

        def join(caller: Caller) -> Fields:
            device = options.get("id") or Random().randbytes(8).hex()
            self._needing(caller, "register", "message", device=device, key="netkit")
            game = options.get("room") or self._needing(
                caller, "new", "game", device=device, data=new_state(Random())
            )
            seat = self._needing(caller, "join", "playerid", device=device, game=game)
            self._membership = {"device": device, "game": game}
            return {"id": device, "room": game, "seat": seat}

        return join

    def leave(self, caller: Caller) -> None:
        membership, self._membership = self._membership, {}
        if membership:
            self.call(caller, "leave", **membership)
            self.call(caller, "unregister", device=membership["device"])
        super().leave(caller)

    def ping(self) -> Ping:
        return Ping(nothing, lambda _: self.request("available", {}))

    def is_own_answer(self, answer: Message) -> bool:
        return "success" in answer.fields()

    def remark(self, answer: Message) -> str:
        return "" if "games" in answer.fields() else "does not answer as Cinemania does"

    def games(self, caller: Caller, endpoint: Endpoint) -> list[Game]:
        answer = self.call(caller, "available")
        if "success" not in answer or not isinstance(answer.get("games"), list):
            return []
        setup = f"{counted(len(answer['games']), 'game')} to join"
        return [
            Game(
                "cinemania",
                endpoint,
                "Cinemania server",
                setup=setup,
                details={"games": answer["games"]},
            )
        ]

    def _needing(self, caller: Caller, action: str, key: str, /, **fields: object) -> object:
        answer = self.call(caller, action, **fields)
        if key not in answer:
            raise NegativeAnswerError(
                f"cannot join: {action} gave {answer.get('error', f'no {key}')}"
            )
        return answer[key]
