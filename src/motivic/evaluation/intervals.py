"""How far a mean could move on another sample of songs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES, BATCH = 2000, 100


def bootstrap_interval(
    values: ArrayLike, groups: ArrayLike | None = None, weights: ArrayLike = 1
) -> tuple[float, float, float]:
    """The mean of `values` by their `weights`, and the ends of its 95% percentile bootstrap interval.

    Values that share a group (a song, a tune family) are resampled together. NaN marks a value to skip.
    The resampling is seeded, so the same values always give the same interval.
    """
    values = np.asarray(values, dtype=np.float64)
    kept = ~np.isnan(values)
    if not kept.any():
        return np.nan, np.nan, np.nan
    groups = np.arange(len(values)) if groups is None else np.asarray(groups)
    group = np.unique(groups[kept], return_inverse=True)[1]
    weights = np.broadcast_to(weights, values.shape)[kept]
    sums, sizes = np.bincount(group, weights * values[kept]), np.bincount(group, weights)
    random = np.random.default_rng(0)
    draws = (random.integers(len(sums), size=(BATCH, len(sums))) for _ in range(RESAMPLES // BATCH))
    low, high = np.percentile([sums[draw].sum(1) / sizes[draw].sum(1) for draw in draws], [2.5, 97.5])
    return float(np.average(values[kept], weights=weights)), float(low), float(high)


def share_interval(flags: Sequence[bool]) -> tuple[float, float, float]:
    """The share of `flags` that are true, and Wilson's 95% interval. A bootstrap has no width at 0 or 1."""
    share, spread = sum(flags) / len(flags), 1.96**2 / len(flags)
    middle, reach = share + spread / 2, (spread * (share * (1 - share) + spread / 4)) ** 0.5
    return share, max((middle - reach) / (1 + spread), 0), min((middle + reach) / (1 + spread), 1)
