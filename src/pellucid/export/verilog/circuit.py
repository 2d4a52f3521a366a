"""An integer network as a chain of circuits: what each one's memories hold, and its cycles."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pellucid.export.integer.reference import Bounds, IntegerNetwork, Units, slopes, top
from pellucid.network.coding import GAP, Curve, Input
from pellucid.network.layers import Array

_SKIP, _TAKE, _FOLLOW = range(3)  # the steps of `Curves`, as the template numbers them


class Field(NamedTuple):
    """A part of each word in a memory. It holds one number, or one for each lane."""

    values: Array  # (words, lanes)
    bits: int
    signed: bool

    @classmethod
    def of(cls, values: Array | Sequence[float], bits: int = 1, signed: bool = False) -> "Field":
        """As wide as the values need, and no narrower than `bits`."""
        array = np.array(values, np.int64).reshape(len(values), -1)
        signed = signed or bool(array.min() < 0)
        return cls(array, max(bits, int(np.abs(array).max()).bit_length() + signed), signed)

    def literals(self, word: int) -> str:
        """The lanes from last to first, so that lane 0 takes the lowest bits."""
        base = "sd" if self.signed else "d"
        numbers = self.values[word, ::-1].tolist()
        return ", ".join(f"{'-' * (n < 0)}{self.bits}'{base}{abs(n)}" for n in numbers)


Memory = Mapping[str, Field]


def index_bits(count: int) -> int:
    return max(1, (count - 1).bit_length())


class Curves(NamedTuple):
    """Takes numbers one at a time, and gives each of their curves' values."""

    in_bits: int
    out_bits: int
    steps: Memory
    segments: Memory
    halvings: int  # of the search for a segment

    @property
    def cycles_each(self) -> int:
        return self.halvings + 4

    @property
    def cycles(self) -> int:
        following = self.steps["action"].values == _FOLLOW
        return int(np.where(following, self.cycles_each, 1).sum())


class _Line(NamedTuple):
    """Like a `Curve`, but it may fall."""

    column: int
    knots: tuple[float, ...]
    values: tuple[float, ...]
    fill: float = 0


def _line(coded: Input, one: int) -> _Line:
    """A flag is a curve with a single peak, or one that only a gap raises."""
    if isinstance(coded, Curve):
        return _Line(coded.column, coded.knots, coded.values, coded.fill)
    if coded.code == GAP:
        return _Line(coded.column, (0, 1), (0, 0), one)
    return _Line(coded.column, (coded.code - 1, coded.code, coded.code + 1), (0, one, 0))


def _curves(curves: Sequence[_Line], n_in: int, in_bits: int, out_bits: int) -> Curves:
    """The curves come in the order of their columns. No value leaves before the last is taken."""
    places: dict[tuple[tuple[float, ...], ...], tuple[int, int]] = {}
    segments: list[tuple[int, int, int]] = []
    steps, taken = [], 0
    for curve in curves:
        if (shape := (curve.knots, curve.values)) not in places:
            knots, values = np.array(shape, np.int64)
            places[shape] = (len(segments), len(segments) + len(knots) - 1)
            segments += zip(knots, values, slopes(knots, values, in_bits), strict=True)
        if curve.column >= taken:
            after = n_in - curve.column - 1 if curve.column == curves[-1].column else 0
            actions = [_SKIP] * (curve.column - taken) + [_TAKE] + [_SKIP] * after
            steps += [(action, 0, 0, 0) for action in actions]
            taken = curve.column + 1
        steps.append((_FOLLOW, *places[shape], int(curve.fill)))
    action, first, last, fill = np.array(steps).T
    knot, value, slope = np.array(segments).T
    address = index_bits(len(segments))
    return Curves(
        in_bits,
        out_bits,
        {
            "action": Field.of(action, 2),
            "first": Field.of(first, address),
            "last": Field.of(last, address),
            "fill": Field.of(fill, out_bits, True),
        },
        {
            "knot": Field.of(knot, in_bits, True),
            "value": Field.of(value, out_bits, True),
            "falls": Field.of(slope < 0),
            "slope": Field.of(np.abs(slope)),
        },
        int((last - first).max()).bit_length(),
    )


