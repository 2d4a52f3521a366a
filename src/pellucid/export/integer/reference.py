"""The integer reference. It defines the arithmetic that integer C and Verilog match bit for bit.

Every `>>` rounds down. Nothing wraps: `IntegerNetwork.bounds` gives each sum's worst case, the
generators size their accumulators from it, and a unit's output saturates.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import force_setattr, replace
from numpy.typing import ArrayLike

from pellucid.network import file
from pellucid.network.coding import GAP, Curve, Flag, Input, Lookup, Step, input_range
from pellucid.network.layers import Array, require

_BLOCK_CELLS = 2**21

HALVINGS = tuple(round(2 ** (15 - i / 16)) for i in range(16))  # 32,768 halved i / 16 times


def top(bits: int) -> int:
    """Signed numbers run from −top to top. In an input, the one number below marks a gap."""
    return (1 << (bits - 1)) - 1


def rounded(values: Array, offsets: ArrayLike, scales: ArrayLike, bits: int) -> Array:
    """(value − offset) · scale in float32, with halves away from 0. NaN marks a gap."""
    shifts, factors = np.asarray(offsets, np.float32), np.asarray(scales, np.float32)
    with np.errstate(over="ignore"):
        scaled = ((values.astype(np.float32) - shifts) * factors).clip(-top(bits), top(bits))
    whole = np.trunc(scaled + np.copysign(np.float32(0.5), scaled))
    return np.where(np.isnan(values), -top(bits) - 1, whole).astype(np.int64)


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


class ActivationCurve(Struct, frozen=True):
    """An activation, as a curve of `bits`-bit numbers on the units in `span`."""

    knots: tuple[int, ...]
    values: tuple[int, ...]
    bits: int
    span: tuple[int, int]


class Units(Struct, frozen=True, eq=False):
    """A layer. A unit sums weightⱼ · xⱼ or, with centres, weightⱼ · ((xⱼ − centreⱼ)² >> trim).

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
    lookup: ActivationCurve | None = None
    trim: int = 0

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
            sums = (self.weights * ((x[:, None] - self.centres) ** 2 >> self.trim)).sum(2)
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


