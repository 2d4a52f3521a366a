"""Rows for a time series that may drift, so that a large network does not just learn its path.

Neighbouring rows of a series are alike, so tight clusters along it validate well and then fail on
the next run. Drifted rows lie off that path, and teach what a small network would answer there.
"""

from dataclasses import replace

import numpy as np

from pellucid.kernels.vector import from_tiles
from pellucid.learn.data import Data
from pellucid.learn.inputs import Inputs
from pellucid.network.graph import Network
from pellucid.network.layers import Array

_SERIES = 0.5  # the columns' mean correlation from row to row that marks a series
_PAIRS = 1000
_REACH = 0.7  # times the difference between two rows of the class
_MOST_ROWS = 100_000
_WEIGHT = 0.35


def persistence(data: Data, inputs: Inputs) -> Array:
    """Each column's correlation between a row and the next of its class; zeros unless a series."""
    order = _by_class(data)
    classes, found = data.target[order], np.zeros(len(data.columns), np.float32)
    starts = np.flatnonzero(classes[1:] == classes[:-1])
    curves = inputs.counts > 0
    if not len(starts) or not curves.any():
        return found
    rng = np.random.default_rng(0)
    starts = rng.choice(starts, min(len(starts), _PAIRS), replace=False)
    rows = order[np.concatenate([starts, starts + 1, _mates(data, classes[starts], rng)])]
    own, near, far = np.split(from_tiles(inputs.positions(data.values, rows), len(rows)), 3)
    ratios = (((own - near) ** 2).sum(0) + 1e-6) / (((own - far) ** 2).sum(0) + 1e-6)
    correlations = (1 - ratios[curves]).clip(0)
    found[inputs.source[curves]] = correlations * (correlations.mean() > _SERIES)
    return found


def with_drifted(
    data: Data, persistences: Array, teacher: Network, rng: np.random.Generator
) -> Data:
    """Add rows moved along the slow columns, where the `teacher` still gives them their class."""
    rows = rng.integers(len(data), size=min(len(data), _MOST_ROWS))
    mates = _by_class(data)[_mates(data, np.tile(data.target[rows], 2), rng)]
    start, end = np.split(data.values[mates], 2)
    values = data.values[rows] + np.nan_to_num(_REACH * persistences * (end - start))
    kept = teacher.winners(values) == data.target[rows]
    return replace(
        data,
        values=np.concatenate([data.values, values[kept]]),
        target=np.append(data.target, data.target[rows[kept]]),
        weights=np.append(data.weights, _WEIGHT * data.weights[rows[kept]]),
    )


def _by_class(data: Data) -> Array:
    return np.argsort(data.target.astype(np.int16), kind="stable")


def _mates(data: Data, classes: Array, rng: np.random.Generator) -> Array:
    """A random row of each of `classes`, as its place in `_by_class`."""
    sizes = np.bincount(data.target)
    return np.asarray(sizes.cumsum()[classes] - 1 - rng.integers(sizes[classes]))
