"""Teaching: a small model learns more from a good model's answers than from the labels alone.

A teacher's probabilities say how near each row is to the other classes. It can also answer rows
that were made up, so a small table is padded with mixtures of its own rows.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pellucid.learn.data import Data
from pellucid.learn.engine.losses import best_sharpness, softmax
from pellucid.learn.search.sizing import Fit
from pellucid.network.layers import Array

_TEACHER_SHARE = 0.5  # of a real row's target; the rest is its label
_PADDED_ROWS = 2000
_PADDING_WEIGHT = 2.0  # the made-up rows together weigh at most this many times the real ones
_SWAPPED = 0.3  # the share of a made-up row's cells that come from a second row

Teacher = Callable[[Array], Array]  # from rows of `Data.values` to probabilities or quantities


class Lesson(NamedTuple):
    values: Array
    targets: Array  # (n, outputs): probabilities, or standardised quantities
    weights: Array
    classifies: bool
    taught: bool


def teachers_of(fit: Fit, data: Data) -> list[Teacher]:
    """One for each validation split, which never saw that split's held rows, and one for all."""
    sharpness = best_sharpness(fit.scores, data.take(fit.rows)) if data.classifies else 1.0

    def teacher(outputs: Teacher) -> Teacher:
        return (lambda values: softmax(sharpness * outputs(values))) if data.classifies else outputs

    return [teacher(network.outputs) for network in (*fit.fold_networks, fit.network)]


def committees(teachers: Sequence[Sequence[Teacher]]) -> list[Teacher]:
    """From several fits' `teachers_of`, a list of the same kind that gives their mean answers."""

    def mean(members: Sequence[Teacher], values: Array) -> Array:
        return np.asarray(np.mean([member(values) for member in members], 0))

    return [partial(mean, members) for members in zip(*teachers, strict=True)]


def lesson_from(data: Data, teacher: Teacher | None, rng: np.random.Generator) -> Lesson:
    """The rows with their labels alone, or with the teacher's answers and any padding."""
    values, weights = data.values, data.weights
    targets = np.eye(data.head.width)[data.target] if data.classifies else data.target
    if teacher:
        targets = targets + _TEACHER_SHARE * (teacher(values) - targets)
    if teacher and (count := _PADDED_ROWS - len(data)) > 0:
        parents, made_up = _mixtures(data, count, rng)
        share = min(1, _PADDING_WEIGHT * len(data) / count)
        values, targets = np.vstack([values, made_up]), np.vstack([targets, teacher(made_up)])
        weights = np.append(weights, share * weights[parents])
    return Lesson(values, targets, weights, data.classifies, taught=teacher is not None)


def _mixtures(data: Data, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The rows that made-up rows began as, and those. Some cells come from a row of their class."""
    classes = data.target if data.classifies else np.zeros(len(data), np.intp)
    parents = rng.integers(len(data), size=count)
    order, sizes, own = np.argsort(classes, kind="stable"), np.bincount(classes), classes[parents]
    mates = order[sizes.cumsum()[own] - 1 - rng.integers(sizes[own])]
    swapped = rng.random((count, data.values.shape[1])) < _SWAPPED
    return parents, np.where(swapped, data.values[mates], data.values[parents])
