"""The options for reaching a server over TLS, through a broker, or in a multicast group."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any

from netkit.cli.options import FILE, BoundedInt, F
from netkit.cli.options.headings import CONNECTION, only_for, option

if TYPE_CHECKING:
    from netkit.engine.target import Access


NAMES = ("broker", "ca_file", "insecure", "cert", "key")

broker_option = option(
    only_for("beadgame"),
    "--broker",
    metavar="TARGET",
    help="The MQTT broker.  [default: port 1883 of the same host]",
)


def tls_options(function: F) -> F:
    for add in (
        _file("--key", "Its key, if not in the same file."),
        _file("--cert", "For TLS, show this client certificate."),
        option(CONNECTION, "--insecure", is_flag=True, help="For TLS, accept any certificate."),
        _file("--ca-file", "For TLS, trust only this issuer."),
    ):
        add(function)
    return function


def access_of(values: Mapping[str, Any]) -> "Access":
    """What the options in NAMES say. Its imports are slow, and reading a file needs none."""
    from netkit.engine.target import Access
    from netkit.net.transports import TlsOptions

    broker, *for_tls = (values[name] for name in NAMES)
    return Access(broker, TlsOptions(*for_tls))


def tls(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass what they say as `access`."""

    @tls_options
    @wraps(function)
    def run(**values: Any) -> None:
        given = {name: values.pop(name, None) for name in NAMES}
        function(access=access_of(given), **values)

    return run


def tls_and_broker(function: Callable[..., None]) -> Callable[..., None]:
    return broker_option(tls(function))


def with_multicast(function: Callable[..., None]) -> Callable[..., None]:
    """As `tls_and_broker`, for a command whose target may be a multicast group."""

    @tls_and_broker
    @option(
        CONNECTION,
        "--interface",
        metavar="NAME",
        help="For a multicast group, use this interface.  [default: as routed]",
    )
    @option(
        CONNECTION,
        "--ttl",
        type=BoundedInt(0, 255),
        help="For a multicast group; 0 stays on this machine.  [default: 1, the local network]",
    )
    @wraps(function)
    def run(access: "Access", interface: str | None, ttl: int | None, **values: Any) -> None:
        from netkit.net.transports import MulticastOptions

        function(access=replace(access, multicast=MulticastOptions(interface, ttl)), **values)

    return run


def _file(flag: str, help: str) -> Callable[[F], F]:
    return option(CONNECTION, flag, metavar="FILE.pem", type=FILE, help=help)
