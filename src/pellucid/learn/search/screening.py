"""Turning down the columns that show no sign of the target, so that they cannot drown the rest.

Such a column may still matter together with others, so a learner is free to turn it up again.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from pellucid.kernels.vector import from_tiles
from pellucid.learn.data import Data
from pellucid.learn.inputs import Inputs, plan_inputs
from pellucid.network.layers import Array

WIDE = 200  # inputs; about as many silent ones are kept at most
_BANDS = 4  # into which a quantity is cut, to serve as classes
_MOST_PAIRED = 500
_FALSE_DISCOVERIES = 0.1
_CELLS = 4_000_000  # in the sample
_SHARE = 0.04  # the silent inputs together start with this share of the others' variance


def screened_inputs(data: Data, n_knots: int, evenness: float, least: int = 8) -> Inputs:
    """Like `plan_inputs`, with lower curves on silent columns if there are `least` inputs."""
    inputs = plan_inputs(data, n_knots, evenness)
    if len(inputs) < least:
        return inputs
    sample = data.sample(min(5000, _CELLS // len(inputs)), np.random.default_rng(0))
    tests = [_chances(inputs, sample.values, classes) for classes in _classes(sample)]
    chances = len(tests) * np.min(tests, 0)
    order = np.argsort(chances, kind="stable")
    # Benjamini and Hochberg's procedure
    passed = chances[order] <= _FALSE_DISCOVERIES * np.linspace(0, 1, len(order) + 1)[1:]
    telling = np.flatnonzero(passed).max(initial=-1) + 1
    telling_columns = np.unique(inputs.source[order[:telling]])
    if len(order) > telling + WIDE:
        kept = np.unique(inputs.source[order[: telling + WIDE]])
        inputs = plan_inputs(replace(data, usable=tuple(kept.tolist())), n_knots, evenness)
    silent = ~np.isin(inputs.source, telling_columns)
    if silent.all() or not silent.any():
        return inputs
    # Noise gives a chance below 0.5 four times in ten. Any clear excess is of weak, real inputs.
    rest = chances[order[telling:]]
    real = (float(np.mean(rest < 0.5)) - 0.4 - 0.4 / len(rest) ** 0.5) / 0.6
    level = min(1.0, max(real, _SHARE * max(int(telling), 4) / int(silent.sum()))) ** 0.5
    return inputs.bent(inputs.rises * np.where(silent, level, 1.0)[inputs.owners])


def _classes(data: Data) -> list[Array]:
    if data.classifies:
        return [data.target]
    edges = np.quantile(data.target, np.arange(1, _BANDS) / _BANDS, axis=0)
    return list((np.sign(data.target[:, None] - edges) + 1).sum(1).astype(np.intp).T)


def _chances(inputs: Inputs, values: Array, classes: Array) -> Array:
    """Each input's chance, were it noise, of setting the classes as far apart as it does.

    Classes may differ in its mean, in its spread, or in its product with another input. A column's
    inputs share the first two tests, since each of many categories may show too little alone.
    """
    n, d = len(values), len(inputs)
    order = np.argsort(classes, kind="stable")
    x = from_tiles(inputs.positions(values, order), n)
    x = x - x.mean(0)
    spread = np.abs(x) - np.abs(x).mean(0)
    starts = np.unique(classes[order], return_index=True)[1]
    counts, freedom = np.diff(starts, append=n)[:, None], max(len(starts) - 1, 1)
    chances = []
    for moment in (x, spread):
        between = (np.add.reduceat(moment, starts) ** 2 / counts).sum(0)
        pooled = np.bincount(inputs.source, between / (moment.var(0) + 1e-6))
        chances.append(chdtrc(freedom * np.bincount(inputs.source), pooled)[inputs.source])
    if d <= _MOST_PAIRED:
        mean, squares = x.T @ x / n, x * x
        variance = squares.T @ squares / n - mean**2
        parts = np.split(x, starts[1:])
        between = sum(len(own) * (own.T @ own / len(own) - mean) ** 2 for own in parts)
        chances.append(d * chdtrc(freedom, (between / (variance.clip(0) + 1e-6)).max(0)))
    return np.asarray(len(chances) * np.min(chances, 0))
