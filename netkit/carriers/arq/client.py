"""What the clients of KCP and ENet share."""

from collections.abc import Sequence
from dataclasses import fields as fields_of
from typing import Any
from urllib.parse import parse_qsl

from netkit.carriers.arguments import (
    check_fields,
    encoded,
    hex_field,
    text_or_hex_messages,
    typed_value,
)
from netkit.carriers.client import CarrierSession
from netkit.core.commands import ArqPing, Command
from netkit.core.session import Peer, SendOptions
from netkit.core.settings import Setting
from netkit.core.steps import Steps, in_turn
from netkit.errors import UsageError
from netkit.message import Fields


class ArqSession(CarrierSession):
    """A KCP or ENet client. The target's query overrides a route, which overrides a join."""

    templates = {"text": {"text": ""}, "hex": {"hex": ""}, "data": {"hex": ""}}
    upkeep = ("connect", "verify")
    message_options: Sequence[str] = ()
    """The options that each message may have among its fields."""

    def __init__(self, peer: Peer, settings_class: type) -> None:
        super().__init__(peer)
        self._settings_class = settings_class
        self._kinds = {each.name: type(each.default) for each in fields_of(self._settings_class)}
        query = parse_qsl(peer.path.partition("?")[2], keep_blank_values=True)
        self._query = {name.replace("-", "_"): _option_value(text) for name, text in query}
        self._chosen: Fields = {}
        check_fields(self._query, self._kinds, noun="option")
        self.settings_for({})  # which checks their values

    def settings_for(self, route: Fields) -> Any:
        given = self._chosen | {name: route[name] for name in self._kinds if name in route}
        given |= self._query
        check_fields(given, self._kinds)
        for field in fields_of(self._settings_class):
            limits = field.metadata[Setting].limits
            if limits and not limits[0] <= given.get(field.name, 0) <= limits[1]:
                raise UsageError(f"{field.name} must be from {limits[0]} to {limits[1]}")
        return self._settings_class(**given)

    def take_options(self, options: SendOptions) -> None:
        self._chosen = options.given_settings

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        self.known_type(message_type)
        options = {name: self._kinds[name] for name in self.message_options}
        check_fields(fields, {"text": str, "json": object, "hex": str, **options})
        content = fields.get("json", fields.get("text", ""))
        payload = hex_field(fields, "hex") if "hex" in fields else encoded(content)
        return in_turn(self.open(), self.call(self.wrap(payload, fields)))

    def compose_bytes(self, payload: bytes) -> Steps[None]:
        return in_turn(self.open(), self.call(self.wrap(payload, {})))

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        listed = text_or_hex_messages(options, is_text=self.known_type(options.type) == "text")
        return in_turn(*(self.compose(options.type, fields) for fields in listed))

    def join(self, options: Fields) -> Steps[Fields]:
        check_fields(options, self._kinds)
        self._chosen = options
        self.check_opening()
        return self.open_to_join()

    def opening(self) -> Sequence[Command]:
        return self.opening_for({})

    def ping(self, number: int) -> Command:
        return ArqPing(is_timed=number != 0)


def _option_value(text: str) -> Any:
    """An option's value from a query. An empty one is true, and a number may be hexadecimal."""
    try:
        return int(text, 0)
    except ValueError:
        return typed_value(text or "true")
