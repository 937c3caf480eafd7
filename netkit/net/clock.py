"""The clock that stamps live packets."""

import time

EPOCH_OFFSET = time.time() - time.monotonic()


def clock() -> float:
    """Seconds since 1970, which never step."""
    return time.monotonic() + EPOCH_OFFSET
