"""How far float32 rounding can move a network's outputs: the margin that float exports keep."""

import numpy as np

from pellucid.export.integer.lookups import FUNCTIONS
from pellucid.network.coding import Curve, input_range
from pellucid.network.graph import Network
from pellucid.network.layers import Activation, Array, Dense, Distance, GroupMinimum, Layer, Product

ROUNDING = 1e-6  # of the size of a sum's terms; about 16 roundings in float32
_BLOCK_CELLS = 2**20


def margins(network: Network, values: Array) -> Array:
    """(n, outputs). Each step may err by ROUNDING, and passes on the errors of the steps before."""
    spans = [np.abs(input_range(x)).max() * isinstance(x, Curve) for x in network.inputs]
    starts = [network.upto(depth) for depth in range(len(network.layers))]
    blocks = []
    for rows in np.array_split(values, 1 + len(values) * max(network.widths) // _BLOCK_CELLS):
        errors = np.tile(ROUNDING * np.array(spans), (len(rows), 1))
        for before, layer in zip(starts, network.layers, strict=True):
            errors = _through(layer, before.outputs(rows), errors)
        blocks.append(errors)
    return np.concatenate(blocks)


def _through(layer: Layer, x: Array, errors: Array) -> Array:
    match layer:
        case Dense(weights, bias):
            sizes = np.abs(x) @ np.abs(weights.T) + np.abs(bias)
            return np.asarray(errors @ np.abs(weights.T) + ROUNDING * sizes)
        case Distance(centres, _, _, offsets):
            strengths, reach = layer.strengths.astype(float), np.abs(centres)
            sizes = x**2 @ strengths.T + (strengths * reach**2).sum(1) + np.abs(offsets)
            moved = (np.abs(x) + errors) * errors @ strengths.T + errors @ (strengths * reach).T
            return np.asarray(2 * moved + ROUNDING * sizes)
        case Activation(kind, slope, span):
            chosen, errors = slice(*span or (None,)), errors.copy()
            errors[:, chosen] = _activated(kind, slope * x[:, chosen], slope * errors[:, chosen])
            return errors
        case GroupMinimum(sizes):
            starts = np.cumsum([0, *sizes[:-1]])
            least, lowest, highest = (
                np.minimum.reduceat(x + sign * errors, starts, axis=1) for sign in (0, -1, 1)
            )
            return np.asarray(np.maximum(least - lowest, highest - least))
        case Product(factors):
            most, sizes = np.abs(x) + errors, np.abs(x)
            units = [most[:, f].prod(1) - sizes[:, f].prod(1) for f in map(list, factors)]
            return np.column_stack(units)


def _activated(kind: str, x: Array, errors: Array) -> Array:
    if kind not in FUNCTIONS:  # straight, or made of straight pieces
        return errors
    function, first, last = FUNCTIONS[kind]
    low, middle, high = (function((x + sign * errors).clip(first, last)) for sign in (-1, 0, 1))
    own = 0 if kind.endswith("zero") else ROUNDING * (1 + np.abs(middle))
    return np.asarray(np.maximum(np.abs(high - middle), np.abs(middle - low)) + own)
