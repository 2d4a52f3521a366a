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


def teachers_of(fit: Fit, data: Data) -> list[Teacher]:
    """One for each validation split, which never saw that split's held rows, and one for all."""
    sharpness = best_sharpness(fit.scores, data.take(fit.rows)) if data.classifies else 1.0

    def teacher(outputs: Teacher) -> Teacher:
        return (lambda values: softmax(sharpness * outputs(values))) if data.classifies else outputs

    return [teacher(network.outputs) for network in (*fit.fold_networks, fit.network)]


def lesson_from(
    data: Data, teacher: Teacher | None, share: float, least_rows: int, rng: np.random.Generator
) -> Lesson:
    """The rows with `share` of each target from the teacher, padded to `least_rows`."""
    targets = np.eye(data.head.width)[data.target] if data.classifies else data.target
    if teacher is None:
        return Lesson(data.values, targets, data.weights, data.classifies)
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
    return parents, np.where(swapped, data.values[mates], data.values[parents])


SWAP = 0.3
