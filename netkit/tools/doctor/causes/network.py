"""Causes that the probes between two doctors show, for the traffic that a game needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from netkit.message import Endpoint
from netkit.tools.doctor.causes import settings, traffic
from netkit.tools.doctor.causes.diagnosis import Diagnosis
from netkit.tools.doctor.finding import Finding
from netkit.tools.doctor.measurements import Direction, Measurements, ProbeFlow

_Cause = Callable[[Diagnosis], Iterator[Finding]]

# The strongest evidence first: what is read from settings, then what is inferred from traffic.
_SETTINGS = (
    settings.container,
    settings.virtual_network,
    settings.subnets,
    settings.routes,
    settings.refusals,
)
_TRAFFIC = (traffic.inbound_blocked, traffic.ports_blocked, traffic.delivery_dropped)
_QUALITY = (traffic.loss, traffic.small_mtu)


def against_any_game(measured: Measurements) -> list[Finding]:
    causes = (*_SETTINGS, traffic.outages, *_TRAFFIC, settings.held_ports, *_QUALITY)
    return _find(measured, measured.counts, causes)


def settings_against_unicast(measured: Measurements) -> list[Finding]:
    return _find(measured, _own_unicasts(measured), _SETTINGS)


def traffic_against_unicast(measured: Measurements) -> list[Finding]:
    return _find(measured, _own_unicasts(measured), _TRAFFIC)


def against_announcement(measured: Measurements, group: Endpoint, is_asked: bool) -> list[Finding]:
    """Why an announcement does not come in, or a query to a game that `is_asked` go out."""
    way: Direction = "out" if is_asked else "in"
    needed = [flow for flow in measured.flows(None, way) if flow.dst.host == group.host]
    if not any(map(measured.works, measured.flows(None, way))):
        needed = measured.flows(None, way)
    return _find(measured, needed, (*_SETTINGS, traffic.outages, *_TRAFFIC))


def against_play(measured: Measurements) -> list[Finding]:
    return _find(measured, (), (traffic.outages, *_QUALITY))


def _own_unicasts(measured: Measurements) -> list[ProbeFlow]:
    return list(filter(measured.is_own, measured.flows("unicast")))


def _find(
    measured: Measurements, needed: Iterable[ProbeFlow], causes: Sequence[_Cause]
) -> list[Finding]:
    diagnosis = Diagnosis(measured, needed)
    return [finding for cause in causes for finding in cause(diagnosis)]
