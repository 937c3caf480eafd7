"""Holding a server to the game's own API document, where the real one departs from it."""

from copy import copy
from typing import Any

from netkit.carriers.checking import DeferredScorecard
from netkit.carriers.messages import CarrierMessage

_WITH_PLAYER_ID = ("enter room", "update player", "exit player")
_NEVER_SENT = {
    "enter room": ("DX-DIFF-03", "get players"),
    "teller decision": ("DX-DIFF-04", "get teller decision"),
}


class AsDocumentedRules:
    def __init__(self, check: DeferredScorecard) -> None:
        self._check = check
        self._firsts: dict[str, CarrierMessage] = {}

    def translate(self, message: CarrierMessage) -> CarrierMessage:
        """Judge an event's names, and return it with the real server's, for the other rules."""
        kind, content = message.type, message.content
        if not message.from_client:
            self._firsts.setdefault(kind, message)
            players = content.get("players") if kind == "enter room" else [content]
            entry = players[0] if isinstance(players, list) and players else None
            if (
                isinstance(entry, dict)
                and kind in ("enter room", "ready player")
                and (kind == "enter room" or "bReady" in entry or "isReady" in entry)
            ):
                self._require_key("DX-DIFF-01", message, entry, "isReady")
            if isinstance(entry, dict) and kind in _WITH_PLAYER_ID:
                self._require_key("DX-DIFF-02", message, entry, "playerID")
        translated = copy(message)
        translated.content = _renamed(content, kind in _WITH_PLAYER_ID)
        if kind == "enter room" and isinstance(content.get("players"), list):
            players = [
                {"score": 0} | _renamed(p, True) if isinstance(p, dict) else p
                for p in content["players"]
            ]
            translated.content = (
                {"score": 0, "bReady": False} | translated.content | {"players": players}
            )
        return translated

    def conclude(self) -> None:
        for trigger, (rule, event) in _NEVER_SENT.items():
            if trigger in self._firsts:
                self._check.require(
                    rule,
                    event in self._firsts,
                    [self._firsts[trigger]],
                    f"one with '{trigger}'",
                    f"no '{event}'",
                )

    def _require_key(
        self, rule: str, message: CarrierMessage, entry: dict[str, Any], key: str
    ) -> None:
        seen = f"no {key} in '{message.type}', which has {', '.join(entry)}"
        self._check.require(rule, key in entry, [message], "that key", seen)


def _renamed(entry: dict[str, Any], has_player_id: bool) -> dict[str, Any]:
    names = {"isReady": "bReady"} | ({"playerID": "socketID"} if has_player_id else {})
    return {names[key]: entry[key] for key in names if key in entry} | entry
