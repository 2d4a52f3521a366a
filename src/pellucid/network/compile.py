"""Lay a network out as the flat arrays that the prediction kernel reads."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from pellucid.kernels import program
from pellucid.kernels.units import ACTIVATIONS, LINEAR, Links
from pellucid.network.coding import GAP, Curve, Flag, Input, Lookup, Step
from pellucid.network.layers import Activation, Array, Dense, Distance, GroupMinimum, Layer, Product


class _Operation(NamedTuple):
    """Fields after `counts` are arrays, or scalars that hold for every unit or link."""

    operation: int
    width: int
    counts: Array  # links a unit
    source: Any = 0
    factor: Any = 0
    term: Any = 0
    place: Any = 0
    gain: Any = 0
    bias: Any = 0


def compile_network(
    shifts: Array, inputs: Sequence[Input], layers: Sequence[Layer]
) -> program.Words:
    """`shifts` (columns, 2) are each column's offset and scale."""
    steps = [_coding(inputs)]
    for before, layer, after in zip([None, *layers], layers, [*layers[1:], None], strict=False):
        if not (isinstance(before, Distance) and isinstance(layer, GroupMinimum)):
            steps.extend(_steps(layer, steps[-1].width, after))

    units = np.cumsum([0, *(len(step.counts) for step in steps)])
    starts = np.concatenate([[0], *(step.counts for step in steps)]).cumsum().astype(np.uint32)

    def joined(field: str, bounds: list[int], dtype: type) -> Array:
        whole: Array = np.empty(bounds[-1], dtype)
        for step, start, stop in zip(steps, bounds, bounds[1:], strict=False):
            whole[start:stop] = getattr(step, field)
        return whole

    by_unit, by_link = units.tolist(), starts[units].tolist()
    table = [(s.operation, by_unit[i], by_unit[i + 1], s.width) for i, s in enumerate(steps)]
    parts = program.Program(
        shifts=shifts.ravel(),
        steps=np.array(table, np.uint32).ravel(),
        links=Links(
            starts,
            joined("source", by_link, np.uint32),
            joined("factor", by_link, np.float32),
            joined("term", by_link, np.float32),
        ),
        place=joined("place", by_unit, np.uint32),
        gain=joined("gain", by_unit, np.float32),
        bias=joined("bias", by_unit, np.float32),
    )
    return program.packed(parts)


def _coding(inputs: Sequence[Input]) -> _Operation:
    """`gain` is an input's value for a gap. Each of its links has its kind for a source."""
    kinds, terms, factors, gain, bias = zip(*map(_coded, inputs), strict=True)
    counts, place = np.array(list(map(len, terms))), [coded.column for coded in inputs]
    term, factor = (np.fromiter(chain.from_iterable(x), float) for x in (terms, factors))
    source = np.repeat(kinds, counts)
    return _Operation(program.CODE, len(inputs), counts, source, factor, term, place, gain, bias)


def _coded(coded: Input) -> tuple[int, Sequence[float], Sequence[float], float, float]:
    """An input's kind, its links' terms and factors, its value for a gap, and its bias."""
    match coded:
        case Curve(_, knots, values, fill):
            points = pairwise(zip(knots, values, strict=True))
            slopes = [min((y1 - y0) / (x1 - x0), 1e38) for (x0, y0), (x1, y1) in points]
            return program.CURVE, knots, [*slopes, 0], fill, values[0]
        case Flag(_, code):
            return program.FLAG, [np.nan if code == GAP else code], [0], code == GAP, 0
        case Step(_, limit, above, fill):
            return program.STEP, [limit], [above], fill, not above
        case Lookup(_, values, fill):
            return program.LOOKUP, values, values, fill, 0


def _steps(layer: Layer, n_in: int, after: Layer | None) -> Iterator[_Operation]:
    width = layer.width(n_in)
    match layer:
        case Dense(weights, bias):
            linked = weights != 0
            source = linked.nonzero()[1]
            yield _Operation(
                program.DENSE, width, linked.sum(1), source, weights[linked], bias=bias
            )
        case Distance():
            yield from _distance(layer, after)
        case Activation(kind, slope, span):
            kinds, slopes, chosen = np.full(n_in, LINEAR), np.ones(n_in), slice(*span or (n_in,))
            kinds[chosen], slopes[chosen] = ACTIVATIONS.index(kind), slope
            yield _Operation(program.ACTIVATE, width, np.zeros(n_in), place=kinds, gain=slopes)
        case GroupMinimum():
            yield _Operation(program.GROUP, width, np.zeros(n_in), place=layer.groups, gain=-1)
        case Product(factors):
            counts = np.array([len(pair) for pair in factors])
            yield _Operation(program.PRODUCT, width, counts, list(chain.from_iterable(factors)))


def _distance(layer: Distance, after: Layer | None) -> Iterator[_Operation]:
    """Each unit competes for an output: its class's if a group minimum follows, else its own."""
    units, n_in = layer.centres.shape
    roots = np.sqrt(layer.relevances)
    centres = layer.centres * roots
    if len(roots) == 1:  # scaling the inputs once saves a multiplication a link
        if (roots != 1).any():
            yield _Operation(program.ACTIVATE, n_in, np.zeros(n_in), place=LINEAR, gain=roots[0])
        step = _Operation(program.PLAIN_DISTANCE, units, np.full(units, n_in), term=centres.ravel())
    else:
        linked = roots != 0
        source = linked.nonzero()[1]
        step = _Operation(
            program.DISTANCE, units, linked.sum(1), source, roots[linked], -centres[linked]
        )
    if isinstance(after, GroupMinimum):
        step = step._replace(width=len(after.sizes), place=after.groups)
        yield step._replace(gain=-layer.scales, bias=-layer.offsets)
    else:
        yield step._replace(place=np.arange(units), gain=layer.scales, bias=layer.offsets)
