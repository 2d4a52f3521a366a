"""How each column's values become integers: a power-of-two scale and an offset, from its knots."""

import math
from typing import NamedTuple

import numpy as np

from pellucid.export.integer.reference import IntegerNetwork, top
from pellucid.network.coding import Curve, Flag
from pellucid.network.heads import Quantities
from pellucid.network.layers import Array
from pellucid.network.model import Model

_COARSE = 0.004  # the share of its height that a curve may rise from one integer to the next
_BLURRED = 0.01  # the share of its height that a curve may be off by, on average


class Scaling(NamedTuple):
    bits: int
    offsets: tuple[float, ...]
    scales: tuple[float, ...]

    def knots(self, curve: Curve) -> tuple[Array, Array]:
        """The curve's knots as integers, and its float values there."""
        places = (np.array(curve.knots) - self.offsets[curve.column]) * self.scales[curve.column]
        knots = np.unique([np.floor(places[0]), *np.rint(places[1:-1]), np.ceil(places[-1])])
        return knots, np.interp(knots, places, curve.values)


def choose_scaling(model: Model) -> Scaling:
    """16 bits, or 24 if outliers stretch a column so far that 16 cannot follow its curve."""
    inputs = model.network.inputs
    narrow = _scaling(model, 16)
    enough = all(
        x.code < top(16) if isinstance(x, Flag) else _resolved(x, narrow.scales[x.column])
        for x in inputs
    )
    return narrow if enough else _scaling(model, 24)


def _resolved(curve: Curve, scale: float) -> bool:
    if scale >= 1 and all(knot.is_integer() for knot in curve.knots):  # a column of counts
        return True
    steepest = (np.diff(curve.values) / np.diff(curve.knots)).max() / scale
    return bool(steepest <= _COARSE * (curve.values[-1] - curve.values[0]))


def _scaling(model: Model, bits: int) -> Scaling:
    ends: dict[int, list[float]] = {}
    for coded in model.network.inputs:
        if isinstance(coded, Curve):
            ends.setdefault(coded.column, []).extend((coded.knots[0], coded.knots[-1]))
    pairs = [
        _fitting(min(ends[j]), max(ends[j]), top(bits) - 1, column.shifted)
        if j in ends and column.kind == "number"
        else (0.0, 1.0)
        for j, column in enumerate(model.columns)
    ]
    offsets, scales = zip(*pairs, strict=True)
    return Scaling(bits, offsets, scales)


def _fitting(low: float, high: float, most: int, centred: bool) -> tuple[float, float]:
    """The largest scale that fits, with the roundest offset. A centred column needs no other."""
    scale = 2.0 ** min(120, math.floor(math.log2(2 * most / (high - low))))
    while True:
        grains = [] if centred else [2**power / scale for power in range(24, -1, -1)]
        for offset in (0, *(round((low + high) / 2 / grain) * grain for grain in grains)):
            fits = max(offset - low, high - offset) * scale <= most
            if fits and abs(offset) < 3e38 and float(np.float32(offset)) == offset:
                return float(offset), scale
        scale /= 2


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
