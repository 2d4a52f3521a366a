"""95% intervals for scores. Rows of one group or stretch err together, and count as one unit."""

import math
from typing import NamedTuple

import numpy as np

from pellucid.network.layers import Array

Interval = tuple[float, float]
_Z = 1.96


class Spread(NamedTuple):
    """The sampling variance of a score, and the degrees of freedom with which that is known."""

    variance: float
    freedom: float = math.inf


def spread_of(influence: Array, units: Array | None = None) -> Spread:
    """The spread of a mean to which each row adds its centred `influence` (the delta method)."""
    alone = float(influence @ influence) / len(influence) ** 2
    sums = influence if units is None else unit_sums(units, influence)
    if len(sums) < 2:
        return Spread(alone)
    together = float(sums @ sums) * len(sums) / (len(sums) - 1) / len(influence) ** 2
    return Spread(max(alone, together), len(sums) - 1)


def unit_sums(units: Array, values: Array | None = None) -> Array:
    return np.bincount(np.unique(units, return_inverse=True)[1], values)


def student(freedom: float) -> float:
    """The 97.5% point of Student's t, by its Cornish-Fisher expansion: within 1% from 2 on."""
    return _Z + sum(c / freedom**k for k, c in enumerate((2.3723, 2.8225, 2.5558, 1.5895), 1))


def wilson(share: float, n_rows: float, z: float = _Z) -> Interval:
    """Wilson's interval for a share of independent rows. That of 100% reaches 100%."""
    middle = share + z**2 / (2 * n_rows)
    half = z * (share * (1 - share) / n_rows + z**2 / (4 * n_rows**2)) ** 0.5
    scale = 1 + z**2 / n_rows
    low, high = (middle - half) / scale, (middle + half) / scale
    return (0.0 if share == 0 else low), (1.0 if share == 1 else high)


def effective_rows(share: float, spread: Spread, otherwise: float) -> float:
    """How many independent rows would give a share this variance (Korn and Graubard, 1998)."""
    return share * (1 - share) / spread.variance if spread.variance > 1e-18 else otherwise


def r2_interval(r2: float, spread: Spread) -> Interval:
    """The unexplained share is a ratio, so its interval is even on a logarithmic scale."""
    missed = 1 - r2
    if missed <= 0:
        return r2, r2
    reach = math.exp(min(student(spread.freedom) * math.sqrt(spread.variance) / missed, 20))
    return 1 - missed * reach, 1 - missed / reach
