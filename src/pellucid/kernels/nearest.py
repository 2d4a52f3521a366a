"""Each row's nearest centre, by squared Euclidean distance."""

import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.jit import kernel
from pellucid.kernels.threads import in_threads
from pellucid.kernels.units import plain_distance
from pellucid.kernels.vector import TILE, Floats, Ints, minimum, splat, store, where

_BLOCK = 2**24  # multiply-adds that are worth a task of their own


@kernel
def _search(rows: Floats, centres: Floats, winners: Ints, distances: Floats) -> None:
    width = rows.shape[1]
    tile = np.zeros((max(width, 2), TILE), np.float32)
    for start in range(0, len(rows), TILE):
        block = rows[start : start + TILE]
        for j in range(width):
            for i in range(len(block)):
                tile[j, i] = block[i, j]
        best, winner = splat(np.inf, TILE), splat(0.0, TILE)
        for k in range(len(centres) // width):
            distance = plain_distance(tile, centres, k * width, width)
            winner = where(distance < best, k, winner)
            best = minimum(distance, best)
        store(tile, 0, winner)
        store(tile, 1, best)
        chosen, least = winners[start:], distances[start:]
        for i in range(len(block)):
            chosen[i], least[i] = np.int32(tile[0, i]), tile[1, i]


def nearest_centres(
    rows: NDArray[np.floating], centres: NDArray[np.floating], n_jobs: int | None = 1
) -> tuple[Ints, Floats]:
    """Each row's nearest centre (the lowest index on a tie) and its squared distance."""
    x, flat = np.require(rows, np.float32, ["C", "W"]), np.array(centres, np.float32).ravel()
    winners, distances = np.empty(len(x), np.int32), np.empty(len(x), np.float32)
    step = TILE * max(64, _BLOCK // (TILE * flat.size))

    def search(start: int) -> None:
        part = slice(start, start + step)
        _search(x[part], flat, winners[part], distances[part])

    in_threads(search, range(0, len(x), step), n_jobs)
    return winners, distances
