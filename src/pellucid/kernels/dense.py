"""A dense layer on one tile of rows, forward and back. Weights are (n_out, n_in)."""

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba import config

from pellucid.kernels.jit import inline
from pellucid.kernels.rows import SIDE, totals
from pellucid.kernels.vector import (
    TILE,
    Floats,
    fma,
    folded,
    load,
    load_at,
    splat,
    store,
    store_at,
    total,
)

PART = 16  # lanes handled at once, so that four units' sums stay in registers
# AVX-512 has the registers for more, and needs them to keep its multipliers busy.
_WIDE = TILE if not config.CPU_NAME and get_host_cpu_features().get("avx512f") else PART
_DEPTH = 96  # inputs handled at once, so that they stay in the first cache


@inline
def _block(
    weights: Floats, x: Floats, out: Floats, k: int, first: int, lane: int, add: bool, count: int
) -> None:
    """Four units from k, over `_DEPTH` inputs from `first`, on `count` lanes (a constant)."""
    n_out, n_in = weights.shape
    x_stride, stride, last = x.shape[1], out.shape[1], n_out - 1
    k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)  # or the last again
    w0, w1 = weights[np.uintp(k)], weights[np.uintp(k1)]
    w2, w3 = weights[np.uintp(k2)], weights[np.uintp(k3)]
    a0, a1 = k * stride + lane, k1 * stride + lane
    a2, a3 = k2 * stride + lane, k3 * stride + lane
    s0 = s1 = s2 = s3 = splat(0.0, count)
    if add or first:
        s0, s1 = load_at(out, a0, count), load_at(out, a1, count)
        s2, s3 = load_at(out, a2, count), load_at(out, a3, count)
    for i in range(first, min(first + _DEPTH, n_in)):
        v, j = load_at(x, i * x_stride + lane, count), np.uintp(i)
        s0, s1 = fma(v, w0[j], s0), fma(v, w1[j], s1)
        s2, s3 = fma(v, w2[j], s2), fma(v, w3[j], s3)
    store_at(out, a0, s0)
    store_at(out, a1, s1)
    store_at(out, a2, s2)
    store_at(out, a3, s3)


@inline
def multiply(weights: Floats, x: Floats, out: Floats, lanes: int, add: bool) -> None:
    """out = weights @ x, or out += it, on the first `lanes` columns, rounded up to a PART."""
    n_out, n_in = weights.shape
    wide = (lanes + PART - 1) // _WIDE * _WIDE
    for first in range(0, n_in, _DEPTH):
        for k in range(0, n_out, 4):
            for lane in range(0, wide, _WIDE):
                _block(weights, x, out, k, first, lane, add, _WIDE)
            for lane in range(wide, lanes, PART):
                _block(weights, x, out, k, first, lane, add, PART)


@inline
def add_products(x: Floats, weights: Floats, out: Floats) -> None:
    """out += weights @ x. Pass `weights.T` to carry a gradient back."""
    multiply(weights, x, out, TILE, True)


@inline
def add_weight_gradient(x: Floats, upstream: Floats, gradient: Floats) -> None:
    """gradient += upstream @ x.T, the sum over the tile's rows."""
    n_out, n_in = gradient.shape
    for k in range(n_out):
        g, row = load(upstream, k), gradient[k]
        for j in range(0, n_in - n_in % SIDE, SIDE):
            products = (
                folded(g * load(x, j), SIDE),
                folded(g * load(x, j + 1), SIDE),
                folded(g * load(x, j + 2), SIDE),
                folded(g * load(x, j + 3), SIDE),
                folded(g * load(x, j + 4), SIDE),
                folded(g * load(x, j + 5), SIDE),
                folded(g * load(x, j + 6), SIDE),
                folded(g * load(x, j + 7), SIDE),
            )
            store_at(row, j, load_at(row, j, SIDE) + totals(products))
        for j in range(n_in - n_in % SIDE, n_in):
            row[j] += total(g * load(x, j))


@inline
def fill(tile: Floats, count: int, value: float) -> None:
    for k in range(count):
        store(tile, k, splat(value, TILE))
