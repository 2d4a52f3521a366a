"""The guard: a summary of the training rows, and how far from it a row is `unfamiliar`.

The summary is a mixture of small clusters, each with its own spread along every axis. It measures
after undoing the correlations within clusters, so two sensors that usually agree and now do not
count as far, though each is in range.
"""

import math
from collections.abc import Iterable

import numpy as np

from pellucid.kernels.moments import group_sums
from pellucid.kernels.nearest import nearest_centres
from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.search.splits import folds_of
from pellucid.network.coding import GAP, Curve, Flag, Input
from pellucid.network.graph import Network
from pellucid.network.guard import Guard
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum, Layer
from pellucid.network.packed import snap

_LEAST_ROWS = 5  # in a cluster, so that none gives a row away
_USUAL_ROWS = 12
_MOST_LINKS = 2**14
_MOST_MIXED = 128  # inputs; past this, undoing correlations would take too much memory
_CATEGORIES = 8  # a column's commonest get an input each
_FAR, _LOST = 128.0, 512.0  # in standard deviations: far out of range, and a gap never seen before
_FOLDS = 3
_TALL = 30  # times the rows that a summary takes
_PLENTY = 2000  # rows, from which the last fold's summary is as good as one of them all
_ALARMS = 15  # false alarms to see among held-out rows, if there are enough, to place the limit


