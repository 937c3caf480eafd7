"""Replaying a profile's clients, with the ids that the live server hands out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from netkit.carriers.client import PayloadCarrier, carriers_refusal
from netkit.carriers.protobuf.messages import TypedMessage
from netkit.carriers.replay.adapter import CarrierReplayAdapter
from netkit.carriers.replay.protobuf import FieldFilter, clear, copy_of, set_fields
from netkit.core.replay import (
    ClientKey,
    PayloadReplayAdapter,
    ReplayClient,
    ReplayItem,
    ReplayOptions,
    Selector,
)
from netkit.core.session import Peer
from netkit.message import Endpoint, Message, Packet
from netkit.profile.layout import Layout
from netkit.profile.session_rules import ExpectStep, SessionRules, masked_summary
from netkit.profile.type_table import TypeTable
from netkit.profile.writer import converted, reframed
from netkit.wire.protobuf.redaction import is_secret

_LOGIN = "login step "
"""With a number, the kind of a login's answer. No field has such a name."""


class ProfilePayloadAdapter(PayloadReplayAdapter):
    """Replays a profile that has neither a session nor a carrier."""

    def __init__(self, layout: Layout, options: ReplayOptions) -> None:
        super().__init__(options)
        self._layout = layout

    def payload_of(self, item: ReplayItem) -> bytes:
        if not self.options.withholds((), item.messages[0]):
            return item.packet.payload
        return _payload(
            self._layout, item, self.options, lambda m: FieldFilter(m, self.options).body()
        )


class ProfileReplayAdapter(CarrierReplayAdapter):
    """Replays a profile's clients. It awaits the login's answers, and with --adapt each id."""

    def __init__(
        self,
        types: TypeTable,
        rules: SessionRules,
        options: ReplayOptions,
        carrier: PayloadCarrier | None,
    ) -> None:
        super().__init__(types.spec.name, options, carrier)
        self._layout, self._rules, self.timeout = types.spec.layout, rules, rules.spec.timeout
        self._expected = [step for step in rules.login if isinstance(step, ExpectStep)]
        self._answers: Counter[tuple[ClientKey, bool]] = Counter()
        self._live_ids: dict[tuple[ClientKey, str, Any], Any] = {}
        """The live id for each recorded one, under its client and also under None."""
        self._last_words = self._parting = ""
        self._dropped: set[ClientKey] = set()
        self._recorded_replies: dict[ClientKey, set[str]] = defaultdict(set)
        """The types that answered each client's latest message."""
        self._live_replies: dict[ClientKey, set[str]] = defaultdict(set)
        """The types that have come since then, which may be late answers to earlier ones."""

    def selector(self) -> Selector | None:
        return super().selector() if self.carrier else None

    def client(self, peer: Peer, key: ClientKey) -> ReplayClient:
        return super().client(peer, key) if self.carrier else _SocketReplayClient(peer, self, key)

    def note_reply(self, client: ClientKey, message: Message, *, is_live: bool) -> bool:
        (self._live_replies if is_live else self._recorded_replies)[client].add(message.type)
        refusal = carriers_refusal(message) or self._rules.refusal_in(message)
        self.note_refusal(refusal, is_live=is_live)
        values = list(self._rules.ids_in(message)) if self.options.adapts else []
        if (step := self._answers[client, is_live]) < len(self._expected):
            if self._expected[step].matches(message):
                self._answers[client, is_live] += 1
                values.append((f"{_LOGIN}{step}", None))
            elif is_live:
                self._last_words = masked_summary(message)
        return self.pair_values(client, values, is_live=is_live)

    def note_sent(self, client: ClientKey) -> None:
        self._recorded_replies.pop(client, None)
        self._live_replies.pop(client, None)

    def note_dropped(self, client: ClientKey) -> None:
        self._dropped.add(client)
        if self._answers[client, True] < len(self._expected) and self._last_words:
            self._parting = f"closed the connection after {self._last_words!r}"

    def pair(self, client: ClientKey, kind: str, recorded: Any, live: Any) -> None:
        self._live_ids[client, kind, recorded] = self._live_ids[None, kind, recorded] = live

    def failures(self, server: Endpoint) -> list[str]:
        """A refusal that the recorded server did not give, or a close in place of an answer."""
        if refusals := super().failures(server):
            return refusals
        replies = ((self._recorded_replies[c], self._live_replies[c]) for c in self._dropped)
        if any(recorded and recorded.isdisjoint(live) for recorded, live in replies):
            return [f"{server} closed a connection where the recorded server answered"]
        return [f"{server} {self._parting}"] if self._parting and not self.has_caught_up else []

    def preview(self, item: ReplayItem) -> None:
        (self.commands_to_send if self.carrier else self.own_payload)(item)

    def payload_of(self, item: ReplayItem) -> bytes | None:
        return self.own_payload(item) if item.messages[0].protocol == self.name else None

    def own_payload(self, item: ReplayItem) -> bytes:
        return _payload(self._layout, item, self.options, partial(self._new_body, item.client))

    def _new_body(self, client: ClientKey, message: TypedMessage) -> bytes | None:
        is_foreign = self.options.withholds((), message)
        if not (is_foreign or self._live_ids):
            return None
        proto, is_login = copy_of(message.proto), self._rules.is_login(message)
        secrets = FieldFilter(message, self.options) if is_foreign else None
        for holder, field in list(set_fields(proto)):
            is_id = field.name in self._rules.ids and field.message_type is None
            if (is_id and self._swap_id(client, holder, field)) or secrets is None:
                continue
            if is_login and is_secret(field):  # where even a `token` is certain
                self.options.withholds([f"the login's {field.name}"], message)
                clear(holder, field)
            else:
                secrets.apply(holder, field)
        return None if proto == message.proto else message.root.body_of(proto)

    def _swap_id(self, client: ClientKey, holder: Any, field: Any) -> bool:
        """Put in the live server's ids, and return whether it has handed out any of them."""

        def live(recorded: Any) -> Any:
            kind = field.name, converted(recorded, self._rules.ids[field.name].path.field)
            found = self._live_ids.get((client, *kind), self._live_ids.get((None, *kind)))
            return None if found is None else converted(found, field)

        value = getattr(holder, field.name)
        recorded = list(value) if field.is_repeated else [value]
        found = list(map(live, recorded))
        if all(each is None for each in found):
            return False
        if field.is_repeated:
            value[:] = [
                old if new is None else new for old, new in zip(recorded, found, strict=True)
            ]
        else:
            setattr(holder, field.name, found[0])
        return True


