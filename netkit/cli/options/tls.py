"""The options for reaching a web server."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from netkit.cli.options import FILE
from netkit.engine.target import Access


def tls(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass what they say as `access`."""

    @click.option(
        "--ca-file", metavar="FILE.pem", type=FILE, help="For TLS, trust only this issuer."
    )
    @click.option("--insecure", is_flag=True, help="For TLS, accept any certificate.")
    @wraps(function)
    def run(ca_file: str | None, insecure: bool, broker: str | None = None, **values: Any) -> None:
        function(access=Access(broker, ca_file, insecure), **values)

    return run


def tls_and_broker(function: Callable[..., None]) -> Callable[..., None]:
    help = "(beadgame) The MQTT broker.  [default: port 1883 of the same host]"
    return click.option("--broker", metavar="TARGET", help=help)(tls(function))
