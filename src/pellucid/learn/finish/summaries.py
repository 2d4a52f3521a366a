"""What a model keeps of each column's values. None of it is one row's exact value."""

import math

import numpy as np

from pellucid.learn.data import Data
from pellucid.network.layers import Array
from pellucid.network.schema.column import QUANTILES, ColumnSummary

_SUMMARY_ROWS = 3000
_DIGITS = 3


def rounded(values: Array, spread: float) -> tuple[float, ...]:
    """To the place of the spread's third significant digit."""
    if not 0 < spread < math.inf:
        return tuple(values.tolist())
    places = _DIGITS - 1 - math.floor(math.log10(spread))
    return tuple(round(x, places) for x in values.tolist())


def summarise(data: Data) -> tuple[ColumnSummary, ...]:
    rows = np.random.default_rng(0).choice(len(data), min(len(data), _SUMMARY_ROWS), replace=False)
    ordered = np.sort(data.values[rows].T, axis=1)
    counts = (ordered == ordered).sum(1)
    last = np.maximum(counts[:, None] - 1, 0)
    inset = np.minimum(2, last // 2)  # the extremes of a small table could spell out one row
    places = np.rint(last * QUANTILES).astype(np.intp).clip(inset, last - inset)
    quantiles = np.take_along_axis(ordered, places, 1).tolist()
    fractions = (ordered > np.floor(ordered)).any(1).tolist()
    summaries = []
    for column, values, count, own, fractional in zip(
        data.columns, ordered, counts.tolist(), quantiles, fractions, strict=True
    ):
        gaps = 1 - count / len(rows)
        if column.kind == "category":
            times = np.bincount(values[:count].astype(np.intp), minlength=len(column.categories))
            summaries.append(ColumnSummary(gaps, shares=tuple((times / len(rows)).tolist())))
        else:
            raw = np.array(own) / column.scale + column.offset
            spread = (raw[4] - raw[2]) or (raw[-1] - raw[0])  # between the quartiles, or the ends
            kept = rounded(raw, spread) if count else ()
            whole = not fractional and column.scale == 1 and column.offset % 1 == 0
            binary = whole and not column.shifted and values[0] == 0 and values[count - 1] == 1
            summaries.append(ColumnSummary(gaps, kept, whole=whole, binary=bool(binary)))
    return tuple(summaries)
