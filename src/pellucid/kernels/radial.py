"""Radial basis units: their responses, and training a whole network of them.

Unit k answers φ(s), where s = exp(gains[k]) · Σⱼ (roots[k, j] (xⱼ − centres[k, j]))². A root of
zero is no link, and costs nothing in either direction.
"""

from typing import NamedTuple

import numpy as np

from pellucid.kernels.curves import Segments, curves_backward, curves_forward
from pellucid.kernels.dense import add_products, add_weight_gradient, fill
from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.optimiser import adam
from pellucid.kernels.training import class_error, next_noise, softmax
from pellucid.kernels.units import GAUSSIAN, MULTIQUADRIC, THIN_PLATE, activate
from pellucid.kernels.vector import (
    TILE,
    Floats,
    Ints,
    Vector,
    fma,
    load,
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
    labels: Floats  # (tiles, 1 + targets, TILE): the weight, then the class or the quantities
    noise: Floats  # a pool of numbers to add to the inputs, a power of two and a TILE long
    input_noise: Floats  # each input's multiple of the noise, while errors have a variance of 1


class RadialLoss(NamedTuple):
    """Cross-entropy, or half the squared error over its own mean."""

    classifies: bool
    variance: Floats  # (1,): the running mean squared error, or 1 for classes
    least_variance: float  # added to each squared error in that mean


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
def _slope(basis: int, s: Vector, answer: Vector) -> Vector:
    """dφ/ds"""
    if basis == GAUSSIAN:
        return -0.5 * answer
    if basis == THIN_PLATE:
        return fma(log(s), 0.5, 0.5)
    if basis == MULTIQUADRIC:
        return 0.5 / answer
    return -0.5 * answer * answer * answer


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
def _backward(x: Floats, net: RadialNet, k: int, g: Vector, to_x: Floats) -> None:
    """Carry `g`, twice the gradient of unit k's sum of squares, to its links and into `to_x`."""
    centre, root = net.layers.centres[k], net.layers.roots[k]
    to_centre, to_root = net.gradient.centres[k], net.gradient.roots[k]
    for j in range(len(centre)):
        if root[j] != 0:
            gap = load(x, j) - centre[j]
            push, relevance = g * gap, root[j] * root[j]
            store(to_x, j, fma(push, relevance, load(to_x, j)))
            to_centre[j] -= relevance * total(push)
            to_root[j] += root[j] * total(push * gap)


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


@kernel
def train(
    state: Floats,
    step: int,
    order: Ints,
    rates: Floats,
    net: RadialNet,
    rows: RadialRows,
    loss: RadialLoss,
    scratch: Floats,
) -> None:
    """Cut the tiles of `order` into one batch for each of `rates`, and step after each.

    `scratch` is a tile of 2 (inputs + m) + 3 units + outputs.
    """
    layers, gradient = net.layers, net.gradient
    (m, n_in), (n_out, n_units) = layers.projection.shape, layers.weights.shape
    depth = n_in + m
    x, to_x, rest = scratch[:depth], scratch[depth : 2 * depth], scratch[2 * depth :]
    distances, answers = rest[:n_units], rest[n_units : 2 * n_units]
    to_answers, scores = rest[2 * n_units : 3 * n_units], rest[3 * n_units :]
    first = n_in if m else 0
    space, to_space = x[first:], to_x[first:]
    seed = np.int64(step)

    for b in range(len(rates)):
        start, stop = b * len(order) // len(rates), (b + 1) * len(order) // len(rates)
        for t in order[start:stop]:
            curves_forward(rows.positions[t], net.segments, x)
            spread = np.sqrt(loss.variance[0])  # a precise fit gets little noise
            for j in range(n_in):
                noise, seed = next_noise(rows.noise, seed)
                store(x, j, fma(noise, spread * rows.input_noise[j], load(x, j)))
            fill(x[n_in:], m, 0.0)
            add_products(x, layers.projection, x[n_in:])
            for k in range(n_units):
                s = _distance(space, layers.centres[k], layers.roots[k]) * np.exp(layers.gains[k])
                store(distances, k, s)
                store(answers, k, _answer(net.basis, s))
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
            fill(to_answers, n_units, 0.0)
            add_products(scores, layers.weights.T, to_answers)
            fill(to_x, depth, 0.0)
            for k in range(n_units):
                s = load(distances, k)
                g = load(to_answers, k) * _slope(net.basis, s, load(answers, k))
                g = where(abs(g) < 1e-12, 0.0, g)
                gradient.gains[k] += total(g * s)
                _backward(space, net, k, g * (2 * np.exp(layers.gains[k])), to_space)
            add_weight_gradient(x, to_x[n_in:], gradient.projection)
            add_products(to_x[n_in:], layers.projection.T, to_x)
            curves_backward(rows.positions[t], net.segments, to_x)
        _centre_anchors(layers.roots, net.anchors)
        adam(state, step + b + 1, rates[b], 1.0 / ((stop - start) * TILE))
