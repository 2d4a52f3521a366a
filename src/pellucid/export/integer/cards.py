"""A scorecard in whole numbers, with no rounding but that of its inputs.

Columns get decimal scales, and a point is a round number of steps. So each limit has an integer of
its own, a slope adds a whole number for each step of its column, and a tie on paper is a tie.
"""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np
from msgspec.structs import replace

from pellucid.export.integer.reference import IntegerNetwork, Units, top
from pellucid.export.integer.scaling import ColumnScaling
from pellucid.network.cards import Slope, is_scorecard, read_cards
from pellucid.network.coding import Curve, Input, Lookup, Step
from pellucid.network.heads import Quantities
from pellucid.network.layers import Dense, GroupMinimum
from pellucid.network.model import Model

_FINE_WEIGHT = 5000  # a slope of three digits is whole below this; a longer one is rounded there


class WholeCards:
    """Chooses the scales that make a scorecard's lines whole, and then makes its network."""

    def __init__(self, model: Model) -> None:
        dense, minimum = model.network.layers
        assert isinstance(dense, Dense) and isinstance(minimum, GroupMinimum)
        self.model, self.dense, self.groups = model, dense, minimum.sizes
        head = model.head
        worths = np.abs(head.scales) if isinstance(head, Quantities) else np.ones(head.width)
        worths[worths == 0] = 1  # an output's worth in points
        largest = (np.abs(dense.weights).sum(1) + np.abs(dense.bias)).max()
        steps_a_point = next(_decimals(0.99 * top(31) / (max(largest, 1) * worths[0])))
        self.output_step = float(1 / (steps_a_point * worths[0]))
        self.slopes: dict[str, list[float]] = {}  # in steps for each of the column's own units
        for card, worth in zip(read_cards(model).cards, worths[minimum.groups], strict=False):
            for line in card.lines:
                if isinstance(line, Slope):
                    steps = abs(line.per_unit) / worth / self.output_step
                    self.slopes.setdefault(line.column, []).append(steps)

    @staticmethod
    def suits(model: Model) -> bool:
        """Whether it is a scorecard, whose inputs all run from 0 to 1."""
        return is_scorecard(model.network) and all(map(_is_line, model.network.inputs))

    def scales(self, j: int, largest: float) -> Iterator[float]:
        """The decimal scales, from `largest` down, at which column j's slopes are whole."""
        column = self.model.columns[j]
        for scale in _decimals(largest * column.scale):
            weights = np.array(self.slopes.get(column.name, [])) / scale
            if (np.isclose(weights, np.rint(weights), 1e-9, 0) | (weights > _FINE_WEIGHT)).all():
                yield scale / column.scale

    def network(self, scaling: ColumnScaling) -> IntegerNetwork:
        inputs = tuple(_whole_line(coded, scaling) for coded in self.model.network.inputs)
        runs = np.array([x.values[-1] if isinstance(x, Curve) else 1 for x in inputs])
        weights, biases = (x.astype(float) for x in (self.dense.weights, self.dense.bias))
        ones = np.ones(len(biases))
        units = Units(
            weights=np.rint(weights / self.output_step / runs),
            centres=None,
            drop=0,
            gains=ones,
            biases=np.rint(biases / self.output_step),
            shift=0,
            lows=-top(31) * ones,
            highs=top(31) * ones,
        )
        return scaling.network(32, inputs, 1, (units,), self.groups, self.output_step)


def _is_line(coded: Input) -> bool:
    if isinstance(coded, Curve):
        return coded.values == (0, 1) and 0 <= coded.fill <= 1
    return not isinstance(coded, Lookup) or {*coded.values, coded.fill} <= {0, 1}


def _whole_line(coded: Input, scaling: ColumnScaling) -> Input:
    """A slope's input counts the column's steps since its first limit."""
    if isinstance(coded, Curve):
        low, high = (scaling.integer(coded.column, knot) for knot in coded.knots)
        run = max(1, high - low)
        return Curve(coded.column, (low, low + run), (0, run), round(coded.fill * run))
    return replace(coded, limit=scaling.limit(coded)) if isinstance(coded, Step) else coded


def _decimals(largest: float) -> Iterator[float]:
    """..., 50, 20, 10, 5, 2, 1, 0.5, ..., from the first that is at most `largest`."""
    for power in count(math.floor(math.log10(largest)), -1):
        yield from (x for digit in (5, 2, 1) if (x := float(f"{digit}e{power}")) <= largest)