class Layer(NamedTuple):
    """Works on `lanes` units at a time: a batch. Each cycle, they all read the same input."""

    units: Units
    lanes: int
    out_bits: int
    sum_bits: int
    value_bits: int
    links: Memory
    batches: Memory
    activation: Curves | None

    @property
    def term_cycles(self) -> int:
        """From an input to its term of the sum."""
        return 1 if self.units.centres is None else 3

    def cycles(self, chooses: bool) -> int:
        """From its last input to its last output, which is a whole batch if it `chooses`."""
        each = self.activation.cycles_each + 1 if self.activation else 1
        drain = 1 if chooses else self.lanes * each + (self.lanes > 1)
        ends = np.flatnonzero(self.links["last"].values)
        return int(ends[0] + np.diff(ends).clip(drain).sum() + self.term_cycles + 5 + drain)


def _batched(per_unit: Array, lanes: int) -> Array:
    """(batches, lanes, ...). Spare lanes repeat the last unit."""
    spare = per_unit[-1:].repeat(-len(per_unit) % lanes, 0)
    return np.concatenate([per_unit, spare]).reshape(-1, lanes, *per_unit.shape[1:])


def _layer(
    units: Units, bounds: Bounds, order: Array, parallel: int, bits: int, last: bool
) -> Layer:
    """Its inputs arrive in this `order`."""
    n_units = len(units.gains)
    lanes = -(-n_units // -(-n_units // parallel))  # no more than that many batches need
    weights = _batched(np.broadcast_to(units.weights[:, order], (n_units, len(order))), lanes)
    linked: Array = np.count_nonzero(weights, axis=1) > 0
    linked[~linked.any(1), 0] = True
    batch, source = np.argwhere(linked).T
    links = {
        "first": Field.of(np.diff(batch, prepend=-1)),
        "last": Field.of(np.diff(batch, append=len(linked))),
        "source": Field.of(source, index_bits(len(order))),
        "weight": Field.of(weights[batch, :, source], 2, units.centres is None),
    }
    if units.centres is not None:
        centres = _batched(units.centres[:, order], lanes)
        links["centre"] = Field.of(centres[batch, :, source], bits, True)

    out_bits, activation = 32 if last else bits, None
    if lookup := units.lookup:
        out_bits, ends = lookup.bits, (-top(bits), top(bits))
        lines = [
            _Line(k, *(lookup.knots, lookup.values) if k in range(*lookup.span) else (ends, ends))
            for k in range(n_units)
        ]
        activation = _curves(lines, n_units, out_bits, bits)
    term_bits = links["weight"].bits + bits * (1 if units.centres is None else 2)
    sum_bits = max(bounds.sum.bit_length() + 1, units.drop + 2, term_bits)
    gain = Field.of(_batched(units.gains, lanes))
    value_bits = max(bounds.value.bit_length() + 1, out_bits, sum_bits - units.drop, gain.bits + 1)
    batches = {
        "gain": gain,
        "bias": Field.of(_batched(units.biases + units.half, lanes), value_bits, True),
        "low": Field.of(_batched(units.lows, lanes), value_bits, True),
        "high": Field.of(_batched(units.highs, lanes), value_bits, True),
    }
    return Layer(units, lanes, out_bits, sum_bits, value_bits, links, batches, activation)


class Circuit(NamedTuple):
    coding: Curves
    layers: list[Layer]
    classes: Memory | None  # of the units that the closing tree compares at a time

    @property
    def cycles(self) -> int:
        """At most this many from a row's first column to its answer, if nothing waits."""
        *hidden, last = self.layers
        closing = last.cycles(bool(self.classes) and not last.activation) + 2 * bool(self.classes)
        return self.coding.cycles + sum(layer.cycles(False) for layer in hidden) + closing


def circuit(integers: IntegerNetwork, classifies: bool, parallel: int) -> Circuit:
    if integers.groups and not classifies:
        raise ValueError("Verilog cannot hold a group minimum in regression; export to c-int.")
    order = np.argsort([coded.column for coded in integers.inputs], kind="stable")
    lines = [_line(integers.inputs[j], integers.one) for j in order]
    coding = _curves(lines, len(integers.scales), integers.input_bits, integers.bits)
    layers = []
    for units, bounds in zip(integers.layers, integers.bounds(), strict=True):
        last = units is integers.layers[-1]
        layers.append(_layer(units, bounds, order, parallel, integers.bits, last))
        order = np.arange(len(units.gains))
    if not classifies:
        return Circuit(coding, layers, None)
    owners = np.arange(len(integers.groups)).repeat(integers.groups) if integers.groups else order
    lanes = 1 if layers[-1].activation else layers[-1].lanes
    return Circuit(coding, layers, {"classes": Field.of(_batched(owners, lanes))})
