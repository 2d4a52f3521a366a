"""Prediction intervals, by conformal calibration of held-out errors (Lei et al., JASA 2018).

A few ramps and flags, over the inputs and the answers, predict the size of a row's error. Each
error is divided by a spread that was fitted without it, and the ratios' quantiles are kept.
"""

from itertools import pairwise

import numpy as np

from pellucid.learn.finish.summaries import rounded
from pellucid.network.coding import GAP, Curve, Flag, Input
from pellucid.network.graph import Network
from pellucid.network.heads import Intervals, Quantities
from pellucid.network.layers import Array, Dense
from pellucid.network.model import Model

_LEVELS = np.array([0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99])
_COLUMN_KNOTS = (0.02, 0.25, 0.5, 0.75, 0.98)
_ANSWER_KNOTS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
_CATEGORIES = 6  # a column's commonest get a flag each
_MOST_ROWS, _MOST_COLUMNS, _MOST_TERMS = 5000, 32, 10
_FOLDS = 4
_LEAST = 0.25  # the least spread, as a share of the mean error
_WORTH = 8.0  # a term must explain this many rows' worth of variance
_JUDGED_AT = 0.9  # the level at which a varying spread must beat a constant one


def fit_intervals(model: Model, values: Array, said: Array, truth: Array) -> Intervals | None:
    """From held-out rows' values, and the answers and truth (n, targets) in the targets' units."""
    head = model.head
    assert isinstance(head, Quantities)
    rows = np.random.default_rng(0).permutation(len(values))[:_MOST_ROWS]
    ranks = np.ceil((len(rows) + 1) * _LEVELS - 1e-9).astype(np.intp)
    levels, ranks = _LEVELS[ranks <= len(rows)], ranks[ranks <= len(rows)]
    if not len(levels):
        return None
    scales = np.where(head.scales, head.scales, 1)
    columns = np.hstack([values[rows], (said[rows] - head.offsets) / scales], dtype=np.float32)
    inputs = _candidates(model, columns)
    terms = Network(columns.shape[1], inputs, ()).outputs(columns)
    terms = np.column_stack([np.ones(len(rows)), terms])

    weights, multiples = np.zeros((head.width, terms.shape[1])), []
    for k, errors in enumerate(np.abs(truth[rows] - said[rows]).T):
        weights[k], spreads = _spread(terms, errors / scales[k])
        multiples.append(tuple(np.sort(errors / spreads)[ranks - 1].tolist()))
    used = np.flatnonzero(weights[:, 1:].any(0)).tolist() or [0]
    dense = Dense(weights[:, 1:][:, used], weights[:, 0])
    spread = Network(columns.shape[1], tuple(inputs[j] for j in used), (dense,))
    return Intervals(spread, _LEAST, tuple(levels.tolist()), tuple(multiples))


def _candidates(model: Model, columns: Array) -> tuple[Input, ...]:
    """The first is there only so that a constant spread, too, has an input."""
    count = len(model.columns)
    inputs: list[Input] = [Curve(count, (0, 1), (0, 1), 0)]
    for j in [*range(count, columns.shape[1]), *model.network.used_columns[:_MOST_COLUMNS]]:
        present = columns[:, j][~np.isnan(columns[:, j])]
        if len(present) < len(columns):
            inputs.append(Flag(j, GAP))
        if j < count and model.columns[j].kind == "category":
            common = np.argsort(-np.bincount(present.astype(np.intp)), kind="stable")
            inputs += [Flag(j, code) for code in common[:_CATEGORIES].tolist()]
        elif len(present):
            shares = np.array(_COLUMN_KNOTS if j < count else _ANSWER_KNOTS)
            knots = np.sort(present)[(shares * len(present)).astype(np.intp)].astype(float)
            knots = np.unique(np.array(rounded(knots, knots[-1] - knots[0]), np.float32))
            middle = knots[len(knots) // 2]
            inputs += [Curve(j, x, (0, 1), x[1] <= middle) for x in pairwise(knots.tolist())]
    return tuple(inputs)


def _spread(terms: Array, errors: Array) -> tuple[Array, Array]:
    """The terms' weights, and each row's spread from a fit on the other folds."""
    constant = np.eye(terms.shape[1])[0], np.ones(len(errors))
    sizes = errors.clip(max=np.quantile(errors, 0.98))
    if not sizes.any():
        return constant
    table = np.column_stack([terms, sizes / sizes.mean()])
    parts = [table[f::_FOLDS].T @ table[f::_FOLDS] for f in range(_FOLDS)]
    whole, spreads = np.sum(parts, 0), np.empty(len(errors))
    for f, part in enumerate(parts):
        spreads[f::_FOLDS] = (terms[f::_FOLDS] @ _stepwise(whole - part)).clip(_LEAST)
    width = np.quantile(errors / spreads, _JUDGED_AT) * spreads.mean()
    return (_stepwise(whole), spreads) if width < np.quantile(errors, _JUDGED_AT) else constant


def _stepwise(gram: Array) -> Array:
    """Forward selection, on the Gram matrix of a constant, the other terms and the response."""
    n_rows, left, chosen = gram[0, 0], gram.copy(), [0]
    for _ in range(_MOST_TERMS):
        pivot = left[chosen[-1]].copy()
        left -= np.outer(pivot, pivot / pivot[chosen[-1]])
        sizes = left.diagonal()[:-1]
        gains = left[-1, :-1] ** 2 / np.where(sizes > 2, sizes, np.inf)  # not on a row or two
        if gains.max() <= _WORTH * max(left[-1, -1] / n_rows, 1e-9):
            break
        chosen.append(int(gains.argmax()))
    weights = np.zeros(len(gram) - 1)
    weights[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, -1])
    return weights
