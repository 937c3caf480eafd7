"""The clock that stamps live packets.

Every duration in netkit is taken from `perf_counter`. On Windows before Python 3.13, `monotonic`,
`time` and asyncio's clock all step by 15.6 ms.
"""

import time

EPOCH_OFFSET = time.time() - time.perf_counter()  # noqa: TID251


def clock() -> float:
    """Seconds since 1970, which never step."""
    return time.perf_counter() + EPOCH_OFFSET
