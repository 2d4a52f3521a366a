"""95% intervals for scores. Rows of one group or stretch err together, and count as one unit."""

import math
from typing import NamedTuple

import numpy as np

from pellucid.network.layers import Array

Interval = tuple[float, float]
_Z = 1.96
# Networks that stand in for the saved one differ from it, and their folds overlap. In simulation,
# that about doubles the variance of their score as an estimate of its own.
STAND_IN_INFLATION = 2.0
MORE_ROWS_GAIN = 0.05  # the share of their error that the saved one sheds, for its extra rows
_EXTREMES, _BEYOND = 5, 8.0  # rows that show a target's tail, and the weight of what lies past them


class Spread(NamedTuple):
    """The sampling variance of a score, and the degrees of freedom with which that is known."""

    variance: float
    freedom: float = math.inf


def spread_of(
    influence: Array, units: Array | None = None, inflation: float = 1.0, pure: bool = False
) -> Spread:
    """The spread of a mean to which each row adds its centred `influence` (the delta method).

    The variance is at least `inflation` times that of independent rows. `pure` units are each of
    one class, and so are examples in themselves: their own variance is inflated too.
    """
    alone = inflation * float(influence @ influence) / len(influence) ** 2
    sums = influence
    if units is not None:
        sums = np.bincount(np.unique(units, return_inverse=True)[1], influence)
    if len(sums) < 2:
        return Spread(alone)
    together = float(sums @ sums) * len(sums) / (len(sums) - 1) / len(influence) ** 2
    return Spread(max(alone, inflation * together if pure else together), len(sums) - 1)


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


def heavy_tailed(spread: Spread, influence: Array) -> Spread:
    """A variance that rests on a few large errors has few degrees of freedom (Satterthwaite)."""
    squares = (influence / (np.abs(influence).max() or 1)) ** 2
    freedom = 2 * squares.sum() ** 2 / (squares @ squares) if squares.any() else math.inf
    return Spread(spread.variance, min(spread.freedom, float(freedom)))


def unseen_tail(deviations: Array) -> float:
    """The R² that rows more extreme than any of these (n, targets) could cost, if missed."""
    top = np.sort(np.abs(deviations), axis=0)[-1 - _EXTREMES :]
    excess = (top - top[0]).sum(0) / max(1, len(top) - 1)
    return _BEYOND * float(np.mean(excess**2 / (deviations**2).sum(0).clip(1e-300)))


def r2_interval(r2: float, spread: Spread, tail: float) -> Interval:
    """The unexplained share is a ratio, so its interval is even on a logarithmic scale."""
    missed = max(1 - r2, 1e-300)
    reach = math.exp(min(student(spread.freedom) * math.sqrt(spread.variance) / missed, 20))
    return 1 - missed * reach - tail, 1 - missed / reach
