"""Telling when `time` has been taken for `elapsed`, or the reverse."""

from netkit.errors import UsageError

_EARLIEST_DATE, _LATEST_DATE = 10**8, 10**11
"""1973 and 5138. A clock that shows less was never set, and counts from its machine's start."""


def refuse_wrong_clock(name: str, seconds: float, origin: float) -> None:
    """Raise if that clock could never be near `seconds`, in traffic that began at `origin`."""
    if origin < _EARLIEST_DATE:
        return
    if name == "time" and seconds < _EARLIEST_DATE:
        raise UsageError(
            f"time counts from 1970, so it is never near {seconds};"
            " for the seconds that the table shows, use elapsed"
        )
    if name == "time" and seconds > _LATEST_DATE:
        raise UsageError("time counts seconds, so it is never so large")
    if name == "elapsed" and seconds >= _EARLIEST_DATE:
        raise UsageError("elapsed counts seconds from the first frame; for a date, use time")
