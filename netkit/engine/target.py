"""Addresses as users type them."""

import re
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Address, ip_address
from typing import TYPE_CHECKING, Literal, Self
from urllib.parse import unquote

from netkit import registry
from netkit.core.discovery import Game
from netkit.core.session import Peer
from netkit.errors import UsageError
from netkit.message import NOWHERE, Endpoint, Fields
from netkit.net.addresses import resolve
from netkit.net.transports import Address, MulticastOptions, TlsOptions
from netkit.protocol import SOCKETS, TRANSPORTS, Playable, Protocol
from netkit.wire.secrets import MASK, masked_text

if TYPE_CHECKING:
    from netkit.profile import Profile

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^\s:/\[\]@?#]*))(?::(?P<port>[^:]*))?")
_WEB_ADDRESS = re.compile(r"(?:(?P<login>[^/]*)@)?(?P<address>[^/?#]*)(?P<path>[^#]*)(?:#.*)?")
_LOGIN = re.compile(r"\A((?:[^:]*://)?+[^:]*:)(.*)@", re.DOTALL)
_MULTICAST = "netkit.net.transports.multicast:MulticastTransport"
_MQTT_ON_WEBSOCKET = {"mqtt+ws": "mqtt", "mqtt+wss": "mqtts"}
_LOGIN_ADVICE = "only a web target takes USER:PASSWORD@, with any / in it written as %2F"


@dataclass(frozen=True)
class Access:
    """What it takes to reach a server, besides its address."""

    broker: str | None = None
    tls: TlsOptions = field(default_factory=TlsOptions)
    multicast: MulticastOptions = field(default_factory=MulticastOptions)


@dataclass(frozen=True)
class Target:
    protocol: Protocol
    host: str
    port: int | None
    scheme: str
    transport: str
    path: str = ""
    is_tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    access: Access = field(default_factory=Access)
    named_by: Literal["scheme", "profile", "default"] = "scheme"
    """Where its protocol came from."""

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + ("" if self.port is None else f":{self.port}")

    @property
    def protocols(self) -> list[Protocol]:
        """The target's protocol, and those that carry it."""
        return registry.with_carriers([self.protocol])

    @property
    def broker(self) -> "Target":
        """The target of its MQTT commands."""
        if not self.protocol.needs_broker:
            return self
        return parse_broker(self.access.broker or Endpoint.of(self.host, 1883), self.access)

    @property
    def group(self) -> Endpoint | None:
        """The multicast group and port, if the target is one."""
        with suppress(ValueError):  # a name
            if self.transport == "udp" and ip_address(self.host).is_multicast:
                return Endpoint.of(self.host, self.port or 0)
        return None

    @property
    def can_join(self) -> bool:
        """Whether it is a group that a client can join."""
        is_ipv4_group = self.group is not None and not self.group.is_ipv6
        return is_ipv4_group and self.protocol.transport_class == SOCKETS

    @property
    def transport_class(self) -> str:
        return _MULTICAST if self.can_join else self.protocol.transport_class

    def with_advice(self, failure: str) -> str:
        """Add what to try next to the text of a failure in which the server said nothing."""
        if self.group is not None:
            return failure
        whole = f"{self}{self.path.partition('?')[0]}"
        address = whole.partition("://")[2]
        doctor = f"`netkit doctor {whole if self.named_by == 'scheme' else address}`"
        if self.named_by == "profile":
            doctor += ", with the same profile,"
        elif self.named_by == "default":
            failure += "; Snake over UDP was assumed (for another game, write PROTOCOL://)"
        return f"{failure}; {doctor} looks for the cause"

    def with_login(self, fields: Fields | None) -> Self:
        """The target, with these values in its protocol's login."""
        if fields is None:
            return self
        return replace(self, protocol=self.protocol.require(Playable).with_login(fields))

    def url(self, endpoint: Endpoint) -> str:
        # With TLS the URL keeps the name, which the certificate is for.
        place = Endpoint.of(self.host, endpoint.port) if self.is_tls else endpoint
        return f"{self.scheme}://{place}{self.path.partition('?')[0]}"

    def address(self, family: int = socket.AF_UNSPEC) -> str:
        return resolve(self.host, family)


