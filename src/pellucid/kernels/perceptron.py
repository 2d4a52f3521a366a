"""Backpropagation in batches, a tile of rows at a time.

A layer's weights are (n_in + 1, n_out) with the biases last, and each of their rows is padded to
a multiple of PART. A row of the table holds its inputs, a one, its weight and its targets.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.curves import Segments, curves_backward, curves_forward
from pellucid.kernels.dense import PART, fill, multiply
from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.optimiser import GRADIENT, VALUE, adam, classic
from pellucid.kernels.rows import arrange, noise_at, transpose
from pellucid.kernels.training import class_error, softmax
from pellucid.kernels.units import LINEAR, RELU, SIGMOID, TANH, activate
from pellucid.kernels.vector import (
    TILE,
    Doubles,
    Floats,
    Indices,
    Vector,
    fma,
    load,
    load_at,
    splat,
    store,
    store_at,
    total,
    where,
)

SOFTMAX = -1  # as the output's activation, it brings cross-entropy; the others, squared error
_HALF = TILE // 2  # so that a batch of 32 costs half a tile
_NARROW = 4  # outputs, up to which a gradient is cheaper as dot products


class PerceptronLayout(NamedTuple):
    layers: NDArray[np.intp]  # each: n_in, n_out, its start in the state, its first row in a tile
    hidden: int  # activations
    output: int
    slope: float
    classifies: bool  # the target is a class's index
    tolerance: float  # a row with less squared error is recognised


class EpochConfig(NamedTuple):
    """How an epoch runs."""

    n_train: int  # the rows after these validate
    batch: int
    shuffle: bool
    seed: int
    adaptive: bool  # Adam, or else the classic rule
    momentum: float
    noise: float  # its standard deviation
    n_noisy: int  # the first inputs get it
    updates: bool = True  # or else the gradient is left in the state


class Scratch(NamedTuple):
    order: Indices  # one entry a row
    units: Indices  # 0, 1, 2, …
    lanes: Floats  # the same, up to TILE
    pool: Floats  # standard normal numbers
    batch: Floats  # a tile of the table's rows; unless curves learn, the same memory as `values`
    given: Floats  # their weights and targets
    values: Floats  # a tile of every layer's inputs, each followed by ones, and then the outputs
    deltas: Floats  # their gradients
    turned: Floats  # room for a layer's deltas, row by row
    by_layer: Floats  # (layers, 3, units), for `kernels.online`


@inline
def padded(count: int) -> int:
    return (count + PART - 1) // PART * PART


@inline
def respond(kind: int, slope: float, x: Vector) -> Vector:
    """A unit's output. Each kind is named, so that the others' code is left out."""
    if kind == RELU:
        return activate(RELU, x * slope)
    if kind == SIGMOID:
        return activate(SIGMOID, x * slope)
    if kind == TANH:
        return activate(TANH, x * slope)
    return x


@inline
def carry(kind: int, slope: float, y: Vector, gradient: Vector) -> Vector:
    """Carry a gradient back through a unit whose output was `y`."""
    if kind == RELU:
        return where(y > 0.0, gradient * slope, 0.0)
    if kind == SIGMOID:
        return gradient * slope * y * (1.0 - y)
    if kind == TANH:
        return gradient * slope * (1.0 - y * y)
    return gradient


@inline
def _place(layer: NDArray[np.intp]) -> tuple[int, int, tuple[int, int]]:
    """Where a layer's weights start and stop in the state, and their shape."""
    height, width, start = layer[0] + 1, padded(layer[1]), layer[2]
    return start, start + height * width, (height, width)


@inline
def _forward(state: Floats, net: PerceptronLayout, scratch: Scratch, lanes: int) -> None:
    for i in range(len(net.layers)):
        n_in, n_out, _, first = net.layers[i]
        x, out = scratch.values[first:], scratch.values[first + n_in + 1 :]
        start, stop, shape = _place(net.layers[i])
        multiply(state[VALUE, start:stop].reshape(shape)[:, :n_out].T, x, out, lanes, False)
        kind = net.output if i == len(net.layers) - 1 else net.hidden
        fill(out[n_out:], 1, 1.0)
        if kind > LINEAR:
            for k in range(n_out):
                for at in range(k * TILE, k * TILE + lanes, _HALF):
                    store_at(out, at, respond(kind, net.slope, load_at(out, at, _HALF)))


