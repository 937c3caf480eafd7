"""From a target to the server it means, by listening only."""

import socket
from ipaddress import ip_address

from netkit.core.discovery import Game
from netkit.engine.discovery import Search
from netkit.engine.runner import Runner
from netkit.engine.target import Server, Target
from netkit.errors import CannotRunError, NegativeAnswerError, UsageError
from netkit.message import Endpoint
from netkit.net.system.interfaces import interfaces_toward


def locate(
    target: Target,
    *,
    listen: bool = False,
    family: int = socket.AF_UNSPEC,
    group: Endpoint | None = None,
) -> Server:
    """Listen for the server's announcement if the port is needed from it, or if asked to.

    `group` is where it may announce, besides its protocol's own.
    """
    host = target.address(family)
    if target.transport == "udp" and target.group is None and ip_address(host).is_multicast:
        raise UsageError(f"{target} is a group; write its address, {host}")
    if target.group is not None:
        return Server(target, target.group)
    discovery = target.protocol.discovery
    if target.port is not None:
        listens = listen and discovery and discovery.announces
        games = _overhear(target, host, group) if listens else []
        return Server(target, Endpoint.of(host, target.port), games)
    if discovery is None:
        raise UsageError(f"{target} needs a port: {target}:PORT")

    games = _overhear(target, host, group)
    # A server on this machine is heard once for each interface; its port tells it from others.
    by_port = {game.endpoint.port: game for game in games}
    if not by_port:
        failure = f"heard no announcement from {host}, so its port is unknown; write {target}:PORT"
        raise NegativeAnswerError(target.with_advice(failure))
    if len(by_port) > 1:
        choices = (f'{target.url(g.endpoint)} ("{g.name}")' for g in by_port.values())
        raise UsageError(f"{host} hosts several games; choose one: {', '.join(choices)}")
    endpoint = next((g.endpoint for g in games if g.endpoint.host == host), games[0].endpoint)
    return Server(target, endpoint, games)


def _overhear(target: Target, host: str, group: Endpoint | None) -> list[Game]:
    interfaces = interfaces_toward(host)
    if not interfaces:
        return []
    try:
        also = [group] if group else []
        search = Search([target.protocol], interfaces, host=host, port=target.port, also=also)
    except CannotRunError:
        if target.port is None:
            raise
        return []  # the announcement would only have been a help
    with search, Runner(signals=False) as runner:
        for changes in search.run(search.time_to_hear_all, runner):
            if changes and target.port is not None:
                break
        return [found.game for found in search.table.servers]
