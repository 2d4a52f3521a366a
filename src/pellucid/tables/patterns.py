"""Patterns in a table that would flatter a score: duplicates, alike neighbours and leaks."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MOST_PAIRS = 2000
_FAR = 60  # rows; a pair this far apart is what neighbours are compared with
# The chance that neighbours are the closer pair, which is a half for unrelated rows.
_DRIFTING, _STEADY = 0.62, 0.72
_PERSISTENT = 0.3  # the target's correlation from one row to the next
_LEAK_ROWS = 3000
_FEWEST_ROWS = 30


def row_keys(X: pl.DataFrame) -> NDArray[np.uint64]:
    """A number that is the same for duplicate rows."""
    return X.hash_rows().to_numpy()


def _ranks(X: pl.DataFrame) -> NDArray[Any]:
    """Each cell's rank in its column; gaps come first."""
    return X.select(pl.all().rank("average").fill_null(0).cast(pl.Float32)).to_numpy()


def neighbours_are_alike(X: pl.DataFrame, classes: NDArray[Any], quantity: Any = None) -> bool:
    """Whether a row is much closer to the next of its class than to others of its class.

    Those others are a little further on, which shows a drifting signal, or anywhere, which shows
    steady runs. Sorting by a column or a `quantity` mimics runs, so then only drift counts.
    """
    order, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
    far = min(_FAR, len(X) // (8 * len(sizes)))
    if far < 3:
        return False
    rng, classes = np.random.default_rng(0), classes[order]
    starts = rng.permutation(np.flatnonzero(classes[:-far] == classes[far:]))[:_MOST_PAIRS]
    anywhere = np.cumsum(sizes)[classes[starts]] - 1 - rng.integers(sizes[classes[starts]])
    rows = order[np.concatenate([starts, starts + 1, starts + far, anywhere])]
    ranks = _ranks(X[rows] if quantity is None else X[rows].hstack(quantity[rows]))
    own, near, further, other = ranks.reshape(4, len(starts), -1)
    steps = np.sign(further - own)
    keys = np.abs(steps.sum(0)) > 0.95 * np.abs(steps).sum(0)  # what the file is sorted by
    judged = ~keys & (np.arange(len(keys)) < X.width)

    def closer_than(rival: NDArray[Any], least: float) -> bool:
        to_near, to_rival = (np.abs(own - x)[:, judged].sum(1) for x in (near, rival))
        distinct = (own != near).any(1) & (own != rival).any(1)  # duplicates stay together anyway
        wins = (np.sign(to_rival - to_near)[distinct] + 1) / 2
        return len(wins) >= _FEWEST_ROWS and wins.mean() > max(least, 0.5 + 2 / len(wins) ** 0.5)

    return closer_than(further, _DRIFTING) or (not keys.any() and closer_than(other, _STEADY))


def target_persists(truth: NDArray[Any]) -> bool:
    """Whether a row's class (n,) or quantities (n, targets) say much about the next row's."""
    if truth.ndim == 1:
        change, chance = (
            (truth[1:] != truth[:-1]).mean(),
            1 - ((np.bincount(truth) / len(truth)) ** 2).sum(),
        )
    else:
        ranks = _ranks(pl.DataFrame(truth, orient="row"))
        change, chance = (np.diff(ranks, axis=0) ** 2).mean(0), 2 * ranks.var(0)
    return bool(np.any(change < (1 - _PERSISTENT) * chance))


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