class _SocketReplayClient(ReplayClient):
    def __init__(self, peer: Peer, adapter: ProfileReplayAdapter, key: ClientKey) -> None:
        super().__init__()
        self.peer, self._adapter, self._key = peer, adapter, key
        self._has_ended = False

    def end_connection(self) -> None:
        super().end_connection()
        self._has_ended = True

    def play(self, item: ReplayItem, now: float) -> str | None:
        self._adapter.note_sent(self._key)
        self.send(self._adapter.own_payload(item), self.peer.endpoint)
        return None

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        if is_incoming:
            self._adapter.note_reply(self._key, message, is_live=True)

    def disconnected(self, now: float, fault: str | None = None) -> None:
        super().disconnected(now, fault)
        if not self._has_ended:
            self._adapter.note_dropped(self._key)


def _payload(
    layout: Layout,
    item: ReplayItem,
    options: ReplayOptions,
    new_body: Callable[[TypedMessage], bytes | None],
) -> bytes:
    """An item's payload, with the bodies that `new_body` changes."""

    def of_packet(packet: Packet, messages: Sequence[Message]) -> bytes:
        if not any(isinstance(each, TypedMessage) for each in messages):
            return bytes(options.without_secrets(packet.payload, messages[0]))
        bodies = [new_body(each) if isinstance(each, TypedMessage) else None for each in messages]
        is_unchanged = all(each is None for each in bodies)
        return packet.payload if is_unchanged else reframed(layout, packet, bodies)

    by_packet = [list(run) for _, run in groupby(item.messages, lambda each: id(each.packet))]
    return b"".join(of_packet(run[0].packet, run) for run in by_packet)
