"""How each column's values become integers: a scale and an offset, from its knots and limits."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from pellucid.export.integer.reference import IntegerNetwork, Units, rounded, top
from pellucid.network.coding import Curve, Flag, Input, Lookup, Step
from pellucid.network.heads import Quantities
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema.column import QUANTILES

_COARSE = 0.004  # the share of its height that a curve may rise from one integer to the next
_CROWDED = 0.001  # the share of rows that may get the same integer as a step's limit
_BLURRED = 0.01  # the share of its height that a curve may be off by, on average

# The scales that a column may have, from a largest one down without end.
type Scales = Callable[[int, float], Iterator[float]]


class ColumnScaling(NamedTuple):
    """Each column's integer is (value − offset) · scale."""

    model: Model
    bits: int
    offsets: tuple[float, ...]
    scales: tuple[float, ...]

    def network(
        self,
        bits: int,
        inputs: tuple[Input, ...],
        one: int,
        layers: tuple[Units, ...],
        groups: tuple[int, ...],
        output_step: float,
    ) -> IntegerNetwork:
        """A network that takes these integers."""
        columns = self.bits, self.offsets, self.scales
        return IntegerNetwork(
            bits, *columns, inputs, one, layers, groups, output_step, self.markers
        )

    def integer(self, column: int, value: float) -> int:
        return int(rounded(np.array(value), self.offsets[column], self.scales[column], self.bits))

    def knots(self, curve: Curve) -> tuple[Array, Array]:
        """The curve's knots as integers, and its float values there."""
        places = (np.array(curve.knots) - self.offsets[curve.column]) * self.scales[curve.column]
        knots = np.unique([np.floor(places[0]), *np.rint(places[1:-1]), np.ceil(places[-1])])
        return knots, np.interp(knots, places, curve.values)

    def limit(self, step: Step) -> int:
        """The limit's own integer, so that a number on the limit is not above it."""
        j = step.column
        limit = self.integer(j, step.limit)
        if _counts(self.model, j) and self.scales[j] >= 1:  # the next count must be above it
            limit = min(limit, self.integer(j, math.floor(step.limit) + 1) - 1)
        return limit + ((j, limit) in self.markers)

    @property
    def markers(self) -> tuple[tuple[int, int], ...]:
        """The column and integer of each gap marker that is within the integers' range."""
        columns = range(len(self.scales))
        found = {(j, self.integer(j, x)) for j in columns for x in _markers(self.model, j)}
        return tuple(sorted((j, word) for j, word in found if abs(word) < top(self.bits)))

    def resolves(self, coded: Input) -> bool:
        """Whether the integers are fine enough for this input."""
        j, scale = coded.column, self.scales[coded.column]
        match coded:
            case Flag(_, code):
                return code < top(self.bits)
            case Lookup(_, values):
                return len(values) <= top(self.bits)
            case Curve(_, knots, values):
                if scale >= 1 and all(knot.is_integer() for knot in knots):  # a column of counts
                    return True
                steepest = (np.diff(values) / np.diff(knots)).max() / scale
                return bool(steepest <= _COARSE * (values[-1] - values[0]))
            case Step(_, limit):
                if _counts(self.model, j):
                    return scale >= 1
                places = _quantiles(self.model, j) or [0, 1]
                above = int(np.searchsorted(places, limit, "right"))
                if len(places) < len(QUANTILES) or not 0 < above < len(places):
                    return ((places[-1] - places[0]) * scale or math.inf) >= 1 / _CROWDED
                share = QUANTILES[above] - QUANTILES[above - 1]
                return share <= _CROWDED * (places[above] - places[above - 1]) * scale


def _powers_of_two(column: int, largest: float) -> Iterator[float]:
    return (2.0**power for power in count(math.floor(math.log2(largest)), -1))


