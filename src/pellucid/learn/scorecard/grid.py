"""What a line may say: each column's round limits or its categories, and rows sorted into them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pellucid.kernels.scorecard import Limits, roundest
from pellucid.learn.data import Data
from pellucid.learn.scorecard.tuning import TUNING
from pellucid.network.layers import Array
from pellucid.network.schema.column import Column

START = -1  # in the place of a feature: a card's starting points
_BLUR = 2.0**-23  # float32 holds a number to this share of it
_HEADROOM = 0.05  # of a column's range: how far past it a limit may lie


class Term(NamedTuple):
    """A card's start, or a line: a step above limit `low`, a slope to `high`, or some bins."""

    card: int
    feature: int = START
    low: int = 0
    high: int = 0
    named: tuple[int, ...] = ()
    cost: float = 0.0  # in nats: more for a line that was picked from more like it
    narrowness: float = 0.0  # the share of its column's limits that a line does not span


class Axis(NamedTuple):
    column: int
    kind: Literal["number", "gap", "category"]
    raw: Array  # the limits in the user's units; for a category, its codes
    limits: Array  # as the network reads them
    costs: Array  # as in `kernels.scorecard.Limits`
    usual: int = 0  # the limit that a gap counts as: about the median

    def read(self, values: Array) -> Array:
        """Rows of `Data.values` as this feature's numbers, with no gaps."""
        own = values[:, self.column]
        if self.kind == "gap":
            return np.asarray(np.isnan(own), np.float32)
        return np.where(
            np.isnan(own), -1 if self.kind == "category" else self.limits[self.usual], own
        )


@dataclass(frozen=True, eq=False)
class Grid:
    """Some rows, as each feature sees them."""

    features: list[Axis]
    numbers: Array  # float32 (features, rows)

    @classmethod
    def of(cls, features: list[Axis], values: Array) -> Grid:
        return cls(features, np.array([feature.read(values) for feature in features], np.float32))

    @cached_property
    def binned(self) -> Array:
        pairs = zip(self.features, self.numbers, strict=True)
        return np.array([feature.limits.searchsorted(x) for feature, x in pairs], np.uint16)

    @cached_property
    def bins(self) -> Limits:
        limits, centres = [], []
        for feature, numbers, binned in zip(self.features, self.numbers, self.binned, strict=True):
            middle, size = float(feature.limits[feature.usual]), len(feature.limits) + 1
            counts = np.bincount(binned, minlength=size).clip(1)
            centres.append(np.bincount(binned, numbers.astype(float) - middle, size) / counts)
            limits.append(np.append(feature.limits.astype(float) - middle, np.inf))
        return Limits(
            starts=np.cumsum([0, *map(len, limits)]),
            categorical=np.array([feature.kind == "category" for feature in self.features]),
            limits=np.concatenate(limits),
            centres=np.concatenate(centres),
            costs=np.concatenate([np.append(feature.costs, 0) for feature in self.features]),
        )

    @cached_property
    def halves(self) -> tuple[list[Term], Array]:
        """Lines that cut the rows of a feature about in half, and their shares (lines, rows)."""
        lines = []
        for f in range(0, len(self.features), -(-len(self.features) // TUNING.most_halves)):
            counts = np.bincount(self.binned[f], minlength=2)
            if self.features[f].kind == "category":
                lines.append(self.line(0, f, 0, 0, (int(counts[1:].argmax()) + 1,)))
            else:
                middle = int(abs(counts[:-1].cumsum() - counts.sum() / 2).argmin())
                lines.append(self.line(0, f, middle, middle, ()))
        return lines, np.array([self.share(line) for line in lines])

    def line(self, card: int, feature: int, low: int, high: int, named: tuple[int, ...]) -> Term:
        costs = self.features[feature].costs
        places = {len(named) - 1} if named else {low, high}
        cost = TUNING.line_cost + sum(costs.item(place) for place in places)
        narrowness = 1 - (high - low) / max(len(costs) - 1, 1) + TUNING.slope_ridge
        return Term(card, feature, low, high, named, cost, narrowness)

    def share(self, term: Term) -> Array:
        """The share of a term's points that each row gets."""
        if term.feature == START:
            return np.ones(self.numbers.shape[1], np.float32)
        numbers, limits = self.numbers[term.feature], self.features[term.feature].limits
        if term.named:
            flags = np.zeros(len(limits) + 1, np.float32)
            flags[list(term.named)] = 1
            return np.asarray(flags.take(self.binned[term.feature]))
        low, high = limits[term.low], limits[term.high]
        if low == high:
            return np.asarray(numbers > low, np.float32)
        return np.asarray((numbers.clip(low, high) - low) / (high - low))


def plan_features(data: Data) -> list[Axis]:
    """A feature for each usable column, and one for each number's gaps.

    A category's gaps get none: the network cannot tell them from unknown values, as a page would.
    """
    features = []
    for j in data.usable:
        column, values = data.columns[j], data.values[:, j]
        present = np.sort(values[~np.isnan(values)])
        if column.kind == "category":
            features += [_category(j, len(column.categories))] if column.categories else []
            continue
        if len(present) and present[0] < present[-1]:
            features.append(_number(j, column, present))
        if 0 < len(present) < len(values):
            features.append(_gap(j))
    return features or [_gap(data.usable[0])]


def _category(j: int, count: int) -> Axis:
    """Naming m values costs the logarithm of the number of ways to choose them."""
    before = np.arange(count, dtype=np.float32)
    ways = np.log((count - before) / (before + 1))
    costs = np.maximum(ways, TUNING.name_cost).cumsum()
    return Axis(j, "category", before, before - 1, costs)


def _gap(j: int) -> Axis:
    zero = np.zeros(1, np.float32)
    return Axis(j, "gap", zero, zero, zero)


def _number(j: int, column: Column, ordered: Array) -> Axis:
    """The roundest limit between each quantile and the next, and one past each end."""
    marks = np.unique(ordered)
    if len(marks) > TUNING.limits:
        ranks = (1 - np.cos(np.linspace(0, np.pi, TUNING.limits))) / 2  # closer in the tails
        ranks = (ranks + np.linspace(0, 1, TUNING.limits)) / 2
        quantiles = ordered[np.rint(ranks * (len(ordered) - 1)).astype(np.intp)]
        marks = np.unique(np.append(quantiles, marks[:: len(marks) // 16]))
    marks = marks.astype(float)
    headroom = _HEADROOM * (marks[-1] - marks[0])
    ends = np.concatenate([[marks[0] - headroom], marks, [marks[-1] + headroom]])
    ends = (ends - _BLUR * abs(ends)) / column.scale + column.offset
    raw, steps = roundest(ends[:-1], ends[1:])
    if steps[0] <= steps[1]:  # a limit below every value is only of use as a rounder end
        raw, steps = raw[1:], steps[1:]
    limits, kept = np.unique(np.float32((raw - column.offset) * column.scale), return_index=True)
    first, median, third = ordered[len(ordered) * np.array([1, 5, 9]) // 10].astype(float)
    spread = (third - first or marks[-1] - marks[0]) / column.scale
    costs = TUNING.limit_cost + TUNING.digit_cost * np.log10(np.maximum(spread / steps[kept], 1))
    costs[[0, -1]] = 0
    low, high = limits.searchsorted(ordered[len(ordered) * np.array([9, 11]) // 20])
    middle = np.arange(low, high + 1).clip(max=len(limits) - 1)
    usual = int(middle[np.lexsort((abs(limits[middle] - median), -steps[kept][middle]))[0]])
    return Axis(j, "number", raw[kept], limits, costs, usual)
