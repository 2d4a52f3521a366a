"""Turning down the columns that show no sign of the class, so that they cannot drown the rest.

Such a column may still matter together with another, so a learner is free to turn it up again.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc

from pellucid.kernels.vector import from_tiles
from pellucid.learn.data import Data
from pellucid.learn.inputs import Inputs, plan_inputs
from pellucid.network.layers import Array

_LEAST_INPUTS = 8
_MOST_SILENT = 200  # silent inputs that are kept at all
_FALSE_DISCOVERIES = 0.15
_CELLS = 4_000_000  # in the sample
_SHARE = 0.04  # the silent inputs together start with this share of the others' variance


def screened_inputs(data: Data, n_knots: int, evenness: float) -> Inputs:
    """Like `plan_inputs`, with lower curves on silent columns."""
    inputs = plan_inputs(data, n_knots, evenness)
    if len(inputs) < _LEAST_INPUTS:
        return inputs
    sample = data.sample(min(5000, _CELLS // len(inputs)), np.random.default_rng(0))
    chances = _chances(inputs, sample)
    order = np.argsort(chances, kind="stable")
    # Benjamini and Hochberg's procedure
    passed = chances[order] <= _FALSE_DISCOVERIES * np.linspace(0, 1, len(order) + 1)[1:]
    telling = np.flatnonzero(passed).max(initial=-1) + 1
    heard = np.unique(inputs.source[order[:telling]])
    kept = np.unique(inputs.source[order[: telling + _MOST_SILENT]])
    if len(order) > telling + _MOST_SILENT:
        inputs = plan_inputs(replace(data, usable=tuple(kept.tolist())), n_knots, evenness)
    silent = ~np.isin(inputs.source, heard)
    if silent.all() or not silent.any():
        return inputs
    level = min(1.0, _SHARE * max(telling, 4) / silent.sum()) ** 0.5
    return inputs.bent(inputs.rises * np.where(silent, level, 1.0)[inputs.owners])


def _chances(inputs: Inputs, data: Data) -> Array:
    """For each input, the chance of noise setting the classes this far apart in mean or spread."""
    n = len(data)
    x = from_tiles(inputs.positions(data.values, np.arange(n)), n)
    x = x - x.mean(0)
    members = csr_array((np.ones(n, np.float32), (data.target, np.arange(n))))
    counts = members.sum(1)[:, None].clip(1)
    chances = []
    for moment in (x, np.abs(x) - np.abs(x).mean(0)):
        between = ((members @ moment) ** 2 / counts).sum(0)
        chances.append(chdtrc(max(len(counts) - 1, 1), between / (moment.var(0) + 1e-6)))
    return np.asarray(2 * np.minimum(*chances))
