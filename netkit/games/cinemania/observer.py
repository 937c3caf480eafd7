"""Cinemania's games, for `stats` and `watch`. A player's money stands for the score."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from netkit.carriers.messages import CarrierMessage
from netkit.carriers.observer import WebObserver
from netkit.conformance.forms import named
from netkit.core.facts import Fact, GameEvent, Identity, RoomStatus
from netkit.games.cinemania.codec import NOBODY, read_form
from netkit.games.cinemania.decoder import CinemaniaMessage
from netkit.games.cinemania.model import can_be_edited

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage

_EVENTS = {"new": "opened it", "join": "joined", "passturn": "passed the turn", "leave": "left"}


class CinemaniaObserver(WebObserver):
    def state_changes(self, message: CarrierMessage) -> Iterator[Fact]:
        if not isinstance(message, CinemaniaMessage):
            return
        server, state = message.connection.server, message.state
        yield Identity(server, "Cinemania", "server", server)
        request = cast("HttpMessage", message.carrier).request
        # One machine may speak for many devices, so they are named in the text.
        if message.type in _EVENTS and request is not None and not message.refusal:
            form = read_form(request.text)
            number = form.get("game", named(message.content.get("game")))
            yield GameEvent(
                message.type, server, f"game {number}: {form.get('device')} {_EVENTS[message.type]}"
            )
        if can_be_edited(state) and message.type != "new":
            game = state["game"]
            seated = [each for each in state["players"] if str(each.get("id")) != str(NOBODY)]
            movers = (each.get("name") for each in seated if each.get("id") == game.get("player"))
            mover = next(movers, "nobody")
            doing = "has moved" if message.from_client else "to move"
            phase = f"turn {named(game.get('turn'))}, {named(mover)} {doing}"
            money = [(named(each.get("name")), each.get("money")) for each in seated]
            yield RoomStatus(
                named(game.get("id")),
                phase,
                [(name, cash if type(cash) is int else None) for name, cash in money],
            )
