"""A Cinemania client."""

from dataclasses import replace
from random import Random
from urllib.parse import urlencode

from netkit.carriers.arguments import FORM, by_position, check_fields, encoded
from netkit.carriers.client import CarrierSession, foreign_answer
from netkit.core.commands import Command, HttpRequest
from netkit.core.discovery import Game
from netkit.core.session import Peer, SendOptions
from netkit.core.steps import Steps
from netkit.errors import NegativeAnswerError
from netkit.games.cinemania.codec import ACTIONS, path_of
from netkit.games.cinemania.model import new_state
from netkit.message import Fields, Message, counted
from netkit.wire.text import json_object


class CinemaniaSession(CarrierSession):
    templates = {
        name: {key: new_state(Random(0)) if key == "data" else "" for key in action.parameters}
        for name, action in ACTIONS.items()
    }
    example_identity = {"id": "1", "room": "1", "seat": "1"}

    def __init__(self, peer: Peer) -> None:
        super().__init__(peer)
        self._membership: Fields = {}
        """The device and game to use where a message leaves them out."""

    def known_type(self, typed: str) -> str:
        return super().known_type(typed.rstrip("/").rpartition("/")[2])

    def request_for(self, action: str, fields: Fields) -> HttpRequest:
        """Build a request. Its form is percent-encoded, so that no film title can break it."""
        body = urlencode({name: encoded(value) for name, value in fields.items()})
        return HttpRequest("POST", path_of(self.path, action), FORM, body.encode())

    def post(self, action: str, /, **fields: object) -> Steps[Fields]:
        return json_object((yield from self.request(self.request_for(action, fields))).body)

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        action = self.known_type(message_type)
        known = self._membership | ({"data": new_state(Random())} if action == "new" else {})
        defaults = {name: known[name] for name in ACTIONS[action].parameters if name in known}
        return self.call(self.request_for(action, defaults | fields))

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        action = self.known_type(options.type)
        is_state = options.data is not None and "board" in options.data
        options = replace(options, data={"data": options.data}) if is_state else options
        return self.compose(action, by_position(options, *ACTIONS[action].parameters))

    def join(self, options: Fields) -> Steps[Fields]:
        check_fields(options, {"room": object, "id": str})
        return self._join(options.get("id") or Random().randbytes(8).hex(), options.get("room"))

    def leave(self) -> Steps[None]:
        membership, self._membership = self._membership, {}
        if membership:
            yield from self.post("leave", **membership)
            yield from self.post("unregister", device=membership["device"])
        yield from self.close()

    def ping(self, number: int) -> Command:
        return self.request_for("available", {})

    def rejection(self, answer: Message) -> str:
        return "" if "success" in answer.fields() else foreign_answer(answer)

    def remark(self, answer: Message) -> str:
        return "" if "games" in answer.fields() else "does not answer as Cinemania does"

    def identify(self) -> Steps[list[Game]]:
        answer = yield from self.post("available")
        if "success" not in answer or not isinstance(games := answer.get("games"), list):
            return []
        setup, details = f"{counted(len(games), 'game')} to join", {"games": games}
        return [
            Game("cinemania", self.peer.endpoint, "Cinemania server", setup=setup, details=details)
        ]

    def _join(self, device: str, game: object) -> Steps[Fields]:
        yield from self._needing("register", "message", device=device, key="netkit")
        game = game or (
            yield from self._needing("new", "game", device=device, data=new_state(Random()))
        )
        seat = yield from self._needing("join", "playerid", device=device, game=game)
        self._membership = {"device": device, "game": game}
        return {"id": device, "room": game, "seat": seat}

    def _needing(self, action: str, key: str, /, **fields: object) -> Steps[object]:
        answer = yield from self.post(action, **fields)
        if key not in answer:
            raise NegativeAnswerError(
                f"cannot join: {action} gave {answer.get('error', f'no {key}')}"
            )
        return answer[key]
