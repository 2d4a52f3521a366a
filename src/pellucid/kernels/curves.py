"""Input curves while they learn.

A row's value is held as a *position* p along its input's knots (2.5 is halfway from the third to
the fourth), so only the heights are left to learn. The input is
Σᵢ riseᵢ · (clip(p − i, 0, 1) − meanᵢ), which stays centred as the rises change. An input with no
segments is its position.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.vector import (
    TILE,
    Doubles,
    Floats,
    Indices,
    Ints,
    fma,
    load,
    maximum,
    splat,
    store,
    total,
    where,
)


class Segments(NamedTuple):
    starts: Indices  # input j owns segments starts[j] to starts[j + 1]
    means: Floats
    rises: Floats
    gradient: Floats


@inline
def count_curves(segments: Segments) -> int:
    """The inputs up to the last that has segments. The flags after it need no gradient."""
    count = len(segments.starts) - 1
    while count and segments.starts[count - 1] == segments.starts[count]:
        count -= 1
    return count


@inline
def curves_forward(positions: Floats, segments: Segments, out: Floats) -> None:
    """Summed as hinges, max(p, i), which cost half of what the clips would."""
    starts, means, rises = segments.starts, segments.means, segments.rises
    for j in range(len(starts) - 1):
        p = load(positions, j)
        if starts[j] == starts[j + 1]:
            store(out, j, p)
            continue
        value = splat(0.0, TILE)
        knot = before = level = np.float32(0)
        for e in range(starts[j], starts[j + 1]):
            value = fma(maximum(p, knot), rises[e] - before, value)
            level += (rises[e] - before) * knot + rises[e] * means[e]
            before = rises[e]
            knot += np.float32(1)
        store(out, j, value - level)


@inline
def curves_backward(positions: Floats, segments: Segments, upstream: Floats) -> None:
    """Add to `segments.gradient`, given the gradient of each input."""
    starts, means, gradient = segments.starts, segments.means, segments.gradient
    for j in range(len(starts) - 1):
        if starts[j] == starts[j + 1]:
            continue
        p, g = load(positions, j), load(upstream, j)
        whole, hinge = total(g), total(g * p)
        knot = np.float32(0)
        for e in range(starts[j], starts[j + 1]):
            knot += np.float32(1)
            following = total(g * maximum(p, knot))
            gradient[e] += hinge - following + (np.float32(1) - means[e]) * whole
            hinge = following


@kernel
def place(
    values: Floats,
    rows: NDArray[np.intp],
    source: Ints,
    starts: Indices,
    knots: Floats,
    fills: Floats,
    codes: Floats,
    out: Floats,
) -> None:
    """Write the positions of `rows` into tiles. Input j's knots start at starts[j] + j."""
    for t in range(len(out)):
        tile, own = out[t], rows[t * TILE : (t + 1) * TILE]
        for j in range(len(source)):
            for i in range(len(own)):
                tile[j, i] = values[own[i], source[j]]
            x = load(tile, j)
            p = where(x == codes[j], 1.0, 0.0)
            for e in range(starts[j] + j, starts[j + 1] + j):
                p += where(
                    x >= knots[e + 1], 1.0, maximum((x - knots[e]) / (knots[e + 1] - knots[e]), 0.0)
                )
            store(tile, j, where(x != x, fills[j], p))


@kernel
def bends(
    starts: Indices, knots: Doubles, heights: Doubles, tolerances: Doubles
) -> NDArray[np.bool_]:
    """Mark the knots that each curve needs to stay within its tolerance (Douglas and Peucker)."""
    keep = np.empty(len(knots), np.bool_)
    for j in range(len(starts) - 1):
        left: Any = np.intp(starts[j])
        last = np.intp(starts[j + 1]) - 1
        for e in range(left, last + 1):
            keep[e] = e in (left, last)
        while left < last:
            right = left + 1
            while not keep[right]:
                right += 1
            slope = (heights[right] - heights[left]) / (knots[right] - knots[left])
            worst, largest = left, tolerances[j]
            for e in range(left + 1, right):
                error = abs(heights[left] + slope * (knots[e] - knots[left]) - heights[e])
                if error > largest:
                    worst, largest = e, error
            keep[worst] = True
            if worst == left:
                left = right
    return keep
