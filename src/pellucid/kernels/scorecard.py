"""Scorecards: totals and their loss, the search for a line, and round numbers.

Arrays over rows have the rows last, padded to whole tiles, unless they say otherwise.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.vector import (
    TILE,
    Doubles,
    Floats,
    exp,
    fma,
    load_at,
    log,
    maximum,
    splat,
    store_at,
    total,
    where,
)

Longs = NDArray[np.int64]
STEP, SLOPE, WHOLE = range(3)  # a set of categories counts as a step; WHOLE is the widest slope
_COARSE = 12  # limits between which every slope is tried
_FAINT = 1e-9  # a smaller share counts as none, which keeps products clear of denormal numbers


class Limits(NamedTuple):
    """Feature f owns bins starts[f] to starts[f + 1]. A number's bin ends at its limit."""

    starts: Longs
    categorical: NDArray[np.bool_]  # a category's first bin holds its gaps
    limits: Doubles
    centres: Doubles  # the mean of the values in each bin
    costs: Doubles  # in nats: of naming each limit, or of naming 1, 2, 3 and more categories


class Found(NamedTuple):
    """The best line of each kind: (features, cards, kinds), and `members` (bins, cards)."""

    gains: Doubles
    lows: Longs
    highs: Longs
    members: NDArray[np.bool_]


@kernel
def add_up(shares: Floats, cards: Longs, points: Floats, n_cards: int) -> Floats:
    """Each card's total, from each term's share of its points in each row."""
    totals = np.zeros((n_cards, shares.shape[1]), np.float32)
    for t in range(len(cards)):
        own, share, full = totals[cards[t]], shares[t], points[t]
        for i in range(len(own)):
            own[i] += full * share[i]
    return totals


@kernel
def compete(
    totals: Floats, owners: Longs, targets: Floats, softness: float, classifies: bool
) -> tuple[Floats, Floats, Floats]:
    """Join each output's cards by a soft maximum.

    Returns each card's say in its output, the answers (probabilities or quantities), and each
    row's loss: cross-entropy, or half the squared error.
    """
    n_outputs, n = targets.shape
    says, answers, losses = np.empty_like(totals), np.empty_like(targets), np.empty(n, np.float32)
    sums = np.empty((n_outputs, TILE), np.float32)
    hardness = 1 / softness
    for i in range(0, n, TILE):
        for c in range(n_outputs):
            store_at(answers, c * n + i, splat(-1e30, TILE))
            store_at(sums, c * TILE, splat(0.0, TILE))
        for k, c in enumerate(owners):
            best = maximum(load_at(answers, c * n + i, TILE), load_at(totals, k * n + i, TILE))
            store_at(answers, c * n + i, best)
        for k, c in enumerate(owners):
            lag = load_at(totals, k * n + i, TILE) - load_at(answers, c * n + i, TILE)
            say = exp(lag * hardness)
            store_at(says, k * n + i, where(say > _FAINT, say, 0.0))
            store_at(sums, c * TILE, load_at(sums, c * TILE, TILE) + say)
        for k, c in enumerate(owners):
            say = load_at(says, k * n + i, TILE) / load_at(sums, c * TILE, TILE)
            store_at(says, k * n + i, say)
        top, loss = splat(-1e30, TILE), splat(0.0, TILE)
        for c in range(n_outputs):
            extra = log(load_at(sums, c * TILE, TILE))
            output = fma(extra, softness, load_at(answers, c * n + i, TILE))
            store_at(answers, c * n + i, output)
            top = maximum(top, output)
            error = output - load_at(targets, c * n + i, TILE)
            loss = fma(error, 0.5 * error, loss)
        if classifies:
            whole, loss = splat(0.0, TILE), splat(0.0, TILE)
            for c in range(n_outputs):
                lag = top - load_at(answers, c * n + i, TILE)
                loss = fma(lag, load_at(targets, c * n + i, TILE), loss)
                odds = maximum(exp(0.0 - lag), _FAINT)
                store_at(answers, c * n + i, odds)
                whole += odds
            for c in range(n_outputs):
                store_at(answers, c * n + i, load_at(answers, c * n + i, TILE) / whole)
            loss += log(whole)
        store_at(losses, i, loss)
    return says, answers, losses


