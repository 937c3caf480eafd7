"""A datagram by itself: the WIRE rules, and what a faulty one evidently means."""

from netkit.games.snake.check.state import NodeState
from netkit.games.snake.decoder import NO_TYPE, SnakeMessage, read
from netkit.message import Message
from netkit.wire.protobuf.audit import IgnorableProblem, MissingField, UnknownEnumValue

# The rule that each class of problem breaks. Any other breaks WIRE-1.
_WIRE_RULES: dict[type, str] = {MissingField: "WIRE-2", UnknownEnumValue: "WIRE-3"}


def as_meant(message: Message) -> SnakeMessage | None:
    """Read a message past its faults. A required field that is left out has its default."""
    if isinstance(message, SnakeMessage):
        is_aimless = message.type == "steer" and not message.proto.steer.HasField("direction")
        if is_aimless:  # it still has a number, and still shows that its sender is there
            return SnakeMessage(
                message.packet, message.protocol, "ping", message.proto, message.problems
            )
        return message
    # A whole buffer was sent. The message itself may end in a zero or two.
    unpadded = message.packet.payload.rstrip(b"\0")
    for proto in map(read, (unpadded + bytes(zeros) for zeros in range(3))):
        if proto is not None and (kind := proto.WhichOneof("Type")):
            return SnakeMessage(message.packet, message.protocol, kind, proto, message.problems)
    return None


def check_form(message: Message, src: NodeState) -> None:
    """Judge a datagram by itself."""
    if not src.has_sent and src.endpoint.port == src.check.group.port:
        src.broken("NET-2", [message], f"It sends from the group's port, {src.endpoint.port}.")
    if not src.has_sent or message.type == "state":
        src.kept("WIRE-1", "WIRE-2", "WIRE-3", "NET-2")
    for problem in message.problems:
        if problem == NO_TYPE:
            src.broken("WIRE-2", [message], "It sent a message with no type.", level="SHOULD")
        elif not isinstance(problem, IgnorableProblem):
            rule = _WIRE_RULES.get(type(problem), "WIRE-1")
            src.broken(rule, [message], f"It sent a faulty datagram: {problem}.")
