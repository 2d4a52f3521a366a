"""Classic online backpropagation. One row is all there is, so the lanes run across the units.

The layout of weights and rows is that of `kernels.perceptron`. A row's update waits until the next
row's forward pass, so that one visit to each weight serves both.
"""

import numpy as np

from pellucid.kernels.dense import PART
from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.optimiser import VELOCITY
from pellucid.kernels.perceptron import (
    SOFTMAX,
    EpochConfig,
    PerceptronLayout,
    Scratch,
    carry,
    padded,
    respond,
)
from pellucid.kernels.rows import SIDE, arrange, totals
from pellucid.kernels.training import class_error
from pellucid.kernels.vector import (
    Doubles,
    Floats,
    Vector,
    exp,
    fma,
    load_at,
    splat,
    store_at,
    total,
    where,
)

type Real = float | np.float32

_EARLIER, _STEPS, _OUTPUTS = range(3)  # what a layer keeps: last inputs, −rate · gradient, outputs
_FIRST_ROW = -1.0  # as the momentum, it says that no update is waiting
_TINY = 1e-12  # stands in for zero, so that momentum never decays into slow denormal numbers


@inline
def _moved(state: Floats, at: int, push: Vector, momentum: Real, count: int) -> Vector:
    """Change these weights by momentum · their last change + push, and return them."""
    velocity = VELOCITY * state.shape[1] + at
    change = fma(load_at(state, velocity, count), momentum, push)
    weights = load_at(state, at, count) + change
    store_at(state, velocity, change)
    store_at(state, at, weights)
    return weights


@inline
def _units(
    state: Floats,
    net: PerceptronLayout,
    i: int,
    x: Floats,
    work: Floats,
    momentum: Real,
    k: int,
    count: int,
) -> None:
    """Update `count` units from k for the row before, and give their outputs for the inputs `x`."""
    n_in, width, start = net.layers[i, 0], padded(net.layers[i, 1]), net.layers[i, 2] + k
    earlier, step = work[_EARLIER], load_at(work[_STEPS], k, count)
    if momentum == _FIRST_ROW:
        sums = load_at(state, start + n_in * width, count)
        for j in range(n_in):
            sums = fma(load_at(state, start + j * width, count), x[np.uintp(j)], sums)
    else:
        sums = _moved(state, start + n_in * width, step, momentum, count)
        for j in range(n_in):
            push = step * earlier[np.uintp(j)]
            weights = _moved(state, start + j * width, push, momentum, count)
            sums = fma(weights, x[np.uintp(j)], sums)
    kind = net.output if i == len(net.layers) - 1 else net.hidden
    store_at(work[_OUTPUTS], k, respond(kind, net.slope, sums))


@inline
def _forward(
    state: Floats, net: PerceptronLayout, i: int, x: Floats, work: Floats, momentum: Real
) -> None:
    n_in, n_out = net.layers[i, 0], net.layers[i, 1]
    for k in range(0, n_out, PART):
        if n_out - k > SIDE:
            _units(state, net, i, x, work, momentum, k, PART)
        else:
            _units(state, net, i, x, work, momentum, k, SIDE)
    for j in range(0, n_in, SIDE):
        store_at(work[_EARLIER], j, load_at(x, j, SIDE) + _TINY)


