"""The numbers that the protocol fixes."""

from netkit.message import Endpoint

GROUP = Endpoint("239.192.0.4:9192")
ALL_HOSTS_GROUP = Endpoint("224.0.0.1:9192")
"""A group that is not the protocol's, but that some programs announce to."""
V2_GROUP = Endpoint("239.192.0.4:9193")

ANNOUNCEMENT_PERIOD = 1.0

# As fractions of a tick.
RESEND_INTERVAL = 0.1
PEER_TIMEOUT = 0.8

SIDE_LIMITS = (10, 100)
FOOD_LIMITS = (0, 100)
TICK_LIMITS = (0.1, 3.0)

ACKNOWLEDGED_TYPES = frozenset({"ping", "steer", "state", "join", "error", "role_change"})


def tick_of(state_delay_ms: float) -> float:
    """An announced tick in seconds, brought within the limits."""
    return min(max(state_delay_ms / 1000, TICK_LIMITS[0]), TICK_LIMITS[1])
