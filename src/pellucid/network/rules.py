"""Running an ordered list of rules."""

from collections.abc import Sequence

import numpy as np

from pellucid.network.layers import Array
from pellucid.network.record import Condition, Rule
from pellucid.network.schema.column import Column


def first_matches(rules: Sequence[Rule], columns: Sequence[Column], values: Array) -> Array:
    """The index of the first rule that each row of `Model.values` meets, or else of the last."""
    first = np.full(len(values), len(rules) - 1)
    by_column = np.asfortranarray(values)
    for r in reversed(range(len(rules) - 1)):
        met = np.ones(len(values), bool)
        for condition in rules[r].conditions:
            met &= _holds(condition, columns[condition.column], by_column[:, condition.column])
        np.putmask(first, met, r)
    return first


def _holds(condition: Condition, column: Column, values: Array) -> Array:
    met = (
        values == values if condition.categories is None else np.isin(values, condition.categories)
    )
    if condition.low is not None:
        met &= values > np.float32((condition.low - column.offset) * column.scale)
    if condition.high is not None:
        met &= values <= np.float32((condition.high - column.offset) * column.scale)
    return np.asarray(met | np.isnan(values) if condition.gap else met)
