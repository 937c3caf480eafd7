"""`netkit doctor`: why a player cannot see, join or enjoy a game.

`machine` and `hosting` read one machine's settings and games, and `probing` follows the way to
another. The rest is a pure function of those facts: `checklist` and `results` state them, `causes`
explains them, and `fixes` knows each system's commands.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from netkit.net.poller import Poller
from netkit.net.system.capturing import may_capture
from netkit.net.system.firewall import Rules
from netkit.net.system.interfaces import lan_interfaces, usable_interfaces
from netkit.tools.doctor.causes import diagnose
from netkit.tools.doctor.causes.one_machine import check_machine, players_links
from netkit.tools.doctor.destinations import DELIVERIES, Delivery, Destinations
from netkit.tools.doctor.finding import Finding
from netkit.tools.doctor.hosting import LocalGames
from netkit.tools.doctor.machine import read_machine
from netkit.tools.doctor.measurements import DIRECTIONS, Direction, Measurements
from netkit.tools.doctor.probing.sockets import ProbeSockets
from netkit.tools.doctor.probing.survey import PathSurvey
from netkit.tools.doctor.results import delivery_result
from netkit.tools.doctor.wanted import Wanted

_ROUND_TIME = 7
_PAUSE = 1.0  # a host rations its ICMP errors to one a second


def check_this_machine(destinations: Destinations, interface_names: Sequence[str]) -> list[Finding]:
    if interface_names:
        lan_interfaces(interface_names)  # refuses a name that is unknown or has no address
    interfaces, rules = usable_interfaces(), Rules()
    machine = read_machine(destinations, interfaces, rules.firewall)
    with LocalGames(destinations) as games:
        games.refresh(machine, interfaces, rules)
        if games.has_programs:
            games.listen(games.seconds_to_hear_all)
        hosting = games.read(next(iter(players_links(machine, interface_names)), None))
    return check_machine(machine, hosting, destinations, may_capture(), interface_names)


def check_path(
    wanted: Wanted, duration: float, poller: Poller
) -> Iterator[tuple[float, list[Finding]]]:
    """Yield each round's start time and findings, until `duration` or a listener ends."""
    # Joining a group is announced to the LAN, and only probes from another machine need it.
    is_remote = not wanted.is_own
    with ProbeSockets(wanted.destinations, or_any_port=True, joins_groups=is_remote) as sockets:
        start, history, elapsed = time.perf_counter(), History(), 0.0
        while True:
            survey = PathSurvey(wanted, sockets, poller, is_first=not elapsed)
            path = survey.run()
            if poller.stop_requested:
                return
            yield (
                elapsed,
                diagnose(
                    replace(path, measured=path.measured and history.add(path.measured, elapsed))
                ),
            )
            left = survey.seconds_of_listener
            if time.perf_counter() - start >= duration or (left is not None and left < _ROUND_TIME):
                return
            poller.wait((), time.perf_counter() + _PAUSE)
            sockets.refresh()
            elapsed = time.perf_counter() - start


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
            elif key in self._has_worked and any(map(measured.is_dead, flows)):
                self._outages.setdefault(key, elapsed)
        return replace(
            measured,
            largest_whole=first.largest_whole,
            largest_in_fragments=first.largest_in_fragments,
            outages=dict(self._outages),
        )
