"""Classic online backpropagation. One row is all there is, so the lanes run across the units.

The layout of weights and rows is that of `kernels.perceptron`.
"""

import numpy as np

from pellucid.kernels.dense import PART
from pellucid.kernels.jit import kernel, piece
from pellucid.kernels.optimiser import VELOCITY
from pellucid.kernels.perceptron import SOFTMAX, Net, Rule, Scratch, carry, padded, respond
from pellucid.kernels.rows import arrange
from pellucid.kernels.vector import (
    TILE,
    Doubles,
    Floats,
    exp,
    fma,
    load_at,
    splat,
    store_at,
    total,
    where,
)

_TINY = 1e-12  # stands in for zero, so that momentum never decays into slow denormal numbers


@piece
def _forward(state: Floats, start: int, x: Floats, n_in: int, width: int, out: Floats) -> None:
    whole, bias = width - width % TILE, start + n_in * width
    for k in range(0, whole, TILE):
        wide = load_at(state, bias + k, TILE)
        for j in range(n_in):
            wide = fma(load_at(state, start + j * width + k, TILE), x[np.uintp(j)], wide)
        store_at(out, k, wide)
    for k in range(whole, width, PART):
        even, odd = load_at(state, bias + k, PART), splat(0.0, PART)
        for j in range(n_in):  # two sums in turn, so that neither waits for the other
            term = load_at(state, start + j * width + k, PART)
            even, odd = fma(term, x[np.uintp(j)], odd), even
        store_at(out, k, even + odd)


@piece
def _update(
    state: Floats, at: int, x: float, steps: Floats, width: int, momentum: float, carries: bool
) -> float:
    """Move one input's weights, and return its step as the weights were."""
    back, velocity = splat(0.0, PART), VELOCITY * state.shape[1] + at
    for k in range(0, width, PART):
        weights, step = load_at(state, at + k, PART), load_at(steps, k, PART)
        change = fma(load_at(state, velocity + k, PART), momentum, step * x)
        store_at(state, velocity + k, change)
        store_at(state, at + k, weights + change)
        back = fma(weights, step, back)
    return total(back) if carries else np.float32(0)  # type: ignore[no-any-return]


@piece
def _judge(net: Net, given: Floats, lanes: Floats, y: Floats, rate: float, steps: Floats) -> float:
    """Set the outputs' steps (−rate · gradient), and return the row's squared error."""
    n_out = net.layers[-1, 1]
    share, errors = np.float32(1), splat(0.0, PART)
    if net.output == SOFTMAX:
        highest, whole = y[0], splat(0.0, PART)
        for k in range(1, n_out):
            highest = max(highest, y[k])
        for k in range(0, n_out, PART):
            real = load_at(lanes, 0, PART) < n_out - k
            shares = where(real, exp(load_at(y, k, PART) - highest), 0.0)
            store_at(y, k, shares)
            whole += shares
        share /= total(whole)
    for k in range(0, n_out, PART):
        unit, value = load_at(lanes, 0, PART) + k, load_at(y, k, PART) * share
        wanted = (
            where(unit == given[1], 1.0, 0.0) if net.classifies else load_at(given, 1 + k, PART)
        )
        gap = where(unit < n_out, value - wanted, 0.0)
        errors = fma(gap, gap, errors)
        step = carry(net.output, net.slope, value, gap * (-rate * given[0]))
        store_at(steps, k, where(abs(step) < _TINY, _TINY, step))
    return total(errors)  # type: ignore[no-any-return]


@kernel
def train_online(
    state: Floats,
    epoch: int,
    rate: float,
    net: Net,
    rule: Rule,
    rows: Floats,
    scratch: Scratch,
    figures: Doubles,
) -> None:
    """One epoch over the training rows. A row may be read up to PART numbers past its end."""
    arrange(scratch.order, rule.n_train * rule.shuffle, rule.seed + epoch)
    _epoch(state, np.float32(rate), net, rule, rows, scratch, figures)


@piece
def _epoch(
    state: Floats,
    rate: float,
    net: Net,
    rule: Rule,
    rows: Floats,
    scratch: Scratch,
    figures: Doubles,
) -> None:
    depth, momentum = len(net.layers), np.float32(rule.momentum)
    values, steps = scratch.by_layer[:depth], scratch.by_layer[depth:]
    for r in scratch.order[: rule.n_train]:
        row = rows[r]
        for i in range(depth):
            n_in, width = net.layers[i, 0], padded(net.layers[i, 1])
            out, kind = values[i], net.output if i == depth - 1 else net.hidden
            _forward(state, net.layers[i, 2], values[i - 1] if i else row, n_in, width, out)
            for k in range(0, width, PART):
                store_at(out, k, respond(kind, net.slope, load_at(out, k, PART)))

        given = row[net.layers[0, 0] + 1 :]
        error = _judge(net, given, scratch.lanes, values[depth - 1], rate, steps[depth - 1])
        figures[0] += given[0] * error
        figures[1] = max(figures[1], error)
        figures[2] += error < net.tolerance

        for i in range(depth - 1, -1, -1):
            n_in, width = net.layers[i, 0], padded(net.layers[i, 1])
            start, own, back = net.layers[i, 2], steps[i], steps[i - 1]
            _update(state, start + n_in * width, np.float32(1), own, width, momentum, False)
            if i == 0:
                for j in range(n_in):
                    x = row[j] + np.float32(_TINY)
                    _update(state, start + j * width, x, own, width, momentum, False)
                break
            below = values[i - 1]
            for j in range(n_in):
                x = below[j] + np.float32(_TINY)
                back[j] = _update(state, start + j * width, x, own, width, momentum, True)
            for k in range(0, n_in, PART):
                y, g = load_at(below, k, PART), load_at(back, k, PART)
                step = carry(net.hidden, net.slope, y, g)
                store_at(back, k, where(abs(step) < _TINY, _TINY, step))
