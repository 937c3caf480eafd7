"""Which recorded credentials a replay may send to its target."""

from contextlib import suppress

from netkit import registry
from netkit.capture.source import CaptureSource
from netkit.carriers.messages import CarrierMessage
from netkit.carriers.replay.commands import commands_for, opening_for
from netkit.carriers.replay.credentials import CredentialFilter
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice
from netkit.engine.target import Target
from netkit.errors import DamagedCaptureError
from netkit.message import Endpoint


def credential_filter(target: Target) -> CredentialFilter:
    return CredentialFilter(*({e.host.lower(), e.address()} for e in (target, target.broker)))


def connections_with_credentials(
    source: CaptureSource, credentials: CredentialFilter
) -> set[tuple[Endpoint, Endpoint]]:
    """The clients and servers of the connections that must not be replayed byte for byte."""
    found = set()
    protocols = registry.with_carriers(map(registry.find, ("socketio", "mqtt")))
    decoding = Decoding(Choice(protocols), source.keys)
    with suppress(DamagedCaptureError):  # the replay reports it
        for message in (each for batch in decoding.messages(source.batches()) for each in batch):
            if isinstance(message, CarrierMessage) and message.from_client:
                commands = (*opening_for(message), *commands_for(message))
                allowed = (credentials.apply(each, message) for each in commands)
                if (
                    tuple(credentials.without_secrets(each, message) for each in allowed)
                    != commands
                ):
                    found.add((message.connection.client, message.connection.server))
    return found
