"""The inputs through which the status watches each column, in standard deviations.

An input gives ±FAR for what training never came near, and that alone passes any limit.
"""

from collections.abc import Collection, Sequence

import numpy as np

from pellucid.learn.data import Data, Split
from pellucid.network.coding import GAP, Curve, Flag, Input, Lookup
from pellucid.network.layers import Array
from pellucid.network.packed import snap_knots

FAR = 31.75
USUAL = 12.0  # a column's training range spans at most this many of its units
_GRID = 0.25  # with FAR, it fills 8 bits
_WIDE = 100  # inputs; more get smaller units, so that one at FAR still outweighs them all
_TAIL_ROWS = 10  # the outermost, which show how fast a column's tail falls
_LEAST_SPARE, _STEEP = 0.05, 0.1  # as shares of the range
_STRAY = 3  # a value this many times the bulk's width beyond it does not widen the range


def status_inputs(
    data: Data,
    sample: Data,
    splits: Sequence[Split],
    watched: list[int],
    fenced: Collection[int],
    rate: float,
) -> tuple[Input, ...]:
    """A `fenced` column's curve climbs to FAR just past its range; another's runs straight there.

    The `sample` shapes the curves, and `splits` are of its rows.
    """
    unit = min(1.0, (_WIDE / len(watched)) ** 0.5)
    gaps = np.isnan(np.minimum.reduce(data.values)).tolist()
    numbers = [j for j in watched if data.columns[j].kind != "category"]
    # Each tail may raise its share of a quarter of the false alarms.
    chance = max(rate, 1e-6) / (8 * max(len(fenced), 1))
    curves = dict(zip(numbers, _curves(sample, splits, numbers, fenced, chance, unit), strict=True))
    inputs: list[Input] = []
    for j in watched:
        if j not in curves:
            inputs.append(_lookup(data, j, rate, unit))
        elif curve := curves[j]:
            knots, levels = curve
            inputs.append(Curve(j, tuple(knots), tuple(levels), fill=0.0 if gaps[j] else FAR))
            inputs += [Flag(j, GAP)] if gaps[j] else []
        else:  # it was always a gap
            inputs.append(Curve(j, (0, 1), (FAR, FAR), fill=0.0))
    return tuple(inputs)


def _lookup(data: Data, j: int, rate: float, unit: float) -> Input:
    """Categories stand in a row, the commonest first. A gap is one of them if it is ordinary."""
    size = len(data.columns[j].categories)
    if not size:
        return Flag(j, GAP)
    times = np.bincount(np.nan_to_num(data.values[:, j], nan=size).astype(np.intp), None, size + 1)
    # A new category reads as a gap, and is ordinary where many were seen only once.
    ordinary = times[-1] > 0 or (times == 1).sum() > max(2, rate * len(data) / 4)
    order = np.argsort(np.argsort(-times, kind="stable"))
    ranks = order - np.average(order, weights=times)
    spread = max(np.average(ranks**2, weights=times) ** 0.5, size / USUAL)
    places = _on_grid(unit * ranks / spread).tolist()
    return Lookup(j, places[:-1], places[-1] if ordinary else FAR)


def _curves(
    data: Data,
    splits: Sequence[Split],
    numbers: list[int],
    fenced: Collection[int],
    chance: float,
    unit: float,
) -> list[tuple[list[float], list[float]] | None]:
    """Each column's knots and values, or None if it holds no number."""
    if not numbers:
        return []
    ordered = np.sort(data.values[:, numbers].T, axis=1).astype(float)
    counts = (ordered == ordered).sum(1)
    ordered[counts == 0, 0] = 0
    low, high = _range(ordered, counts.clip(1), chance)
    for train, held in splits:  # another group or stretch may lie as far out as these did
        if len(train) and len(held):
            seen, new = (
                data.values[rows[:, None], numbers].astype(float) for rows in (train, held)
            )
            width = high - low
            low = low - np.fmax(np.fmin.reduce(seen) - np.fmin.reduce(new), 0).clip(max=width / 2)
            high = high + np.fmax(np.fmax.reduce(new) - np.fmax.reduce(seen), 0).clip(max=width / 2)
    inside = ordered.clip(low[:, None], high[:, None])
    mean = np.nanmean(inside, 1)
    spread = np.maximum(np.nanstd(inside, 1), (high - low) / USUAL) / unit
    steep = _STEEP * (high - low)
    fences = _packable(np.column_stack([low - steep, low, high, high + steep])).tolist()
    heights = _on_grid((np.column_stack([low, high]) - mean[:, None]) / spread[:, None]).tolist()
    ends = _packable(mean[:, None] + np.outer(spread, [-FAR, FAR])).tolist()
    curves = [
        (fences[k], [-FAR, *heights[k], FAR]) if j in fenced else (ends[k], [-FAR, FAR])
        for k, j in enumerate(numbers)
    ]
    return [curve if count else None for curve, count in zip(curves, counts, strict=True)]


def _range(ordered: Array, counts: Array, chance: float) -> tuple[Array, Array]:
    """The ends that a new row passes with about this `chance`, if tails fall exponentially."""

    def inset(rank: Array | int) -> tuple[Array, Array]:
        rows = np.arange(len(ordered))
        return ordered[rows, rank], ordered[rows, counts - 1 - rank]

    (low, high), (first, last) = inset(0), inset(counts // 100)
    reach = np.where(last > first, _STRAY * (last - first), np.inf)
    low, high = np.maximum(low, first - reach), np.minimum(high, last + reach)
    rank = np.minimum(_TAIL_ROWS, counts // 2)
    below, above = inset(rank)
    lengths = np.maximum(-np.log(chance * counts), 1) / np.log(rank.clip(1) + 1)
    least = np.where(high > low, _LEAST_SPARE * (high - low), abs(low) / 100 + 1e-6)
    least = np.maximum(least, 1e-5 * abs(low))  # which float32 can resolve
    return (
        low - np.maximum(lengths * (below - low), least),
        high + np.maximum(lengths * (high - above), least),
    )


def _packable(knots: Array) -> Array:
    """Each row of knots on a 16-bit grid, unless that is too coarse for it."""
    knots = knots.clip(-3e38, 3e38)
    starts = np.arange(len(knots) + 1) * knots.shape[1]
    rounded = snap_knots(knots.ravel(), starts).reshape(knots.shape)
    fine = np.all(np.diff(rounded) > 0.5 * np.diff(knots), axis=1, keepdims=True)
    return np.where(fine, rounded, knots)


def _on_grid(values: Array) -> Array:
    return np.asarray(np.rint(values / _GRID) * _GRID)
