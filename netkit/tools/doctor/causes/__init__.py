"""The likely causes of a fault, as a pure function of the measurements.

To add a cause, write a function in `settings` or `traffic`, and list it in `_CAUSES`.
"""

from collections import Counter
from collections.abc import Iterator

from netkit.tools.doctor.causes import settings, silence, traffic
from netkit.tools.doctor.causes.diagnosis import Diagnosis
from netkit.tools.doctor.finding import Finding, Fix, ranked
from netkit.tools.doctor.measurements import Measurements
from netkit.tools.doctor.results import results

# The strongest evidence first: what is read from settings, then what is inferred from traffic.
_CAUSES = (
    settings.container,
    settings.virtual_network,
    settings.subnets,
    settings.routes,
    settings.refusals,
    traffic.outages,
    traffic.inbound_blocked,
    traffic.ports_blocked,
    traffic.delivery_dropped,
    settings.held_ports,
    traffic.loss,
    traffic.small_mtu,
)


def diagnose(measured: Measurements) -> list[Finding]:
    """Return the results of the probes, then the likely causes."""
    if measured.there is None:
        return [*results(measured), *ranked(silence.no_answer(measured))]
    diagnosis = Diagnosis(measured, measured.there)
    causes = [cause for find in _CAUSES for cause in find(diagnosis)]
    return [*results(measured), *_untested(measured), *ranked(causes)]


def _untested(measured: Measurements) -> Iterator[Finding]:
    tested = Counter(flow.dst for flow in measured.counts)
    if missing := [group for group in measured.destinations.groups if tested[group] < 2]:
        detail = f"{', '.join(missing)} could not be tested both ways"
        fix = Fix("Free the port, and give both doctors the same --protocol or --profile.")
        yield Finding("coverage", "unknown", detail, fix)
