"""Radial basis units: their responses, and training a whole network of them.

Unit k answers φ(s), where s = exp(gains[k]) · Σⱼ (roots[k, j] (xⱼ − centres[k, j]))². A root of
zero is no link, and costs nothing in either direction.
"""

from typing import NamedTuple

import numpy as np

from pellucid.kernels.curves import Segments, count_curves, curves_backward, curves_forward
from pellucid.kernels.dense import add_products, add_weight_gradient, fill, multiply
from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.optimiser import adam
from pellucid.kernels.rows import SIDE
from pellucid.kernels.training import class_error, next_noise, softmax
from pellucid.kernels.units import (
    GAUSSIAN,
    MULTIQUADRIC,
    THIN_PLATE,
    Links,
    activate,
    weighted_distance,
)
from pellucid.kernels.vector import (
    TILE,
    Floats,
    Ints,
    Vector,
    aligned,
    fma,
    folded,
    load,
    load_at,
    log,
    minimum,
    splat,
    store,
    store_at,
    total,
    where,
)

_FAR = 60.0  # a Gaussian is 1e-13 here; further out, its products would be slow denormal numbers


class Layers(NamedTuple):
    """The parameters after the input curves, or their gradients."""

    projection: Floats  # (m, inputs); with m = 0 the units read the inputs themselves
    centres: Floats
    roots: Floats
    gains: Floats
    weights: Floats  # (outputs, units)
    bias: Floats


class RadialNet(NamedTuple):
    basis: int  # an index into ACTIVATIONS
    segments: Segments
    layers: Layers
    gradient: Layers
    anchors: Floats  # where each root is pulled: to the mean over units


class RadialRows(NamedTuple):
    positions: Floats  # (tiles, inputs, TILE)
    labels: Floats  # (tiles, 1 + targets, TILE): the weight, then the class or each output's target
    noise: Floats  # a pool of numbers to add to the inputs, a power of two and a TILE long
    input_noise: Floats  # each input's multiple of the noise, while errors have a variance of 1


class RadialLoss(NamedTuple):
    """Cross-entropy, or half the squared error over its own mean."""

    classifies: bool
    variance: Floats  # (1,): the running mean squared error, or 1 for classes
    least_variance: float  # added to each squared error in that mean


class RadialScratch(NamedTuple):
    tiles: Floats
    links: Links
    sums: Floats  # two vectors of SIDE lanes for each link

    @classmethod
    def of(cls, layers: Layers) -> RadialScratch:
        n_units, slots = len(layers.gains), layers.roots.size + 1
        depth = 2 * sum(layers.projection.shape) + 2 * n_units + len(layers.bias)
        indices = np.empty(n_units + 1, np.uint32), np.empty(slots, np.uint32)
        links = Links(*indices, *np.empty((2, slots), np.float32))
        return cls(aligned(depth, TILE), links, aligned(2 * SIDE * slots))


@inline
def _distance(x: Floats, centre: Floats, root: Floats) -> Vector:
    value = splat(0.0, TILE)
    for j in range(len(centre)):
        if root[j] != 0:
            gap = fma(load(x, j), root[j], -root[j] * centre[j])
            value = fma(gap, gap, value)
    return value


@inline
def _answer(basis: int, s: Vector) -> Vector:
    return activate(basis, minimum(s, _FAR if basis == GAUSSIAN else 1e12))


@inline
def _twice_slope(basis: int, s: Vector, answer: Vector) -> Vector:
    """2 dφ/ds"""
    if basis == GAUSSIAN:
        return -answer
    if basis == THIN_PLATE:
        return log(s) + 1.0
    if basis == MULTIQUADRIC:
        return 1.0 / answer
    return -answer * answer * answer


@kernel
def respond(tiles: Floats, centres: Floats, roots: Floats, basis: int, out: Floats) -> None:
    """Write every unit's answer to every row into `out`, (units, tiles · TILE)."""
    for t in range(len(tiles)):
        for k in range(len(centres)):
            s = _distance(tiles[t], centres[k], roots[k])
            store_at(out[k], t * TILE, _answer(basis, s))


@inline
def _class_errors(scores: Floats, labels: Floats) -> None:
    """Replace the scores by the loss's gradient."""
    softmax(scores, len(scores))
    for c in range(len(scores)):
        if len(labels) > 2:  # a probability for each class
            g = load(labels, 0) * (load(scores, c) - load(labels, 1 + c))
        else:
            g = load(labels, 0) * class_error(load(scores, c), c, load(labels, 1))
        store(scores, c, where(abs(g) < 1e-7, 0.0, g))


@inline
def _quantity_errors(
    scores: Floats, labels: Floats, variance: Floats, least_variance: float
) -> None:
    """Replace the scores by the loss's gradient, and move the running variance."""
    squares = splat(0.0, TILE)
    for c in range(len(scores)):
        error = load(scores, c) - load(labels, 1 + c)
        squares = fma(error * load(labels, 0), error, squares)
        store(scores, c, error * load(labels, 0) / variance[0])
    variance[0] += 0.02 * (total(squares) / (TILE * len(scores)) + least_variance - variance[0])


@inline
def _list_links(layers: Layers, links: Links) -> None:
    """List the links that are not zero, each scaled so that it gives its term of s."""
    e = 0
    for k in range(len(layers.gains)):
        links.starts[k] = e
        gain = np.exp(np.float32(0.5) * layers.gains[k])
        for j in range(layers.roots.shape[1]):
            slot, factor = np.uint32(e), gain * layers.roots[k, j]
            links.source[slot] = j
            links.factor[slot] = factor
            links.term[slot] = -factor * layers.centres[k, j]
            e += factor != 0
    links.starts[len(layers.gains)] = e


