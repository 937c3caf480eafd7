"""The usual figures for a series of times."""

import statistics
from collections.abc import Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple, Self


class Distribution(NamedTuple):
    min_ms: float | None = None
    median_ms: float | None = None
    mean_ms: float | None = None
    p95_ms: float | None = None
    max_ms: float | None = None
    jitter_ms: float | None = None
    """The mean difference between one and the next."""

    @classmethod
    def of(cls, times_ms: Sequence[float]) -> Self:
        if not times_ms:
            return cls()
        ranked = sorted(times_ms)
        p95 = ranked[ceil(0.95 * len(ranked)) - 1]
        figures = [ranked[0], statistics.median(ranked), statistics.fmean(ranked), p95, ranked[-1]]
        if len(ranked) > 1:
            figures.append(statistics.fmean(abs(b - a) for a, b in pairwise(times_ms)))
        return cls(*(round(figure, 4) for figure in figures))
