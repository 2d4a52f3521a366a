"""Teaching: a small model learns more from a good model's answers than from the labels alone.

A teacher's probabilities say how near each row is to the other classes. It can also answer rows
that were made up, so a small table is padded with mixtures of its own rows.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from pellucid.learn.data import Data, targets_of
from pellucid.learn.engine.losses import best_sharpness, softmax
from pellucid.learn.search.sizing import Fit
from pellucid.network.graph import Network
from pellucid.network.layers import Array

_SWAPPED = 0.3  # the share of a made-up row's cells that come from a second row
_EVEN_ROWS = 20  # the rows' worth of the belief that a committee's members are equally good

Teacher = Callable[[Array], Array]  # from rows of `Data.values` to probabilities or quantities


class Distillation(NamedTuple):
    """How far a student follows its teacher."""

    teacher_share: float  # of a real row's target; the rest is its label
    padded_rows: int  # a shorter table is padded to this many
    padding_weight: float  # the made-up rows together weigh at most this many times the real ones


class Lesson(NamedTuple):
    values: Array
    targets: Array  # (n, outputs): probabilities, or standardised quantities
    weights: Array
    classifies: bool
    taught: bool


def teachers_of(fits: Sequence[Fit], data: Data, bagged: bool = False) -> list[Teacher]:
    """One for each validation split, which never saw that split's held rows, and one for all.

    Each is a committee of the fits, weighted by stacking. If `bagged`, the last takes half of its
    answer from the others.
    """
    validation = data.take(fits[0].rows)
    factors = [best_sharpness(fit.scores, validation) if data.classifies else 1.0 for fit in fits]
    said = [_answers(fit.scores, f, data) for fit, f in zip(fits, factors, strict=True)]
    weights = _stacked(said, validation)

    def committee(networks: Sequence[Network], values: Array) -> Array:
        members = zip(networks, factors, weights, strict=True)
        return np.asarray(sum(w * _answers(x.outputs(values), f, data) for x, f, w in members if w))

    by_split = zip(*(fit.fold_networks for fit in fits), strict=True)
    teachers: list[Teacher] = [partial(committee, networks) for networks in by_split]
    for_all = partial(committee, [fit.network for fit in fits])

    def with_the_others(values: Array) -> Array:
        others = sum(teacher(values) for teacher in teachers) / len(teachers)
        return np.asarray((for_all(values) + others) / 2)

    return [*teachers, with_the_others if bagged else for_all]


def _answers(scores: Array, sharpness: float, data: Data) -> Array:
    return softmax(sharpness * scores) if data.classifies else scores


def _stacked(answers: list[Array], validation: Data) -> Array:
    """The weights, which sum to 1, of the mean of these answers that has least squared error."""
    truth, roots = targets_of(validation), np.sqrt(validation.weights)[:, None]
    errors = np.column_stack([(roots * (own - truth)).ravel() for own in answers])
    products = errors.T @ errors
    prior = _EVEN_ROWS * products.diagonal().min() / len(validation) + 1e-9
    factor = np.linalg.cholesky(products / prior + np.eye(len(answers)))
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(answers))))[0]
    return np.asarray(weights / weights.sum())


def lesson_from(
    data: Data, teacher: Teacher | None, distillation: Distillation, rng: np.random.Generator
) -> Lesson:
    """The rows with their labels alone, or with the teacher's answers and any padding."""
    values, targets, weights = data.values, targets_of(data), data.weights
    if teacher:
        targets = targets + distillation.teacher_share * (teacher(values) - targets)
    if teacher and (count := distillation.padded_rows - len(data)) > 0:
        parents, made_up = _mixtures(data, count, rng)
        share = min(1, distillation.padding_weight * len(data) / count)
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