def fit_guard(data: Data, job: Job, network: Network, rate: float, least_margin: float) -> Guard:
    """Watch every column or, under `max_features`, those that are kept: the rest may be removed."""
    rng = job.rng(Stream.STATUS)
    count = int(np.clip(2 * max(network.widths[1:]), 64, 256))  # a harder table needs more
    most = max(2000, 24 * count)
    tall = not job.splits and len(data) > _TALL * most
    pool = data.sample(10 * most, rng) if tall else data
    sample = pool.sample(most, rng)
    watched = network.used_columns if job.max_features else range(len(data.columns))
    inputs, alarms = _inputs(pool, sample, watched, rate)
    coding = Network(len(data.columns), inputs, ())
    count = max(4, min(count, _MOST_LINKS // len(inputs)))

    def summary(part: Data) -> tuple[Layer, ...]:
        return _summarise(coding, part.sample(most, rng), count, rng)

    wanted = int(np.clip(_ALARMS / max(rate, 1e-9), 1500, 50_000))
    distances: list[Array] = []
    if tall:  # the summary sees so few of the rows that any will do as held-out
        splits = [(np.arange(len(pool)), rng.integers(len(data), size=4 * wanted))]
    else:
        splits = list(job.splits or folds_of(rng.permutation(len(data)) % _FOLDS))
    for train, held in splits:
        if len(train) and len(held) and sum(map(len, distances)) < wanted:
            layers = summary(pool.take(train))
            rows = data.values[rng.permutation(held)[: 2 * wanted]]
            distances.append(-Network(coding.n_columns, inputs, layers).outputs(rows)[:, 0])
    if job.splits or len(data) < _PLENTY:
        layers = summary(data)
    if not distances:
        distances = [-Network(coding.n_columns, inputs, layers).outputs(sample.values)[:, 0]]
    limit = _limit(np.concatenate(distances), rate)
    if alarms.any():
        layers = _with_alarm(layers, alarms, limit)
    return Guard(Network(coding.n_columns, inputs, layers), -limit, least_margin, rate)


def _inputs(
    data: Data, sample: Data, watched: Iterable[int], rate: float
) -> tuple[tuple[Input, ...], Array]:
    """The inputs, and which of them flag a gap that training never had."""
    gaps = np.isnan(np.minimum.reduce(data.values)).tolist()
    low, high = np.fmin.reduce(data.values).astype(float), np.fmax.reduce(data.values).astype(float)
    ordered = np.sort(sample.values.T, axis=1).astype(float)
    present = ordered == ordered
    counts = present.sum(1).clip(1)
    first, last = (
        ordered[np.arange(len(low)), k] for k in (counts // 100, counts - 1 - counts // 100)
    )
    # The straight part of a curve passes the training range, but does not stretch to a stray value.
    spare = np.where(
        high > low, np.maximum((high - low) / 2, abs(low) * 1e-6), abs(low) / 100 + 1e-6
    )
    reach = np.where(last > first, np.maximum(3 * (last - first), abs(last) * 1e-6), np.inf)
    low, high = np.fmax(low - spare, first - reach), np.fmin(high + spare, last + reach)
    ordered = np.where(present, ordered.clip(low[:, None], high[:, None]), 0)
    mean = (ordered.sum(1) / counts).clip(low, high)
    spread = np.sqrt((present * (ordered - mean[:, None]) ** 2).sum(1) / counts)
    spread = np.maximum(spread, (high - low) / (_FAR / 4))
    steep = np.maximum(high - low, abs(high) * 1e-6) / 2
    knots = np.column_stack([low - steep, low, high, high + steep]).tolist()
    heights = (np.column_stack([low - mean, high - mean]) / spread[:, None]).tolist()

    inputs: list[Input] = []
    for j in watched:
        flagged = gaps[j]
        if data.columns[j].kind == "category":
            times = np.bincount(np.fmax(data.values[:, j] + 1, 0).astype(np.intp))[1:]
            common = np.argsort(-times, kind="stable")[: 1 if len(times) == 2 else _CATEGORIES]
            inputs += [Flag(j, code) for code in common.tolist()]
            # A new category reads as a gap. It is ordinary where many were seen only once.
            flagged |= (times == 1).sum() <= max(2, rate * len(data) / 4)
        elif low[j] == low[j]:
            fill = 0.0 if gaps[j] else _LOST
            inputs.append(Curve(j, knots[j], (-_FAR, *heights[j], _FAR), fill))
        if flagged:
            inputs.append(Flag(j, GAP))
    alarms = [isinstance(x, Flag) and x.code == GAP and not gaps[x.column] for x in inputs]
    return tuple(inputs), np.array(alarms)


def _summarise(
    coding: Network, data: Data, count: int, rng: np.random.Generator
) -> tuple[Layer, ...]:
    """Layers whose one output is minus the distance to the nearest cluster."""
    x = coding.outputs(data.values).astype(np.float32).clip(-_FAR / 4, _FAR / 4)
    n_rows, width = x.shape
    classes = data.target if data.classifies else np.zeros(n_rows, np.intp)
    groups = _clusters(x, classes, count, rng)
    sizes = np.bincount(groups)[:, None]
    centres = (group_sums(x, groups, len(sizes)) / sizes).astype(np.float32)
    errors = x - centres[groups]

    layers: list[Layer] = []
    if width <= _MOST_MIXED:
        variances, axes = np.linalg.eigh(errors.T @ errors / n_rows)
        variances += (0.1 + width / n_rows) * variances.mean() + 1e-3
        layers.append(mix := Dense(snap(axes / np.sqrt(variances) @ axes.T, 8), np.zeros(width)))
        centres, errors = centres @ mix.weights.T, errors @ mix.weights.T

    squares = group_sums(errors * errors, groups, len(sizes))
    usual = squares.sum(0) / n_rows + 0.02
    variances = (squares + 3 * usual) / (sizes + 3) + 0.01 * usual
    strengths = 1 / variances
    scales = strengths.max(1) * 256 / 255
    relevances = np.ceil(256 * strengths / scales[:, None] - 1e-6) / 256
    offsets = 0.5 * np.log(variances).sum(1)
    centres = snap(centres, 8 if abs(centres).max() < 16 else 16)
    distance = Distance(centres, relevances, scales, offsets - offsets.min())
    return (*layers, distance, GroupMinimum((len(sizes),)))


def _clusters(x: Array, classes: Array, count: int, rng: np.random.Generator) -> Array:
    """Each row's cluster, by a few steps of k-means within each class."""
    sizes = np.bincount(classes)
    shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
    seeds = np.minimum(np.rint(count * shares), sizes // _USUAL_ROWS).clip(1)
    order = np.argsort(classes + rng.random(len(x)))
    ranks = np.arange(len(x)) - (sizes.cumsum() - sizes)[classes[order]]
    apart = np.column_stack([x, (1000 * classes).astype(np.float32)])
    centres = apart[order[ranks < seeds[classes[order]]]]
    for _ in range(2):
        groups = nearest_centres(apart, centres)[0]
        members = np.bincount(groups, minlength=len(centres))
        kept = members >= _LEAST_ROWS
        if not kept.any():
            return np.zeros(len(x), np.intp)
        centres = group_sums(apart, groups, len(centres))[kept] / members[kept, None]
    strays = ~kept[groups]
    groups = (kept.cumsum() - 1)[groups]
    if strays.any():
        groups[strays] = nearest_centres(x[strays], centres[:, :-1])[0]
    return np.asarray(groups)


def _limit(distances: Array, rate: float) -> float:
    """The distance that a share `rate` of new rows will pass. Beyond the sample, the tail decays
    exponentially."""
    top = np.sort(distances)[::-1]
    rank = max(rate, 1e-9) * (len(top) + 1)
    limit = np.interp(rank, np.arange(1, len(top) + 1), top)
    if rank < 1:
        limit -= (top[:10].mean() - top[:10][-1]) * math.log(rank)
    return float(np.float32(1.001 * limit + 0.01))  # clear of rounding, where many rows are equal


def _with_alarm(layers: tuple[Layer, ...], alarms: Array, limit: float) -> tuple[Layer, ...]:
    """Add a unit that takes any row past the limit if one of the `alarms` inputs is set."""
    *mix, clusters, _ = layers
    assert isinstance(clusters, Distance)
    gain = mix[0].weights.diagonal()[alarms].min() if mix and isinstance(mix[0], Dense) else 1.0
    distance = Distance(
        np.vstack([clusters.centres, np.zeros(len(alarms))]),
        np.vstack([clusters.relevances, alarms / 2]),
        np.append(clusters.scales, 4 * limit / gain**2),
        np.append(clusters.offsets, 0),
    )
    both = Dense(np.ones((1, 2)), np.zeros(1))
    return (*mix, distance, GroupMinimum((len(clusters.scales), 1)), both)
