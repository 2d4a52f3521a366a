"""A network's inputs and layers in whole numbers.

A signal is origin + step · integer. There are two ways to choose those. A *shared* power of two
keeps weights that training left on a grid exactly as they are. A *fitted* grid gives each signal
all its bits, and rounds the weights again.
"""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pellucid.export.integer.blocks import UnitBlock, blocks_of
from pellucid.export.integer.lookups import FUNCTIONS, Sampled
from pellucid.export.integer.reference import IntegerNetwork, Units, largest_sums, top
from pellucid.export.integer.scaling import ColumnScaling
from pellucid.network.coding import Curve, Flag, Input, Lookup, Step, input_range
from pellucid.network.graph import Network
from pellucid.network.layers import Activation, Array, Dense, Distance, Layer
from pellucid.network.packed import grid_step, snap


class _Precision(NamedTuple):
    sum_bits: int  # kept of a unit's sum; at 8 bits, times a gain it still fits in 32
    gain_bits: int
    headroom: float  # a hidden signal saturates at this many times its spread on synthetic rows
    caution: float  # and then this share of the way to its worst case, on a logarithmic scale
    tolerance: float  # of a lookup, in steps of its output


# Real columns move together in ways that synthetic rows do not, most of all in a wide table.
_PRECISIONS = {16: _Precision(31, 16, 8.0, 0.0, 2.0), 8: _Precision(19, 11, 1.25, 1 / 3, 0.4)}
_MOST_TRIM = 13  # bits of each square; past this, short distances would be lost
_LEAST_SPREAD = 1 / 512  # of a unit's worst case, for one that synthetic rows hardly move


class _Grid(NamedTuple):
    origins: Array
    steps: Array

    def integers(self, signals: Array) -> Array:
        return np.asarray(np.rint((signals - self.origins) / self.steps))


