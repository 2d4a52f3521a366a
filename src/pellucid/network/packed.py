"""The packed layout of a network's constants. `size_bytes`, budgets and the C export all read it.

Packing is lossless. Each table takes the narrowest type that holds it exactly, so a learner makes
a network small by putting its numbers on a grid (`snap`) and by zeroing links.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from pellucid.network.coding import Curve, Input
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum, Layer, Product


class Table(NamedTuple):
    """Its numbers are stored · step. If all are equal, `stored` is empty and `step` is each one."""

    stored: Array  # flat: uint8, int8, uint16, int16, uint32 or float32
    step: float = 1.0


Tables = dict[str, Table]


def _grid(values: Array, bits: int) -> float:
    """The least power of two with which `bits` bits, signed only if need be, span the values."""
    low, high = float(values.min()), float(values.max())
    top = 2**bits - 1 if low >= 0 else 2 ** (bits - 1) - 1
    return float(2.0 ** math.ceil(math.log2(max(high, -low, 1e-30) / top)))


def snap(values: Array, bits: int) -> Array:
    """Round values so that they pack into 8 or 16 bits each. 32 leaves them as they are."""
    if bits >= 32 or not values.size:
        return values
    step = _grid(values, bits)
    return np.asarray(np.rint(values / step) * step)


def _numbers(values: Array | Sequence[float]) -> Table:
    flat = np.asarray(values, np.float64).ravel()
    if not flat.size or (flat == flat[0]).all():
        return Table(np.empty(0, np.float32), float(flat[0]) if flat.size else 0.0)
    for bits in (8, 16):
        step = _grid(flat, bits)
        codes = flat / step
        if (codes == np.rint(codes)).all():
            return Table(codes.astype(f"{'u' if flat.min() >= 0 else 'i'}{bits // 8}"), step)
    return Table(flat.astype(np.float32))


def _indices(values: Array | Sequence[int]) -> Table:
    flat = np.asarray(values, np.int64)
    if not flat.size or (flat == flat[0]).all():
        return Table(np.empty(0, np.uint8), int(flat[0]) if flat.size else 0)
    return Table(flat.astype(np.min_scalar_type(flat.max())), 1)


def _nbytes(tables: Tables) -> int:
    return sum(table.stored.nbytes for table in tables.values())


def _matrices(linked: Array, **matrices: Array) -> Tables:
    """Whole rows, or only the links with their `counts` and `sources`: whichever is smaller."""
    whole = {name: _numbers(matrix) for name, matrix in matrices.items()}
    if linked.all():
        return whole
    sparse = {"counts": _indices(linked.sum(1)), "sources": _indices(linked.nonzero()[1])}
    sparse |= {name: _numbers(matrix[linked]) for name, matrix in matrices.items()}
    return min(whole, sparse, key=_nbytes)


def pack_inputs(inputs: Sequence[Input]) -> Tables:
    """`columns` and `counts` (of knots; 0 for a flag) have one entry an input, `fills` one a curve,
    and `codes` (the category's index plus one; 0 for a gap) one a flag."""
    curves = [coded for coded in inputs if isinstance(coded, Curve)]
    return {
        "columns": _indices([coded.column for coded in inputs]),
        "counts": _indices([len(x.knots) if isinstance(x, Curve) else 0 for x in inputs]),
        "codes": _indices([x.code + 1 for x in inputs if not isinstance(x, Curve)]),
        "knots": _numbers(list(chain.from_iterable(curve.knots for curve in curves))),
        "values": _numbers(list(chain.from_iterable(curve.values for curve in curves))),
        "fills": _numbers([curve.fill for curve in curves]),
    }


def pack_layer(layer: Layer) -> Tables:
    match layer:
        case Dense(weights, bias):
            return _matrices(weights != 0, weights=weights) | {"bias": _numbers(bias)}
        case Distance(centres, relevances, scales, offsets):
            if len(relevances) == 1:
                links = {"centres": _numbers(centres), "shared": _numbers(relevances)}
            else:
                links = _matrices(relevances != 0, centres=centres, relevances=relevances)
            return links | {"scales": _numbers(scales), "offsets": _numbers(offsets)}
        case GroupMinimum(sizes):
            return {"sizes": _indices(sizes)}
        case Product(factors):
            sources = list(chain.from_iterable(factors))
            return {"counts": _indices([len(f) for f in factors]), "sources": _indices(sources)}
    return {}


def network_bytes(network: Network) -> int:
    return sum(map(_nbytes, [pack_inputs(network.inputs), *map(pack_layer, network.layers)]))
