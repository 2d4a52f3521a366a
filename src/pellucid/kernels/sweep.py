"""Which units survive in a least-squares network, by the sweep operator (Goodnight, 1979).

A *tableau* starts as the Gram matrix of the units' answers, then a constant, then the targets. Once
the members are swept, entry (i, target) is member i's output weight, and entry (i, i) is minus one
over the squared size of the part of its answer that no other member can supply.
"""

import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.vector import Doubles


@inline
def _sweep(tableau: Doubles, k: int) -> None:
    """Bring column k into the fit, or take it out if it is in."""
    pivot = tableau[k]
    inverse = 1 / pivot[k]
    for i in range(len(tableau)):
        if i != k:
            row = tableau[i]
            factor = row[k] * inverse
            for j in range(len(row)):
                row[j] -= factor * pivot[j]
    for j in range(len(pivot)):
        pivot[j] *= abs(inverse)
        tableau[j, k] = pivot[j]
    pivot[k] = -inverse


@kernel
def compete(tableau: Doubles, members: NDArray[np.intp], n_units: int, credits: Doubles) -> None:
    """Let each other unit in turn replace the member with the least credit, if it has more.

    A unit's credit is the size of its output weight, once its answer is cut down to the part that
    it alone supplies and scaled to length 1. The square of that is the error that the unit saves,
    so the network never gets worse. `members` starts as 0, 1, 2, …; it and `credits` are results.
    """
    _sweep(tableau, n_units)
    for i in members:
        _sweep(tableau, i)
    for child in range(len(members), n_units):
        own = tableau[child]
        least, loser = 0.0, -1
        for y in range(n_units + 1, len(own)):
            least += 0.999 * own[y] ** 2 / own[child]
        for place, i in enumerate(members):
            shift, saved = own[i] / own[child], 0.0
            for y in range(n_units + 1, len(own)):
                saved += (tableau[y, i] - shift * own[y]) ** 2
            saved /= shift * own[i] - tableau[i, i]
            if saved < least:
                least, loser = saved, place
        if loser >= 0 and own[child] > 0:
            _sweep(tableau, child)
            _sweep(tableau, members[loser])
            members[loser] = child
    for place, i in enumerate(members):
        saved = 0.0
        for y in range(n_units + 1, len(tableau)):
            saved += tableau[y, i] ** 2
        credits[place] = np.sqrt(saved / abs(tableau[i, i]))
