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
    order = np.argsort(data.target.astype(np.int16), kind="stable")
    classes, found = data.target[order], np.zeros(len(data.columns), np.float32)
    starts = np.flatnonzero(classes[1:] == classes[:-1])
    curves = inputs.counts > 0
    if not len(starts) or not curves.any():
        return found
    rng = np.random.default_rng(0)
    starts = rng.choice(starts, min(len(starts), _PAIRS), replace=False)
    rows = np.concatenate([order[starts], order[starts + 1], _mates(data, order[starts], rng)])
    own, near, far = np.split(from_tiles(inputs.positions(data.values, rows), len(rows)), 3)
    ratios = (((own - near) ** 2).sum(0) + 1e-6) / (((own - far) ** 2).sum(0) + 1e-6)
    correlations = (1 - ratios[curves]).clip(0)
    found[inputs.source[curves]] = correlations * (correlations.mean() > _SERIES)
    return found


def with_drifted(data: Data, persistences: Array, judge: Network, rng: np.random.Generator) -> Data:
    """Add rows moved along the slow columns, where the `judge` still gives them their class."""
    rows = rng.integers(len(data), size=min(len(data), _MOST_ROWS))
    start, end = (data.values[_mates(data, rows, rng)] for _ in range(2))
    values = data.values[rows] + np.nan_to_num(_REACH * persistences * (end - start))
    kept = judge.winners(values) == data.target[rows]
    return replace(
        data,
        values=np.concatenate([data.values, values[kept]]),
        target=np.append(data.target, data.target[rows[kept]]),
        weights=np.append(data.weights, _WEIGHT * data.weights[rows[kept]]),
    )


def _mates(data: Data, rows: Array, rng: np.random.Generator) -> Array:
    """For each of `rows`, a random row of its class."""
    order, sizes = np.argsort(data.target.astype(np.int16), kind="stable"), np.bincount(data.target)
    classes = data.target[rows]
    return np.asarray(order[sizes.cumsum()[classes] - 1 - rng.integers(sizes[classes])])
