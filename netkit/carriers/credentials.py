"""Keeping recorded credentials from any host but the one that they were recorded for."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from urllib.parse import unquote_plus

from netkit.carriers.messages import CarrierMessage
from netkit.core import commands
from netkit.message import counted
from netkit.wire.secrets import is_secret_name


class CredentialFilter:
    """Takes cookies, authorisation and logins out of calls, as curl does on a redirect."""

    def __init__(self, server_hosts: Collection[str], broker_hosts: Collection[str]) -> None:
        """Each collection has the name and the address of where that kind of call will go."""
        self._server_hosts, self._broker_hosts = server_hosts, broker_hosts
        self.withheld: Counter[tuple[str, str]] = Counter()
        """By what it was, and the host that it was recorded for."""

    def apply(self, call: commands.Command, recorded: CarrierMessage) -> commands.Command:
        host = _recorded_host(recorded)
        if host in (
            self._broker_hosts if isinstance(call, commands.OpenMqtt) else self._server_hosts
        ):
            return call
        call, names = _without_credentials(call)
        self.withheld.update((name, host) for name in names)
        return call

    def sentences(self) -> list[str]:
        return [
            f"withheld {name}, recorded for {host} ({counted(count, 'time')});"
            " --send-credentials sends it"
            for (name, host), count in self.withheld.most_common(_MOST_LISTED)
        ] + (["withheld more credentials than these"] if len(self.withheld) > _MOST_LISTED else [])


_MOST_LISTED = 20


def _recorded_host(message: CarrierMessage) -> str:
    """The site that the client asked for, since one address may serve many."""
    while message.carrier is not None:
        message = message.carrier
    request = message if message.protocol == "http" else message.connection.opening
    authority = str(request.content.get("headers", {}).get("host", "")) if request else ""
    host = authority[1:].partition("]")[0] if authority[:1] == "[" else authority.partition(":")[0]
    return host.lower().removesuffix(".") or message.connection.server.host


def _without_credentials(call: commands.Command) -> tuple[commands.Command, list[str]]:
    match call:
        case commands.HttpRequest() | commands.OpenWebSocket() | commands.OpenEngineIo():
            route, mark, query = call.path.partition("?")
            parameters = [(unquote_plus(p.partition("=")[0]), p) for p in query.split("&")]
            secret = [name for name, _ in parameters if is_secret_name(name, in_query=True)]
            query = "&".join(text for name, text in parameters if name not in secret)
            headers = {k: v for k, v in call.headers.items() if not is_secret_name(k)}
            names = [f"the header {name}" for name in call.headers if name not in headers]
            names += [f"the parameter {name}" for name in secret]
            path = route if secret and not query else route + mark + query
            return replace(call, path=path, headers=headers), names
        case commands.OpenMqtt() if call.username is not None or call.password is not None:
            return replace(call, username=None, password=None), ["the MQTT login"]
        case commands.SocketIoPacket("connect", dict(auth)) if any(map(is_secret_name, auth)):
            return replace(call, data=None), ["Socket.IO's auth"]
    return call, []
