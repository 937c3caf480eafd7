"""Carrying out a `send`."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from netkit.carriers.messages import CarrierMessage
from netkit.carriers.player import Errand, Player
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Message
from netkit.protocol import SendOptions
from netkit.tools.web.stage import LiveCaller, LiveStage

_REPLY_TYPES = {"ping": "pong", "pingreq": "pingresp"}
_UPKEEP = {"mqtt": ("connect", "connack", "pubrec", "pubrel"), "socketio": ("connect",)}


def prepare_errands(
    target: Target, order: SendOptions, payload: bytes | None
) -> tuple[Player, list[Errand]]:
    if order.keys:
        raise UsageError(f"{target.protocol.name} is not played with --keys")
    player = target.web.player(target.path)
    return player, player.errands(order) if payload is None else [player.compose_bytes(payload)]


def run_errands(
    stage: LiveStage,
    player: Player,
    errands: Sequence[Errand],
    order: SendOptions,
    show: Callable[[Message], None],
    *,
    everything: bool,
) -> None:
    """Show both sides of the conversation, then raise if the server refused anything."""
    caller, name = stage.caller(), stage.target.protocol.name
    refusals: list[str] = []
    owed: Counter[str] = Counter()
    is_answered = False

    def hear(_: LiveCaller, message: Message) -> None:
        nonlocal is_answered
        refusal = _refusal(message)
        refusals.extend([refusal] if refusal and not refusals else [])
        is_own = message.protocol == name and message.type not in _UPKEEP.get(name, ())
        if is_own and isinstance(message, CarrierMessage):
            is_answered = not message.from_client and message.type != "close"
            if not message.from_client:
                owed[message.type] -= 1
            elif message.type in _REPLY_TYPES:
                owed[_REPLY_TYPES[message.type]] += 1
        if everything or is_own or refusal or message.problems:
            show(message)

    stage.listener = hear
    try:
        for number in range(order.count):
            stage.wait(order.interval if number else 0)
            for errand in errands:
                errand(caller)
        if caller.has_invited_news:
            stage.wait(order.wait, lambda: not caller.agent.is_listening)
        loss, unanswered = caller.loss, +owed
    finally:
        stage.listener = hear if everything else lambda *_: None
        with suppress(NegativeAnswerError):
            player.leave(caller)
    if refusals:
        raise NegativeAnswerError(f"the server refused: {refusals[0]}")
    # A subscription is owed whatever is published until the end. Others may be done by then.
    if loss and ("mqtt" in (name, *stage.target.protocol.carriers) or not is_answered):
        raise NegativeAnswerError(loss)
    for reply_type in unanswered:
        raise NegativeAnswerError(
            f"no {reply_type} from {stage.server.endpoint} in {order.wait:g} s"
        )


def _refusal(message: Message) -> str | None:
    # A refused Engine.IO transport is followed by another, or else the call itself fails.
    if (
        not isinstance(message, CarrierMessage)
        or message.protocol == "engineio"
        or message.from_client
    ):
        return None
    code = message.content.get("code") if message.protocol == "websocket" else None
    return message.refusal if code in (None, 1000, 1001, 1005) else f"close code {code}"
