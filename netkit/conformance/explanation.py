"""Rules, explained to someone who has broken them."""

from typing import NamedTuple


class Explanation(NamedTuple):
    why: str
    """Why the rule exists."""
    effect: str
    """What other players will see."""
    mistake: str
    """The usual mistake."""
