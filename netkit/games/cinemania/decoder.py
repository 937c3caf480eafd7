"""Finding Cinemania in HTTP."""

from typing import TYPE_CHECKING, Any, cast

from netkit.carriers.decoder import WebGameDecoder
from netkit.carriers.messages import CarrierMessage, pairs
from netkit.games.cinemania.codec import BASE, action_at, read_form
from netkit.message import Fields, counted
from netkit.wire.text import json_or_none, json_problem

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage


class CinemaniaMessage(CarrierMessage):
    """Its `data` is decoded, where the wire has a string that holds JSON."""

    protocol, is_game = "cinemania", True

    @property
    def state(self) -> Any:
        holder = self.content if self.from_client else self.content.get("game")
        return holder.get("data") if isinstance(holder, dict) else None

    @property
    def refusal(self) -> str | None:
        if not self.from_client and str(self.content.get("success")) == "0":
            return self.excerpt(self.content.get("error"))
        return super().refusal

    def describe(self) -> str:
        fields, state = self.fields(), self.state
        if not self.from_client and self.refusal:
            return f"{self.type}: {self.refusal}"
        fields.pop("success", None)
        if isinstance(games := fields.get("games"), list):
            return f"{self.type}: {counted(len(games), 'game')}"
        text = ""
        if isinstance(state, dict) and isinstance(state.get("game"), dict):
            del fields["data" if self.from_client else "game"]
            game, turn = (self.excerpt(state["game"].get(key)) for key in ("id", "turn"))
            text = f" state of game {game}, turn {turn}"
        return f"{self.type}{'?' if self.from_client else ':'} {pairs(fields)}".rstrip() + text


class CinemaniaDecoder(WebGameDecoder):
    name = "cinemania"

    def read(self, message: CarrierMessage) -> CarrierMessage | None:
        if message.protocol != "http" or message.type not in ("request", "response"):
            return None
        http = cast("HttpMessage", message)
        action, request, unit = action_at(http.route), http.request or http, http.unit
        is_named = self._knows(message)
        if (
            action is None
            or unit.status == 100
            or not (BASE in http.route or "device=" in request.text or is_named)
        ):
            return None
        content: Fields = dict(read_form(http.text)) if unit.status is None else {"body": http.text}
        if unit.status is not None and isinstance(http.json, dict):
            content = {
                key: dict(value) if isinstance(value, dict) else value
                for key, value in http.json.items()
            }
        holder = content if unit.status is None else content.get("game")
        problems = []
        if isinstance(holder, dict) and isinstance(holder.get("data"), str) and holder["data"]:
            state = json_or_none(holder["data"])
            if state is None:
                problems.append(json_problem(holder["data"], "the state is not JSON"))
            else:
                holder["data"] = state
        return CinemaniaMessage.on(message, action, content, http.details(), None, problems)
