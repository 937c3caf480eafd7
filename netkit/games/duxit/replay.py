"""Replaying Duxit players to a server that deals other cards, and picks other tellers."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from netkit.carriers.messages import CarrierMessage
from netkit.carriers.replay.adapter import CarrierReplayAdapter
from netkit.carriers.replay.selector import Hazard
from netkit.conformance.forms import fits
from netkit.core.commands import Command, SocketIoPacket
from netkit.core.replay import ClientKey, ReplayItem, ReplayOptions
from netkit.games.duxit.codec import FROM_CLIENT, FROM_SERVER, REST
from netkit.games.duxit.model import SECONDS

_MOVES = ("send teller picking", "send teller decision", "send guesser decision", "vote card")
_MILESTONES = {
    "teller decision": "hint",
    "teller select card": "hint",
    "get all decisions": "table of cards",
    "end discussion": "vote",
    "end vote": "result",
}


class _Deal(NamedTuple):
    teller: str
    own_id: str | None
    hand: list[int]


class DuxitReplayAdapter(CarrierReplayAdapter):
    """The recorded teller's part goes to whoever tells live, and cards go by place in the hand."""

    timeout = max(SECONDS.values()) + 5

    def __init__(self, name: str, options: ReplayOptions) -> None:
        super().__init__(name, options)
        self._rooms: dict[ClientKey, str] = {}
        self._recorded_deals: dict[ClientKey, _Deal] = {}
        self._live_deals: dict[ClientKey, _Deal] = {}
        self._played_by: dict[ClientKey, ClientKey] = {}
        self._finished: set[ClientKey] = set()

    def hazard(self, message: CarrierMessage) -> Hazard | None:
        needs_argument = message.type in FROM_CLIENT and FROM_CLIENT[message.type].argument
        arguments = message.carrier.content["args"] if needs_argument and message.carrier else [{}]
        return Hazard("an event with no argument") if arguments[:1] in ([], [None]) else None

    def note_carried_reply(
        self, client: ClientKey, message: CarrierMessage, *, is_live: bool
    ) -> bool:
        return client not in self._finished and super().note_carried_reply(
            client, message, is_live=is_live
        )

    def handed_out(self, message: CarrierMessage) -> Iterable[tuple[str, Any]]:
        kind, content = message.type, message.content
        if kind == REST and "roomID" in content:
            yield "room code", content["roomID"]
        elif kind == "enter room":
            yield "seat", content.get("roomID")
        elif kind == "get round data" and fits(content, FROM_SERVER[kind].argument):
            own_id = (message.header or {}).get("player")
            yield "round", _Deal(content["tellerID"], own_id, content["cards"])
        elif kind == "game end":
            yield "round", None
        elif kind in _MILESTONES:
            yield _MILESTONES[kind], None
        else:
            yield from super().handed_out(message)

    def pair(self, client: ClientKey, kind: str, recorded: Any, live: Any) -> None:
        if kind == "seat":
            self._rooms[client] = str(recorded)
        elif kind != "round":
            super().pair(client, kind, recorded, live)
        elif recorded and live:
            self._recorded_deals[client], self._live_deals[client] = recorded, live
        elif recorded:
            self._finished.add(client)

    def map_client(self, item: ReplayItem) -> ClientKey | None:
        client = item.client
        if item.messages[0].type not in _MOVES or client not in self._recorded_deals:
            return client
        if client in self._finished:
            return None
        players, stand_ins = self._players_with(client), self._played_by
        recorded, live = _teller(players, self._recorded_deals), _teller(players, self._live_deals)
        if recorded is not None and live is not None:
            displaced = next(each for each in players if stand_ins.get(each, each) == live)
            stand_ins[displaced], stand_ins[recorded] = stand_ins.get(recorded, recorded), live
        return stand_ins.get(client, client)

    def adapt(self, client: ClientKey, command: Command) -> Command:
        match command:
            case SocketIoPacket("event", [event, {"cardID": int(card)} as argument, *rest]):
                for each in self._players_with(client):
                    hands = (
                        self._recorded_deals[each].hand,
                        self._live_deals[self._played_by.get(each, each)].hand,
                    )
                    if live := dict(zip(*hands, strict=False)).get(card):
                        return replace(command, data=[event, {**argument, "cardID": live}, *rest])
        return super().adapt(client, command)

    def _players_with(self, client: ClientKey) -> list[ClientKey]:
        room = self._rooms.get(client)
        return [each for each in self._recorded_deals if self._rooms.get(each) == room]


def _teller(players: list[ClientKey], deals: dict[ClientKey, _Deal]) -> ClientKey | None:
    return next((each for each in players if deals[each].teller == deals[each].own_id), None)
