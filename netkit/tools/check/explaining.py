"""The explanations of all rules. Only `--explain` and the web page load them."""

from functools import cache

from netkit import registry
from netkit.conformance.explanation import Explanation
from netkit.protocol import Checkable

_OF_ANY_GAME = {
    "ALIVE": Explanation(
        "One player's message must not end the game for all.",
        "The game freezes, or they are disconnected.",
        "An exception that ends the receiving thread, or a list changed while it is being read.",
    ),
    "EXEC": Explanation(
        "A server that has ended serves nobody.",
        "The game freezes, or is never there.",
        "An uncaught exception, or a wrong command. Its last output should say which.",
    ),
    "FINISHED": Explanation(
        "A rule that was never tried may be broken, so few findings would mean nothing.",
        "Whatever stopped the probes will stop a game too.",
        "A server that crashes, hangs or refuses a player. Fix that first, and check again.",
    ),
}


@cache
def explanations() -> dict[str, Explanation]:
    games = (each for each in registry.recognised() if isinstance(each, Checkable))
    return {id: text for game in games for id, text in game.explanations().items()} | _OF_ANY_GAME