@kernel
def weigh(shares: Floats, cards: Longs, gradient: Floats, factors: Floats, out: Floats) -> Doubles:
    """Each term's gradient, from its card's. `out` gets its shares times its card's `factors`."""
    n = shares.shape[1]
    sums = np.empty(len(cards))
    for t, k in enumerate(cards):
        pull = splat(0.0, TILE)
        for i in range(0, n, TILE):
            share = load_at(shares, t * n + i, TILE)
            pull = fma(share, load_at(gradient, k * n + i, TILE), pull)
            store_at(out, t * n + i, share * load_at(factors, k * n + i, TILE))
        sums[t] = total(pull)
    return sums


@inline
def _gain(sums: Doubles, g: float, h: float, hh: float, sign: float, damping: float) -> float:
    """Newton's gain for a line, with its card's start refitted, from Σ gφ, Σ hφ and Σ hφ²."""
    mean = h / sums[-1, 2]
    pull = g - sums[-1, 0] * mean
    return 0.0 if sign * pull > 0 else 0.5 * pull * pull / (max(hh - mean * h, 0.0) + damping)


@inline
def _slope_gain(
    sums: Doubles, limits: Doubles, a: int, b: int, sign: float, damping: float
) -> float:
    low, scale = limits[a], 1 / (limits[b] - limits[a])
    g, gx = sums[b, 0] - sums[a, 0], sums[b, 1] - sums[a, 1]
    h, hx, hxx = sums[b, 2] - sums[a, 2], sums[b, 3] - sums[a, 3], sums[b, 4] - sums[a, 4]
    g_above, h_above = sums[-1, 0] - sums[b, 0], sums[-1, 2] - sums[b, 2]
    squares = (hxx - 2 * low * hx + low * low * h) * scale * scale + h_above
    pull, weight = (gx - low * g) * scale + g_above, (hx - low * h) * scale + h_above
    return _gain(sums, pull, weight, squares, sign, damping)


@inline
def _best_slope(
    sums: Doubles, limits: Doubles, costs: Doubles, sign: float, damping: float, price: float,
    fine: bool,
) -> tuple[float, int, int]:  # fmt: skip
    """The best on a coarse grid. If `fine`, each end then moves to the best of all limits."""
    last = len(limits) - 2
    stride = last // _COARSE + 1
    best, low, high = -np.inf, 0, last
    for a in range(0, last, stride):
        for end in range(a + stride, last + stride, stride):
            gain = _slope_gain(sums, limits, a, min(end, last), sign, damping)
            if gain > best:
                best, low, high = gain, a, min(end, last)
    best -= price * (costs[low] + costs[high])
    for turn in range(4 if fine else 0):
        fixed = low if turn % 2 else high
        for free in range(fixed + 1 if turn % 2 else 0, last + 1 if turn % 2 else fixed):
            a, b = min(free, fixed), max(free, fixed)
            cost = price * (costs[a] + costs[b])
            gain = _slope_gain(sums, limits, a, b, sign, damping) - cost
            if gain > best:
                best, low, high = gain, a, b
    return best, low, high


