"""Turning down the columns that show no sign of the class, so that they cannot drown the rest.

Such a column may still matter together with others, so a learner is free to turn it up again.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from pellucid.kernels.vector import from_tiles
from pellucid.learn.data import Data
from pellucid.learn.inputs import Inputs, plan_inputs
from pellucid.network.layers import Array

_LEAST_INPUTS = 8
_MOST_SILENT = 200  # silent inputs that are kept at all
_MOST_PAIRED = 500
_FALSE_DISCOVERIES = 0.1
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
    # Noise gives a chance below 0.5 four times in ten. Any clear excess is of weak, real inputs.
    rest = chances[order[telling:]]
    real = (np.mean(rest < 0.5) - 0.4 - 0.4 / len(rest) ** 0.5) / 0.6
    level = min(1.0, max(real, _SHARE * max(telling, 4) / silent.sum())) ** 0.5
    return inputs.bent(inputs.rises * np.where(silent, level, 1.0)[inputs.owners])


def _chances(inputs: Inputs, data: Data) -> Array:
    """Each input's chance, were it noise, of setting the classes as far apart as it does.

    Classes may differ in its mean, in its spread, or in its product with another input.
    """
    n, d = len(data), len(inputs)
    order = np.argsort(data.target, kind="stable")
    x = from_tiles(inputs.positions(data.values, order), n)
    x = x - x.mean(0)
    spread = np.abs(x) - np.abs(x).mean(0)
    starts = np.unique(data.target[order], return_index=True)[1]
    counts, freedom = np.diff(starts, append=n)[:, None], max(len(starts) - 1, 1)
    chances = []
    for moment in (x, spread):
        between = (np.add.reduceat(moment, starts) ** 2 / counts).sum(0)
        chances.append(chdtrc(freedom, between / (moment.var(0) + 1e-6)))
    if d <= _MOST_PAIRED:
        mean, squares = x.T @ x / n, x * x
        variance = squares.T @ squares / n - mean**2
        parts = np.split(x, starts[1:])
        between = sum(len(own) * (own.T @ own / len(own) - mean) ** 2 for own in parts)
        chances.append(d * chdtrc(freedom, (between / (variance.clip(0) + 1e-6)).max(0)))
    return np.asarray(len(chances) * np.min(chances, 0))