@dataclass(frozen=True)
class Server:
    """A target whose address and port are known."""

    target: Target
    endpoint: Endpoint
    games: Sequence[Game] = ()
    """What it was heard to announce."""
    is_hurried: bool = False
    """As for an Address."""

    @classmethod
    def at(cls, target: Target) -> Self:
        """The server of a target that has a port."""
        return cls(target, Endpoint.of(target.address(), target.port or 0))

    @property
    def url(self) -> str:
        return self.target.url(self.endpoint)

    @property
    def address(self) -> Address:
        target, access = self.target, self.target.access

        def broker() -> Address:
            return replace(Server.at(target.broker).address, is_guessed=access.broker is None)

        is_on_websocket = target.scheme in _MQTT_ON_WEBSOCKET
        return Address(
            self.endpoint,
            target.transport,
            target.host,
            target.is_tls,
            access.tls,
            username=target.username,
            password=target.password,
            broker=broker if target.protocol.needs_broker else None,
            websocket_path=(target.path or "/mqtt") if is_on_websocket else None,
            multicast=access.multicast,
            is_hurried=self.is_hurried,
        )

    def peer(self, local: Endpoint = NOWHERE) -> Peer:
        target = self.target
        return Peer(self.endpoint, local, self.games, target.transport, target.path, target.host)


def url(protocol: Protocol, endpoint: Endpoint) -> str:
    return f"{protocol.name}://{endpoint}"


def parse_target(
    text: str,
    profile: "Profile | None" = None,
    access: Access | None = None,
    *,
    sends: str | None = None,
) -> Target:
    """`PROTOCOL://HOST[:PORT]`, where the protocol and perhaps the port may be left out.

    A web target may have `USER:PASSWORD@` and a path too, and a last `s` on its scheme for TLS.
    A live command gives the type that it `sends`, or "", which helps to choose a service.
    """
    scheme, address = text.strip().split("://", 1) if "://" in text else ("", text.strip())
    if ":" in scheme:  # that `://` is in a password or a query
        scheme, address = "", text.strip()
    scheme, shown = scheme.lower(), without_password(text)
    named = _MQTT_ON_WEBSOCKET.get(scheme, scheme)
    if profile is None:
        protocol, is_tls = _built_in(named or registry.DEFAULT)
    elif found := _service(profile, named, address, sends):
        protocol, is_tls = found
    else:
        raise UsageError(
            f"{shown} is built in, and needs no schema or profile; leave out {scheme}://"
        )
    scheme = scheme or protocol.name
    transport = "tcp" if is_tls else scheme if scheme in TRANSPORTS else protocol.transport
    login, path, default_port = "", "", protocol.default_port
    if protocol.tls_port and (parts := _WEB_ADDRESS.fullmatch(address)):
        login, address, path = (
            parts["login"] or "",
            parts["address"],
            parts["path"].replace("?", "/?", parts["path"].startswith("?")),
        )
        lowest = registry.find("websocket") if scheme in _MQTT_ON_WEBSOCKET else protocol
        default_port = lowest.tls_port if is_tls else lowest.default_port
    elif "?" in address and any(each.takes_query for each in registry.with_carriers([protocol])):
        address, _, query = address.partition("?")
        path = f"?{query}"
    try:
        host, port = split_address(address.removesuffix("/"))
        if not host:
            raise ValueError("it has no host")
        if "@" in path and "mqtt" in (protocol.name, protocol.over[0]):
            raise ValueError("it has a path")  # else `ann:12/34@host` is the host ann, port 12
        if port == 0:
            raise ValueError("nothing can listen on port 0")
    except ValueError as error:
        reason = _LOGIN_ADVICE if "@" in address + path else error  # the error may quote it
        raise UsageError(f"bad target '{shown}': {reason}; write PROTOCOL://HOST[:PORT]") from None
    user, colon, password = login.partition(":")
    who = unquote(user) if login else None, unquote(password) if colon else None
    target = Target(
        protocol,
        host,
        port or default_port,
        scheme,
        transport,
        path,
        is_tls,
        *who,
        access or Access(),
        "profile" if profile else "scheme" if named else "default",
    )
    if target.group is not None and target.port is None:
        raise UsageError(f"a group needs a port: {target}:PORT")
    _check_access(target)
    return target


def parse_broker(text: str, access: Access) -> Target:
    text = text if "://" in text else f"mqtt://{text}"
    broker = parse_target(text)
    if broker.protocol.name != "mqtt":
        raise UsageError(
            f"bad --broker '{without_password(text)}': write mqtt://HOST[:PORT] or mqtts://"
        )
    return replace(broker, access=replace(access, broker=None))


def without_password(text: str) -> str:
    """A target as it was typed, which may be wrong in any way, with its password masked."""
    return masked_text(_LOGIN.sub(rf"\1{MASK}@", text, count=1))