@kernel
def find_lines(
    binned: NDArray[np.uint16],
    bins: Limits,
    features: Longs,
    pulls: Floats,
    signs: Doubles,
    damping: float,
    price: float,
    most_named: int,
    fine: bool,
) -> Found:
    """Search these features for each card's best step and slope, or best set of categories.

    `pulls` is (rows, 2 · cards): each card's gradient and curvature, side by side. `signs` is
    (features, cards): the sign that points must have, or 0. Each digit of a limit, and each further
    category named, costs `price`.
    """
    n_cards = pulls.shape[1] // 2
    shape = (len(features), n_cards, 3)
    gains, lows, highs = np.zeros(shape), np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    members = np.zeros((bins.starts[-1], n_cards), np.bool_)
    for at, f in enumerate(features):
        first, end = bins.starts[f], bins.starts[f + 1]
        limits, centres = bins.limits[first:end], bins.centres[first:end]
        costs, size = bins.costs[first:end], end - first
        histogram = np.zeros((size, pulls.shape[1]), np.float32)
        _accumulate(binned[f], pulls, histogram)
        sums, means = np.empty((size, 5)), np.empty(size)
        for k in range(n_cards):
            g = gx = hx = hxx = 0.0
            h = 1e-9
            for b in range(size):
                own, weight, x = histogram[b, 2 * k], histogram[b, 2 * k + 1], centres[b]
                g, gx = g + own, gx + own * x
                h, hx, hxx = h + weight, hx + weight * x, hxx + weight * x * x
                sums[b, 0], sums[b, 1], sums[b, 2], sums[b, 3], sums[b, 4] = g, gx, h, hx, hxx
            best, sign = 0.0, signs[at, k]
            if bins.categorical[f]:
                for side in (-1.0, 1.0):  # name those that pull most one way, then the other
                    for b in range(size):
                        weight = histogram[b, 2 * k + 1]
                        means[b] = (
                            side * (histogram[b, 2 * k] - weight * g / h) / (weight + damping)
                        )
                    named_g = named_h = 0.0
                    before, count = best, 0
                    for rank in range(min(most_named, size - 1)):
                        b = 1 + int(means[1:].argmin())
                        means[b] = 1e300 * (rank + 1)
                        named_g += histogram[b, 2 * k]
                        named_h += histogram[b, 2 * k + 1]
                        gain = (
                            _gain(sums, named_g, named_h, named_h, 0.0, damping)
                            - price * costs[rank]
                        )
                        if gain > best:
                            best, count = gain, rank + 1
                    for b in range(size if best > before else 0):
                        members[first + b, k] = 1e300 <= means[b] <= 1e300 * count
                gains[at, k, STEP] = best
                continue
            for b in range(size - 1):
                above = h - sums[b, 2]
                gain = _gain(sums, g - sums[b, 0], above, above, sign, damping) - price * costs[b]
                if gain > best:
                    best, lows[at, k, STEP], highs[at, k, STEP] = gain, b, b
            gains[at, k, STEP] = best
            if size > 3:
                found = _best_slope(sums, limits, costs, sign, damping, price, fine)
                gains[at, k, SLOPE], lows[at, k, SLOPE], highs[at, k, SLOPE] = found
                gains[at, k, WHOLE] = _slope_gain(sums, limits, 0, size - 2, sign, damping)
                highs[at, k, WHOLE] = size - 2
    return Found(gains, lows, highs, members)


@inline
def _accumulate(binned: NDArray[np.uint16], pulls: Floats, histogram: Floats) -> None:
    width = pulls.shape[1]
    eights = width - width % 8
    for j in range(0, eights, 8):
        for i in range(len(pulls)):
            at = binned[i] * width + j
            store_at(histogram, at, load_at(histogram, at, 8) + load_at(pulls, i * width + j, 8))
    for j in range(eights, width, 2):
        for i in range(len(pulls)):
            at = binned[i] * width + j
            store_at(histogram, at, load_at(histogram, at, 2) + load_at(pulls, i * width + j, 2))


@kernel
def roundest(lows: Doubles, highs: Doubles) -> tuple[Doubles, Doubles]:
    """The roundest number from each low up to but short of its high, and the step it lies on.

    Steps go 100, 50, 10, 5, 1 and so on. Zero is roundest of all.
    """
    numbers, steps = np.zeros(len(lows)), np.full(len(lows), np.inf)
    for i in range(len(lows)):
        low, high = lows[i], highs[i]
        if low <= 0 < high:
            continue
        power = math.ceil(math.log10(max(abs(low), abs(high), 1e-300)))
        for level in range(36):
            steps[i] = 10.0 ** (power - level // 2) / (1 + level % 2)
            first, last = np.ceil(low / steps[i]), np.ceil(high / steps[i]) - 1
            numbers[i] = np.floor((first + max(first, last)) / 2) * steps[i]
            if first <= last:
                break
    return numbers, steps
