"""The packed layout of a network's constants. `size_bytes`, budgets and the C export all read it.

Packing is lossless. Each table takes the narrowest type that holds it exactly, so a learner makes
a network small by putting its numbers on a grid (`snap`) and by zeroing links. A head
needs no table to give an answer: a target's scale and offset are operands in the code.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from pellucid.network.coding import Curve, Flag, Input, Lookup, Step
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum, Layer, Product


class Table(NamedTuple):
    """Its numbers are stored · step. If all are equal, `stored` is empty and `step` is each one."""

    stored: Array  # flat: uint8, int8, uint16, int16, uint32 or float32
    step: float = 1.0


Tables = dict[str, Table]
Pack = Callable[[Array | Sequence[float]], Table]


def _grid(low: float, high: float, bits: int) -> float:
    """The least power of two with which `bits` bits, signed only if need be, span low to high."""
    top = 2**bits - 1 if low >= 0 else 2 ** (bits - 1) - 1
    return float(2.0 ** math.ceil(math.log2(max(high, -low, 1e-30) / top)))


def grid_step(values: Array, bits: int) -> float:
    """The step of the grid that `snap` puts these values on."""
    return _grid(float(values.min()), float(values.max()), bits)


def snap(values: Array, bits: int) -> Array:
    """Round values so that they pack into 8 or 16 bits each. 32 leaves them as they are."""
    if bits >= 32 or not values.size:
        return values
    step = grid_step(values, bits)
    return np.asarray(np.rint(values / step) * step)


def _knot_steps(knots: Array, starts: Array) -> Array:
    """Each curve's least power of two with which int16 spans its knots."""
    peaks = np.maximum(-knots[starts[:-1]], knots[starts[1:] - 1]).clip(1e-30)
    return np.asarray(np.exp2(np.ceil(np.log2(peaks / 32767))))


def snap_knots(knots: Array, starts: Array) -> Array:
    """Round knots so that they pack into 16 bits each. Close neighbours may become equal.

    Curve j owns knots starts[j] to starts[j + 1], and gets a grid of its own.
    """
    starts = starts.astype(np.intp)
    steps = _knot_steps(knots, starts).repeat(np.diff(starts))
    return np.asarray(np.rint(knots / steps) * steps)


def _numbers(values: Array | Sequence[float]) -> Table:
    flat = np.asarray(values, np.float64).ravel()
    low, high = (float(flat.min()), float(flat.max())) if flat.size else (0.0, 0.0)
    if low == high:
        return Table(np.empty(0, np.float32), low)
    for bits in (8, 16):
        step = _grid(low, high, bits)
        codes = flat / step
        if (codes == np.rint(codes)).all():
            return Table(codes.astype(f"{'u' if low >= 0 else 'i'}{bits // 8}"), step)
    return Table(flat.astype(np.float32))


def _indices(values: Array | Sequence[int]) -> Table:
    flat = np.asarray(values, np.int64)
    if not flat.size or (flat == flat[0]).all():
        return Table(np.empty(0, np.uint8), int(flat[0]) if flat.size else 0)
    return Table(flat.astype(np.min_scalar_type(flat.max())), 1)


def table_bytes(tables: Tables) -> int:
    return sum(table.stored.nbytes for table in tables.values())


def pack_links(linked: Array, pack: Pack, **matrices: Array) -> Tables:
    """Whole rows or only the links, whichever is smaller.

    Links are found by each unit's `counts` and `sources`, or by its `masks`: a bit an input, lowest
    bit first, in whole bytes.
    """
    whole = {name: pack(matrix) for name, matrix in matrices.items()}
    if linked.all():
        return whole
    kept = {name: pack(matrix[linked]) for name, matrix in matrices.items()}
    listed = {"counts": _indices(linked.sum(1)), "sources": _indices(linked.nonzero()[1])}
    masked = {"masks": Table(np.packbits(linked, 1, bitorder="little").ravel(), 1)}
    return min(whole, listed | kept, masked | kept, key=table_bytes)


