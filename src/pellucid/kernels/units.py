"""Each kind of unit's forward pass on one tile of rows."""

from typing import NamedTuple

from pellucid.kernels.jit import inline
from pellucid.kernels.vector import (
    Floats,
    Indices,
    Vector,
    clip,
    exp,
    fma,
    lane_count,
    load,
    log,
    maximum,
    splat,
    sqrt,
    store,
    where,
)

ACTIVATIONS = (
    "linear",
    "above_zero",
    "at_least_zero",
    "sigmoid",
    "tanh",
    "relu",
    "gaussian",
    "thin_plate",
    "multiquadric",
    "inverse_multiquadric",
)
LINEAR, ABOVE_ZERO, AT_LEAST_ZERO, SIGMOID, TANH, RELU = range(6)
GAUSSIAN, THIN_PLATE, MULTIQUADRIC, INVERSE_MULTIQUADRIC = range(6, 10)


class Links(NamedTuple):
    """Sparse rows: unit k owns links starts[k] to starts[k + 1], each with two numbers."""

    starts: Indices
    source: Indices
    factor: Floats
    term: Floats


@inline
def curve(tile: Floats, column: int, links: Links, unit: int, lowest: float) -> Vector:
    """A piecewise-linear curve, level outside its knots (`term`), with slopes in `factor`."""
    x, value = load(tile, column), splat(lowest, lane_count(tile))
    for e in range(links.starts[unit], links.starts[unit + 1] - 1):
        knot = links.term[e]
        value = fma(clip(x, knot, links.term[e + 1]) - knot, links.factor[e], value)
    return value


@inline
def weighted_sum(tile: Floats, links: Links, unit: int, bias: float) -> Vector:
    """bias + Σ factor · x"""
    value = splat(bias, lane_count(tile))
    for e in range(links.starts[unit], links.starts[unit + 1]):
        value = fma(load(tile, links.source[e]), links.factor[e], value)
    return value


@inline
def weighted_distance(tile: Floats, links: Links, unit: int) -> Vector:
    """Σ r (x − c)², as Σ (factor · x + term)² with factor = √r and term = −c √r."""
    value = splat(0.0, lane_count(tile))
    for e in range(links.starts[unit], links.starts[unit + 1]):
        gap = fma(load(tile, links.source[e]), links.factor[e], links.term[e])
        value = fma(gap, gap, value)
    return value


@inline
def plain_distance(tile: Floats, centres: Floats, first: int, width: int) -> Vector:
    """Σ (x − c)² to the centre that starts at `first` in the flat array `centres`."""
    value = splat(0.0, lane_count(tile))
    centre = centres[first:]
    for j in range(width):
        gap = centre[j] - load(tile, j)
        value = fma(gap, gap, value)
    return value


@inline
def activate(kind: int, x: Vector) -> Vector:
    """Apply ACTIVATIONS[kind]. The radial bases take a squared distance."""
    if kind == RELU:
        return maximum(x, 0.0)
    if kind == SIGMOID:
        return 1.0 / (1.0 + exp(-x))
    if kind == TANH:
        return 2.0 / (1.0 + exp(-2.0 * x)) - 1.0
    if kind == GAUSSIAN:
        return exp(-0.5 * x)
    if kind == THIN_PLATE:
        return 0.5 * x * log(x)
    if kind == MULTIQUADRIC:
        return sqrt(x + 1.0)
    if kind == INVERSE_MULTIQUADRIC:
        return 1.0 / sqrt(x + 1.0)
    if kind == ABOVE_ZERO:
        return where(x > 0.0, 1.0, 0.0)
    if kind == AT_LEAST_ZERO:
        return where(x >= 0.0, 1.0, 0.0)
    return x


@inline
def exponentiate(scores: Floats, count: int) -> Vector:
    """Replace `count` scores by exp(score − highest), and return their sum: softmax, undivided."""
    highest = load(scores, 0)
    for k in range(1, count):
        highest = maximum(load(scores, k), highest)
    whole = splat(0.0, lane_count(scores))
    for k in range(count):
        share = exp(load(scores, k) - highest)
        store(scores, k, share)
        whole += share
    return whole
