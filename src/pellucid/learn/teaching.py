"""Teaching: a small model learns more from a good model's answers than from the labels alone.

A teacher's probabilities say how near each row is to the other classes. It can also answer rows
that were made up, so a small table is padded with mixtures of its own rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pellucid.learn.data import Data
from pellucid.learn.engine.losses import best_sharpness, softmax
from pellucid.learn.search.sizing import Fit
from pellucid.network.layers import Array

Teacher = Callable[[Array], Array]  # from rows of `Data.values` to probabilities or quantities


class Lesson(NamedTuple):
    values: Array
    targets: Array  # (n, outputs): probabilities, or standardised quantities
    weights: Array
    classifies: bool
    taught: bool = True


def teachers_of(fit: Fit, data: Data) -> list[Teacher]:
    """One for each validation split, which never saw that split's held rows, and one for all."""
    sharpness = best_sharpness(fit.scores, data.take(fit.rows)) if data.classifies else 1.0

    def teacher(outputs: Teacher) -> Teacher:
        return (lambda values: softmax(sharpness * outputs(values))) if data.classifies else outputs

    each = [teacher(network.outputs) for network in (*fit.fold_networks, fit.network)]
    return [*each[:-1], lambda values: np.mean([one(values) for one in each], 0)] if ENS else each


def lesson_from(
    data: Data, teacher: Teacher | None, share: float, least_rows: int, rng: np.random.Generator
) -> Lesson:
    """The rows with `share` of each target from the teacher, padded to `least_rows`."""
    targets = np.eye(data.head.width)[data.target] if data.classifies else data.target
    if teacher is None:
        return Lesson(data.values, targets, data.weights, data.classifies, taught=False)
    targets = (1 - share) * targets + share * teacher(data.values)
    if len(data) >= least_rows:
        return Lesson(data.values, targets, data.weights, data.classifies)
    parents, made_up = _mixtures(data, least_rows - len(data), rng)
    return Lesson(
        np.vstack([data.values, made_up]),
        np.vstack([targets, teacher(made_up)]),
        np.append(data.weights, data.weights[parents] * min(1, PAD * len(data) / len(parents))),
        data.classifies,
    )


PAD = 2.0


def _mixtures(data: Data, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Made-up rows, each with the row that it began as. Some cells come from a row of its class."""
    parents = rng.integers(len(data), size=count)
    order = np.argsort(data.target, kind="stable")
    sizes = np.bincount(data.target, minlength=data.head.width)
    own = data.target[parents]
    mates = order[sizes.cumsum()[own] - 1 - rng.integers(sizes[own])]
    swapped = rng.random((count, data.values.shape[1])) < SWAP
    own, other = data.values[parents], data.values[mates]
    mixed = np.where(swapped, other, own)
    if MODE:
        numeric = np.array([c.kind == "number" for c in data.columns])
        if MODE == 2:  # a rival
            far = rng.random(count) < 0.5
            other[far] = data.values[rng.integers(len(data), size=far.sum())]
        reach = rng.uniform(-0.2, 0.5, (count, 1)).astype(np.float32)
        blend = np.where(numeric & ~np.isnan(other), own + reach * (other - own), mixed)
        mixed = np.where(rng.random((count, 1)) < BLEND, blend, mixed)
    return parents, mixed


SWAP = 0.3
MODE = 0
BLEND = 1.0
ENS = 0