@inline
def _loss_gradient(net: PerceptronLayout, scratch: Scratch, n_rows: int, figures: Doubles) -> None:
    """Set the outputs' gradients, and add to the summed error, the largest and the recognised."""
    n_in, n_out, _, first = net.layers[-1]
    outputs, deltas = scratch.values[first + n_in + 1 :], scratch.deltas[first + n_in + 1 :]
    given = scratch.given
    real = load_at(scratch.lanes, 0, TILE) < n_rows
    weight, label = where(real, load(given, 0), 0.0), load(given, 1)
    error = splat(0.0, TILE)
    if net.output == SOFTMAX:
        softmax(outputs, n_out)
    for k in range(n_out):
        y = load(outputs, k)
        gap = class_error(y, k, label) if net.classifies else y - load(given, 1 + k)
        gap = where(real, where(abs(gap) < 1e-12, 0.0, gap), 0.0)  # denormal numbers are slow
        error = fma(gap, gap, error)
        store(deltas, k, carry(net.output, net.slope, y, gap * weight))
    figures[0] += total(weight * error)
    figures[2] += total(where(real, where(error < net.tolerance, 1.0, 0.0), 0.0))
    if total(where(error > figures[1], 1.0, 0.0)):
        store(outputs, 0, error)
        for i in range(n_rows):
            figures[1] = max(figures[1], outputs[0, i])


@inline
def _backward(
    state: Floats, net: PerceptronLayout, scratch: Scratch, n_rows: int, to_inputs: bool
) -> None:
    for i in range(len(net.layers) - 1, -1, -1):
        n_in, n_out, _, first = net.layers[i]
        x, back = scratch.values[first:], scratch.deltas[first:]
        start, stop, shape = _place(net.layers[i])
        delta, gradient = back[n_in + 1 :], state[GRADIENT, start:stop].reshape(shape)
        if n_out <= _NARROW and n_rows == TILE:
            for k in range(n_out):
                g = load(delta, k)
                for j in range(n_in + 1):
                    gradient[j, k] += total(load(x, j) * g)
        else:
            turned = scratch.turned[: TILE * padded(n_out)].reshape((TILE, -1))
            transpose(delta, scratch.units[:n_out], n_rows, turned)
            multiply(x[: n_in + 1, :n_rows], turned, gradient, n_out, True)
        if i or to_inputs:
            weights = state[VALUE, start:stop].reshape(shape)
            multiply(weights[:n_in, :n_out], delta, back, n_rows, False)
        for j in range(n_in if i else 0):
            for at in range(j * TILE, j * TILE + n_rows, _HALF):
                y, g = load_at(x, at, _HALF), load_at(back, at, _HALF)
                store_at(back, at, carry(net.hidden, net.slope, y, g))


@kernel
def train(
    state: Floats,
    step: int,
    epoch: int,
    rates: Floats,
    net: PerceptronLayout,
    config: EpochConfig,
    segments: Segments,
    rows: Floats,
    scratch: Scratch,
    figures: Doubles,
) -> None:
    """Run an epoch for each row of `rates` (epochs, batches), then measure the validation rows.

    `figures` (epochs, 2, 3) gets the training rows' and the validation rows'. With no batches it
    only measures. With `segments`, the rows hold positions along curves, which learn too.
    """
    n_in, bends = net.layers[0, 0], len(segments.rises) > 0
    for e in range(len(rates)):
        arrange(scratch.order, config.n_train * config.shuffle, config.seed + epoch + e)
        start = 0
        while start < len(rows):
            held = start >= config.n_train
            stop = len(rows) if held else min(start + config.batch, config.n_train)
            learns = not held and rates.shape[1] > 0
            for first in range(start, stop, TILE):
                n_rows = min(TILE, stop - first)
                key = (config.seed + epoch + e << 40) + first * len(scratch.values)
                chosen = scratch.order[first : first + n_rows]
                transpose(rows, chosen, rows.shape[1], scratch.batch)
                for k in range(len(scratch.given)):
                    store(scratch.given, k, load(scratch.batch, n_in + 1 + k))
                if bends:
                    curves_forward(scratch.batch, segments, scratch.values)
                for j in range(config.n_noisy if learns else 0):
                    noise = noise_at(scratch.pool, key + j)
                    store(scratch.values, j, fma(noise, config.noise, load(scratch.values, j)))
                _forward(state, net, scratch, n_rows)
                _loss_gradient(net, scratch, n_rows, figures[e, np.intp(held)])
                if learns:
                    if bends and n_rows < TILE:
                        fill(scratch.deltas, n_in, 0.0)
                    _backward(state, net, scratch, n_rows, bends)
                    if bends:
                        curves_backward(scratch.batch, segments, scratch.deltas)
            if learns and config.updates:
                step += 1
                _update(state, config, step, rates[e, start // config.batch], stop - start)
            start = stop


@inline
def _update(state: Floats, config: EpochConfig, step: int, rate: float, n_rows: int) -> None:
    if config.adaptive:
        adam(state, step, rate, 1.0 / n_rows)
    else:
        classic(state, rate, config.momentum, 1.0 / n_rows)


@kernel
def update(state: Floats, config: EpochConfig, step: int, rate: float, n_rows: int) -> None:
    """Follow the gradient that `train` has summed over this many rows."""
    _update(state, config, step, rate, n_rows)
