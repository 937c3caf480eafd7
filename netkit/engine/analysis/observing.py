"""The observers of several protocols, each given its own protocol's messages."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, cast

from netkit.core.discovery import Game
from netkit.core.facts import Fact, Observer
from netkit.message import Message
from netkit.protocol import Protocol

if TYPE_CHECKING:
    from netkit.carriers.arq.messages import Transmission


class Observers:
    def __init__(self, protocols: Sequence[Protocol], games: Sequence[Game] = ()) -> None:
        self._by_name: dict[str, Observer] = {}
        for protocol in protocols:
            if observer := protocol.observer(games):
                names = (protocol.name, *protocol.vocabulary().dialects)
                self._by_name |= dict.fromkeys(names, observer)
        self.buttons = {name: observer.buttons for name, observer in self._by_name.items()}

    def facts(self, message: Message) -> Iterable[Fact]:
        if message.is_upkeep:
            return [cast("Transmission", message).fact]
        observer = self._by_name.get(message.protocol)
        return () if observer is None else observer.facts(message)
