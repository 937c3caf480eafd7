"""The SEQ rules."""

from netkit.games.snake.check.judge.flows import Flow, Sent
from netkit.games.snake.check.state import Case
from netkit.games.snake.decoder import SnakeMessage


def check_number(
    case: Case, message: SnakeMessage, earlier: Sent | None, flow: Flow, tick: float
) -> None:
    """For a message that is not a resend. `earlier` is another with the same number."""
    subject, number, highest = flow.src.endpoint, message.proto.msg_seq, flow.highest
    is_same_visit = highest and case.now - highest[-1][0] < 5 * tick + 5
    if not is_same_visit:
        highest.clear()
    elif (
        earlier is not None
        and earlier.message.type != "error"
        and earlier.first_at >= highest[0][0] - 5 * tick
    ):
        seen = f"{number} on both '{earlier.message.summary()}' and '{message.summary()}'"
        case.broken(subject, "SEQ-1", [earlier.message, message], "a new number", seen)
        return
    # A resend whose first copy was lost looks new, so only a number passed long ago counts.
    while len(highest) > 1 and case.now - highest[1][0] > 1.5 * tick:
        highest.popleft()
    if (
        highest
        and case.now - highest[0][0] > 1.5 * tick
        and number < highest[0][1]
        and message.type != "role_change"
    ):
        _, passed, evidence = highest[0]
        case.broken(subject, "SEQ-2", [evidence, message], f"a number above {passed}", str(number))
    elif not highest or number > highest[-1][1]:
        if highest:
            case.kept(subject, "SEQ-2")
        highest.append((case.now, number, message))
