"""Which of a capture's payloads `learn` is to look at."""

from collections.abc import Callable, Sequence

from netkit.engine.decode_setup import filter_for
from netkit.engine.dispatch import name_and_port
from netkit.errors import unknown_name
from netkit.message import Message
from netkit.profile.config import CARRIERS
from netkit.tools.learn.traffic import Collector

Selection = Callable[[Message], bool]


def selection_of(requests: Sequence[str], where: str | None) -> Selection | None:
    """The test that `--protocol` values and `--where` make, or None if all is wanted."""
    places = {(name.lower(), port) for name, port in map(name_and_port, requests)}
    for name in {name for name, _ in places} - CARRIERS.keys():
        raise unknown_name("carrier", name, CARRIERS)
    matches = filter_for(where, [Collector()])
    if not places:
        return matches

    def selects(message: Message) -> bool:
        ports = None, message.packet.src.port, message.packet.dst.port
        is_there = any((message.protocol, port) in places for port in ports)
        return is_there and (matches is None or matches(message))

    return selects
