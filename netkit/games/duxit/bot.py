"""A bot that makes a legal move at every chance. It knows only the events sent to it."""

from random import Random

from netkit.message import Fields

Move = tuple[str, Fields]


class DuxitBot:
    def __init__(self, socket_id: str, rng: Random) -> None:
        self.id, self._rng = socket_id, rng
        self.hand: list[int] = []
        self.table: list[int] = []
        self.card: int | None = None
        self.is_teller = False

    def react(self, event: str, argument: Fields) -> Move | None:
        match event:
            case "enter room" | "game end":
                return "ready player", {"bReady": True}
            case "get round data":
                self.hand, self.is_teller = argument["cards"], argument["tellerID"] == self.id
                if self.is_teller and self.hand:
                    return "send teller decision", {
                        "cardID": self._pick(),
                        "topic": "Something round",
                    }
            case "teller decision" if self.hand:
                return "send guesser decision", {"cardID": self._pick()}
            case "teller select card" | "guesser select card":
                self.card = argument["cardID"]
            case "get all decisions":
                self.table = argument["cards"]
                return "skip player", {}
            case "end discussion" if not self.is_teller:
                others = [card for card in self.table if card != self.card]
                return ("vote card", {"cardID": self._rng.choice(others)}) if others else None
        return None

    def _pick(self) -> int:
        return self._rng.choice(self.hand)
