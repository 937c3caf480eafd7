"""H.P.W's clients: for `watch`, `ping`, scripts and `send`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

from netkit.core.exchange import Exchange
from netkit.core.node import NEVER, Node
from netkit.core.session import Peer, Pinger, PingReply, Plan, SendOptions, SendSession, Session
from netkit.core.steps import NOW, Steps
from netkit.core.timer import Timer
from netkit.errors import UsageError, unknown_name
from netkit.games.hpw.codec import TYPES, Dialect, accept, encode, layout_of, ping_reply
from netkit.games.hpw.codec.constants import ANNOUNCEMENT_PERIOD, SERVER_TIMEOUT, VERSION
from netkit.games.hpw.decoder import is_introduction
from netkit.games.hpw.settings import HpwClientSettings, PlayerSettings
from netkit.message import Endpoint, Fields, Message, Packet

KEYS = {
    **{arrow: arrow for arrow in ("up", "down", "left", "right")},
    "w": "up",
    "s": "down",
    "a": "left",
    "d": "right",
    " ": "shoot",
    "z": "shoot",
    "x": "bomb",
    "f": "focus",
    "m": "mode",
}

_SETTLE_TIME = 0.05
"""On a LAN, this is long enough to learn that the port is closed or the game paused."""
_TAP_TIME = 0.2
"""A terminal does not report a key's release, so a key counts as held for this long."""
_SENT_INSIDE = ("buttons", "chat", "pause", "need_sync")
_NO_KEYS = ("none", "-", "")


class LobbyMember(Node):
    """A client in a lobby. The server never confirms a join, so it keeps introducing itself."""

    def __init__(
        self, server: Endpoint | None, settings: PlayerSettings, period: float = ANNOUNCEMENT_PERIOD
    ) -> None:
        super().__init__()
        self.server = server
        self.is_paused = False
        self.last_heard: float | None = None
        self._settings = settings
        self._period = Timer(period)

    def on_period(self, server: Endpoint, now: float) -> None:
        self.introduce(server)
        self.send(encode("connected", self._settings.dialect), server)

    def on_packet(self, kind: str, fields: Fields, source: Endpoint, now: float) -> None:
        """Handle a valid packet, after the usual replies have been sent."""

    def on_dismissed(self, reason: str, now: float) -> None:
        self.failure, self.finished = reason, True

    def introduce(self, to: Endpoint) -> None:
        if self._settings.dialect == "struct":
            self.send(encode("client_info", nickname=self._settings.name, version=VERSION), to)
        else:
            self.send(encode("connection_info", is_server=False, nickname=self._settings.name), to)

    def give_up_if_silent(self, now: float) -> None:
        if self.last_heard is None:
            self.last_heard = now
        elif self.server is not None and now - self.last_heard > SERVER_TIMEOUT:
            self.on_dismissed(f"no answer from {self.server} in {SERVER_TIMEOUT:g} s", now)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        kind, fields = accept(payload)
        if not kind:
            return
        if kind == "ping" and fields["resend"]:
            self.send(ping_reply(fields), source)
        elif kind in ("pause", "need_sync"):
            self.is_paused = kind == "pause"
        if source == self.server:
            self.last_heard = now
            if kind == "disconnect":
                what = "removed us" if fields["disconnect_you"] else "has closed"
                self.on_dismissed(f"{source} {what}", now)
        self.on_packet(kind, fields, source, now)

    def advance(self, now: float) -> float:
        if self.server is None or self.finished:
            return NEVER
        if self._period.fires(now):
            self.on_period(self.server, now)
        return self._period.due

    def stop(self, now: float) -> None:
        if self.server is not None and not self.finished:
            self.send(
                encode("disconnect", self._settings.dialect, disconnect_you=False), self.server
            )
        self.finished = True


class HpwSpectator(LobbyMember):
    """The client behind `watch`. It presses nothing, and pings to have a round trip to show."""

    def __init__(self, server: Endpoint, settings: PlayerSettings) -> None:
        super().__init__(server, settings, period=0.5)

    def on_period(self, server: Endpoint, now: float) -> None:
        super().on_period(server, now)
        self.send(encode("ping", time=now, resend=True), server)
        self.give_up_if_silent(now)