def pack_wiring(inputs: Sequence[Input]) -> Tables:
    """Which column each input reads, and how.

    Without `columns`, input j reads column j. `counts` has one entry an input: a curve's knots, 0
    for a flag, and 1 for a step or a lookup. The rest have one for each input of their kind.
    `codes` is a flag's category plus one, or 0 for a gap. `lengths` is a lookup's categories, or 0
    for a step. `senses` has a step's `above` in its lowest bit, and its `fill` in the next.
    """
    columns = [coded.column for coded in inputs]
    counts = [len(x.knots) if isinstance(x, Curve) else not isinstance(x, Flag) for x in inputs]
    others = [coded for coded in inputs if isinstance(coded, Step | Lookup)]
    return ({} if columns == list(range(len(inputs))) else {"columns": _indices(columns)}) | {
        "counts": _indices(counts),
        "codes": _indices([x.code + 1 for x in inputs if isinstance(x, Flag)]),
        "lengths": _indices([len(x.values) if isinstance(x, Lookup) else 0 for x in others]),
        "senses": _indices([x.above + 2 * x.fill for x in others if isinstance(x, Step)]),
    }


def _pack_knots(curves: Sequence[Curve]) -> Tables:
    """With `zooms`, a curve's knots are stored multiplied by 2^(zoom − 127)."""
    knots = np.fromiter(chain.from_iterable(curve.knots for curve in curves), float)
    plain = _numbers(knots)
    if plain.stored.nbytes > 2 * len(knots):
        counts = [len(curve.knots) for curve in curves]
        steps = _knot_steps(knots, np.cumsum([0, *counts]))
        codes = knots / steps.repeat(counts)
        if (codes == np.rint(codes)).all():
            return {"knots": Table(codes.astype(np.int16)), "zooms": _indices(127 - np.log2(steps))}
    return {"knots": plain}


def pack_inputs(inputs: Sequence[Input], pack: Pack | None = None) -> Tables:
    """The wiring, and each kind's numbers end to end, in the tables that `pack` makes if given.

    Curves have `knots`, `values` and `fills`, steps have `limits`, and lookups have `entries`,
    each with its fill first.
    """
    curves = [coded for coded in inputs if isinstance(coded, Curve)]
    lookups = [coded for coded in inputs if isinstance(coded, Lookup)]
    knots = {"knots": pack([k for x in curves for k in x.knots])} if pack else _pack_knots(curves)
    pack = pack or _numbers
    return {
        **pack_wiring(inputs),
        **knots,
        "values": pack([value for curve in curves for value in curve.values]),
        "fills": pack([curve.fill for curve in curves]),
        "limits": pack([coded.limit for coded in inputs if isinstance(coded, Step)]),
        "entries": pack([value for x in lookups for value in (x.fill, *x.values)]),
    }


def pack_layer(layer: Layer) -> Tables:
    match layer:
        case Dense(weights, bias):
            return pack_links(weights != 0, _numbers, weights=weights) | {"bias": _numbers(bias)}
        case Distance(centres, relevances, scales, offsets):
            if len(relevances) == 1:
                links = {"centres": _numbers(centres), "shared": _numbers(relevances)}
            else:
                links = pack_links(
                    relevances != 0, _numbers, centres=centres, relevances=relevances
                )
            return links | {"scales": _numbers(scales), "offsets": _numbers(offsets)}
        case GroupMinimum(sizes):
            return {"sizes": _indices(sizes)}
        case Product(factors):
            sources = list(chain.from_iterable(factors))
            return {"counts": _indices([len(f) for f in factors]), "sources": _indices(sources)}
    return {}


def network_bytes(network: Network) -> int:
    return sum(map(table_bytes, [pack_inputs(network.inputs), *map(pack_layer, network.layers)]))
