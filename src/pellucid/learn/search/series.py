"""Whether rows are a series in time, and where one recording gives way to the next.

Neighbours in a series are alike. So are neighbours in a sorted table, but only through the columns
that it is sorted by, so those are found first and allowed for.
"""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pellucid.network.layers import Array

_RUN, _MOST_RUNS, _MOST_CELLS = 250, 32, 2**21  # a long table is judged on runs of its rows
_MOST_COLUMNS = 32
_FEWEST_PAIRS = 30
_CLOCK = re.compile(
    r"(?<![a-z])(t|ts|time\w*|\w*stamp|date\w*|year|month|week|day|hour|minute|second|m?sec|elapsed"
    r"|cycle|step|sample|frame|tick|index|seq\w*|run|batch|recording|session|trial)s?(?![a-z])"
)
_SORTED = 0.9  # the excess of a sort key's steps in one direction, as a share of its steps
_LONG = 50  # rows; a run of one class, or of one value of the keys, that is long enough to test
_FAR, _FAR_IF_SORTED = 60, 8  # rows; a pair this far apart is what neighbours are compared with
# The chance that neighbours are the closer pair, which is a half for unrelated rows.
_DRIFTING, _STEADY = 0.62, 0.72
_TRENDING = 0.4  # a column's correlation with its place in a sorted table
_PERSISTENT = 0.3  # the target's correlation from one row to the next
_FEWEST_SAMPLES, _BLOCK = 400, 25  # rows in a log of raw samples, and in one block of it
_CORRELATED, _CERTAIN = 0.1, 4.5  # a correlation that counts, and its standard errors from zero
_SHORTEST, _LONGEST = 1 / 12, 0.55  # recording, as a share of its class
_MINOR = 0.05  # a change this much smaller than the others is drift within a recording


def is_series(
    values: Array, classes: Array, names: Sequence[str], quantities: Array | None = None
) -> bool:
    """Whether rows of one class resemble their neighbours, beyond what any sorting explains.

    `values` are (n, columns), with NaN for gaps. In regression, `classes` are all zero, and the
    rows may be sorted by the `quantities` (n, targets).
    """
    long_runs = 0 < int(np.count_nonzero(np.diff(classes))) < len(classes) / _LONG
    rows = _runs_of_rows(*values.shape)
    rows = rows[np.argsort(classes[rows], kind="stable")]
    table = values[rows] if quantities is None else np.hstack([values[rows], quantities[rows]])
    table, strata = np.nan_to_num(table, nan=-3e38).astype(float), classes[rows]
    keys, starts = _sort_keys(table, strata, names)
    free = np.flatnonzero(~keys[: len(names)] & (np.ptp(table, axis=0) > 0)[: len(names)])
    if not len(free):
        return False
    ranks = _ranks(table[:, free[:: math.ceil(len(free) / _MOST_COLUMNS)]])
    sorted_finely = starts.sum() > max(len(np.unique(strata)), len(starts) / _LONG)
    if sorted_finely:  # a row for each value of the keys, since equal keys may mean one specimen
        ranks, strata = ranks[starts], strata[starts]
        return _closer(ranks[:, ~_trending(ranks, strata)], strata, _FAR_IF_SORTED) > _DRIFTING
    strata = starts.cumsum() - 1
    return (
        _closer(ranks, strata, _FAR) > _DRIFTING
        or _closer(ranks, strata, _FAR, anywhere=True) > _STEADY
        or (long_runs and len(ranks) >= _FEWEST_SAMPLES and _autocorrelated(ranks, strata))
    )


def target_persists(truth: Array) -> bool:
    """Whether a row's class (n,) or quantities (n, targets) say much about the next row's."""
    if truth.ndim == 1:
        change = (truth[1:] != truth[:-1]).mean()
        chance = 1 - ((np.bincount(truth) / len(truth)) ** 2).sum()
        return bool(change < (1 - _PERSISTENT) * chance)
    ranks = _ranks(truth)
    changes, chances = (np.diff(ranks, axis=0) ** 2).mean(0), 2 * ranks.var(0)
    return bool(np.any(changes < (1 - _PERSISTENT) * chances))