class Quantiser:
    """Turns a network into integers, a block at a time."""

    def __init__(self, bits: int, fitted: bool, output_bits: int = 31) -> None:
        self.bits, self.fitted, self.output_bits = bits, fitted, output_bits
        self.precision = _PRECISIONS[bits]

    def network(
        self, network: Network, scaling: ColumnScaling, spans: list[Array]
    ) -> IntegerNetwork:
        """`spans` holds the (lows, highs) past which each hidden block's sums may saturate."""
        blocks, groups = blocks_of(network)
        lows, highs = np.array([input_range(coded) for coded in network.inputs]).T
        flags = np.array([isinstance(coded, Flag | Step) for coded in network.inputs])
        grid, one = self._input_grid(lows, highs, flags, blocks[0].linear)
        inputs = tuple(
            _whole_input(coded, scaling, _Grid(origin, step))
            for coded, origin, step in zip(network.inputs, *grid, strict=True)
        )
        layers = []
        for block, after, span in zip_longest(blocks, blocks[1:], spans):
            reach = _reach(block.linear, lows, highs, span, self.precision.caution)
            units, grid, lows, highs = self._block(block, grid, reach, after and after.linear)
            layers.append(units)
        return scaling.network(self.bits, inputs, one, tuple(layers), groups, float(grid.steps[0]))

    def spans(self, network: Network, rows: Array) -> list[Array]:
        """What each hidden block's sums reach on these rows, with room to spare."""
        layers: list[Layer] = []
        spans = []
        for linear, activation in blocks_of(network)[0][:-1]:
            seen = replace(network, layers=(*layers, linear)).outputs(rows)
            middle = (seen.max(0) + seen.min(0)) / 2
            spread = np.ptp(seen, axis=0) / 2 * self.precision.headroom
            spans.append(np.array([middle - spread, middle + spread]))
            layers += [linear, activation] if activation else [linear]
        return spans

    def _input_grid(
        self, lows: Array, highs: Array, flags: Array, reader: Dense | Distance
    ) -> tuple[_Grid, int]:
        """Flags share one value for raised, and are 0 otherwise."""
        origins, steps = self._grid(lows, highs, reader)
        lows, highs = _with_centres(lows, highs, reader)
        step = np.maximum(-lows, highs)[flags].max(initial=1) / top(self.bits)
        one = int(np.clip(1 / (step if self.fitted else steps[0]), 1, top(self.bits)))
        return _Grid(np.where(flags, 0, origins), np.where(flags, 1 / one, steps)), one

    def _grid(
        self, lows: Array, highs: Array, reader: Dense | Distance, alike: slice | None = None
    ) -> _Grid:
        """Spans the signals and their reader's centres. Those in `alike` get the same grid."""
        lows, highs = _with_centres(lows, highs, reader)
        if not self.fitted:
            return _shared_grid(lows, highs, self.bits)
        if alike:
            lows[alike], highs[alike] = lows[alike].min(), highs[alike].max()
        steps = (highs - lows) / (2 * top(self.bits))
        steps = steps.clip(steps.max() / 256 or 1)
        if not alike and isinstance(reader, Distance) and len(reader.relevances) == 1:
            # Widen each step just enough to make its relevance a whole number.
            weights = reader.relevances[0] * steps**2
            codes = (weights / (weights.max() or 1) * (2**self.bits - 1)).clip(1 / 16)
            steps *= np.sqrt(np.ceil(codes) / codes)
        return _Grid((lows + highs) / 2, steps)

    def _block(
        self, block: UnitBlock, grid: _Grid, reach: Array, reader: Dense | Distance | None
    ) -> tuple[Units, _Grid, Array, Array]:
        """The block in integers, the grid of its outputs, and their range."""
        activation, width = block.activation or Activation("linear"), reach.shape[1]
        span = activation.span or (0, width)
        chosen, slopes = slice(*span), np.ones(width)
        slopes[chosen] = activation.slope
        lows, highs = reach * slopes
        sampled = None
        if activation.kind in FUNCTIONS:
            sampled = Sampled(activation.kind, lows[chosen].min(), highs[chosen].max())
            lows[chosen], highs[chosen] = sampled.heights.min(), sampled.heights.max()
        elif activation.kind == "relu":
            lows[chosen], highs[chosen] = lows[chosen].clip(0), highs[chosen].clip(0)

        bits = self.bits if reader or sampled else self.output_bits
        if reader:
            out = self._grid(lows, highs, reader, chosen if sampled else None)
        else:
            out = _shared_grid(lows, highs, bits)
        # The grid of the units' own values, which is the lookup's where one follows.
        own, limits = _Grid(*np.array(out)), np.outer([-1, 1], np.full(width, top(bits)))
        lookup = None
        if sampled:
            origin, step = out.origins[span[0]], out.steps[span[0]]
            lookup = sampled.lookup(origin, step, self.precision.tolerance, span)
            own.origins[chosen], own.steps[chosen] = 0, sampled.step
            limits[:, chosen] = [[lookup.knots[0]], [lookup.knots[-1]]]
        elif activation.kind == "relu":
            limits[0, chosen] = out.integers(np.zeros(width))[chosen].clip(-top(bits), top(bits))

        own = _Grid(own.origins / slopes, own.steps / slopes)
        weights, centres, drop, gains, biases, shift = self._sums(block.linear, grid, own, bits)
        if shift < 0 and not (
            reader or sampled
        ):  # the outputs need no finer step than the sums have
            out, shift = _Grid(out.origins, out.steps * 2.0**-shift), 0
        scale = 2.0 ** max(0, -shift)
        rounded = np.rint(snap(biases * scale, 16))
        gains, (low, high) = gains * scale, limits
        units = Units(weights, centres, drop, gains, rounded, max(0, shift), low, high, lookup)
        if self.bits == 16 and centres is not None and weights.max() < 256 and drop <= _MOST_TRIM:
            units = replace(units, trim=drop, drop=0)  # so that small chips need no 64-bit sum
        return units, out, lows, highs

    def _sums(
        self, layer: Dense | Distance, grid: _Grid, out: _Grid, out_bits: int
    ) -> tuple[Array, Array | None, int, Array, Array, int]:
        """The weights, centres, drop, gains, biases and shift, which may be negative here."""
        most = top(self.bits)
        if isinstance(layer, Dense):
            matrix, centres, factors = layer.weights * grid.steps, None, 1 / out.steps
            biases = layer.weights @ grid.origins + layer.bias
        else:
            matrix, factors = layer.relevances * grid.steps**2, layer.scales / out.steps
            linked = np.broadcast_to(layer.relevances != 0, layer.centres.shape)
            centres = np.where(linked, grid.integers(layer.centres).clip(-most, most), 0)
            biases = layer.offsets.astype(float)
        weights, gains, unit = self._weights(matrix, factors)
        limits = np.full(matrix.shape[1], float(most))
        largest = int(largest_sums(weights, centres, -limits, limits).max())
        drop = max(0, largest.bit_length() - self.precision.sum_bits)
        shift = -int(np.log2(unit)) - drop
        if (excess := shift - (60 - max(out_bits, 24))) > 0:  # the weights barely move the output
            gains, shift = np.rint(gains / 2.0**excess), shift - excess
        return weights, centres, drop, gains, (biases - out.origins) / out.steps * 2.0**shift, shift

    def _weights(self, matrix: Array, factors: Array) -> tuple[Array, Array, float]:
        """Whole weights and gains, and a power of two, whose product is factors · matrix."""
        exact = [bits for bits in (8, self.bits) if (snap(matrix, bits) == matrix).all()]
        if exact:
            steps = np.full(len(matrix), grid_step(matrix, exact[0]))
        else:
            most = top(self.bits + (matrix.min() >= 0))
            steps = np.abs(matrix).max(1).clip(1e-300) / most
        wanted = steps * factors * matrix.any(1)
        unit = grid_step(wanted, self.precision.gain_bits)
        uneven = wanted[wanted > 0].min(initial=np.inf) / unit < 2 ** (self.bits - 3)
        if uneven and (wanted % unit).any():
            unit /= 256
        gains = np.rint(wanted / unit)
        if not exact and len(matrix) == len(factors):  # each row makes up for its gain's rounding
            gains = np.ceil(wanted / unit)
            steps = np.where(wanted > 0, gains * unit / factors.clip(1e-300), np.inf)
        common = int(np.bitwise_or.reduce(gains.astype(np.int64)))
        twos = common & -common or 1
        return np.rint(matrix / steps[:, None]), gains / twos, unit * twos


