"""Keeping recorded credentials from any host but the one that they were recorded for."""

from collections.abc import Collection, Container
from dataclasses import replace
from itertools import islice
from typing import Any
from urllib.parse import unquote_plus

from netkit.carriers.messages import as_carrier_message
from netkit.core import commands
from netkit.message import Message
from netkit.wire.secrets import is_secret_name, masked_under
from netkit.wire.secrets.overwriting import Overwriter

_MOST_LISTED = 50


class CredentialFilter:
    """Takes cookies, authorisation and logins out of commands, as curl does on a redirect."""

    def __init__(self, server_hosts: Collection[str], broker_hosts: Collection[str]) -> None:
        """Each collection has the name and the address of where that kind of command will go."""
        self._server_hosts, self._broker_hosts = server_hosts, broker_hosts
        self.withheld: dict[tuple[str, str], None] = {}
        """The name of each withheld credential, and the host that it was recorded for."""

    def apply(self, command: commands.Command, recorded: Message) -> commands.Command:
        host = _recorded_host(recorded)
        if host in self._hosts_for(command):
            return command
        allowed, names = _without_credentials(command)
        self._list(names, host)
        return allowed if names else command

    def without_secrets(self, payload: Any, recorded: Message, kept: Container[str] = ()) -> Any:
        """A command's payload, or bytes or text, with its secrets overwritten unless in `kept`."""
        if (host := _recorded_host(recorded)) in self._hosts_for(payload):
            return payload
        overwriter = Overwriter(kept)
        allowed = _overwritten(payload, overwriter)
        self._list(overwriter.found, host)
        return allowed

    def withholds(self, names: Collection[str], recorded: Message) -> bool:
        """Whether these credentials, which are in a recorded message, must be taken out of it."""
        if (host := _recorded_host(recorded)) in self._server_hosts:
            return False
        self._list(names, host)
        return True

    def _hosts_for(self, sent: object) -> Collection[str]:
        return self._broker_hosts if isinstance(sent, commands.MqttCommand) else self._server_hosts

    def _list(self, names: Collection[str], host: str) -> None:
        if len(self.withheld) < _MOST_LISTED:
            self.withheld |= dict.fromkeys((name, host) for name in islice(names, _MOST_LISTED))

    def sentences(self) -> list[str]:
        listed = [
            f"withheld {name}, recorded for {host}; --send-credentials sends it"
            for name, host in self.withheld
        ]
        if len(listed) >= _MOST_LISTED:
            listed.append("there may be more credentials withheld than these")
        return listed


def _holds_secret(header: str, value: str) -> bool:
    """Whether a header is a credential, or has one in it, as a Referer may."""
    return is_secret_name(header) or masked_under(header, value) != value


def _recorded_host(recorded: Message) -> str:
    """The site that the client asked for, since one address may serve many."""
    if (carried := as_carrier_message(recorded)) is None:
        return recorded.packet.dst.host
    message = carried.lowest
    request = message if message.protocol == "http" else message.connection.opening
    authority = str(request.content.get("headers", {}).get("host", "")) if request else ""
    host = authority[1:].partition("]")[0] if authority[:1] == "[" else authority.partition(":")[0]
    return host.lower().removesuffix(".") or message.connection.server.host


def _without_credentials(command: commands.Command) -> tuple[commands.Command, list[str]]:
    match command:
        case commands.HttpRequest() | commands.OpenWebSocket() | commands.OpenEngineIo():
            route, mark, query = command.path.partition("?")
            parameters = [(unquote_plus(p.partition("=")[0]), p) for p in query.split("&")]
            secret = [name for name, _ in parameters if is_secret_name(name, in_query=True)]
            query = "&".join(text for name, text in parameters if name not in secret)
            headers = {k: v for k, v in command.headers.items() if not _holds_secret(k, v)}
            names = [f"the header {name}" for name in command.headers if name not in headers]
            names += [f"the parameter {name}" for name in secret]
            path = route if secret and not query else route + mark + query
            path = (overwriter := Overwriter()).apply(path)
            return replace(command, path=path, headers=headers), names + overwriter.found
        case commands.OpenMqtt() if command.username is not None or command.password is not None:
            return replace(command, username=None, password=None), ["the MQTT login"]
        case commands.SocketIoPacket("connect", dict(auth)) if any(map(is_secret_name, auth)):
            return replace(command, data=None), ["Socket.IO's auth"]
    return command, []


def _overwritten(sent: Any, overwriter: Overwriter) -> Any:
    match sent:
        case commands.HttpRequest():
            return replace(sent, body=overwriter.apply(sent.body))
        case commands.WebSocketFrame() | commands.SocketIoPacket():
            return replace(sent, data=overwriter.apply(sent.data))
        case commands.Publish() | commands.SendPayload():
            return replace(sent, payload=overwriter.apply(sent.payload))
        case commands.OpenMqtt():
            return replace(sent, will=_overwritten(sent.will, overwriter))
    return overwriter.apply(sent)