def without_passwords_of(arguments: Iterable[str], error: str) -> str:
    """Mask in an error the password of any argument that looks like a target."""
    for login in filter(None, map(_LOGIN.match, arguments)):
        # A path loses its doubled slashes, and a usage error its runs of spaces.
        if any(pieces := re.split(r"[\s/]+", login[2])):
            error = re.sub(r"[\s/]+".join(map(re.escape, pieces)) + "@", f"{MASK}@", error)
    return error


def _built_in(scheme: str) -> tuple[Protocol, bool]:
    """A scheme's protocol, and whether it is over TLS."""
    if scheme in (*TRANSPORTS, "tls"):
        return registry.find("raw"), scheme == "tls"
    protocol, is_tls = _named(scheme)
    if not (isinstance(protocol, Playable) or protocol.default_port or protocol.discovery):
        raise UsageError(f"{scheme} is only decoded; there is no {scheme}:// target")
    return protocol, is_tls


def _service(
    profile: "Profile", scheme: str, address: str, sends: str | None
) -> tuple[Protocol, bool] | None:
    """The service that a scheme names, or that is to be sent on the carrier that it names."""
    is_tls = False
    if scheme and scheme not in TRANSPORTS and not profile.named(scheme):
        carrier, is_tls = _named(scheme, (each.name for each in profile.services))
        scheme = carrier.name
    service = profile.service_for(scheme, _port_in(address), sends, registry.carriers())
    return None if service is None else (service, is_tls or service.needs_tls)


def _port_in(address: str) -> int | None:
    """The port of an address that may have a login and a path. A bad one is reported later."""
    with suppress(ValueError):
        if parts := _WEB_ADDRESS.fullmatch(address):
            return split_address(parts["address"])[1]
    return None


def _named(scheme: str, others: Iterable[str] = ()) -> tuple[Protocol, bool]:
    with suppress(UsageError):
        if scheme.endswith("s") and (plain := registry.find(scheme[:-1])).tls_port:
            return plain, True
    return registry.find(scheme, others), False


def _check_access(target: Target) -> None:
    access, needs_broker = target.access, target.protocol.needs_broker
    if access.broker is not None and not needs_broker:
        raise UsageError(f"--broker does not apply to {target.protocol.name}")
    if access.multicast != MulticastOptions() and not target.can_join:
        raise UsageError(f"--interface and --ttl are for an IPv4 group, which {target} is not")
    has_tls = target.is_tls or (needs_broker and target.broker.is_tls)
    if access.tls != TlsOptions() and not has_tls:
        raise UsageError(
            f"--ca-file, --insecure and --cert are for TLS, which {target.scheme}:// is not"
        )


def parse_address(option: str, text: str) -> tuple[str, int | None]:
    """The host, which may be empty, and the port in an option such as --bind."""
    try:
        return split_address(text)
    except ValueError as error:
        raise UsageError(
            f"bad {option} '{text}': {error}; write ADDR, ADDR:PORT or :PORT"
        ) from None


def parse_group(text: str | None, *protocols: Protocol) -> Endpoint | None:
    """The value of --group. With no port, it has that of the protocol's own group."""
    if text is None:
        return None
    for protocol in protocols:
        if (usual := protocol.discovery and protocol.discovery.group) is None:
            raise UsageError(f"--group does not apply to {protocol.name}, which uses no multicast")
    host, port = parse_address("--group", text)
    with suppress(ValueError):
        if usual and IPv4Address(host).is_multicast and port != 0:
            return Endpoint.of(host, port or usual.port)
    raise UsageError(f"bad --group '{text}': give an IPv4 multicast group, such as 239.192.0.5")


def split_address(text: str) -> tuple[str, int | None]:
    """`HOST`, `HOST:PORT`, `:PORT` or `[IPV6]:PORT`. Raises ValueError with the reason."""
    if text.count(":") > 1 and "[" not in text:
        text = f"[{text}]"
    match = _ADDRESS.fullmatch(text)
    if match is None:
        raise ValueError("that is not a host and a port")
    host, port = match["ipv6"] or match["host"], match["port"]
    # The resolver would read "9192" or "10.1" as an address.
    if match["ipv6"] or re.fullmatch(r"[\d.]+", host):
        try:
            host = str(ip_address(host))
        except ValueError:
            raise ValueError(f"'{host}' is not an IP address") from None
    if port is not None and not (re.fullmatch(r"[0-9]{1,5}", port) and int(port) <= 65535):
        raise ValueError(f"'{port}' is not a port from 1 to 65535")
    return host, None if port is None else int(port)
