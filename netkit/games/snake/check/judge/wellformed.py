"""The rules that a datagram keeps or breaks by itself."""

from netkit.games.snake.check.state import Case, Party
from netkit.games.snake.codec.constants import GROUP
from netkit.message import Message

# By how a problem begins: the rule that it breaks, and what was expected.
_WIRE_RULES = (
    ("missing required", "WIRE-2", "every required field"),
    ("unknown field", None, ""),
    ("unknown ", "WIRE-3", "a declared value"),
    ("invalid UTF-8", None, ""),
    ("", "WIRE-1", "one GameMessage"),
)


def check_form(case: Case, message: Message, src: Party) -> bool:
    """False if the message is too broken to be judged by any other rule."""
    is_usable = True
    if not src.has_spoken and src.endpoint.port == GROUP.port:
        case.broken(src.endpoint, "NET-2", [message], "a port of its own", "9192")
    if not src.has_spoken or message.type == "state":
        case.kept(src.endpoint, "WIRE-1", "WIRE-2", "WIRE-3", "NET-2")
    for problem in message.problems:
        if problem == "no message type is set":
            case.broken(src.endpoint, "WIRE-2", [message], "a message type", "none", level="SHOULD")
            continue
        rule, expected = next((r, e) for start, r, e in _WIRE_RULES if problem.startswith(start))
        if rule is not None:
            case.broken(src.endpoint, rule, [message], expected, problem)
            is_usable = False
    return is_usable
