"""The one splitter: which rows are held out, to choose a size or to give a score."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from pellucid.learn.data import Data, Job, Split, Stream
from pellucid.learn.search.series import recording_starts
from pellucid.network.layers import Array

FOLDS = 5
_LEAST_ROWS = 15  # fewer cannot tell one size from another by holding any out
_ENOUGH = 400  # validation rows; a small table uses several folds to gather them
_MOST_FOLDS = 3
_MOST_ROWS = 20_000  # validation rows in one fold
_FEW_TURNS = 3  # runs of rows for each class


def validation_splits(data: Data, job: Job, least_folds: int = 1) -> tuple[list[Split], str]:
    """The job's splits or stratified random ones, with their name. Every class gets to train."""
    if len(data) < _LEAST_ROWS and not job.splits:
        return [], ""
    splits = job.splits or folds_of(deal(strata_of(data.target), job.rng(Stream.FOLDS)))
    kept: list[Split] = []
    for train, held in splits:
        if data.classifies:
            absent = np.bincount(data.target[train], minlength=data.head.width) == 0
            train = np.append(train, np.flatnonzero(absent[data.target]))
            held = held[~absent[data.target[held]]]
        if len(held) > _MOST_ROWS:
            held = np.sort(job.rng(Stream.VALIDATION_ROWS).choice(held, _MOST_ROWS, replace=False))
        if len(held) and len(train):
            kept.append((train, held))
        enough = len(kept) >= _MOST_FOLDS or sum(len(rows) for _, rows in kept) >= _ENOUGH
        if not job.splits and enough and len(kept) >= least_folds:
            break
    return kept, job.split_name or f"{len(kept)} of {FOLDS} random folds"


def group_splits(groups: Array, target: Array, rng: np.random.Generator) -> list[Split]:
    """Splits that keep each group (0, 1, 2, …) whole, with as many as gather enough rows."""
    if not groups.any():
        raise ValueError("Validation by group needs at least two groups, but all rows share one.")
    count = 1 if groups.max() + 1 >= FOLDS * _ENOUGH else _MOST_FOLDS
    return list(islice(folds_of(deal(strata_of(target), rng, groups)), count))


def strata_of(target: Array) -> Array:
    """Class indices (n,) as they are; quantities (n, targets) are all one stratum."""
    return target if target.ndim == 1 else np.zeros(len(target), np.intp)


def folds_of(fold: Array) -> Iterator[Split]:
    """One split for each distinct number in `fold`."""
    for f in np.flatnonzero(np.bincount(fold)):
        yield np.flatnonzero(fold != f), np.flatnonzero(fold == f)


def deal(strata: Array, rng: np.random.Generator, units: Array | None = None) -> Array:
    """Each row's random fold, dealt stratum by stratum.

    `units` (0, 1, 2, …) stay whole. The largest are dealt first, each by its first row's stratum.
    """
    order = rng.permutation(len(strata) if units is None else units.max() + 1)
    if units is not None:
        order = order[np.argsort(-np.bincount(units)[order], kind="stable")]
        strata = strata[np.unique(units, return_index=True)[1]]
    order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
    fold = np.empty(len(order), np.uint8)
    fold[order] = np.arange(len(order)) % FOLDS
    return fold if units is None else fold[units]


def class_by_class(strata: Array) -> bool:
    """Whether the classes come one after another, rather than taking turns."""
    return bool(0 < np.count_nonzero(np.diff(strata)) < _FEW_TURNS * len(np.unique(strata)))


def stretches(strata: Array, values: Array | None = None, count: int = FOLDS) -> Array:
    """Each row's stretch of consecutive rows. The latest is number count − 1.

    Classes that come one after another are each cut apart, between recordings if the `values` show
    any. Classes that take turns are cut at the same places, or a drift would give them away.
    """
    stretch = np.empty(len(strata), np.intp)
    if not class_by_class(strata):
        cuts, changes = _even_cuts(len(strata), count), np.flatnonzero(np.diff(strata)) + 1
        if len(changes):  # a change of class, if one is near, is likely to be a change of recording
            nearest = changes[np.abs(changes - cuts[:, None]).argmin(1)]
            cuts = np.where(np.abs(nearest - cuts) < len(strata) / count / 2, nearest, cuts)
        return np.searchsorted(cuts, np.arange(len(strata)), "right")
    for k in np.unique(strata):
        rows = np.flatnonzero(strata == k)
        own = _even_cuts(len(rows), count)
        if values is not None:
            own = np.array(recording_starts(values[rows], count))
        stretch[rows] = count - 1 - len(own) + np.searchsorted(own, np.arange(len(rows)), "right")
    return stretch


def _even_cuts(n_rows: int, count: int) -> Array:
    return np.arange(1, count) * n_rows // count


def last_rows(strata: Array, values: Array | None = None, count: int = FOLDS) -> Array:
    """Marks the last of `count` parts of the rows; of each class, if they come class by class."""
    if not class_by_class(strata):
        return np.arange(len(strata)) >= len(strata) - math.ceil(len(strata) / count)
    late = np.zeros(len(strata), bool)
    for k in np.unique(strata):
        rows = np.flatnonzero(strata == k)
        part = math.ceil(len(rows) / count)
        starts = np.array([] if values is None else recording_starts(values[rows], count), np.intp)
        offsets = np.abs(starts - (len(rows) - part))
        cut = starts[offsets.argmin()] if (offsets < 0.8 * part).any() else len(rows) - part
        late[rows[max(cut, 1) :]] = True
    return late


class LastRows:
    """A scikit-learn splitter whose one split validates on the last fifth of the rows."""

    def split(self, X: Any, y: Array, groups: Any = None) -> list[Split]:
        late = last_rows(y)
        return [(np.flatnonzero(~late), np.flatnonzero(late))]

    def get_n_splits(self, *_: Any) -> int:
        return 1
