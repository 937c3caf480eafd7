"""The present state of a game, as far as its traffic shows. `watch` draws this."""

import statistics
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from netkit.core.cache import LruCache
from netkit.core.discovery import Game
from netkit.core.facts import (
    GONE,
    Board,
    Buttons,
    Fact,
    GameEvent,
    Identity,
    Reply,
    Request,
    RoomStatus,
)
from netkit.core.node import NEVER, Event
from netkit.engine.analysis.participants import MAX_PARTICIPANTS, Participant, Participants
from netkit.engine.analysis.round_trips import RoundTrips
from netkit.message import Endpoint, Message

_TIMEOUT = 2.0
_WINDOW = 100
_LOG_LENGTH = 100
_LINE_LENGTH = 200
_SHORTEST_HIGHLIGHT = 0.15
"""A key held for one frame must still be seen."""
_TAP_HIGHLIGHT = 0.5
_HOLD_TIMEOUT = 1.0
_LINGER = 30.0
"""How long someone who has gone stays in the table."""


@dataclass
class KeyState:
    """One player's keys."""

    frame: int = -1
    held: Sequence[str] = ()
    held_until: float = -NEVER
    lit_until: dict[str, float] = field(default_factory=dict)
    last_pressed: Sequence[str] = ()

    def lit(self, now: float) -> set[str]:
        recent = {key for key, until in self.lit_until.items() if now < until}
        return recent.union(self.held) if now < self.held_until else recent

    def press(self, buttons: Buttons, now: float) -> bool:
        """Take in a player's input, and return whether it changes what is pressed."""
        keys, is_tap = list(buttons.keys), buttons.frame is None
        if buttons.frame is not None:
            is_current = now < self.held_until
            if is_current and buttons.frame <= self.frame:  # late, or a copy for another player
                return False
            is_change = set(keys) != set(self.held if is_current else ())
            self.frame, self.held, self.held_until = buttons.frame, keys, now + _HOLD_TIMEOUT
            if not is_change:
                return False
        elif keys == self.last_pressed and self.lit(now):
            return False
        self.lit_until |= dict.fromkeys(
            keys, now + (_TAP_HIGHLIGHT if is_tap else _SHORTEST_HIGHLIGHT)
        )
        self.last_pressed = keys or self.last_pressed
        return True


class LinkHealth(NamedTuple):
    rtt_ms: float | None
    loss_percent: float | None


class LogLine(NamedTuple):
    sender: Endpoint
    receiver: Endpoint
    text: str


class WatchState:
    """It holds only plain data, so that the inspector can save it and come back to it."""

    def __init__(
        self, games: Sequence[Game] = (), buttons: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """`buttons` has each protocol's keys that are worth a column."""
        self._buttons = buttons or {}
        self._links: LruCache[tuple[Endpoint, Endpoint], RoundTrips] = LruCache(
            2 * MAX_PARTICIPANTS
        )
        self._key_states: LruCache[Endpoint, KeyState] = LruCache(MAX_PARTICIPANTS)
        self.participants = Participants()
        self.rooms: LruCache[str, RoomStatus] = LruCache(MAX_PARTICIPANTS)
        self.key_names: dict[str, None] = {}
        self.board: Board | None = None
        self._board_time = -NEVER
        self.latest: deque[LogLine] = deque(maxlen=_LOG_LENGTH)
        self.problems: deque[LogLine] = deque(maxlen=_LOG_LENGTH)
        self.game_events: deque[GameEvent] = deque(maxlen=_LOG_LENGTH)
        self.message_count = 0
        for game in games:
            self.participants.get_or_add(game.endpoint, game.protocol).name = game.name

    def add(self, message: Message, facts: Iterable[Fact], now: float) -> list[Event]:
        """Take in a message with its observer's facts, and return the events that it shows."""
        ends = message.sender, message.receiver
        self.message_count += 1
        self.latest.append(LogLine(*ends, message.summary()[:_LINE_LENGTH]))
        if message.problems and message.faults:
            self.problems.append(LogLine(*ends, message.problems[0][:_LINE_LENGTH]))
        if message.type not in ("malformed", "truncated"):
            self.participants.get_or_add(message.sender, message.protocol).last_heard = now
        self.key_names |= dict.fromkeys(self._buttons.get(message.protocol, ()))
        events = (self._apply(fact, message, now) for fact in facts)
        return [event for event in events if event is not None]

    def _apply(self, fact: Fact, message: Message, now: float) -> Event | None:
        src, dst = message.sender, message.receiver
        match fact:
            case Request():
                link = self._links.use((src, dst), lambda: RoundTrips(_TIMEOUT, _WINDOW))
                link.request(fact, message, now)
            case Reply(key):
                if asked := self._links.get((dst, src), 0):
                    asked.reply(key, now)
            case RoomStatus(name, None):
                self.rooms.remove(name)
            case RoomStatus(name):
                self.rooms.put(name, fact, 0)
            case Identity():
                self.participants.identify(fact, message.protocol)
            case Buttons(who, keys):
                key_state = self._key_states.use(who, KeyState)
                if key_state.press(fact, now):
                    self.key_names |= dict.fromkeys(keys)
                    return self._event(
                        "buttons", who, f"pressed {'+'.join(keys) or 'nothing'}", now, keys=keys
                    )
            case Board(server):
                # Of several games, stay with one for as long as it goes on.
                if (
                    self.board is None
                    or server == self.board.server
                    or now - self._board_time > _TIMEOUT
                ):
                    self.board, self._board_time = fact, now
            case GameEvent(kind, who, text):
                self.game_events.append(fact)
                if kind == "takeover":
                    self._board_time = -NEVER
                elif kind in ("join", "leave") and (earlier := self.key_state(who)):
                    earlier.frame = -1  # their count may begin again
                return self._event(kind, who, text, now)
        return None

    def _event(self, kind: str, who: Endpoint, text: str, now: float, **details: object) -> Event:
        label = self.participants.label(who)
        return Event(kind, f"{label} {text}", {"time": now, "src": who, "name": label, **details})

    def shown_participants(self, now: float) -> list[Participant]:
        """Each server, followed by its clients. Those who have gone come last, for a while."""

        def is_shown(each: Participant) -> bool:
            if each.last_heard is None:
                return each.role != GONE
            return now - (each.last_heard or now) < _LINGER

        def place(each: Participant) -> tuple[bool, bool, str, bool, str]:
            server = each.server or ""
            return each.role == GONE, not server, server, server != each.endpoint, each.label

        shown = sorted(filter(is_shown, self.participants), key=lambda each: each.last_heard or 0)
        # One who comes back from another port needs no row for each earlier visit.
        latest = {(each.endpoint.host, each.label): each for each in shown}
        return sorted(
            (each for each in shown if each.role != GONE or each in latest.values()), key=place
        )

    def key_state(self, who: Endpoint) -> KeyState | None:
        return self._key_states.get(who, 0)

    def health(self, participant: Participant, now: float) -> LinkHealth:
        """Measure the path to their server, by its worse direction, which crosses the network."""
        who, server = participant.endpoint, participant.server
        routes = (
            [(who, server), (server, who)] if server else [r for r in self._links if r[0] == who]
        )
        rtts, losses = [], []
        for src, dst in routes:
            if link := self._links.get((src, dst), 0):
                link.settle(now)
                peer = self.participants.find(dst)
                loss = link.recent_loss_percent(peer_is_gone=bool(peer and peer.is_absent(now)))
                rtts += [statistics.median(link.times_ms)] if link.times_ms else []
                losses += [] if loss is None else [loss]
        return LinkHealth(max(rtts, default=None), max(losses, default=None))
