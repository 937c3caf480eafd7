"""HTTP/1.x."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from netkit.carriers.base import ConnectionContext, StreamCarrier, StreamMatch
from netkit.carriers.protocol import CommandProtocol
from netkit.core.settings import Repeated, setting
from netkit.shape import ANY, NUMBER, TEXT, Shape, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.http.client import HttpSession
    from netkit.carriers.messages import Connection
    from netkit.carriers.stream_decoder import DuplexDecoder
    from netkit.core.session import Peer

_REQUEST_START = rb"(?:\r?\n){0,2}[A-Za-z][A-Za-z_-]{2,23} [^\r\n]+ HTTP/1\.\d *\r?\n"
_RESPONSE_START = rb"HTTP/1\.\d +\d{3}"
_UNFINISHED_START = rb"[\r\n]{0,4}(?:[A-Z][ -~\x80-\xff]{0,8000}\r?)?"
_TEXTS = Shape("map", members=lambda: {"value": TEXT})
_NONE = Repeated()


@dataclass(frozen=True)
class HeaderSettings:
    header: Repeated = setting(_NONE, "An HTTP header, as 'Name: value'; may be repeated.")


@dataclass(frozen=True)
class HttpSettings(HeaderSettings):
    method: str | None = setting(None, "The method for a schema's message, in place of POST.")


class Http(CommandProtocol, StreamCarrier):
    name = "http"
    over = ("tcp", "tls")
    inner_header = object_of(method=TEXT, path=TEXT, status=NUMBER)
    text_types = ("event",)
    default_port = 80
    client_settings = HttpSettings
    route_keys = {"path": str, "method": str, "content_type": str, "headers": dict}

    def vocabulary(self) -> Vocabulary:
        head = {"method": TEXT, "path": TEXT, "status": NUMBER, "version": TEXT, "headers": _TEXTS}
        event = dict.fromkeys(("event", "id", "retry", "data", "comment", "unknown"), TEXT)
        fields = object_of(**head, **event, body=TEXT, body_hex=TEXT, json=ANY, form=_TEXTS)
        return Vocabulary(("request", "response", "event", "tunnel"), (fields,))

    def open_decoder(
        self, connection: Connection, context: ConnectionContext, *, is_start: bool
    ) -> DuplexDecoder:
        from netkit.carriers.http.decoder import HttpDecoder

        return HttpDecoder(connection, context, synced=connection.is_whole)

    def match_start(self, data: bytes) -> StreamMatch | None:
        if re.match(_REQUEST_START, data):
            return StreamMatch(self, from_client=True)
        return StreamMatch(self, from_client=False) if re.match(_RESPONSE_START, data) else None

    def may_yet_start(self, data: bytes) -> bool:
        return bool(re.fullmatch(_UNFINISHED_START, data))

    def session(self, peer: Peer) -> HttpSession:
        from netkit.carriers.http.client import HttpSession

        return HttpSession(peer)