def _whole_input(coded: Input, scaling: ColumnScaling, grid: _Grid) -> Input:
    match coded:
        case Curve(column, _, _, fill):
            knots, values = scaling.knots(coded)
            *heights, fill = grid.integers(np.append(values, fill)).tolist()
            return Curve(column, tuple(knots.tolist()), tuple(heights), fill)
        case Lookup(column, values, fill):
            *heights, fill = grid.integers(np.append(values, fill)).tolist()
            return Lookup(column, tuple(heights), fill)
        case Step():
            return replace(coded, limit=scaling.limit(coded))
    return coded


def _reach(
    layer: Dense | Distance, lows: Array, highs: Array, span: Array | None, caution: float
) -> Array:
    """Each unit's least and greatest output: the worst case, unless `span` is narrower."""
    if isinstance(layer, Dense):
        middle = layer.weights @ ((lows + highs) / 2) + layer.bias
        spread = np.abs(layer.weights) @ ((highs - lows) / 2)
        worst = np.array([middle - spread, middle + spread])
    else:
        farthest = largest_sums(layer.strengths.astype(float), layer.centres, lows, highs)
        worst = np.array([layer.offsets, layer.offsets + farthest])
    if span is None:
        return worst
    middle = span.mean(0)
    spread = np.maximum(span[1] - middle, (worst[1] - worst[0]) * _LEAST_SPREAD)
    spread = spread ** (1 - caution) * ((worst[1] - worst[0]) / 2) ** caution
    return np.asarray(np.clip([middle - spread, middle + spread], *worst))


def _shared_grid(lows: Array, highs: Array, bits: int) -> _Grid:
    peak = max(-lows.min(), highs.max(), 1e-30)
    return _Grid(np.zeros(len(lows)), np.full(len(lows), grid_step(np.array([-peak, peak]), bits)))


def _with_centres(lows: Array, highs: Array, reader: Dense | Distance) -> tuple[Array, Array]:
    if isinstance(reader, Dense):
        return lows.copy(), highs.copy()
    centres = np.where(reader.relevances != 0, reader.centres, lows)
    return np.minimum(lows, centres.min(0)), np.maximum(highs, centres.max(0))
