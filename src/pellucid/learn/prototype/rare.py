"""Rare classes: more weight, more copies, and copies that vary where the class does not matter."""

import numpy as np

from pellucid.learn.data import Data
from pellucid.learn.prototype.tuning import TUNING
from pellucid.network.layers import Array

_FEW_ROWS = 50  # of a class, which a cluster could learn by heart
_LEAST_COPIES = 4
_VARIED = 0.8  # of its copies
_REFERENCE_ROWS = 1000
_TELLING, _IDLE = 4.0, 2.5  # standard errors by which a class's ranks differ in a column


def rare_boosts(data: Data) -> Array:
    """Weights that lift rare classes, so that training attends to them."""
    return lifts(np.bincount(data.target, data.weights, data.head.width))


def lifts(masses: Array) -> Array:
    """The factors that take each class to `rare_share`."""
    wanted = TUNING.rare_share * masses.mean()
    return np.asarray(np.clip(wanted / masses.clip(1e-30), 1, TUNING.most_boost))


def varied(
    data: Data, order: Array, copies: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The values, and the rows of them to train on in place of `order`, which repeats rare rows.

    Where some columns clearly mark a class of a few rows, most copies take the other columns from
    random rows. Its clusters then learn the mark, and not where those rows happen to lie.
    """
    counts = np.bincount(data.target, minlength=len(copies))
    few = np.flatnonzero((copies >= _LEAST_COPIES) & (counts > 1) & (counts <= _FEW_ROWS))
    if not len(few):
        return data.values, order
    parts, order, classes = [data.values], order.copy(), data.target[order]
    reference = np.nan_to_num(data.values[rng.integers(len(data), size=_REFERENCE_ROWS)], nan=-3e38)
    for c in few:
        errors = _standard_errors(
            np.nan_to_num(data.values[data.target == c], nan=-3e38), reference
        )
        if errors.max() > _TELLING:
            places = np.flatnonzero(classes == c)
            places = places[: int(_VARIED * len(places))]
            others = data.values[rng.integers(len(data), size=len(places))]
            mixed = np.where(errors < _IDLE, others, data.values[order[places]])
            order[places] = sum(map(len, parts)) + np.arange(len(places))
            parts.append(mixed)
    return np.concatenate(parts), order


def _standard_errors(own: Array, reference: Array) -> Array:
    """How far the rows' ranks in each column are from the reference's, in their mean or spread."""
    found = []
    for values, others in zip(own.T, np.sort(reference.T), strict=True):
        ranks = [
            (others.searchsorted(x, "left") + others.searchsorted(x, "right")) / len(others) - 1
            for x in (values, others)
        ]
        moments = (ranks, [abs(x) for x in ranks])
        found.append(max(abs(a.mean() - b.mean()) / (b.std() + 0.01) for a, b in moments))
    return np.asarray(np.array(found) * len(own) ** 0.5)
