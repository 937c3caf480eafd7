"""HTTP/1.x."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netkit.carriers.protocol import CommandProtocol
from netkit.core.settings import Repeated, setting
from netkit.shape import ANY, NUMBER, TEXT, Shape, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.http.client import HttpSession
    from netkit.core.session import Peer

_TEXTS = Shape("map", members=lambda: {"value": TEXT})
_NONE = Repeated()


@dataclass(frozen=True)
class HeaderSettings:
    header: Repeated = setting(_NONE, "An HTTP header, as 'Name: value'; may be repeated.")


class Http(CommandProtocol):
    name = "http"
    default_port = 80
    client_settings = HeaderSettings

    def vocabulary(self) -> Vocabulary:
        head = {"method": TEXT, "path": TEXT, "status": NUMBER, "version": TEXT, "headers": _TEXTS}
        event = dict.fromkeys(("event", "id", "retry", "data", "comment", "unknown"), TEXT)
        fields = object_of(**head, **event, body=TEXT, body_hex=TEXT, json=ANY, form=_TEXTS)
        return Vocabulary(("request", "response", "event", "tunnel"), (fields,))

    def session(self, peer: Peer) -> HttpSession:
        from netkit.carriers.http.client import HttpSession

        return HttpSession(peer)
