"""The options for reaching a server over TLS, or through a broker."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from netkit.cli.options import FILE
from netkit.engine.target import Access
from netkit.net.transports import TlsOptions


def tls(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass what they say as `access`."""

    @click.option(
        "--ca-file", metavar="FILE.pem", type=FILE, help="For TLS, trust only this issuer."
    )
    @click.option("--insecure", is_flag=True, help="For TLS, accept any certificate.")
    @click.option(
        "--cert", metavar="FILE.pem", type=FILE, help="For TLS, show this client certificate."
    )
    @click.option("--key", metavar="FILE.pem", type=FILE, help="Its key, if not in the same file.")
    @wraps(function)
    def run(broker: str | None = None, **values: Any) -> None:
        options = TlsOptions(*map(values.pop, ("ca_file", "insecure", "cert", "key")))
        function(access=Access(broker, options), **values)

    return run


def tls_and_broker(function: Callable[..., None]) -> Callable[..., None]:
    help = "(beadgame) The MQTT broker.  [default: port 1883 of the same host]"
    return click.option("--broker", metavar="TARGET", help=help)(tls(function))
