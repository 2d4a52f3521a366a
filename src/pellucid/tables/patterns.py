"""Patterns in a table that would flatter a score: duplicates, alike neighbours and leaks."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MOST_PAIRS = 4000
_MOST_COLUMNS = 200
_FAR = 60  # rows; a pair this far apart is what neighbours are compared with
_ALIKE = 0.62  # the chance that neighbours are the closer pair; it is a half for unrelated rows
_LEAK_ROWS = 3000
_FEWEST_ROWS = 30


def row_keys(X: pl.DataFrame) -> NDArray[np.uint64]:
    """A number that is the same for duplicate rows."""
    return X.hash_rows().to_numpy()


def _ranks(X: pl.DataFrame) -> NDArray[Any]:
    """Each cell's rank in its column; gaps come first."""
    return X.select(pl.all().rank("average").fill_null(0).cast(pl.Float32)).to_numpy()


def neighbours_are_alike(X: pl.DataFrame, classes: NDArray[Any]) -> bool:
    """Whether a row is much closer to the next of its class than to one a little further on.

    Comparing within a class, and with rows that are still nearby, keeps a file that is merely
    sorted, by its class or by any one column, from counting as a recording.
    """
    order = np.argsort(classes, kind="stable")
    far = min(_FAR, len(X) // (8 * len(np.unique(classes))))
    if far < 3:
        return False
    rng = np.random.default_rng(0)
    starts = np.flatnonzero(classes[order[:-far]] == classes[order[far:]])
    starts = rng.permutation(starts)[:_MOST_PAIRS]
    rows = order[np.concatenate([starts, starts + 1, starts + far])]
    X = X[:, :: math.ceil(X.width / _MOST_COLUMNS)]
    own, near, further = _ranks(X[rows]).reshape(3, len(starts), -1)
    steps = np.sign(near - own)
    keys = np.abs(steps.sum(0)) > 0.9 * np.abs(steps).sum(0)  # columns that the file is sorted by
    to_near, to_far = (np.abs(own - other)[:, ~keys].sum(1) for other in (near, further))
    distinct = (own != near).any(1) & (own != further).any(1)  # duplicates stay together anyway
    closer = (np.sign(to_far - to_near)[distinct] + 1) / 2
    return len(closer) >= _FEWEST_ROWS and closer.mean() > max(_ALIKE, 0.5 + 2 / len(closer) ** 0.5)


def leaks(X: pl.DataFrame, target: pl.Series, classifies: bool) -> list[str]:
    """The columns that alone give the target: sorted by one of them, the target hardly jumps."""
    rows = np.random.default_rng(0).permutation(len(X))[:_LEAK_ROWS]
    y = target[rows].rank("dense" if classifies else "average").to_numpy().astype(np.float32)
    if len(rows) < _FEWEST_ROWS or not np.ptp(y):
        return []
    jumps = np.diff(y[np.argsort(_ranks(X[rows]).T, axis=1, kind="stable")], axis=1)
    if classifies:
        counts = np.unique(y, return_counts=True)[1]
        chance = len(y) - (counts**2).sum() / len(y) - (len(counts) - 1)
        left = (np.count_nonzero(jumps, axis=1) - (len(counts) - 1)) / max(chance, 1)
        found = (left < 0.02) & (chance >= 10)
    else:
        found = (jumps**2).mean(1) < 0.004 * y.var()
    return [X.columns[j] for j in np.flatnonzero(found)]
