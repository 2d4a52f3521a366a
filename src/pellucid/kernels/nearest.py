"""Each row's nearest centre, by squared Euclidean distance.

Centres are ranked by ‖c‖² − 2 x·c, which takes half the arithmetic of (x − c)² but rounds worse.
A tile in which rounding could have changed a winner is done again the plain way.
"""

import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.dense import PART
from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.threads import in_threads
from pellucid.kernels.units import plain_distance
from pellucid.kernels.vector import (
    TILE,
    Floats,
    Ints,
    Vector,
    aligned,
    fma,
    lanes_of,
    load,
    load_at,
    maximum,
    minimum,
    splat,
    store,
    store_at,
    where,
)

_BLOCK = 2**24  # multiply-adds that are worth a task of their own
_WINNER, _BEST, _SECOND = range(3)


@inline
def _enter(score: Vector, k: Vector, winner: Vector, best: Vector, second: Vector) -> Vector:
    second = minimum(maximum(score, best), second)
    return where(score < best, k, winner), minimum(score, best), second


@inline
def _rank(x: Floats, factors: Floats, found: Floats) -> None:
    """`factors` (groups, 1 + width, 4) holds ‖c‖² and then −2c, for four centres at a time."""
    for lane in range(0, TILE, PART):
        far = splat(np.inf, PART)
        winner, best, second = far, far, far
        k = np.float32(0)
        for g in range(len(factors)):
            f = factors[g]
            a, b = splat(f[0, 0], PART), splat(f[0, 1], PART)
            c, d = splat(f[0, 2], PART), splat(f[0, 3], PART)
            for j in range(len(x)):
                v, i = load_at(x, j * TILE + lane, PART), np.uintp(j + 1)
                a, b = fma(v, f[i, 0], a), fma(v, f[i, 1], b)
                c, d = fma(v, f[i, 2], c), fma(v, f[i, 3], d)
            winner, best, second = _enter(a, k, winner, best, second)
            winner, best, second = _enter(b, k + np.float32(1), winner, best, second)
            winner, best, second = _enter(c, k + np.float32(2), winner, best, second)
            winner, best, second = _enter(d, k + np.float32(3), winner, best, second)
            k += np.float32(4)
        store_at(found, _WINNER * TILE + lane, winner)
        store_at(found, _BEST * TILE + lane, best)
        store_at(found, _SECOND * TILE + lane, second)


@kernel
def _search(
    rows: Floats,
    centres: Floats,
    factors: Floats,
    reach: float,
    scratch: Floats,
    winners: Ints,
    distances: Floats,
) -> None:
    width = rows.shape[1]
    x, found = scratch[:width], scratch[width:]
    rounding = (width + 8) * 1.2e-7
    for start in range(0, len(rows), TILE):
        block = rows[start : start + TILE]
        for i in range(len(block)):
            for j in range(width):
                x[j, i] = block[i, j]
        norm = splat(0.0, TILE)
        for j in range(width):
            norm = fma(load(x, j), load(x, j), norm)
        _rank(x, factors, found)
        best = load(found, _BEST)
        if lanes_of(load(found, _SECOND) - best > rounding * (norm + reach)) == -1:
            best = maximum(best + norm, 0.0)
        else:
            best, winner = splat(np.inf, TILE), splat(0.0, TILE)
            for k in range(len(centres) // width):
                distance = plain_distance(x, centres, k * width, width)
                winner = where(distance < best, k, winner)
                best = minimum(distance, best)
            store(found, _WINNER, winner)
        store(found, _BEST, best)
        chosen, least = winners[start:], distances[start:]
        for i in range(len(block)):
            chosen[i], least[i] = np.int32(found[_WINNER, i]), found[_BEST, i]


def nearest_centres(
    rows: NDArray[np.floating], centres: NDArray[np.floating], n_jobs: int | None = 1
) -> tuple[Ints, Floats]:
    """Each row's nearest centre (the lowest index on a tie) and about its squared distance."""
    x, c = np.require(rows, np.float32, ["C", "W"]), np.array(centres, np.float32, order="C")
    count, width = c.shape
    norms = np.square(c, dtype=float).sum(1)
    table = np.zeros((-(-count // 4) * 4, 1 + width), np.float32)
    table[:count, 0], table[:count, 1:], table[count:, 0] = norms.clip(max=3e38), -2 * c, np.inf
    factors = np.ascontiguousarray(table.reshape(-1, 4, 1 + width).transpose(0, 2, 1))
    winners, distances = np.empty(len(x), np.int32), np.empty(len(x), np.float32)
    step = TILE * max(64, _BLOCK // (TILE * c.size))

    def search(start: int) -> None:
        part, scratch = slice(start, start + step), aligned(width + 3, TILE)
        reach = float(norms.max())
        _search(x[part], c.ravel(), factors, reach, scratch, winners[part], distances[part])

    in_threads(search, range(0, len(x), step), n_jobs)
    return winners, distances
