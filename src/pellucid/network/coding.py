"""Input coding: how a table's columns become a network's inputs.

Every input reads one column's *value*: a float32 that is the category's index, or the number
after the column's shift, or NaN for a gap.
"""

import math
from array import array
from itertools import pairwise, starmap
from operator import le, lt

import numpy as np
from msgspec.structs import force_setattr

from pellucid.network.layers import Array, Part, require

GAP = -1


class Curve(Part, frozen=True, tag="curve"):
    """A monotone piecewise-linear map of a number, level beyond its end knots."""

    column: int
    knots: tuple[float, ...]
    values: tuple[float, ...]
    fill: float  # the input's value for a gap

    def __post_init__(self) -> None:
        knots, values = tuple(array("f", self.knots)), tuple(array("f", self.values))
        force_setattr(self, "knots", knots)
        force_setattr(self, "values", values)
        force_setattr(self, "fill", array("f", [self.fill])[0])
        require(
            len(knots) == len(values) >= 2, "a curve needs two knots or more, each with a value"
        )
        require(math.isfinite(sum(knots) + sum(values) + self.fill), "a curve must be finite")
        rising = all(starmap(lt, pairwise(knots))) and all(starmap(le, pairwise(values)))
        require(rising, "a curve's knots must rise and its values must not fall")

    def invert(self, coded: Array | float) -> Array:
        """The column values that give these inputs."""
        return np.asarray(np.interp(coded, self.values, self.knots))


class Flag(Part, frozen=True, tag="flag"):
    """1 where the column holds the category with index `code` (or a gap, for GAP), else 0."""

    column: int
    code: int


class Step(Part, frozen=True, tag="step"):
    """1 where a number is above `limit` (or, unless `above`, at most `limit`), else 0."""

    column: int
    limit: float
    above: bool = True
    fill: bool = False  # whether a gap gives 1

    def __post_init__(self) -> None:
        force_setattr(self, "limit", array("f", [self.limit])[0])
        require(math.isfinite(self.limit), "a step's limit must be finite")


class Lookup(Part, frozen=True, tag="lookup"):
    """A number for each of the column's categories."""

    column: int
    values: tuple[float, ...]
    fill: float  # for a gap or an unseen category

    def __post_init__(self) -> None:
        force_setattr(self, "values", tuple(array("f", self.values)))
        force_setattr(self, "fill", array("f", [self.fill])[0])
        require(
            self.values and math.isfinite(sum(self.values) + self.fill), "a lookup is not finite"
        )


type Input = Curve | Flag | Step | Lookup


def input_range(coded: Input) -> tuple[float, float]:
    """The least and the greatest number that this input can give."""
    if isinstance(coded, Flag | Step):
        return 0.0, 1.0
    return min(*coded.values, coded.fill), max(*coded.values, coded.fill)
