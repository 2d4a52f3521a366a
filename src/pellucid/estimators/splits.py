"""Reading `cv` and `groups`."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from pellucid.estimators.arguments import column_of
from pellucid.learn.data import Data, Split
from pellucid.learn.search.splits import group_splits
from pellucid.network.layers import Array
from pellucid.network.schema import cells


def given_splits(
    data: Data, cv: Any, groups: Any, weights: Array, seed: int
) -> tuple[list[Split], str]:
    """The user's splits with their name, as positions among the rows that have weight."""
    kept, n_rows = np.flatnonzero(weights), len(weights)
    if groups is not None:
        groups = cells.distinct(column_of(groups, n_rows, "groups"))[1]
    if cv is None:
        if groups is None:
            return [], ""
        whole = np.unique(groups[kept], return_inverse=True)[1]
        splits = group_splits(whole, data.target, np.random.default_rng(seed))
        return splits, "folds of whole groups"
    place = np.full(n_rows, -1)
    place[kept] = np.arange(len(kept))
    target = np.zeros(n_rows, np.intp)
    target[kept] = data.target if data.classifies else 0
    folds = check_cv(cv, target, classifier=data.classifies).split(place, target, groups)
    splits = [(place[a][place[a] >= 0], place[b][place[b] >= 0]) for a, b in folds]
    return splits, "1 given split" if len(splits) == 1 else f"{len(splits)} given splits"
