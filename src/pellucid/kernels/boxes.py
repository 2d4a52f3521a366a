"""Fitting one rule: a box over binned columns that holds the rows it gains by and few others.

Column j has `sizes[j]` bins for its values and one more for gaps. A box is `allowed[j, bin]`, with
`tests[j]` counting what a reader must take in for that column: 0 if it is left free.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.vector import Doubles, Floats, Indices, Ints

Bools = NDArray[np.bool_]

MOST_CONDITIONS = 5
_MOST_MOVES = 24
_LISTED = 0.25  # naming one more category, or gaps, counts as this much of a test


class Binned(NamedTuple):
    bins: NDArray[np.uint16]  # (n, columns)
    sizes: Ints
    ordered: Bools  # False for a category


class Box(NamedTuple):
    allowed: Bools  # (columns, bins)
    tests: Doubles  # (columns,)
    inside: Bools  # (n,)


@kernel
def bin_rows(values: Floats, edges: Floats, table: Binned) -> None:
    """A number's bin counts the edges below it. A category's bin is its index."""
    for i in range(len(values)):
        for j in range(values.shape[1]):
            x, count = values[i, j], np.int32(0)
            for e in range(edges.shape[1]):
                count = np.int32(count + (x > edges[j, e]))
            table.bins[i, j] = table.sizes[j] if x != x else count if table.ordered[j] else int(x)


@inline
def _best_range(sums: Doubles, size: int, price: float, allowed: Bools) -> float:
    """Allow the run of bins whose sum best repays its tests, and return those."""
    running = cheapest = 0.0
    start = first = end = 0
    best = -price  # of allowing nothing but gaps
    for b in range(size):
        if running + price <= cheapest:
            cheapest, start = running + price, b
        running += sums[b]
        value = running - cheapest - price * (b < size - 1 or start == 0)
        if value > best:
            best, first, end = value, start, b + 1
    allowed[size] = sums[size] > _LISTED * price
    if allowed[size] and best < 0:  # beside the gaps, a run must repay its own tests
        first = end = 0
    low, high = first, end
    while low > 0 and sums[low - 1] == 0:
        low -= 1
    while 0 < high < size and sums[high] == 0:
        high += 1
    for b in range(size):  # each limit stands midway in the empty stretch beyond it
        allowed[b] = (low + first + 1) // 2 <= b < (high + end) // 2
    return max(1, (first > 0) + (end < size)) + _LISTED * allowed[size]  # type: ignore[no-any-return]


@inline
def _best_set(sums: Doubles, size: int, price: float, allowed: Bools) -> float:
    """List the categories to allow, or those to bar, and return the tests that this takes."""
    cost = _LISTED * price
    allowing = barring = 0.0
    for b in range(size + 1):
        allowing += max(sums[b] - cost, 0.0)
        barring += max(sums[b], -cost)
    listed = 0
    for b in range(size + 1):
        allowed[b] = sums[b] > (cost if allowing >= barring else -cost)
        listed += allowed[b] == (allowing >= barring)
    return 1 + _LISTED * max(listed - 1, 0)


def fit_box(table: Binned, gains: Floats, price: float, box: Box) -> float:
    """Change one column of the box at a time while its gains, less `price` a test, rise.

    A box with no tests yet starts by discounting its losses until they balance its gains, since no
    single test might otherwise pay. Returns the box's net gain.
    """
    counts, offers = np.zeros((3, len(gains)), np.uint32), np.zeros(box.allowed.shape, bool)
    return _fit(table, gains, price, box, counts, np.zeros(offers.shape), offers)


@kernel
def _fit(
    table: Binned,
    gains: Floats,
    price: float,
    box: Box,
    counts: Indices,
    sums: Doubles,
    offers: Bools,
) -> float:
    """The last three are scratch, since allocating it here would take a third of the compiling."""
    bins, sizes, allowed, tests = table.bins, table.sizes, box.allowed, box.tests
    n_rows, n_columns = bins.shape
    misses, blame = counts[0], counts[1]  # how many columns bar each row, and their indices' sum
    near = counts[2]  # the rows that matter and that at most one column bars
    count = 0
    for j in range(n_columns):
        if tests[j]:
            count += 1
            for i in range(n_rows):
                barred = not allowed[j, bins[i, j]]
                misses[i] += barred
                blame[i] += j * barred
    weight = 1.0 if count else 1e-9
    for _ in range(_MOST_MOVES):
        n_near, won, lost = 0, 0.0, 0.0
        for i in range(n_rows):
            near[n_near] = i
            n_near += (misses[i] < 2) & (gains[i] != 0)
        for k in range(n_near):
            i = near[k]
            gain = gains[i] * (1.0 if misses[i] == 0 else 0.0)
            won += max(gain, 0.0)
            lost += max(-gain, 0.0)
        weight = min(1.0, max(weight, won / (lost + 1e-9)))
        for j in range(n_columns):
            for b in range(sizes[j] + 1):
                sums[j, b] = 0.0
        for k in range(n_near):
            i = near[k]
            gain = gains[i] * (1.0 if gains[i] > 0 else weight)
            if misses[i]:
                sums[blame[i], bins[i, blame[i]]] += gain
            else:
                for j in range(n_columns):
                    sums[j, bins[i, j]] += gain
        chosen, chosen_tests, most = -1, 0.0, 1e-6
        for j in range(n_columns):
            if count == MOST_CONDITIONS and not tests[j]:
                continue
            if table.ordered[j]:
                needed = _best_range(sums[j], sizes[j], price, offers[j])
            else:
                needed = _best_set(sums[j], sizes[j], price, offers[j])
            free, offered = 0.0, -price * needed
            for b in range(sizes[j] + 1):
                free += sums[j, b]
                offered += sums[j, b] * offers[j, b]
            rise = max(free, offered) - (won - weight * lost - price * tests[j])
            if rise > most:
                chosen, chosen_tests, most = j, needed * (offered > free), rise
        if chosen < 0:
            if weight == 1:
                break
            weight *= 3
            continue
        for b in range(sizes[chosen] + 1):
            offers[chosen, b] |= chosen_tests == 0
        for i in range(n_rows):
            own = bins[i, chosen]
            change = np.int32(allowed[chosen, own]) - np.int32(offers[chosen, own])
            misses[i] += change
            blame[i] += chosen * change
        for b in range(sizes[chosen] + 1):
            allowed[chosen, b] = offers[chosen, b]
        count += (chosen_tests > 0) - (tests[chosen] > 0)
        tests[chosen] = chosen_tests
    net = 0.0
    for i in range(n_rows):
        box.inside[i] = misses[i] == 0
        net += gains[i] * box.inside[i]
    for j in range(n_columns):
        net -= price * tests[j]
    return net
