"""Which recorded credentials a replay may send to its target."""

from netkit import registry
from netkit.capture.source import CaptureSource
from netkit.carriers.credentials import CredentialFilter
from netkit.carriers.messages import CarrierMessage
from netkit.carriers.replay import commands_for, opening_for
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice
from netkit.engine.target import Target
from netkit.errors import DamagedCaptureError
from netkit.message import Endpoint


def filter_for(target: Target) -> CredentialFilter:
    broker = target.broker if target.is_web and target.web.needs_broker else target
    return CredentialFilter(*({each.host.lower(), each.address()} for each in (target, broker)))


def connections_with_credentials(
    source: CaptureSource, credentials: CredentialFilter
) -> set[tuple[Endpoint, Endpoint]]:
    """The clients and servers of the connections that must not be replayed byte for byte."""
    found = set()
    decoding = Decoding(Choice(registry.with_carriers(map(registry.find, ("socketio", "mqtt")))))
    try:
        for batch in decoding.messages(source.batches()):
            for message in batch:
                if isinstance(message, CarrierMessage) and message.from_client:
                    before = credentials.withheld.total()
                    for call in (*opening_for(message), *commands_for(message)):
                        credentials.apply(call, message)
                    if credentials.withheld.total() > before:
                        found.add((message.connection.client, message.connection.server))
    except DamagedCaptureError:
        pass  # the replay reports it
    return found
