"""Cutting columns into bins for the rule learner, and reading its boxes back as conditions."""

import math

import numpy as np

from pellucid.kernels.boxes import Binned, Box, bin_rows
from pellucid.learn.data import Data
from pellucid.network.coding import Lookup
from pellucid.network.graph import Network
from pellucid.network.layers import Array
from pellucid.network.record import Condition

_QUANTILES, _STEPS = 51, 14  # a column's bins lie between these ranks and even steps of its range
_LEVELS = (1 - np.cos(np.linspace(0, np.pi, _QUANTILES))) / 2  # closer together in the tails
_SHARES = np.arange(1, _STEPS + 1) / (_STEPS + 1)
_LOOKUP_BINS = 16


class Bins:
    """The columns that a network reads, as a binned `table`.

    A number's edges are round, in its own units. Categories that the network looks up are too many
    for a sample to hold, so they are binned in the order of their first lookup.
    """

    def __init__(self, data: Data, network: Network) -> None:
        used = network.used_columns
        self.used, self.columns = used, [data.columns[j] for j in used]
        values = np.ascontiguousarray(data.values[:, used])
        offsets, scales = np.array([(c.offset, c.scale) for c in self.columns]).T[:, :, None]
        self.ordered = np.sort(values.T, axis=1)
        counts = (self.ordered == self.ordered).sum(1, keepdims=True)
        marks = np.take_along_axis(self.ordered, np.rint(_LEVELS * (counts - 1)).astype(np.intp), 1)
        marks = marks / scales + offsets
        whole = (marks == np.floor(marks)).all(1, keepdims=True)
        steps = marks[:, :1] * (1 - _SHARES) + marks[:, -1:] * _SHARES
        marks = np.sort(np.hstack([marks, steps]), axis=1)
        apart = np.diff(marks / 2, axis=1) > 1e-12 * abs(marks[:, 1:])
        edges = _round_between(marks[:, :-1], np.where(apart, marks[:, 1:], np.nan))
        self.edges = np.sort(np.where(whole, np.floor(edges), edges), axis=1)
        self.slack = marks[:, -1] / 100 - marks[:, 0] / 100
        numeric = np.array([c.kind != "category" for c in self.columns])
        sizes = np.where(numeric, apart.sum(1) + 1, [len(c.categories) for c in self.columns])
        self.table = Binned(np.empty(values.shape, np.uint16), sizes.astype(np.int32), numeric)
        bin_rows(
            values, ((self.edges - offsets) * scales).astype(np.float32, order="C"), self.table
        )
        self.category_bins: dict[int, Array] = {}
        for coded in network.inputs:
            if isinstance(coded, Lookup) and used.index(coded.column) not in self.category_bins:
                self._bin_by_lookup(used.index(coded.column), np.array(coded.values))

    def _bin_by_lookup(self, j: int, numbers: Array) -> None:
        ranks = np.sort(numbers).searchsorted(numbers)
        self.category_bins[j] = own = ranks * _LOOKUP_BINS // len(numbers)
        self.table.bins[:, j] = np.append(own, _LOOKUP_BINS)[self.table.bins[:, j]]
        self.table.sizes[j], self.table.ordered[j] = _LOOKUP_BINS, True

    def conditions(self, box: Box) -> tuple[Condition, ...]:
        return tuple(self._condition(j, box.allowed[j]) for j in box.tests.nonzero()[0].tolist())

    def _condition(self, j: int, allowed: Array) -> Condition:
        size = self.table.sizes[j]
        bins, gap = allowed[:size].nonzero()[0].tolist(), bool(allowed[size])
        if j in self.category_bins:
            named = np.flatnonzero(allowed[self.category_bins[j]]).tolist()
            return Condition(self.used[j], categories=tuple(named), gap=gap)
        if not (self.table.ordered[j] and bins):
            return Condition(self.used[j], categories=tuple(bins), gap=gap)
        low = self._limit(j, bins[0] - 1) if bins[0] else None
        high = self._limit(j, bins[-1]) if bins[-1] < size - 1 else None
        return Condition(self.used[j], low, high, gap=gap)

    def _limit(self, j: int, index: int) -> float:
        """The roundest number near an edge that leaves every row on the same side."""
        column, edge, slack = self.columns[j], float(self.edges[j, index]), float(self.slack[j])

        def rows_below(x: float) -> int:
            value = np.float32((x - column.offset) * column.scale)
            return int(self.ordered[j].searchsorted(value, "right"))

        coarsest = math.ceil(math.log10(abs(edge) + slack))
        for power in range(coarsest, coarsest - 16, -1):
            below = math.floor(edge / 10.0**power)
            for x in (float(f"{below}e{power}"), float(f"{below + 1}e{power}")):
                if x == edge or (abs(x - edge) <= slack and rows_below(x) == rows_below(edge)):
                    return x
        return edge


def _round_between(low: Array, high: Array) -> Array:
    """A number with few digits, well inside each interval."""
    middle, reach = low / 2 + high / 2, 0.4 * high - 0.4 * low
    step = 10.0 ** np.floor(np.log10(2 * reach))
    coarse = np.rint(middle / step / 10) * step * 10
    return np.where(abs(coarse - middle) < reach, coarse, np.rint(middle / step) * step)