class HpwPinger(Pinger):
    """The peer only echoes the time, so the probe's number serves as the clock."""

    def request(self, number: int) -> bytes:
        return encode("ping", time=float(number), resend=True)

    def replies(self, packet: Packet) -> Iterator[PingReply]:
        kind, fields = accept(packet.payload)
        if kind == "ping" and fields["time"].is_integer():
            remark = "returned the PING with resend still set" if fields["resend"] else ""
            yield PingReply(int(fields["time"]), remark)


class HpwSession(LobbyMember, Session):
    """The client behind scripts and the API. Any packet from the server confirms its join."""

    pinger = HpwPinger()

    def __init__(self, peer: Peer, dialect: Dialect) -> None:
        super().__init__(None, HpwClientSettings(dialect=dialect))
        self.peer = peer

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        kind, settings = message_kind(message_type), HpwClientSettings(**vars(self._settings))
        return self.compose_bytes(
            encode(kind, settings.dialect, **default_fields(kind, settings) | fields)
        )

    def join(self, options: Fields) -> Steps[Fields]:
        for name in options.keys() - {"name"}:
            raise unknown_name("option of join", name, ("name",))
        return self._join(str(options.get("name", "netkit")))

    def leave(self) -> Steps[None]:
        self.stop((yield NOW))
        self.server, self.is_in_game, self.finished = None, False, False
        yield NOW

    def _join(self, name: str) -> Steps[Fields]:
        self._settings = HpwClientSettings(name, self._settings.dialect)
        self.server, self.finished = self.peer.endpoint, False
        self.introduce(self.peer.endpoint)
        yield from self.confirm_alive()
        self.is_in_game = True
        return {}


class _LobbySend(LobbyMember, SendSession):
    def __init__(self, server: Endpoint, settings: HpwClientSettings) -> None:
        super().__init__(server, settings)
        self._peer = server
        self._is_introduced = False
        self.wanted_frame: int | None = None

    def concerns_user(self, message: Message) -> bool:
        kind, fields, is_ours = message.type, message.fields(), message.packet.dst == self._peer
        if message.problems:
            return True
        if kind == "buttons":
            return is_ours or fields["frame"] == self.wanted_frame
        if is_introduction(kind, fields):
            is_first, self._is_introduced = not self._is_introduced, True
            return is_first
        return kind not in ("connected", "ping")


class _PacketSend(_LobbySend):
    def __init__(
        self, server: Endpoint, payloads: Iterator[bytes], options: SendOptions, asked: Fields
    ) -> None:
        super().__init__(server, options.settings)
        self._payloads, self._options = payloads, options
        self._next = next(payloads, None)
        self._due: float | None = None
        kind = message_kind(options.type)
        self._obeys_pause = kind == "buttons"
        self.wanted_frame = asked["frame"] if kind == "need_sync" else None
        self._is_answered = self.wanted_frame is None
        self._was_paused = False

    def on_packet(self, kind: str, fields: Fields, source: Endpoint, now: float) -> None:
        if kind == "buttons" and fields["frame"] == self.wanted_frame:
            self._is_answered = True
            self._due = now if self._next is None else self._due
        elif kind == "pause" and self._obeys_pause and self._next is not None:
            self.failure = "the game is paused, and no buttons may be sent; need_sync resumes it"
            self.stop(now)

    def advance(self, now: float) -> float:
        deadline = super().advance(now)
        self._due = now + _SETTLE_TIME if self._due is None else self._due
        while now >= self._due and not self.finished:
            if self._next is None:
                self._conclude(now)
                break
            self._was_paused |= self.is_paused
            self.send(self._next, self._peer)
            self._next = next(self._payloads, None)
            linger = _SETTLE_TIME if self.wanted_frame is None else self._options.wait
            self._due += linger if self._next is None else self._options.interval
            if not self._options.interval:
                break
        return NEVER if self.finished else min(deadline, self._due)

    def _conclude(self, now: float) -> None:
        if not self._is_answered:
            text = (
                f"{self._peer} did not send frame {self.wanted_frame} in {self._options.wait:g} s"
            )
            if self._was_paused:  # then the need_sync was for ending the pause
                self.report("warning", text)
            else:
                self.failure = f"{text}; it may be too old, or yet to come (see --frame)"
        self.stop(now)


