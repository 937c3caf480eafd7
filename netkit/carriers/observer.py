"""The carriers' own requests and replies, for `stats`, `watch` and `ping`."""

from collections.abc import Iterator

from netkit.carriers.messages import CarrierMessage, as_carrier_message
from netkit.core.facts import GONE, Fact, GameEvent, Identity, Observer, Reply, Request
from netkit.message import Message


class WebObserver(Observer):
    def facts(self, message: Message) -> Iterator[Fact]:
        if carried := as_carrier_message(message):
            if exchange := exchange_in(carried):
                yield exchange
            if carried.from_client and carried.client.port == 0:
                yield Identity(carried.client, role="client", server=carried.connection.server)
            yield from self.state_changes(carried)

    def state_changes(self, message: CarrierMessage) -> Iterator[Fact]:
        """Who has come or gone, and what else has changed. A game gives its own instead."""
        client, server, content = message.client, message.connection.server, message.content
        match message.protocol, message.type, message.from_client:
            case "mqtt", "connect", True:
                yield Identity(server, "broker", "broker", server)
                yield Identity(client, content["client_id"] or None, "client", server)
                yield GameEvent("connect", client, "connected to the broker")
            case "mqtt", "disconnect", _:
                yield GameEvent("leave", client, "left the broker")
                yield Identity(client, role=GONE)
            case "socketio", "connect", False:
                yield Identity(server, role="server", server=server)
                yield Identity(client, role="client", server=server)
            case "socketio", "disconnect", _ if content["namespace"] == "/":
                yield Identity(client, role=GONE)
            case "http", "response", False:
                yield Identity(server, role="server", server=server)


def exchange_in(message: CarrierMessage) -> Request | Reply | None:
    if (found := message.exchange_key()) is None:
        return None
    key, is_request = found
    return Request(key, may_repeat=True, is_datagram=False) if is_request else Reply(key)