@inline
def _backward(x: Floats, links: Links, k: int, g: Vector, to_x: Floats, sums: Floats) -> None:
    """Carry `g`, twice the gradient of unit k's s, into `to_x` and its links' partial `sums`."""
    for e in range(links.starts[k], links.starts[k + 1]):
        j, factor = links.source[e], links.factor[e]
        gap = fma(load(x, j), factor, links.term[e])
        push = g * gap
        store(to_x, j, fma(push, factor, load(to_x, j)))
        at = 2 * SIDE * e
        store_at(sums, at, load_at(sums, at, SIDE) + folded(push, SIDE))
        store_at(sums, at + SIDE, load_at(sums, at + SIDE, SIDE) + folded(push * gap, SIDE))


@inline
def _finish_gradient(net: RadialNet, links: Links, sums: Floats) -> None:
    """Turn a batch's `sums` into the gradients of centres, roots and gains, and clear them."""
    for k in range(len(net.layers.gains)):
        for e in range(links.starts[k], links.starts[k + 1]):
            j, at = links.source[e], 2 * SIDE * e
            squares = total(load_at(sums, at + SIDE, SIDE))
            net.gradient.centres[k, j] = -links.factor[e] * total(load_at(sums, at, SIDE))
            net.gradient.roots[k, j] = squares / net.layers.roots[k, j]
            net.gradient.gains[k] += np.float32(0.5) * squares
            store_at(sums, at, splat(0.0, SIDE))
            store_at(sums, at + SIDE, splat(0.0, SIDE))


@inline
def _centre_anchors(roots: Floats, anchors: Floats) -> None:
    mean, share = anchors[0], np.float32(1 / len(roots))
    for j in range(len(mean)):
        mean[j] = 0
    for k in range(len(roots)):
        for j in range(len(mean)):
            mean[j] += share * roots[k, j]
    for k in range(1, len(roots)):
        for j in range(len(mean)):
            anchors[k, j] = mean[j]


@inline
def _add_tile(
    net: RadialNet, rows: RadialRows, loss: RadialLoss, scratch: RadialScratch, t: int, seed: int
) -> int:
    """Add one tile's gradient, and return the next seed."""
    layers, gradient, (tiles, links, sums) = net.layers, net.gradient, scratch
    (m, n_in), (n_out, n_units) = layers.projection.shape, layers.weights.shape
    depth = n_in + m
    x, to_x, rest = tiles[:depth], tiles[depth : 2 * depth], tiles[2 * depth :]
    answers, slopes, scores = rest[:n_units], rest[n_units : 2 * n_units], rest[2 * n_units :]
    first = n_in if m else 0
    space, to_space = x[first:], to_x[first:]

    curves_forward(rows.positions[t], net.segments, x)
    spread = np.sqrt(loss.variance[0])  # a precise fit gets little noise
    for j in range(n_in):
        noise, seed = next_noise(rows.noise, seed)
        store(x, j, fma(noise, spread * rows.input_noise[j], load(x, j)))
    fill(x[n_in:], m, 0.0)
    add_products(x, layers.projection, x[n_in:])
    for k in range(n_units):
        store(slopes, k, weighted_distance(space, links, k))
    if net.basis == GAUSSIAN:  # named, so that the others' code is left out of the loop
        _respond(GAUSSIAN, slopes, answers)
    else:
        _respond(net.basis, slopes, answers)
    for c in range(n_out):
        store(scores, c, splat(layers.bias[c], TILE))
    add_products(answers, layers.weights, scores)

    if loss.classifies:
        _class_errors(scores, rows.labels[t])
    else:
        _quantity_errors(scores, rows.labels[t], loss.variance, loss.least_variance)

    for c in range(n_out):
        gradient.bias[c] += total(load(scores, c))
    add_weight_gradient(answers, scores, gradient.weights)
    to_answers = answers
    multiply(layers.weights.T, scores, to_answers, TILE, False)
    fill(to_x, depth, 0.0)
    for k in range(n_units):
        g = load(to_answers, k) * load(slopes, k)
        _backward(space, links, k, where(abs(g) < 1e-12, 0.0, g), to_space, sums)
    add_weight_gradient(x, to_x[n_in:], gradient.projection)
    add_products(to_x[n_in:], layers.projection.T[: count_curves(net.segments)], to_x)
    curves_backward(rows.positions[t], net.segments, to_x)
    return seed


@inline
def _respond(basis: int, slopes: Floats, answers: Floats) -> None:
    """Turn each unit's s, in `slopes`, into its answer and twice its slope."""
    for k in range(len(answers)):
        s = load(slopes, k)
        answer = _answer(basis, s)
        store(answers, k, answer)
        store(slopes, k, _twice_slope(basis, s, answer))


@kernel
def train(
    state: Floats,
    step: int,
    order: Ints,
    rates: Floats,
    net: RadialNet,
    rows: RadialRows,
    loss: RadialLoss,
    scratch: RadialScratch,
) -> None:
    """Cut the tiles of `order` into one batch for each of `rates`, and step after each."""
    seed = step
    for b in range(len(rates)):
        _list_links(net.layers, scratch.links)
        start, stop = b * len(order) // len(rates), (b + 1) * len(order) // len(rates)
        for i in range(start, stop):
            seed = _add_tile(net, rows, loss, scratch, order[i], seed)
        _finish_gradient(net, scratch.links, scratch.sums)
        _centre_anchors(net.layers.roots, net.anchors)
        adam(state, step + b + 1, rates[b], 1.0 / ((stop - start) * TILE))