def choose_scaling(
    model: Model, inputs: Sequence[Input], scales: Scales | None = None
) -> ColumnScaling:
    """16 bits, or 24 if outliers or gap markers stretch a column too far for these inputs."""
    ends: dict[int, list[float]] = {}
    for coded in inputs:
        own = ends.setdefault(coded.column, [])
        if isinstance(coded, Curve):
            own += [coded.knots[0], coded.knots[-1]]
        elif isinstance(coded, Step):
            own += [coded.limit, *(_quantiles(model, coded.column) or [0, 1])]
    numbers = [j for j, own in ends.items() if own and model.columns[j].kind == "number"]

    def spanning(bits: int, marked: Collection[int]) -> ColumnScaling:
        pairs = [(0.0, 1.0)] * len(model.columns)
        for j in numbers:
            own = ends[j] + (_markers(model, j) if j in marked else [])
            offered = partial(scales or _powers_of_two, j)
            pairs[j] = _fitting(
                min(own), max(own), top(bits) - 2, model.columns[j].shifted, offered
            )
        offsets, factors = zip(*pairs, strict=True)
        return ColumnScaling(model, bits, offsets, factors)

    for bits in (16, 24):
        scaling = spanning(bits, numbers)
        coarse = {coded.column for coded in inputs if not scaling.resolves(coded)}
        if not coarse:
            return scaling
    return spanning(24, set(numbers) - coarse)  # a marker that is so far out gets no integer


def _counts(model: Model, j: int) -> bool:
    """Whether the column held whole numbers only."""
    column = model.columns[j]
    whole = bool(model.summaries) and model.summaries[j].whole and not column.shifted
    return whole or column.kind == "boolean"


def _quantiles(model: Model, j: int) -> list[float]:
    column, raw = model.columns[j], model.summaries[j].quantiles if model.summaries else ()
    return [(x - column.offset) * column.scale for x in raw]


def _markers(model: Model, j: int) -> list[float]:
    column = model.columns[j]
    values = [(x - column.offset) * column.scale for x in column.markers]
    return [] if column.kind == "category" else [x for x in values if abs(x) < 1e38]


def _fitting(
    low: float, high: float, most: int, centred: bool, scales: Callable[[float], Iterator[float]]
) -> tuple[float, float]:
    """The largest scale that fits, with the roundest offset. A centred column needs no other."""
    for scale in scales(min(2.0**120, 2 * most / (high - low or max(1, abs(low))))):
        grains = [] if centred else [2**power / scale for power in range(24, -1, -1)]
        grains += [1] if scale >= 1 and not centred else []  # float32 holds few decimal fractions
        for offset in (0, *(round((low + high) / 2 / grain) * grain for grain in grains)):
            fits = max(offset - low, high - offset) * scale <= most
            if fits and abs(offset) < 3e38 and float(np.float32(offset)) == offset:
                return float(offset), scale
    raise AssertionError("The scales never end.")


def published(model: Model, integers: IntegerNetwork) -> list[tuple[float, float]]:
    """The offset and scale of each column, then of each target.

    An input is (raw − offset) · scale, and a target is offset + scale · the integer answer.
    """
    head, own = model.head, zip(model.columns, integers.offsets, integers.scales, strict=True)
    pairs = [(column.offset + offset, column.scale * scale) for column, offset, scale in own]
    if isinstance(head, Quantities):
        pairs += zip(head.offsets, (s * integers.output_step for s in head.scales), strict=True)
    return pairs


def blurred_columns(model: Model, integers: IntegerNetwork, values: Array) -> list[str]:
    """The columns that lose much of their effect, on these rows, just by becoming integers."""
    rounded = integers.integers(values) / integers.scales + integers.offsets
    names = []
    for curve in model.network.inputs:
        if isinstance(curve, Curve):
            j, height = curve.column, curve.values[-1] - curve.values[0]
            before, after = (
                np.interp(x[:, j], curve.knots, curve.values) for x in (values, rounded)
            )
            if np.nansum(np.abs(after - before)) > _BLURRED * height * len(values):
                names.append(model.features[j])
    return names
