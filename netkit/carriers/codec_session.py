"""The client of a protocol that only encodes its messages."""

from collections.abc import Callable, Sequence

from netkit.carriers.client import CarrierSession
from netkit.core.commands import Command
from netkit.core.session import SendOptions
from netkit.core.steps import Steps, in_turn
from netkit.errors import UsageError
from netkit.message import Fields


class CodecSession(CarrierSession):
    def __init__(
        self, carrier: CarrierSession, encode: Callable[[str, Fields], bytes], route: Fields
    ) -> None:
        """`carrier` is the carrier's own client, which is asked for commands and never run."""
        super().__init__(carrier.peer)
        self._carrier, self._encode, self._route = carrier, encode, route

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        return self.compose_bytes(self._encode(message_type, fields))

    def compose_bytes(self, payload: bytes) -> Steps[None]:
        return in_turn(self.open(), self.call(self._carrier.wrap(payload, self._route)))

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        if options.arguments:
            raise UsageError(f"give the fields of {options.type} with --data (see --template)")
        return super().compose_arguments(options)

    def opening(self) -> Sequence[Command]:
        return self._carrier.opening_for(self._route)

    def ping(self, number: int) -> Command:
        return self._carrier.ping(number)
