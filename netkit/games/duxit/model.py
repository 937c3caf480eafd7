"""The game's numbers, and its scoring."""

from collections.abc import Mapping
from enum import Enum

MIN_PLAYERS, MAX_PLAYERS = 3, 6
HAND_SIZE, DECK_SIZE, HIGHEST_CARD = 6, 84, 205
WINNING_SCORE = 30
SHUFFLE_TIME = 5.0
"""The seconds from the start of a discussion until its cards are shown."""

UNKNOWN_ROOM, FULL_ROOM, STARTED_ROOM = 1, 2, 3
ROOM_CODE = "[0-9A-Z]{5}"

SCALE_HEADER = "netkit-time-scale"
"""The header with which a server under test declares that its timers are scaled."""


class Phase(Enum):
    WAITING = "waiting"
    READY = "countdown"
    TELLER = "teller"
    GUESSER = "guesser"
    DISCUSSION = "discussion"
    VOTE = "vote"
    RESULT = "result"
    SCORE = "score"
    TERMINATED = "terminated"


SECONDS = {
    Phase.READY: 5.0,
    Phase.TELLER: 60.0,
    Phase.GUESSER: 60.0,
    Phase.DISCUSSION: 65.0,
    Phase.VOTE: 13.0,
    Phase.RESULT: 15.0,
    Phase.SCORE: 10.0,
}

# Nothing marks the start of a discussion, so its cards stand for it.
PHASE_AFTER = {
    "enter room": Phase.WAITING,
    "all ready": Phase.READY,
    "game start aborted": Phase.WAITING,
    "get round data": Phase.TELLER,
    "teller decision": Phase.GUESSER,
    "teller select card": Phase.GUESSER,
    "get all decisions": Phase.DISCUSSION,
    "end discussion": Phase.VOTE,
    "end vote": Phase.RESULT,
    "end vote result": Phase.SCORE,
    "game end": Phase.WAITING,
    "game terminated": Phase.TERMINATED,
}


def scores(
    teller: str, cards: Mapping[str, int], votes: Mapping[str, int | None]
) -> dict[str, tuple[int, int]]:
    """Each player's score for finding the teller's card, and bonus."""
    voted = [card for player, card in votes.items() if player != teller]
    is_good_hint = 0 < voted.count(cards[teller]) < len(cards) - 1
    tellers_bonus, guessers_bonus = (3, 0) if is_good_hint else (0, 2)
    return {
        player: (0, tellers_bonus)
        if player == teller
        else (3 if votes[player] == cards[teller] else 0, voted.count(card) + guessers_bonus)
        for player, card in cards.items()
    }


def is_deck_spent(players: int, rounds: int) -> bool:
    return DECK_SIZE - players * (HAND_SIZE + rounds - 1) < players
