"""Turning what the user asked `send` for into packets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

from netkit.core.exchange import Exchange
from netkit.core.session import Peer, Plan, SendOptions, SendSession
from netkit.errors import UsageError, unknown_name
from netkit.games.hpw.client.joined import Keyboardist, Visit
from netkit.games.hpw.codec import TYPES, accept, encode, layout_of
from netkit.games.hpw.codec.constants import VERSION
from netkit.games.hpw.settings import HpwClientSettings
from netkit.message import Fields

_SENT_INSIDE = ("buttons", "chat", "pause", "need_sync")
_NO_KEYS = ("none", "-", "")


def template(message_type: str) -> Fields:
    return default_fields(message_kind(message_type), HpwClientSettings())


def plan(order: SendOptions) -> Plan:
    kind, settings = message_kind(order.type), order.settings
    if order.keys:
        if kind != "buttons" or order.arguments or order.data or not order.join:
            raise UsageError(
                "--keys takes the place of the buttons: netkit send TARGET buttons --keys"
            )
        return Plan(lambda peer: Keyboardist(peer.endpoint, settings))
    if kind != "buttons" and settings.hold is not None:
        raise UsageError("--hold is for buttons")

    variants = [
        default_fields(kind, settings) | each | (order.data or {})
        for each in _arguments(kind, order)
    ]
    for fields in variants:
        encode(
            kind, settings.dialect, **fields
        )  # so that a mistake is found before anything is sent
    if kind == "buttons":
        order = replace(order, interval=1 / settings.rate)

    def start(peer: Peer) -> SendSession:
        payloads = _payloads(kind, variants, order)
        if kind in _SENT_INSIDE and order.join:
            return Visit(
                peer.endpoint,
                payloads,
                order,
                variants[0]["frame"] if kind == "need_sync" else None,
            )
        asked = variants[0]
        if kind == "need_sync" or (kind == "ping" and asked["resend"]):
            answers = partial(_answers, kind, asked)
            return Exchange(peer.endpoint, payloads, order, reply_is_due=True, answers=answers)
        return Exchange(peer.endpoint, payloads, order, reply_is_due=False)

    return Plan(start)


def _answers(kind: str, asked: Fields, payload: bytes) -> bool:
    found, fields = accept(payload)
    if kind == "ping":
        return found == "ping"
    return found == "buttons" and fields["frame"] == asked["frame"]


def _payloads(kind: str, variants: Sequence[Fields], order: SendOptions) -> Iterator[bytes]:
    settings: HpwClientSettings = order.settings
    frames_held = max(round((settings.hold or 0) * settings.rate), 1)
    rounds = chain.from_iterable(repeat(variants, order.count))
    for index, fields in enumerate(each for held in rounds for each in repeat(held, frames_held)):
        if kind == "buttons":
            fields = fields | {"frame": (fields["frame"] + index) % 2**32}
        elif kind == "ping":
            fields = fields | {"time": fields["time"] + index * order.interval}
        yield encode(kind, settings.dialect, **fields)


def _arguments(kind: str, order: SendOptions) -> list[Fields]:
    words = order.arguments
    if kind == "buttons" and words:
        return [{"keys": [] if word.lower() in _NO_KEYS else word.split("+")} for word in words]
    if kind == "chat" and words:
        return [{"text": " ".join(words)}]
    if words:
        raise UsageError(f"{kind} takes no arguments; give its fields with --data (see --template)")
    if kind in ("buttons", "chat") and order.data is None:
        wanted = "keys, such as up+shoot or none, or --keys" if kind == "buttons" else "some text"
        raise UsageError(f"{kind} needs {wanted}")
    return [{}]


def default_fields(kind: str, settings: HpwClientSettings) -> Fields:
    known = {
        "nickname": settings.name,
        "version": list(VERSION),
        "frame": settings.frame,
        "resend": True,
    }
    return {
        name: known.get(name, blank)
        for name, blank in layout_of(kind, settings.dialect).body.blank.items()
    }


def message_kind(message_type: str) -> str:
    kind = message_type.lower().replace("-", "_")
    if kind not in TYPES:
        raise unknown_name("message type", message_type, TYPES)
    return kind
