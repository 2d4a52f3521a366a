"""Which rows validate."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from pellucid.learn.data import Data, Job, Split
from pellucid.network.layers import Array

_LEAST_ROWS = 15  # fewer cannot tell one size from another by holding any out
_FOLDS = 5
_ENOUGH = 400  # validation rows; a small table uses several folds to gather them
_MOST_FOLDS = 3
_MOST_ROWS = 20_000  # validation rows in one fold


def validation_splits(data: Data, job: Job) -> tuple[list[Split], str]:
    """The job's splits or stratified random ones, with their name. Every class gets to train."""
    if len(data) < _LEAST_ROWS and not job.splits:
        return [], ""
    splits = job.splits or folds_of(_deal(data, job.rng(0)))
    kept: list[Split] = []
    for train, held in splits:
        if data.classifies:
            absent = np.bincount(data.target[train], minlength=data.head.width) == 0
            train = np.append(train, np.flatnonzero(absent[data.target]))
            held = held[~absent[data.target[held]]]
        if len(held) > _MOST_ROWS:
            held = np.sort(job.rng(1).choice(held, _MOST_ROWS, replace=False))
        if len(held) and len(train):
            kept.append((train, held))
        if not job.splits and (len(kept) == _MOST_FOLDS or sum(len(h) for _, h in kept) >= _ENOUGH):
            break
    return kept, job.split_name or f"{len(kept)} of {_FOLDS} random folds"


def folds_of(fold: Array) -> Iterator[Split]:
    """One split for each distinct number in `fold`."""
    for f in np.flatnonzero(np.bincount(fold)):
        yield np.flatnonzero(fold != f), np.flatnonzero(fold == f)


def group_splits(groups: Array, rng: np.random.Generator) -> list[Split]:
    """Splits that keep each group (0, 1, 2, …) whole, with as many as gather enough rows."""
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise ValueError("Validation by group needs at least two groups, but all rows share one.")
    order = rng.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    fold = np.empty(len(sizes), np.intp)
    fold[order] = np.arange(len(sizes)) % _FOLDS
    count = 1 if len(sizes) >= _FOLDS * _ENOUGH else _MOST_FOLDS
    return list(islice(folds_of(fold[groups]), count))


def _deal(data: Data, rng: np.random.Generator) -> Array:
    order = rng.permutation(len(data))
    if data.classifies:
        order = order[np.argsort(data.target[order].astype(np.int16), kind="stable")]
    fold = np.empty(len(data), np.uint8)
    fold[order] = np.arange(len(data)) % _FOLDS
    return fold
