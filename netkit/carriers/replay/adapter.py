"""Playing recorded clients to a live server, with the values that it hands out."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from netkit.carriers.client import (
    TIMEOUT,
    CarrierSession,
    PayloadCarrier,
    carriers_refusal,
    status_of,
)
from netkit.carriers.messages import CarrierMessage, as_carrier_message
from netkit.carriers.replay.commands import WEB_CARRIERS, commands_for, opening_for, with_payload
from netkit.carriers.replay.selector import ConversationSelector, Hazard
from netkit.core import commands
from netkit.core.replay import (
    ENDED,
    ClientKey,
    ReplayAdapter,
    ReplayClient,
    ReplayItem,
    ReplayOptions,
    Selector,
)
from netkit.core.session import Peer
from netkit.core.steps import Steps, Task, Wait, no_steps
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Endpoint, Message, counted

_WORD = re.compile(r"[\w-]+", re.ASCII)


class CarrierReplayAdapter(ReplayAdapter):
    """Pairs what the recorded and the live server hand out, in order."""

    is_conversation = True

    def __init__(
        self, name: str, options: ReplayOptions, carrier: PayloadCarrier | None = None
    ) -> None:
        """`name` is the protocol's, and `carrier` the one whose payloads it is."""
        self.name, self.options, self.carrier = name, options, carrier
        self._recorded: defaultdict[Hashable, list[Any]] = defaultdict(list)
        self._live: defaultdict[Hashable, list[Any]] = defaultdict(list)
        self._behind: set[Hashable] = set()
        self._substitutes: dict[Any, Any] = {}
        # By the first digit of an HTTP status, and 0 for a message that has none.
        self._recorded_statuses: Counter[int] = Counter()
        self._live_statuses: Counter[int] = Counter()
        self._excess_refusals, self._refusal = 0, ""

    def selector(self) -> Selector | None:
        return ConversationSelector(self)

    def client(self, peer: Peer, key: ClientKey) -> ReplayClient:
        return _CarrierReplayClient(peer, self, key)

    def opening_for(self, message: CarrierMessage) -> Sequence[commands.Command]:
        """What must come before a client's first message."""
        wrapper = self._wrapper
        return wrapper.opening_for(message.details()) if wrapper else opening_for(message)

    def commands_for(
        self, message: CarrierMessage, payload: bytes | None = None
    ) -> Sequence[commands.Command]:
        """The commands that repeat a client's message, with any new payload in it."""
        if (wrapper := self._wrapper) is None:
            planned = commands_for(message)
            return planned if payload is None else [with_payload(c, payload) for c in planned]
        whole = (each.payload for each in message.inner() if not each.missing)
        return [
            wrapper.wrap(each if payload is None else payload, message.details()) for each in whole
        ]

    @cached_property
    def _wrapper(self) -> CarrierSession | None:
        if self.carrier is None or self.carrier.name in WEB_CARRIERS:
            return None
        return self.carrier.session(Peer(path=self.options.path))

    def payload_of(self, item: ReplayItem) -> bytes | None:
        """The payload to send for an item, or None for the recorded one."""
        return None

    def commands_to_send(self, item: ReplayItem) -> Sequence[commands.Command]:
        """The commands for an item. Whoever gives `payload_of` withholds that payload's secrets."""
        message = cast(CarrierMessage, as_carrier_message(item.messages[0]))
        if (payload := self.payload_of(item)) is not None:
            return self.commands_for(message, payload)
        planned = self.commands_for(message)
        return [self.options.without_secrets(each, message, self._substitutes) for each in planned]

    def preview(self, item: ReplayItem) -> None:
        self.commands_to_send(item)

    def preview_reply(self, reply: ReplayItem) -> None:
        for message in reply.messages if self.options.adapts else ():
            for is_live in (False, True):  # as if the live server gave the same answers
                self.note_reply(reply.client, message, is_live=is_live)

    def handed_out(self, message: CarrierMessage) -> Iterable[tuple[str, Any]]:
        """The values in a server's message that a client will send back, each with its kind."""
        if message.protocol == "socketio" and message.type == "connect" and message.session:
            yield "socket id", message.session.socket_ids.get(message.content["namespace"])

    def is_servers_own(self, message: CarrierMessage) -> bool:
        """Whether this shows that its sender, though a client of something, is the server."""
        return False

    def hazard(self, message: CarrierMessage) -> Hazard | None:
        return None

    def expect(self, reply: ReplayItem) -> bool:
        awaited = [self.note_reply(reply.client, each, is_live=False) for each in reply.messages]
        return any(awaited)

    def note_reply(self, client: ClientKey, message: Message, *, is_live: bool) -> bool:
        """Take note of a server's message of any layer, as `note_carried_reply` does."""
        carried = as_carrier_message(message)
        return carried is not None and self.note_carried_reply(client, carried, is_live=is_live)

    def note_carried_reply(
        self, client: ClientKey, message: CarrierMessage, *, is_live: bool
    ) -> bool:
        """Take note of a server's message, and return whether it hands out anything."""
        if message.protocol != "engineio":  # whose refusal only leads to another transport
            statuses = self._live_statuses if is_live else self._recorded_statuses
            statuses[status_of(message) // 100] += 1
        if not status_of(message):
            self.note_refusal(carriers_refusal(message), is_live=is_live)
        values = list(self.handed_out(message)) if self.options.adapts else []
        return self.pair_values(client, values, is_live=is_live)

    def note_refusal(self, refusal: str | None, *, is_live: bool) -> None:
        if refusal:
            self._excess_refusals += 1 if is_live else -1
            self._refusal = refusal if is_live else self._refusal

    def pair_values(
        self, client: ClientKey, values: Sequence[tuple[str, Any]], *, is_live: bool
    ) -> bool:
        """Pair values with those of their kind from the other server. False if there are none."""
        for kind, value in values:
            slot = client, kind
            recorded, live = self._recorded[slot], self._live[slot]
            (live if is_live else recorded).append(value)
            while recorded and live:
                self.pair(client, kind, recorded.pop(0), live.pop(0))
            (self._behind.add if recorded else self._behind.discard)(slot)
        return bool(values)

    def pair(self, client: ClientKey, kind: str, recorded: Any, live: Any) -> None:
        if isinstance(recorded, str) and isinstance(live, str):
            self._substitutes[recorded] = live

    @property
    def has_caught_up(self) -> bool:
        return not self._behind

    def is_reply(self, message: Message) -> bool:
        return (
            message.protocol == self.name and super().is_reply(message) and status_of(message) < 500
        )

    def failures(self, server: Endpoint) -> list[str]:
        """Errors that the recorded server did not give. A stale id may well get a 404."""
        recorded, live = self._recorded_statuses, self._live_statuses
        if self._excess_refusals > 0:
            return [f"{server} refused: {self._refusal}"]
        if live[5] > recorded[5]:
            return [f"{server} gave {counted(live[5], 'server error')} (5xx)"]
        is_all_refused = live[4] == live.total() > 0 and recorded[4] < recorded.total()
        return [f"{server} refused every request (4xx)"] if is_all_refused else []

    def adapt(self, client: ClientKey, command: commands.Command) -> commands.Command:
        match command:
            case commands.HttpRequest(_, path, _, body):
                return replace(command, path=self._swap(path), body=self._swap(body))
            case commands.Publish(topic, payload):
                return replace(command, topic=self._swap(topic), payload=self._swap(payload))
            case commands.Subscribe(topic) | commands.Unsubscribe(topic):
                return replace(command, topic=self._swap(topic))
            case commands.OpenMqtt(client_id, _, will):
                will = will and cast(commands.Publish, self.adapt(client, will))
                return replace(command, client_id=self._swap(client_id), will=will)
            case commands.SocketIoPacket():
                return replace(command, data=self._swap(command.data))
        return command

    def _swap(self, value: Any) -> Any:
        if not self._substitutes:
            return value
        if isinstance(value, str):
            return _WORD.sub(lambda word: self._substitutes.get(word[0], word[0]), value)
        if isinstance(value, bytes):
            text = value.decode(errors="surrogateescape")
            return self._swap(text).encode(errors="surrogateescape")
        if isinstance(value, dict):
            return {key: self._swap(item) for key, item in value.items()}
        return [self._swap(item) for item in value] if isinstance(value, list) else value


class _CarrierReplayClient(CarrierSession, ReplayClient):
    def __init__(self, peer: Peer, adapter: CarrierReplayAdapter, key: ClientKey) -> None:
        super().__init__(peer)
        self._adapter, self._key = adapter, key
        self._task, self._is_stopping = Task(no_steps()), False

    def play(self, item: ReplayItem, now: float) -> str | None:
        if self.failure is not None:
            return ENDED
        self._begin(self._play(item))
        return None

    def end_connection(self) -> None:
        self._begin(self._close(abruptly=True))

    def stop(self, now: float) -> None:
        self._is_stopping = True
        self._begin(self._close(abruptly=False))

    def advance(self, now: float) -> float:
        deadline = self._task.advance(now)
        if isinstance(self._task.error, UsageError):
            raise self._task.error
        self.is_busy = not self._task.is_done
        self.finished = self._is_stopping and not self.is_busy
        self.awaits_replies = self.has_invited_messages
        return deadline

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        super().on_message(message, is_incoming=is_incoming)
        if is_incoming:
            self._adapter.note_reply(self._key, message, is_live=True)

    def _begin(self, steps: Steps[None]) -> None:
        self._task.cancel()
        self._task, self.is_busy = Task(steps), True

    def _play(self, item: ReplayItem) -> Steps[None]:
        message, adapter = cast(CarrierMessage, as_carrier_message(item.messages[0])), self._adapter
        planned = adapter.commands_to_send(item)
        if isinstance(planned[0], commands.Close):
            yield from self._close(abruptly=False)
            return
        is_opening = message.protocol == "http" or isinstance(planned[0], commands.HttpRequest)
        opening = () if self.has_connected or is_opening else adapter.opening_for(message)
        try:
            for command in (*opening, *planned):
                self.inbox.clear()
                allowed = adapter.options.without_credentials(command, message)
                yield from self.call(adapter.adapt(item.client, allowed))
                if isinstance(command, commands.SocketIoPacket) and command.type == "connect":
                    yield Wait(TIMEOUT, lambda: self.find("connect") or self.find("connect_error"))
        except NegativeAnswerError as error:
            self.failure = f"frame {message.packet.frame}: {error}"

    def _close(self, *, abruptly: bool) -> Steps[None]:
        self.failure = self.failure or self.fault
        return self.close(abruptly=abruptly)
