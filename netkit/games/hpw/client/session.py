"""H.P.W for scripts and the Python API."""

from netkit.core.session import Peer, Session
from netkit.core.steps import NOW, Steps
from netkit.errors import unknown_name
from netkit.games.hpw.client.member import LobbyMember
from netkit.games.hpw.client.pinger import HpwPinger
from netkit.games.hpw.client.send import default_fields, message_kind
from netkit.games.hpw.codec import Dialect, encode
from netkit.games.hpw.settings import HpwClientSettings
from netkit.message import Fields


class HpwSession(LobbyMember, Session):
    """A server never confirms a join, so any packet from it is taken to."""

    pinger = HpwPinger()

    def __init__(self, peer: Peer, dialect: Dialect) -> None:
        super().__init__(None, HpwClientSettings(dialect=dialect))
        self.peer = peer

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        kind, settings = message_kind(message_type), HpwClientSettings(**vars(self._settings))
        return self.compose_bytes(
            encode(kind, settings.dialect, **default_fields(kind, settings) | fields)
        )

    def join(self, options: Fields) -> Steps[Fields]:
        for name in options.keys() - {"name"}:
            raise unknown_name("option of join", name, ("name",))
        return self._join(str(options.get("name", "netkit")))

    def leave(self) -> Steps[None]:
        self.stop((yield NOW))
        self.server, self.is_in_game, self.finished = None, False, False
        yield NOW

    def _join(self, name: str) -> Steps[Fields]:
        self._settings = HpwClientSettings(name, self._settings.dialect)
        self.server, self.finished = self.peer.endpoint, False
        self.introduce(self.peer.endpoint)
        yield from self.confirm_alive()
        self.is_in_game = True
        return {}
