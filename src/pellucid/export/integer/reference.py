"""The integer reference. It defines the arithmetic that integer C and Verilog match bit for bit.

Every `>>` rounds down. Nothing wraps: `IntegerNetwork.bounds` gives each sum's worst case, the
generators size their accumulators from it, and a unit's output saturates.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import force_setattr

from pellucid.network.coding import GAP, Curve, Input, input_range
from pellucid.network.layers import Array, require

_BLOCK_CELLS = 2**21


def top(bits: int) -> int:
    """Signed numbers run from −top to top. In an input, the one number below marks a gap."""
    return (1 << (bits - 1)) - 1


def slopes(knots: Array, values: Array, bits: int) -> Array:
    """The slope after each knot, with `bits` bits of fraction, rounded toward zero."""
    rises = np.diff(values)
    return np.append(np.sign(rises) * ((np.abs(rises) << bits) // np.diff(knots)), 0)


def follow(x: Array, knots: Sequence[float], values: Sequence[float], bits: int) -> Array:
    """A piecewise-linear curve of `bits`-bit numbers, level beyond its end knots."""
    places, heights = np.array(knots, np.int64), np.array(values, np.int64)
    x = x.clip(places[0], places[-1])
    i = places.searchsorted(x, "right") - 1
    slope = slopes(places, heights, bits)[i]
    change = ((x - places[i]) * np.abs(slope) + (1 << (bits - 1))) >> bits
    return np.asarray(heights[i] + np.sign(slope) * change)


class Lookup(Struct, frozen=True):
    """An activation, as a curve of `bits`-bit numbers on the units in `span`."""

    knots: tuple[int, ...]
    values: tuple[int, ...]
    bits: int
    span: tuple[int, int]


class Units(Struct, frozen=True, eq=False):
    """A layer. A unit sums weightⱼ · xⱼ or, if it has a centre, weightⱼ · (xⱼ − centreⱼ)².

    It gives ((sum >> drop) · gain + bias + half) >> shift, kept between its low and its high.
    """

    weights: Array  # (n_out, n_in); with centres, a single row may serve all units
    centres: Array | None
    drop: int
    gains: Array
    biases: Array
    shift: int
    lows: Array
    highs: Array
    lookup: Lookup | None = None

    def __post_init__(self) -> None:
        for name in ("weights", "centres", "gains", "biases", "lows", "highs"):
            if (array := getattr(self, name)) is not None:
                force_setattr(self, name, np.asarray(array).astype(np.int64))

    @property
    def half(self) -> int:
        return (1 << self.shift) >> 1

    def __call__(self, x: Array) -> Array:
        if self.centres is None:
            sums = x @ self.weights.T
        else:
            sums = (self.weights * (x[:, None] - self.centres) ** 2).sum(2)
        values = ((sums >> self.drop) * self.gains + self.biases + self.half) >> self.shift
        out: Array = values.clip(self.lows, self.highs)
        if lookup := self.lookup:
            chosen = slice(*lookup.span)
            out[:, chosen] = follow(out[:, chosen], lookup.knots, lookup.values, lookup.bits)
        return out


def largest_sums(weights: Array, centres: Array | None, lows: Array, highs: Array) -> Array:
    """The most that each unit's sum, or any part of it, can reach in magnitude."""
    if centres is None:
        return np.asarray(np.abs(weights) @ np.maximum(-lows, highs))
    return np.asarray((weights * np.maximum(centres - lows, highs - centres) ** 2).sum(1))


class Bounds(NamedTuple):
    """The worst-case magnitudes in a layer, over all units and inputs."""

    sum: int
    value: int  # before the shift
    saturates: bool  # whether lows or highs can be reached


class IntegerNetwork(Struct, frozen=True, eq=False):
    """A column's integer is (value − offset) · scale, rounded. The highest output wins.

    With `groups`, the outputs are each group's least unit, negated. The float network's outputs
    are about `output_step` times this one's.
    """

    bits: int  # of weights, centres and the signals between layers
    input_bits: int
    offsets: tuple[float, ...]
    scales: tuple[float, ...]
    inputs: tuple[Input, ...]  # the knots and values are whole
    one: int  # a raised flag's value
    layers: tuple[Units, ...]
    groups: tuple[int, ...]
    output_step: float

    def __post_init__(self) -> None:
        safe = all(max(bounds.sum, bounds.value) < 2**62 for bounds in self.bounds())
        require(safe, "This network's numbers span too wide a range for integers; export it to c.")

    @property
    def gap(self) -> int:
        return -top(self.input_bits) - 1

    def integers(self, values: Array) -> Array:
        """Rows of `Model.values` as inputs. The arithmetic is float32; halves round away from 0."""
        offsets, scales = np.array([self.offsets, self.scales], np.float32)
        most = top(self.input_bits)
        with np.errstate(over="ignore"):
            scaled = ((values.astype(np.float32) - offsets) * scales).clip(-most, most)
        rounded = np.trunc(scaled + np.copysign(np.float32(0.5), scaled))
        return np.where(np.isnan(values), self.gap, rounded).astype(np.int64)

    def outputs(self, integers: Array) -> Array:
        """(n, columns) to int64 (n, outputs)."""
        widest = max(len(units.gains) * units.weights.shape[1] for units in self.layers)
        n_blocks = max(1, min(len(integers), -(-len(integers) * widest // _BLOCK_CELLS)))
        coded = np.column_stack([self._coded(x, integers[:, x.column]) for x in self.inputs])
        return np.concatenate([self._block(block) for block in np.array_split(coded, n_blocks)])

    def winners(self, values: Array) -> Array:
        """The class of each row of `Model.values`. The lowest index wins a tie."""
        return np.asarray(self.outputs(self.integers(values)).argmax(1))

    def _block(self, x: Array) -> Array:
        for units in self.layers:
            x = units(x)
        if self.groups:
            x = -np.minimum.reduceat(x, np.cumsum([0, *self.groups[:-1]]), axis=1)
        return x

    def _coded(self, coded: Input, x: Array) -> Array:
        if isinstance(coded, Curve):
            on_curve = follow(x, coded.knots, coded.values, self.input_bits)
            return np.where(x == self.gap, int(coded.fill), on_curve)
        return np.where(x == (self.gap if coded.code == GAP else coded.code), self.one, 0)

    def bounds(self) -> list[Bounds]:
        ranges = [input_range(x) if isinstance(x, Curve) else (0, self.one) for x in self.inputs]
        lows, highs = np.array(ranges, np.int64).T
        found = []
        for units in self.layers:
            sums = largest_sums(units.weights, units.centres, lows, highs).tolist()
            value = units.half + max(
                ((total >> units.drop) + 1) * gain + abs(bias)
                for total, gain, bias in zip(
                    sums, units.gains.tolist(), units.biases.tolist(), strict=True
                )
            )
            room = int(min(-units.lows.max(), units.highs.min()))
            found.append(Bounds(max(sums), value, (value >> units.shift) >= room))
            lows, highs = units.lows.copy(), units.highs.copy()
            if lookup := units.lookup:
                chosen = slice(*lookup.span)
                lows[chosen], highs[chosen] = min(lookup.values), max(lookup.values)
        return found