class _KeyboardSend(_LobbySend):
    def __init__(self, server: Endpoint, settings: HpwClientSettings) -> None:
        super().__init__(server, settings)
        self._shown_keys: object = None
        self._frame = settings.frame
        self._frames = Timer(1 / settings.rate)
        self._releases: dict[str, float] = {}

    def press(self, key: str, now: float) -> None:
        if key in KEYS:
            self._releases[KEYS[key]] = now + _TAP_TIME

    def advance(self, now: float) -> float:
        deadline = super().advance(now)
        if self.is_paused or self.finished:
            return deadline
        if self._frames.fires(now):
            held = [key for key, release in self._releases.items() if now < release]
            self.send(encode("buttons", frame=self._frame % 2**32, keys=held), self._peer)
            self._frame += 1
        return min(deadline, self._frames.due)

    def concerns_user(self, message: Message) -> bool:
        """Show our own buttons only when they change."""
        if message.type != "buttons" or message.packet.dst != self._peer:
            return super().concerns_user(message)
        keys, earlier = message.fields()["keys"], self._shown_keys
        self._shown_keys = keys
        return bool(keys != earlier)


def template(message_type: str) -> Fields:
    return default_fields(message_kind(message_type), HpwClientSettings())


def plan(options: SendOptions) -> Plan:
    kind, settings = message_kind(options.type), options.settings
    if options.keys:
        if kind != "buttons" or options.arguments or options.data or not options.join:
            raise UsageError(
                "--keys takes the place of the buttons: netkit send TARGET buttons --keys"
            )
        return Plan(lambda peer: _KeyboardSend(peer.endpoint, settings))
    if kind != "buttons" and settings.hold is not None:
        raise UsageError("--hold is for buttons")

    variants = [
        default_fields(kind, settings) | each | (options.data or {})
        for each in _arguments(kind, options)
    ]
    for fields in variants:
        # A mistake is found before anything is sent.
        encode(kind, settings.dialect, **fields)
    if kind == "buttons":
        options = replace(options, interval=1 / settings.rate)

    def start(peer: Peer) -> SendSession:
        payloads, asked = _payloads(kind, variants, options), variants[0]
        if kind in _SENT_INSIDE and options.join:
            return _PacketSend(peer.endpoint, payloads, options, asked)
        if kind == "need_sync" or (kind == "ping" and asked["resend"]):
            answers = partial(_answers, kind, asked)
            return Exchange(peer.endpoint, payloads, options, reply_is_due=True, answers=answers)
        return Exchange(peer.endpoint, payloads, options, reply_is_due=False)

    return Plan(start)


def _answers(kind: str, asked: Fields, payload: bytes) -> bool:
    found, fields = accept(payload)
    if kind == "ping":
        return found == "ping"
    return found == "buttons" and fields["frame"] == asked["frame"]


def _payloads(kind: str, variants: Sequence[Fields], options: SendOptions) -> Iterator[bytes]:
    settings: HpwClientSettings = options.settings
    frames_held = max(round((settings.hold or 0) * settings.rate), 1)
    rounds = chain.from_iterable(repeat(variants, options.count))
    for index, fields in enumerate(each for held in rounds for each in repeat(held, frames_held)):
        if kind == "buttons":
            fields = fields | {"frame": (fields["frame"] + index) % 2**32}
        elif kind == "ping":
            fields = fields | {"time": fields["time"] + index * options.interval}
        yield encode(kind, settings.dialect, **fields)


def _arguments(kind: str, options: SendOptions) -> list[Fields]:
    words = options.arguments
    if kind == "buttons" and words:
        return [{"keys": [] if word.lower() in _NO_KEYS else word.split("+")} for word in words]
    if kind == "chat" and words:
        return [{"text": " ".join(words)}]
    if words:
        raise UsageError(f"{kind} takes no arguments; give its fields with --data (see --template)")
    if kind in ("buttons", "chat") and options.data is None:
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
