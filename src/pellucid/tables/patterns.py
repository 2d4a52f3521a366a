"""Patterns in a table that would flatter a score: duplicates, leaks and the names of subjects.

`values` are (n, columns) with NaN for gaps, and `truth` is classes (n,) or quantities (n, targets).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MOST_ROWS, _FEWEST_ROWS = 3000, 30
_NEIGHBOURS = 3  # on each side
_FEWEST_SUBJECTS = 8
_MOST_CLASSES = 16


def row_keys(X: pl.DataFrame | NDArray[Any]) -> NDArray[np.uint64]:
    """A number that is the same for duplicate rows."""
    frame = X if isinstance(X, pl.DataFrame) else pl.DataFrame(X, orient="row")
    return frame.hash_rows().to_numpy()


def single_column_scores(values: NDArray[Any], truth: NDArray[Any]) -> NDArray[Any]:
    """The accuracy, or best R², of giving each row the answer of its neighbours in one column."""
    rows = np.random.default_rng(0).permutation(len(values))[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return np.zeros(values.shape[1])
    offsets = np.delete(np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1), _NEIGHBOURS)
    places = np.abs(np.arange(len(rows)) + offsets[:, None])
    places = np.minimum(places, 2 * len(rows) - 2 - places)  # reflected at both ends
    truth = truth[rows] if truth.ndim == 1 else _standardised(truth[rows])
    scores = []
    for column in values[rows].T:
        own = truth[np.argsort(column, kind="stable")]
        if truth.ndim == 1:
            scores.append(np.mean((own[places] == own).sum(0) >= _NEIGHBOURS))
        else:
            errors = ((own[places].mean(0) - own) ** 2).mean(0) / (1 + 1 / len(offsets))
            scores.append(np.max(own.var(0) - errors))
    return np.array(scores)


def identifying_shares(
    values: NDArray[Any], categories: Sequence[bool], truth: NDArray[Any]
) -> NDArray[Any]:
    """The share of the target's variance that each column explains as a mere name.

    Only categories and whole numbers with many repeated values can be names. Of a number, only
    what its neighbouring values do not share counts, since a dose or an age acts smoothly.
    """
    if truth.ndim == 1:
        response = 1.0 * (truth[:, None] == np.argsort(-np.bincount(truth))[:_MOST_CLASSES])
    else:
        response = _standardised(truth)
    total, shares = response.var(0).sum(), np.zeros(values.shape[1])
    whole = ~(values[:_MOST_ROWS] % 1 > 0).any(0)
    for j in np.flatnonzero(whole & (total > 0)).tolist():
        _, codes, sizes = np.unique(values[:, j], return_inverse=True, return_counts=True)
        if not _FEWEST_SUBJECTS <= len(sizes) <= len(codes) / 2:
            continue
        means = np.column_stack([np.bincount(codes, x) for x in response.T]) / sizes[:, None]
        within = ((response - means[codes]) ** 2).sum() / (len(codes) - len(sizes))
        between = total - within
        if not categories[j]:
            noise = 1 / sizes[1:] + 1 / sizes[:-1]
            jumps = (np.diff(means, axis=0) ** 2).sum(1) - within * noise
            between = min(between, np.average(jumps, weights=1 / noise) / 2)
        shares[j] = between / total
    return shares


def _standardised(quantities: NDArray[Any]) -> NDArray[Any]:
    scaled = quantities / np.abs(quantities).max(0).clip(1e-300)
    return np.asarray((scaled - scaled.mean(0)) / scaled.std(0).clip(1e-300))