def _runs_of_rows(n_rows: int, width: int) -> Array:
    count = min(_MOST_RUNS, max(2, _MOST_CELLS // (_RUN * width)))
    if n_rows <= count * _RUN:
        return np.arange(n_rows)
    starts = np.linspace(0, n_rows - _RUN, count).astype(np.intp)
    return np.asarray(starts[:, None] + np.arange(_RUN)).ravel()


def _ranks(table: Array) -> Array:
    """Each cell's rank in its column, from 0 to 1. Ties share theirs."""
    ranks = np.empty(table.shape, np.float32)
    for j, column in enumerate(table.T):
        _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks[:, j] = (counts.cumsum() - counts / 2)[level] / len(column)
    return ranks


def _sort_keys(table: Array, strata: Array, names: Sequence[str]) -> tuple[Array, Array]:
    """Which columns the rows are in order of, and at which rows a key but a clock changes."""
    steps, tied = np.diff(table, axis=0), strata[1:] == strata[:-1]
    keys = np.zeros(table.shape[1], bool)
    while True:
        signs = np.sign(steps[tied])
        ordered = ~keys & (np.abs(signs.sum(0)) > _SORTED * np.abs(signs).sum(0))
        if not ordered.any() or (keys.any() and np.count_nonzero(~tied) > len(tied) / _LONG):
            return keys, np.append(True, ~tied)
        first = not keys.any()
        keys |= ordered
        for j in np.flatnonzero(ordered).tolist():
            named = j < len(names) and _CLOCK.search(names[j].lower())
            if not named and not (first and _ticks(steps[strata[1:] == strata[:-1], j])):
                tied &= steps[:, j] == 0


def _ticks(steps: Array) -> bool:
    """Whether a column moves on at every row, and mostly by one amount."""
    usual = np.median(steps)
    return bool(steps.all() and np.mean(np.abs(steps - usual) <= 0.1 * abs(usual)) > 0.5)


def _centred(table: Array, strata: Array) -> Array:
    """Less the mean of each row's stratum. The strata must be in order."""
    _, starts, stratum, sizes = np.unique(strata, True, True, True)
    return np.asarray(table - (np.add.reduceat(table, starts) / sizes[:, None])[stratum])


def _trending(ranks: Array, strata: Array) -> Array:
    """Which columns rise or fall along the rows, as those do that go with a sort key."""
    level, place = _centred(ranks, strata), _centred(np.arange(len(ranks))[:, None], strata)[:, 0]
    lengths = np.linalg.norm(place) * np.linalg.norm(level, axis=0)
    return np.asarray(np.abs(place @ level) > _TRENDING * lengths)


def _closer(ranks: Array, strata: Array, far: int, anywhere: bool = False) -> float:
    """How often a row is closer to the next of its stratum than to one `far` on, or `anywhere`.

    It is a half unless chance could hardly have given more.
    """
    sizes = np.bincount(strata)
    far = min(far, len(ranks) // (8 * int(np.count_nonzero(sizes))))
    if far < 3:
        return 0.5
    rows = np.flatnonzero(strata[:-far] == strata[far:])
    rivals = rows + far
    if anywhere:
        back = np.random.default_rng(0).integers(sizes[strata[rows]])
        rivals = sizes.cumsum()[strata[rows]] - 1 - back
    to_next, to_rival = (np.abs(ranks[rows] - ranks[x]).sum(1) for x in (rows + 1, rivals))
    distinct = (to_next > 0) & (to_rival > 0)  # duplicates are held out together anyway
    wins = (np.sign(to_rival - to_next)[distinct] + 1) / 2
    if len(wins) < _FEWEST_PAIRS or wins.mean() < 0.5 + 2 / len(wins) ** 0.5:
        return 0.5
    return float(wins.mean())


def _autocorrelated(ranks: Array, strata: Array) -> bool:
    """Whether any column's level or swing carries over from row to row, or from block to block.

    Raw samples of a vibration are no closer to their neighbours than to others, yet depend on them.
    """
    level = _centred(ranks, strata)
    rows = np.hstack([level, _centred(np.abs(level), strata)])
    blocks = rows[: len(rows) // _BLOCK * _BLOCK].reshape(-1, _BLOCK, rows.shape[1]).mean(1)
    for table, lag in ((rows, 1), (rows, 2), (rows, 3), (blocks, 1)):
        products = table[lag:] * table[:-lag]
        total = np.abs(products.sum(0))
        strong = total > _CORRELATED * (table**2).sum(0)
        if (strong & (total > _CERTAIN * np.sqrt((products**2).sum(0)))).any():
            return True
    return False


def recording_starts(values: Array, most: int) -> list[int]:
    """Where to cut consecutive rows into at most `most` stretches, as independent as can be.

    The cuts fall where some column's level or swing changes most, by binary segmentation. A long
    stretch with no such change is cut evenly.
    """
    n_rows = len(values)
    edges = sorted([0, n_rows, *_changes(values, most - 1)])
    starts: list[int] = []
    for start, stop in pairwise(edges):
        share = (stop - start) / n_rows
        pieces = round(share * most) if share > _LONGEST else 1
        starts += (start + np.arange(pieces) * (stop - start) // pieces).tolist()
    return sorted(set(starts[1:]) - {0})[1 - most :]


def _changes(values: Array, most: int) -> list[int]:
    n_rows, width = values.shape
    if (block := n_rows // 40) < 2:
        return []
    columns = min(_MOST_COLUMNS, max(4, _MOST_CELLS // n_rows))
    level = _ranks(np.nan_to_num(values[:, :: math.ceil(width / columns)], nan=-3e38))
    table = np.hstack([level, np.abs(level - 0.5)])
    sums = np.vstack([np.zeros(table.shape[1]), table.cumsum(0, dtype=float)])
    # The variance that a row adds to a sum, from neighbouring blocks. 0.455 is χ²'s median.
    noise = np.median(np.diff(sums[::block], 2, axis=0) ** 2, axis=0) / (2 * 0.455 * block)
    sums /= np.sqrt(np.maximum(noise, 0.1 * table.var(0)) + 1e-12)
    shortest = math.ceil(_SHORTEST * n_rows)

    def best_cut(start: int, stop: int) -> tuple[float, int]:
        cuts = np.arange(start + shortest, stop - shortest + 1)
        if not len(cuts):
            return 0.0, start
        share = (cuts - start) / (stop - start)
        excess = sums[cuts] - sums[start] - share[:, None] * (sums[stop] - sums[start])
        gains = (excess**2).sum(1) / ((stop - start) * share * (1 - share))
        return float(gains.max()), int(cuts[gains.argmax()])

    by_chance = 20 + table.shape[1] + 6 * math.sqrt(2 * table.shape[1])
    cuts: dict[int, float] = {}
    while len(cuts) < most:
        gain, cut = max(best_cut(*ends) for ends in pairwise(sorted([0, n_rows, *cuts])))
        if gain < max(by_chance, _MINOR * min(cuts.values(), default=0)):
            break
        cuts[cut] = gain
    return list(cuts)
