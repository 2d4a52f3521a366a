"""The two loops of an explanation that touch every input of every row."""

import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.jit import kernel
from pellucid.kernels.vector import Doubles, Floats, Ints


@kernel
def rival_slopes(
    x: Doubles,
    start: Doubles,
    centres: Floats,
    strengths: Floats,
    plus: NDArray[np.intp],
    minus: NDArray[np.intp],
    slopes: Doubles,
) -> None:
    """The secant, from `start` to each row, of its distance to `plus` less that to `minus`."""
    for i in range(len(x)):
        a, b = plus[i], minus[i]
        for j in range(len(start)):
            both = x[i, j] + start[j]
            slopes[i, j] = strengths[a, j] * (both - 2.0 * centres[a, j])
            slopes[i, j] -= strengths[b, j] * (both - 2.0 * centres[b, j])


@kernel
def add_parts(slopes: Doubles, x: Doubles, start: Doubles, columns: Ints, sums: Doubles) -> None:
    """Add each input's slope times its change from `start` to its column's sum."""
    for i in range(len(x)):
        for j in range(len(start)):
            sums[i, np.uint32(columns[j])] += slopes[i, j] * (x[i, j] - start[j])
