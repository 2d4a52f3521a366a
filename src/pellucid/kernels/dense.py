"""A dense layer on one tile of rows, forward and back. Weights are (n_out, n_in)."""

from pellucid.kernels.jit import piece
from pellucid.kernels.vector import TILE, Floats, fma, load, load_at, splat, store, store_at, total

_PART = 16  # lanes of a tile handled at once, so that four units' sums stay in registers


@piece
def add_products(x: Floats, weights: Floats, out: Floats) -> None:
    """out += weights @ x. Pass `weights.T` to carry a gradient back."""
    n_out, n_in = weights.shape
    whole = n_out - n_out % 4
    for k in range(0, whole, 4):
        w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for lane in range(0, TILE, _PART):
            at = k * TILE + lane
            s0, s1 = load_at(out, at, _PART), load_at(out, at + TILE, _PART)
            s2, s3 = load_at(out, at + 2 * TILE, _PART), load_at(out, at + 3 * TILE, _PART)
            for j in range(n_in):
                v = load_at(x, j * TILE + lane, _PART)
                s0, s1 = fma(v, w0[j], s0), fma(v, w1[j], s1)
                s2, s3 = fma(v, w2[j], s2), fma(v, w3[j], s3)
            store_at(out, at, s0)
            store_at(out, at + TILE, s1)
            store_at(out, at + 2 * TILE, s2)
            store_at(out, at + 3 * TILE, s3)
    for k in range(whole, n_out):
        value, row = load(out, k), weights[k]
        for j in range(n_in):
            value = fma(load(x, j), row[j], value)
        store(out, k, value)


@piece
def add_weight_gradient(x: Floats, upstream: Floats, gradient: Floats) -> None:
    """gradient += upstream @ x.T, the sum over the tile's rows."""
    n_out, n_in = gradient.shape
    for k in range(n_out):
        g, row = load(upstream, k), gradient[k]
        for j in range(n_in):
            row[j] += total(g * load(x, j))


@piece
def fill(tile: Floats, count: int, value: float) -> None:
    for k in range(count):
        store(tile, k, splat(value, TILE))
