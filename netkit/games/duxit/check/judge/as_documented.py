"""Holding a server to the game's own API document, where the real one departs from it."""

from copy import copy
from typing import Any

from netkit.carriers.checking import GRACE, DeferredScorecard
from netkit.carriers.messages import CarrierMessage

_WITH_PLAYER_ID = ("enter room", "update player", "exit player")
_NEVER_SENT = {
    "enter room": ("DX-DIFF-03", "get players"),
    "teller decision": ("DX-DIFF-04", "get teller decision"),
}


class AsDocumentedRules:
    def __init__(self, check: DeferredScorecard) -> None:
        self._check = check
        self._sent: set[str] = set()
        self._awaited: dict[str, CarrierMessage] = {}
        """The events whose documented companion has not come, by type."""

    def translate(self, message: CarrierMessage) -> CarrierMessage:
        """Judge an event's names, and return it with the real server's, for the other rules."""
        kind, content = message.type, message.content
        if not message.from_client:
            self._sent.add(kind)
            if kind in _NEVER_SENT:
                self._awaited.setdefault(kind, message)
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

    def settle(self, now: float) -> None:
        for kind, trigger in list(self._awaited.items()):
            rule, event = _NEVER_SENT[kind]
            if event in self._sent or now - trigger.time > GRACE:
                del self._awaited[kind]
                expected, seen = f"one with '{kind}'", f"no '{event}'"
                self._check.require(rule, event in self._sent, [trigger], expected, seen)

    def forget(self) -> None:
        self._awaited.clear()

    def _require_key(
        self, rule: str, message: CarrierMessage, entry: dict[str, Any], key: str
    ) -> None:
        if key in entry:
            self._check.kept(rule)
        else:
            seen = f"no {key} in '{message.type}', which has {', '.join(entry)}"
            self._check.malformed(rule, message, "that key", seen)


def _renamed(entry: dict[str, Any], has_player_id: bool) -> dict[str, Any]:
    names = {"isReady": "bReady"} | ({"playerID": "socketID"} if has_player_id else {})
    return {names[key]: entry[key] for key in names if key in entry} | entry