@inline
def _backward(
    state: Floats, net: PerceptronLayout, i: int, lanes: Floats, steps: Floats, below: Floats
) -> None:
    """Carry layer i's steps to the layer below."""
    n_in, width, start = net.layers[i, 0], padded(net.layers[i, 1]), net.layers[i, 2]
    for j in range(0, n_in, SIDE):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0, SIDE)
        for k in range(0, net.layers[i, 1], SIDE):
            step, at = load_at(steps, k, SIDE), start + j * width + k
            s0 = fma(load_at(state, at, SIDE), step, s0)
            s1 = fma(load_at(state, at + width, SIDE), step, s1)
            s2 = fma(load_at(state, at + 2 * width, SIDE), step, s2)
            s3 = fma(load_at(state, at + 3 * width, SIDE), step, s3)
            s4 = fma(load_at(state, at + 4 * width, SIDE), step, s4)
            s5 = fma(load_at(state, at + 5 * width, SIDE), step, s5)
            s6 = fma(load_at(state, at + 6 * width, SIDE), step, s6)
            s7 = fma(load_at(state, at + 7 * width, SIDE), step, s7)
        back = totals((s0, s1, s2, s3, s4, s5, s6, s7))
        back = carry(net.hidden, net.slope, load_at(below[_OUTPUTS], j, SIDE), back)
        back = where(load_at(lanes, 0, SIDE) < n_in - j, back, 0.0)
        store_at(below[_STEPS], j, where(abs(back) < _TINY, _TINY, back))


@inline
def _loss_gradient(
    net: PerceptronLayout, given: Floats, lanes: Floats, y: Floats, rate: Real, steps: Floats
) -> float:
    """Set the outputs' steps (−rate · gradient), and return the row's squared error."""
    n_out = net.layers[-1, 1]
    share, errors = np.float32(1), splat(0.0, SIDE)
    if net.output == SOFTMAX:
        highest, whole = y[0], splat(0.0, SIDE)
        for k in range(1, n_out):
            highest = max(highest, y[k])
        for k in range(0, n_out, SIDE):
            real = load_at(lanes, 0, SIDE) < n_out - k
            shares = where(real, exp(load_at(y, k, SIDE) - highest), 0.0)
            store_at(y, k, shares)
            whole += shares
        share /= total(whole)
    for k in range(0, n_out, SIDE):
        unit, value = load_at(lanes, 0, SIDE) + k, load_at(y, k, SIDE) * share
        if net.classifies:
            gap = class_error(value, unit, given[1])
        else:
            gap = value - load_at(given, 1 + k, SIDE)
        gap = where(unit < n_out, gap, 0.0)
        errors = fma(gap, gap, errors)
        step = carry(net.output, net.slope, value, gap * (-rate * given[0]))
        store_at(steps, k, where(abs(step) < _TINY, _TINY, step))
    return total(errors)  # type: ignore[no-any-return]


@kernel
def train_online(
    state: Floats,
    epoch: int,
    rate: float,
    net: PerceptronLayout,
    config: EpochConfig,
    rows: Floats,
    scratch: Scratch,
    figures: Doubles,
) -> None:
    """One epoch over the training rows. A row may be read up to SIDE numbers past its end."""
    arrange(scratch.order, config.n_train * config.shuffle, config.seed + epoch)
    _epoch(state, np.float32(rate), net, config, rows, scratch, figures)


@inline
def _epoch(
    state: Floats,
    rate: Real,
    net: PerceptronLayout,
    config: EpochConfig,
    rows: Floats,
    scratch: Scratch,
    figures: Doubles,
) -> None:
    """Inlined, so that its many views cost no reference counting."""
    depth, work = len(net.layers), scratch.by_layer
    momentum = np.float32(_FIRST_ROW)
    for n in range(config.n_train + 1):
        row = rows[scratch.order[n if n < config.n_train else 0]]
        for i in range(depth):
            _forward(state, net, i, work[i - 1, _OUTPUTS] if i else row, work[i], momentum)
        if n == config.n_train:  # this pass only made the last update
            break
        momentum = np.float32(config.momentum)

        given, top = row[net.layers[0, 0] + 1 :], work[depth - 1]
        error = _loss_gradient(net, given, scratch.lanes, top[_OUTPUTS], rate, top[_STEPS])
        figures[0] += given[0] * error
        figures[1] = max(figures[1], error)
        figures[2] += error < net.tolerance
        for i in range(depth - 1, 0, -1):
            _backward(state, net, i, scratch.lanes, work[i, _STEPS], work[i - 1])
