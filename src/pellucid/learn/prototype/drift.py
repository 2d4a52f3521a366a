"""Rows as another stretch of a series, or another group, might have given them.

Within a class, a column's level may differ from one stretch to the next. A network that leans on
such a column validates well on neighbouring rows, and then fails on the next run. So it also trains
on copies of its rows, shifted as far as stretches differ, and comes to prefer the steady columns.
"""

from dataclasses import dataclass, replace

import numpy as np

from pellucid.kernels.moments import group_sums
from pellucid.learn.data import Data, Job
from pellucid.learn.prototype.tuning import TUNING
from pellucid.learn.search.series import is_series
from pellucid.network.graph import Network
from pellucid.network.layers import Array

_PAIRS = 500
_SLOW = 0.22  # a slow column moves this share as far to the next row as to any other
_STRETCHES = 5  # of each class
_LEAST_ROWS = 20  # in a stretch or a group, for its mean to count
_MOST_CELLS = 2**23  # in the copies
_TAIL = 0.01  # of a column's values, at each end, which may not move a mean
_SAMPLE = 2000  # rows that place the tails


@dataclass(frozen=True, eq=False)
class Drift:
    offsets: Array  # (stretches, columns): each one's means less its class's, class after class
    bounds: Array  # class c owns stretches bounds[c] to bounds[c + 1]

    def widened(self, data: Data, teacher: Network | None, rng: np.random.Generator) -> Data:
        """The rows and their shifted copies, but for any that the `teacher` puts in another class.

        Most copies shift all columns together, which keeps the ties between them.
        """
        counts, width = np.diff(self.bounds), data.values.shape[1]
        drifting = np.flatnonzero(counts[data.target] > 1)
        rows = rng.permutation(drifting)[: _MOST_CELLS // width]
        classes = data.target[rows]
        draws = rng.random((2, len(rows), width), np.float32)
        apart = int(TUNING.drift_apart * len(rows))
        draws[:, apart:] = draws[:, apart:, :1]
        picks = self.bounds[classes, None] + (draws * counts[classes, None]).astype(np.intp)
        start, end = self.offsets[picks, np.arange(width)]
        values = data.values[rows] + TUNING.drift_reach * (end - start)
        kept = teacher.winners(values) == classes if teacher else ...
        return replace(
            data,
            values=np.concatenate([data.values, values[kept]]),
            target=np.append(data.target, classes[kept]),
            weights=np.append(data.weights, TUNING.drift_weight * data.weights[rows[kept]]),
        )


def find_drift(data: Data, job: Job) -> Drift | None:
    """How the job's groups differ, or else the stretches of a series; None if they hardly do."""
    order = np.argsort(data.target.astype(np.int16), kind="stable")
    if job.splits and job.groups is not None:
        stretch, slow = job.groups[order], np.ones(len(data.columns), bool)
    else:
        names, slow = [column.name for column in data.columns], _slow_columns(data, order)
        if not (slow.any() and is_series(data.values, data.target, names)):
            return None
        stretch = _stretches(data, order)
    span, n_classes = stretch.max() + 1, data.head.width
    keys = data.target[order].astype(np.intp) * span + stretch
    keys, cell, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    kept = sizes >= _LEAST_ROWS
    owners = keys[kept] // span
    numbers = [j for j in data.usable if data.columns[j].kind == "number"]
    if not (len(owners) and numbers):
        return None
    values = _without_tails(data.values[order[:, None], numbers])
    means = _means(values, cell, len(keys))
    within = _means((values - means[cell]) ** 2, cell, len(keys))[kept]
    offsets = np.nan_to_num(means[kept] - _means(means[kept], owners, n_classes)[owners])
    between, within = (_means(x, owners, n_classes)[owners] for x in (offsets**2, within))
    shares = np.nan_to_num(between / (between + within + 1e-30)).mean(0)
    if not (shares[slow[numbers]] > TUNING.least_drift).any():
        return None
    whole = np.zeros((len(owners), len(data.columns)), np.float32)
    whole[:, numbers] = offsets
    return Drift(whole, np.searchsorted(owners, np.arange(n_classes + 1)))


def _stretches(data: Data, order: Array) -> Array:
    """The stretch of each row in `order`, which is by class."""
    sizes, classes = np.bincount(data.target), data.target[order]
    place = np.arange(len(data)) - (sizes.cumsum() - sizes)[classes]
    return np.asarray(place * (sizes // _LEAST_ROWS).clip(1, _STRETCHES)[classes] // sizes[classes])


def _slow_columns(data: Data, order: Array) -> Array:
    """Which columns differ far less from a row to the next of its class than to any of them."""
    rng, sizes = np.random.default_rng(0), np.bincount(data.target)
    rows = rng.integers(len(order), size=min(_PAIRS, len(order)))
    classes = data.target[order[rows]]
    ends = sizes.cumsum()[classes] - 1
    places = rows, np.minimum(rows + 1, ends), ends - rng.integers(sizes[classes])
    own, near, far = (data.values[order[x]].astype(float) for x in places)
    return np.asarray(np.nansum(abs(own - near), 0) < _SLOW * np.nansum(abs(own - far), 0))


def _without_tails(values: Array) -> Array:
    sample = np.sort(values[:: -(-len(values) // _SAMPLE)], axis=0)
    last = ((sample == sample).sum(0) - 1).clip(0)
    inset, columns = (_TAIL * last).astype(np.intp), np.arange(values.shape[1])
    return np.asarray(values.clip(sample[inset, columns], sample[last - inset, columns]))


def _means(values: Array, groups: Array, count: int) -> Array:
    """Each group's mean of the values that it has, or NaN."""
    sums = group_sums(np.nan_to_num(values), groups, count)
    with np.errstate(invalid="ignore"):
        return np.asarray(sums / group_sums(values == values, groups, count))