class Confidence(Struct, frozen=True):
    """The winner's probability, in whole percent.

    Each class's weight is 32,768, halved once for every 16 steps by which it trails.
    """

    reach: int  # a class that is further behind than this has no weight
    drop: int
    gain: int
    handicaps: tuple[int, ...] = ()  # in steps; they undo a decision that was shifted

    def __call__(self, scores: Array) -> Array:
        behind = np.minimum(scores.max(1, keepdims=True) - scores, self.reach)
        steps = (((behind >> self.drop) * self.gain + 32768) >> 16) + (self.handicaps or 0)
        steps -= steps.min(1, keepdims=True)
        weights = np.array(HALVINGS)[steps & 15] >> np.minimum(steps >> 4, 16)
        winner, total = weights[np.arange(len(scores)), scores.argmax(1)], weights.sum(1)
        return np.asarray((100 * winner + total // 2) // total)


class IntegerGuard(Struct, frozen=True, eq=False):
    """The status. `familiarity` takes the same integers as the network that it guards.

    A row's margin is its highest score's lead over the next, and its penalty is
    (max(clear_margin − margin, 0) >> margin_drop) · margin_price. It is unfamiliar if the sum of
    the outputs, less that penalty, is below `least_familiarity`; all of these fit in 32 bits.
    Otherwise it is unsure if its margin is below `least_margin`.
    """

    familiarity: IntegerNetwork
    least_familiarity: int
    least_margin: int
    clear_margin: int = 0
    margin_drop: int = 0
    margin_price: int = 0

    def statuses(self, integers: Array, scores: Array) -> Array:
        margins = np.ptp(np.sort(scores)[:, -2:], axis=1)
        penalties = ((self.clear_margin - margins).clip(0) >> self.margin_drop) * self.margin_price
        unfamiliar = self.familiarity.outputs(integers).sum(1) - penalties < self.least_familiarity
        return np.where(unfamiliar, 2, margins < self.least_margin)


class IntegerNetwork(Struct, frozen=True, eq=False):
    """A model in whole numbers, as integer C and Verilog run it. `quantise` makes one.

    Attributes
    ----------
    bits : int
        The width of weights, centres and the signals between layers. A scorecard has 32.
    input_bits : int
        The width of a column's integer, which is (value − offset) · scale, rounded.
    offsets, scales : tuple of float
        One for each column.
    inputs : tuple
        The coded inputs, whose knots, limits and values are whole.
    one : int
        The value of a raised flag or step.
    layers : tuple of Units
    groups : tuple of int
        If there are any, the outputs are each group's least unit, negated.
    output_step : float
        The float network's outputs are about this many times the integer ones.
    markers : tuple of (column, integer)
        What each gap marker, such as -999, becomes. That integer counts as a gap.
    guard : IntegerGuard or None
    confidence : Confidence or None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pellucid import PrototypeClassifier, export
    >>> X, y = load_iris(return_X_y=True)
    >>> model = PrototypeClassifier().fit(X, y).model_
    >>> integers = export.quantise(model)
    >>> x = integers.integers(model.values(X[:1]))
    >>> integers.outputs(x).shape, integers.statuses(x).tolist()
    ((1, 3), [0])
    """

    bits: int
    input_bits: int
    offsets: tuple[float, ...]
    scales: tuple[float, ...]
    inputs: tuple[Input, ...]
    one: int
    layers: tuple[Units, ...]
    groups: tuple[int, ...]
    output_step: float
    markers: tuple[tuple[int, int], ...] = ()
    guard: IntegerGuard | None = None
    confidence: Confidence | None = None

    def __post_init__(self) -> None:
        safe = all(max(bounds.sum, bounds.value) < 2**62 for bounds in self.bounds())
        require(safe, "This network's numbers span too wide a range for integers; export it to c.")

    @property
    def id(self) -> str:
        """Twelve hex digits that change with any of its numbers, as `Model.hash` does."""
        return file.digest(file.canonical(self))[:12]

    @property
    def gap(self) -> int:
        return -top(self.input_bits) - 1

    def integers(self, values: Array) -> Array:
        """Rows of `Model.values` as inputs. A number that lands on a marker moves up by one."""
        integers = rounded(values, self.offsets, self.scales, self.input_bits)
        for column, marker in self.markers:
            integers[:, column] += integers[:, column] == marker
        return integers

    def outputs(self, integers: Array) -> Array:
        """(n, columns) to int64 (n, outputs)."""
        integers = np.array(integers, np.int64)
        for column, marker in self.markers:
            integers[integers[:, column] == marker, column] = self.gap
        widest = max(len(units.gains) * units.weights.shape[1] for units in self.layers)
        n_blocks = max(1, min(len(integers), -(-len(integers) * widest // _BLOCK_CELLS)))
        coded = np.column_stack([self._coded(x, integers[:, x.column]) for x in self.inputs])
        return np.concatenate([self._block(block) for block in np.array_split(coded, n_blocks)])

    def winners(self, values: Array) -> Array:
        """The class of each row of `Model.values`. The lowest index wins a tie."""
        return np.asarray(self.outputs(self.integers(values)).argmax(1))

    def statuses(self, integers: Array) -> Array:
        """Each row's status: 0 for ok, 1 for unsure and 2 for unfamiliar."""
        if self.guard is None:
            raise ValueError("This model has no status thresholds; fit it with a false_alarm_rate.")
        return self.guard.statuses(integers, self.outputs(integers))

    def confidences(self, integers: Array) -> Array:
        """The probability of each row's class, in whole percent."""
        if self.confidence is None:
            raise ValueError("A regression model has no classes or probabilities.")
        return self.confidence(self.outputs(integers))

    def ending_in_sums(self) -> IntegerNetwork:
        """The same network, with a layer that passes a closing activation's values through."""
        if not self.layers[-1].lookup:
            return self
        ones = np.ones(len(self.layers[-1].gains))
        through = Units(np.diag(ones), None, 0, ones, 0 * ones, 0, -top(31) * ones, top(31) * ones)
        return replace(self, layers=(*self.layers, through))

    def _block(self, x: Array) -> Array:
        for units in self.layers:
            x = units(x)
        if self.groups:
            x = -np.minimum.reduceat(x, np.cumsum([0, *self.groups[:-1]]), axis=1)
        return x

    def _coded(self, coded: Input, x: Array) -> Array:
        match coded:
            case Curve(_, knots, values, fill):
                return np.where(x == self.gap, int(fill), follow(x, knots, values, self.input_bits))
            case Flag(_, code):
                return np.where(x == (self.gap if code == GAP else code), self.one, 0)
            case Step(_, limit, above, fill):
                return self.one * np.where(x == self.gap, fill, (x > limit) == above)
            case Lookup(_, values, fill):
                known = (x >= 0) & (x < len(values))
                return np.array([*values, fill], np.int64)[np.where(known, x, -1)]

    def bounds(self) -> list[Bounds]:
        ranges = [
            (0, self.one) if isinstance(x, Flag | Step) else input_range(x) for x in self.inputs
        ]
        lows, highs = np.array(ranges, np.int64).T
        found = []
        for units in self.layers:
            sums = (largest_sums(units.weights, units.centres, lows, highs) >> units.trim).tolist()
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
