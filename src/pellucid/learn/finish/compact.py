"""Making a trained network small: idle inputs go, straight curves lose knots, numbers lose bits."""

from itertools import chain, compress

import numpy as np
from msgspec.structs import replace

from pellucid.kernels.curves import bends
from pellucid.learn.data import Data
from pellucid.learn.engine.losses import row_losses
from pellucid.network.cards import is_scorecard
from pellucid.network.coding import Curve, Input
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense, Distance, Layer
from pellucid.network.packed import network_bytes, snap, snap_knots

# Bits a number, and how far a curve may move as a share of its height: from coarse to fine.
# A curve that may move at all also has its knots rounded to 16 bits.
_GRADES = ((8, 0.03), (8, 0.01), (8, 0.003), (16, 0.01), (16, 0.003), (16, 0.0), (32, 0.0))
_ROWS = 4000


def compact(network: Network, data: Data, max_bytes: int | None = None) -> Network:
    """The coarsest form that does about as well on `data`, or else the finest within the budget."""
    if is_scorecard(network):
        return network
    sample = data.sample(_ROWS, np.random.default_rng(0))

    def loss(candidate: Network) -> float:
        return float(row_losses(candidate.outputs(sample.values), sample).mean())

    allowed = 1.015 * loss(network) + (4e-4 if data.classifies else 1e-7)
    best, least = None, np.inf
    for grade in _GRADES:
        candidate = coarsened(network, *grade)
        if best is not None and max_bytes is not None and network_bytes(candidate) > max_bytes:
            continue
        if (found := loss(candidate)) < least or best is None:
            best, least = candidate, found
        if least <= allowed:
            break
    assert best is not None
    return best


def coarsened(network: Network, bits: int = 8, tolerance: float = _GRADES[0][1]) -> Network:
    if is_scorecard(network):  # its numbers are final
        return network
    layers = list(network.layers)
    match layers:
        case [Dense(weights, bias), Distance() as reader, *_]:
            used, layers[1] = _without_idle_inputs(reader)
            layers[0] = Dense(weights[used], bias[used])
    layers = [_rounded(layer, bits) for layer in layers]
    inputs = network.inputs
    if isinstance(layers[0], Dense | Distance):
        used, layers[0] = _without_idle_inputs(layers[0])
        inputs = tuple(compress(inputs, used))
    return Network(network.n_columns, _straightened(inputs, bits, tolerance), tuple(layers))


def _rounded(layer: Layer, bits: int) -> Layer:
    """Numbers that a unit has only one of keep at least 16 bits."""
    fine = max(bits, 16)
    match layer:
        case Dense(weights, bias):
            return Dense(snap(weights, bits), snap(bias, fine))
        case Distance(centres, relevances, scales, offsets):
            peaks = relevances.max(1).clip(1e-30)  # each unit's relevances span the whole grid
            top = 1.0 if len(relevances) == 1 else 255 / 256
            relevances = snap(
                relevances * (top / peaks[:, None]), fine if len(peaks) == 1 else bits
            )
            scales = scales * (peaks / top)
            spread = scales.max() > 500 * scales.min()
            centres = snap(np.where(relevances > 0, centres, 0), bits)
            return Distance(
                centres, relevances, snap(scales, 32 if spread else fine), snap(offsets, fine)
            )
    return layer


def _without_idle_inputs(layer: Dense | Distance) -> tuple[Array, Layer]:
    """Which of its inputs a layer uses, and the layer on those alone."""
    used = np.asarray((layer.weights if isinstance(layer, Dense) else layer.relevances).any(0))
    used[used.argmax()] = True  # a layer needs an input
    if used.all():
        return used, layer
    if isinstance(layer, Dense):
        return used, replace(layer, weights=layer.weights[:, used])
    return used, replace(
        layer, centres=layer.centres[:, used], relevances=layer.relevances[:, used]
    )


def _straightened(inputs: tuple[Input, ...], bits: int, tolerance: float) -> tuple[Input, ...]:
    curves = [coded for coded in inputs if isinstance(coded, Curve)]
    if not curves:
        return inputs
    starts = np.cumsum([0, *(len(curve.knots) for curve in curves)]).astype(np.uint32)
    knots = np.fromiter(chain.from_iterable(curve.knots for curve in curves), float)
    values = np.fromiter(chain.from_iterable(curve.values for curve in curves), float)
    keep = bends(starts, knots, values, tolerance * (values[starts[1:] - 1] - values[starts[:-1]]))
    if tolerance:
        rounded = snap_knots(knots, starts)
        last = np.repeat(rounded[starts[1:] - 1], np.diff(starts))
        if (rounded[starts[:-1]] < last[starts[:-1]]).all():
            keep &= (np.diff(rounded, prepend=np.inf) != 0) & (rounded < last)
            keep[starts[:-1]] = keep[starts[1:] - 1] = True
            knots = rounded
    ends = keep.cumsum()[starts[1:] - 1].tolist()
    heights = snap(np.append(values[keep], [curve.fill for curve in curves]), bits).tolist()
    places = knots[keep].tolist()
    straight = (
        Curve(curve.column, places[a:b], heights[a:b], fill)
        for curve, a, b, fill in zip(curves, [0, *ends], ends, heights[ends[-1] :], strict=False)
    )
    return tuple(next(straight) if isinstance(coded, Curve) else coded for coded in inputs)
