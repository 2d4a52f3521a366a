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
# The narrowest intervals vary less than the errors do, so the spread is blended with a constant.
_SHARES = (0.4, 0.7, 1.0)
_JUDGED_AT = (0.85, 0.875, 0.9, 0.925, 0.95)  # the levels whose widths choose among those shares


def fit_intervals(
    model: Model, values: Array, truth: Array, held: Array, said: Array
) -> Intervals | None:
    """From every row's values and truth (n, targets), and what was `said` of the `held` rows.

    The model's own errors on the other rows help to shape the spread.
    """
    head, rng = model.head, np.random.default_rng(0)
    assert isinstance(head, Quantities)
    kept = rng.permutation(len(held))[:_MOST_ROWS]
    ranks = np.ceil((len(kept) + 1) * _LEVELS - 1e-9).astype(np.intp)
    levels, ranks = _LEVELS[ranks <= len(kept)], ranks[ranks <= len(kept)]
    if not len(levels):
        return None
    others = rng.permutation(np.delete(np.arange(len(values)), held))[: _MOST_ROWS - len(kept)]
    rows = np.append(held[kept], others)
    outputs = model.network.outputs(values[rows])
    own = head.decode(outputs).reshape(outputs.shape)
    said = np.vstack([said[kept], own[len(kept) :]])
    scales = np.where(head.scales, head.scales, 1)
    columns = np.hstack([values[rows], (said - head.offsets) / scales], dtype=np.float32)
    inputs = _candidates(model, columns)
    terms = Network(columns.shape[1], inputs, ()).outputs(columns)
    terms = np.column_stack([np.ones(len(rows)), terms])

    weights, multiples = np.zeros((head.width, terms.shape[1])), []
    for k, errors in enumerate(np.abs(truth[rows] - said).T):
        weights[k], spreads = _spread(terms, errors / scales[k], len(kept))
        multiples.append(np.sort(errors[: len(kept)] / spreads)[ranks - 1])
    used = np.flatnonzero(weights[:, 1:].any(0)).tolist() or [0]
    dense = Dense(weights[:, 1:][:, used], weights[:, 0])
    spread = Network(columns.shape[1], tuple(inputs[j] for j in used), (dense,))
    # If the model errs more on its own rows than its stand-ins did on new ones, that is a floor.
    spreads = spread.outputs(np.hstack([values[rows], outputs], dtype=np.float32)).clip(_LEAST)
    least = np.quantile(np.abs(truth[rows] - own) / spreads, levels, axis=0).T
    each = tuple(map(tuple, np.maximum(multiples, least).tolist()))
    return Intervals(spread, _LEAST, tuple(levels.tolist()), each)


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


def _spread(terms: Array, errors: Array, n_held: int) -> tuple[Array, Array]:
    """The terms' weights, and the spread of each of the first rows from a fit without it."""
    constant, sizes = np.eye(terms.shape[1])[0], errors.clip(max=np.quantile(errors, 0.98))
    for part in np.split(sizes, [n_held]):
        part /= part.mean() if part.any() else 1
    table = np.column_stack([terms, sizes])
    whole, spreads = table.T @ table, np.empty(n_held)
    for f in range(_FOLDS):
        fold = table[f:n_held:_FOLDS]
        spreads[f::_FOLDS] = fold[:, :-1] @ _stepwise(whole - fold.T @ fold)

    def blended(share: float) -> Array:
        return np.asarray(1 - share + share * spreads).clip(_LEAST)

    def width(share: float) -> float:
        multiples = np.quantile(errors[:n_held] / blended(share), _JUDGED_AT)
        return float(multiples.mean() * blended(share).mean())

    share = min(_SHARES, key=width)
    return (1 - share) * constant + share * _stepwise(whole), blended(share)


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
