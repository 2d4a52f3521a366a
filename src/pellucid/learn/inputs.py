"""Choosing a network's inputs, and the curves that a learner may go on to bend."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from pellucid.kernels import curves
from pellucid.kernels.threads import in_threads
from pellucid.kernels.vector import TILE, aligned
from pellucid.learn.data import Data
from pellucid.network.coding import GAP, Curve, Flag, Input
from pellucid.network.graph import Network
from pellucid.network.layers import Array

_EDGE = 127 / 64  # curves span ±this, which fills the 8-bit grid
_SAMPLE = 4096  # rows that place the knots
_MOST_FLAGS = 1024  # of one column, for the learners that have no lookups
_SHARED = 3  # rows that must hold a column's extreme value for it to be a knot
_END_GRID = 64  # steps, at least, across a column's range, to which other ends are rounded
_LARGEST = float(np.finfo(np.float32).max)
_BLOCK = 2048  # tiles that a thread places at a time


@dataclass(frozen=True, eq=False)
class Inputs:
    """Curves, then flags. A curve starts with mean 0 and variance 1; a flag is 0 or 1.

    The flat arrays follow `kernels.curves`: input j owns segments starts[j] to starts[j + 1].
    """

    n_columns: int
    source: Array  # each input's column
    codes: Array  # a flag's category index or GAP; NaN for a curve
    starts: Array
    knots: Array  # each input has one more than its segments
    fills: Array  # each input's position for a gap: a curve's median
    means: Array  # of each segment's clip(position − i, 0, 1)
    rises: Array  # of each segment

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def counts(self) -> Array:
        """Each input's number of segments."""
        return np.diff(self.starts.astype(np.intp))

    @cached_property
    def owners(self) -> Array:
        """Each segment's input."""
        return np.repeat(np.arange(len(self)), self.counts)

    def bent(self, rises: Array) -> Inputs:
        return replace(self, rises=np.array(rises, np.float32))

    def positions(self, values: Array, rows: Array, n_jobs: int | None = 1) -> Array:
        """These rows of `Data.values`, as tiles (⌈rows / TILE⌉, inputs, TILE) of positions."""
        out = aligned(-(-len(rows) // TILE), len(self), TILE)
        fixed = (self.source, self.starts, self.knots, self.fills, self.codes)
        values = np.require(values, np.float32, ["C", "W"])

        def place(t: int) -> None:
            curves.place(values, rows[t * TILE :], *fixed, out[t : t + _BLOCK])

        in_threads(place, range(0, len(out), _BLOCK), n_jobs)
        return out

    def ranges(self) -> tuple[Array, Array]:
        """Each input's least and greatest value."""
        low = -np.bincount(self.owners, self.rises * self.means, len(self))
        return low, low + np.bincount(self.owners, self.rises, len(self)) + (self.counts == 0)

    def to_grid(self) -> tuple[Array, Array]:
        """The gain and shift with which each curve fills the 8-bit grid. Flags stay 0 or 1."""
        low, high = self.ranges()
        curved = self.counts > 0
        gain = np.where(curved, 2 * _EDGE / np.maximum(high - low, 1e-6), 1.0)
        shift = np.where(curved, -_EDGE - gain * low, 0.0)
        return gain, shift

    def coded(self, gain: Array | float = 1.0, shift: Array | float = 0.0) -> tuple[Input, ...]:
        """The network's inputs, with each curve's values mapped to gain · value + shift."""
        gains, first = np.broadcast_to(gain, len(self)), self.starts[:-1] + np.arange(len(self))
        steps = np.zeros(len(self.knots))
        steps[np.arange(len(self.owners)) + self.owners + 1] = self.rises * gains[self.owners]
        heights = steps.cumsum()
        heights += np.repeat(self.ranges()[0] * gains + shift - heights[first], self.counts + 1)
        fills = np.interp(first + self.fills, np.arange(len(heights)), heights).tolist()
        knots, values = tuple(self.knots.tolist()), tuple(heights.tolist())
        parts = (
            self.source.tolist(),
            self.codes.tolist(),
            first.tolist(),
            (first + self.counts + 1).tolist(),
        )
        return tuple(
            Curve(column, knots[a:b], values[a:b], fill) if b > a + 1 else Flag(column, int(code))
            for column, code, a, b, fill in zip(*parts, fills, strict=True)
        )

    def apply(self, values: Array) -> Array:
        """Rows of `Data.values` as coded inputs, float32 (n, inputs)."""
        return Network(self.n_columns, self.coded(), ()).outputs(values).astype(np.float32)


def plan_inputs(data: Data, n_knots: int = 2, evenness: float = 0.0) -> Inputs:
    """A curve for each number that varies, and flags for categories and for gaps.

    Two knots give plain scaling. More stand at quantiles, and let a curve tame outliers;
    `evenness` blends its shape from straight (0) to one that makes the column normal (1).
    """
    gaps = np.asarray(np.isnan(data.values).any(0))
    low, high = np.fmin.reduce(data.values), np.fmax.reduce(data.values)
    numbers = [j for j in data.usable if data.columns[j].kind != "category" and high[j] > low[j]]
    flags = [(j, GAP) for j in data.usable if gaps[j] and low[j] == low[j]]
    for j in data.usable:
        if data.columns[j].kind == "category":
            seen = np.unique(data.values[:, j])
            seen = seen[seen == seen]
            if len(seen) > _MOST_FLAGS:
                raise ValueError(
                    f"The column {data.columns[j].name!r} has {len(seen):,} categories, and this "
                    f"way of training takes at most {_MOST_FLAGS:,}. Use the default one."
                )
            needed = seen if len(seen) > 2 or (gaps[j] and len(seen) > 1) else seen[1:]
            flags += [(j, int(code)) for code in needed]
    if not numbers and not flags:  # nothing varies, but a network needs an input
        flags = [(data.usable[0], GAP)]

    stride = -(-len(data) // _SAMPLE)
    rows = np.random.default_rng(0).choice(len(data), len(data) // stride, replace=False)
    ordered = np.sort(data.values[rows[:, None], numbers].T.astype(np.float64), axis=1)
    ends = _blunted(ordered, low[numbers], high[numbers])
    ordered = _without_gaps(ordered, low[numbers])
    knots = _knots(ordered, low[numbers], high[numbers], ends, n_knots)
    kept = np.diff(knots, axis=1) > 0
    reach = np.empty((len(numbers), n_knots - 1, len(rows)), np.float32)
    runs = np.diff(knots, axis=1)
    with np.errstate(over="ignore"):
        np.subtract(ordered[:, None], knots[:, :-1, None], out=reach, casting="same_kind")
        reach /= np.where(kept, runs, np.inf)[:, :, None].astype(np.float32)
    means = reach.clip(0, 1, out=reach).mean(2)

    rises = _first_shape(ordered, knots, kept, reach, evenness)
    n_flags = len(flags)
    return Inputs(
        n_columns=len(data.columns),
        source=np.array(numbers + [j for j, _ in flags], np.int32),
        codes=np.array([np.nan] * len(numbers) + [code for _, code in flags], np.float32),
        starts=np.cumsum([0, *kept.sum(1), *[0] * n_flags]).astype(np.uint32),
        knots=np.append(knots[np.insert(kept, 0, True, axis=1)], np.zeros(n_flags)).astype(
            np.float32
        ),
        fills=np.append(reach[:, :, len(rows) // 2].sum(1), [c == GAP for _, c in flags]).astype(
            np.float32
        ),
        means=means[kept],
        rises=rises[kept].astype(np.float32),
    )


def _without_gaps(ordered: Array, low: Array) -> Array:
    """Stretch each sorted column's values over the places of its gaps."""
    size = ordered.shape[1]
    counts = (ordered == ordered).sum(1)
    for j in np.flatnonzero(counts < size):
        ordered[j] = ordered[j, np.arange(size) * counts[j] // size] if counts[j] else low[j]
    return ordered


def _blunted(ordered: Array, low: Array, high: Array) -> Array:
    """The ends (2, columns), rounded outward where they would give away one row's exact value."""
    exact = np.array([low, high], np.float64)
    step = np.exp2(np.floor(np.log2((exact[1] - exact[0]) / _END_GRID)))
    step = np.maximum(step, 2.0**-21 * abs(exact).max(0))  # or float32 would round it back
    ends = (np.rint(exact / step) + np.array([[-1], [1]])) * step
    ends = np.where(ends * exact < 0, 0, ends).clip(-_LARGEST, _LARGEST)  # a sign is kept
    return np.where((ordered == exact[:, :, None]).sum(2) >= _SHARED, exact, ends)


def _knots(ordered: Array, low: Array, high: Array, ends: Array, n_knots: int) -> Array:
    """Knots (columns, n_knots), closer in rank toward the tails. Some may be equal."""
    even = np.linspace(0, 1, n_knots)
    levels = (1 - np.cos(np.pi * even)) / 2
    knots = ordered[:, np.rint(levels * (ordered.shape[1] - 1)).astype(np.intp)]
    knots[:, 0], knots[:, -1] = low, high
    first, last = ends[:, :, None]
    return np.where(knots == low[:, None], first, np.where(knots == high[:, None], last, knots))


def _first_shape(ordered: Array, knots: Array, kept: Array, reach: Array, evenness: float) -> Array:
    def standardised(rises: Array) -> Array:
        rises = rises / rises.sum(1, keepdims=True)
        spread = np.einsum("js,jsn->jn", rises.astype(np.float32), reach).std(1, keepdims=True)
        return np.asarray(rises / np.maximum(spread, 0.05))

    size = ordered.shape[1]
    ranks = np.array(
        [
            x.searchsorted(k, "left") + x.searchsorted(k, "right")
            for x, k in zip(ordered, knots, strict=True)
        ]
    )
    normal = (
        np.diff(ndtri((ranks.reshape(knots.shape) + 1) / (2 * size + 2)), axis=1).clip(1e-3) * kept
    )
    runs = np.diff(knots, axis=1)
    # A segment that an outlier stretched would flatten all the others.
    density = np.where(kept, runs / normal.clip(1e-3), np.inf)
    typical = np.take_along_axis(np.sort(density, axis=1), (kept.sum(1, keepdims=True) - 1) // 2, 1)
    straight = np.minimum(runs, 8 * typical * normal)
    return standardised((1 - evenness) * standardised(straight) + evenness * standardised(normal))
