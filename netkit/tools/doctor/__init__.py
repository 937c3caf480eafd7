"""`netkit doctor`: why machines do not see each other's games.

`machine` reads one machine's settings, and `probing` measures the network between two. The rest is
a pure function of those facts: `results` states them, `causes` explains them, and `fixes` knows
each system's commands.
"""

import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

from netkit.carriers.status import StatusProtocol
from netkit.engine.dispatch import choose
from netkit.engine.target import split_address
from netkit.errors import UsageError
from netkit.message import Endpoint
from netkit.net.addresses import resolve
from netkit.net.poller import Poller
from netkit.net.system.capturing import may_capture
from netkit.net.system.interfaces import lan_interfaces, usable_interfaces
from netkit.tools.doctor.causes import diagnose
from netkit.tools.doctor.causes.one_machine import check_machine
from netkit.tools.doctor.destinations import DELIVERIES, Delivery, Destinations
from netkit.tools.doctor.finding import Finding
from netkit.tools.doctor.machine import read_machine
from netkit.tools.doctor.measurements import DIRECTIONS, Direction, Measurements
from netkit.tools.doctor.probing.client import ProbeRound, Progress
from netkit.tools.doctor.probing.sockets import ProbeSockets
from netkit.tools.doctor.results import delivery_result

if TYPE_CHECKING:
    from netkit.profile import Profile

_ROUND_TIME = 7


def destinations_for(
    protocol_names: Sequence[str], profile: "Profile | None", port: int, *, between_machines: bool
) -> Destinations:
    """Return what to test for the games that are named, or else for all that have discovery."""
    chosen = choose(protocol_names, profile).protocols
    usual = [each for each in chosen if each.discovery and not isinstance(each, StatusProtocol)]
    on_lan = chosen if protocol_names or profile else usual
    for each in on_lan if between_machines else ():
        if each.transport == "tcp" and each.discovery is None:
            raise UsageError(
                f"between machines only UDP is tested; for {each.name}, use `netkit ping`"
            )
    return Destinations.of(on_lan, port)


def check_this_machine(destinations: Destinations, interface_names: Sequence[str]) -> list[Finding]:
    if interface_names:
        lan_interfaces(interface_names)  # refuses a name that is unknown or has no address
    machine = read_machine(destinations, usable_interfaces())
    return check_machine(machine, destinations, may_capture(), interface_names)


def check_peer(
    destinations: Destinations, host: str, duration: float, poller: Poller, progress: Progress
) -> Iterator[tuple[float, list[Finding]]]:
    """Yield each round's start time and findings, until `duration` or the listener ends."""
    with ProbeSockets(destinations, or_any_port=True) as sockets:
        start, history, elapsed = time.monotonic(), History(), 0.0
        while True:
            current = ProbeRound(sockets, host, poller, progress, is_first=not elapsed)
            if (measured := current.run()) is None:
                return
            yield elapsed, diagnose(history.add(measured, elapsed))
            report, elapsed = current.log.report, time.monotonic() - start
            if elapsed >= duration or (report and report.seconds_left < _ROUND_TIME):
                return
            sockets.refusals.clear()


def peer_address(text: str) -> str:
    """Resolve HOST, which may be a target pasted from `discover`."""
    advice = "give a name or an IPv4 address, as LAN games use"
    try:
        host, _ = split_address(text.strip().rpartition("://")[2].removesuffix("/"))
    except ValueError as error:
        raise UsageError(f"bad HOST '{text}': {error}; {advice}") from None
    if not host or ":" in host:
        raise UsageError(f"bad HOST '{text}': {advice}")
    address = resolve(host, socket.AF_INET)
    is_subnet = any(address in each.broadcast_addresses for each in usable_interfaces())
    if is_subnet or address == "0.0.0.0" or Endpoint.of(address, 0).is_group:
        raise UsageError(f"bad HOST '{text}': give the address that `doctor --listen` printed")
    return address


class History:
    """The earlier rounds of `--watch`, which show what worked at first and stopped later."""

    def __init__(self) -> None:
        self._first: Measurements | None = None
        self._has_worked: set[tuple[Delivery, Direction]] = set()
        self._outages: dict[tuple[Delivery, Direction], float] = {}

    def add(self, measured: Measurements, elapsed: float) -> Measurements:
        """Return the measurements, with the sizes and outages known from earlier rounds."""
        first = self._first = self._first or measured
        for key in product(DELIVERIES, DIRECTIONS):
            flows = measured.flows(*key)
            if delivery_result(measured, *key).verdict in ("pass", "warn"):
                self._has_worked.add(key)
            elif key in self._has_worked and (
                measured.there is None or any(map(measured.is_dead, flows))
            ):
                self._outages.setdefault(key, elapsed)
        return replace(
            measured,
            largest_whole=first.largest_whole,
            largest_in_fragments=first.largest_in_fragments,
            outages=dict(self._outages),
        )
