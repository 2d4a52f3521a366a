"""Synthetic rows made from a model alone, as `Model.values` gives them."""

from collections.abc import Callable

import numpy as np

from pellucid.network.coding import GAP, Curve, Flag
from pellucid.network.layers import Array, Dense, Distance
from pellucid.network.model import Model
from pellucid.network.schema.column import QUANTILES

_CELLS = 40_000  # of a kind of test vector, so that wide tables get fewer


def typical_rows(model: Model, n_rows: int, seed: int = 0) -> Array:
    """Rows that follow each column's spread in training, drawn toward the network's centres."""
    rng = np.random.default_rng(seed)
    knots = _knots(model)
    # Real columns often rise and fall together, so each row mixes in one level for all of them.
    together = rng.random((n_rows, len(model.columns))) < rng.random((n_rows, 1)) ** 2
    levels = np.where(together, rng.random((n_rows, 1)), rng.random(together.shape))
    rows = np.column_stack(
        [_column(model, j, knots.get(j), own, rng) for j, own in enumerate(levels.T)]
    )
    _draw_toward_centres(model, rows, rng)
    for j, summary in enumerate(model.summaries):
        if summary.whole:
            rows[:, j] = np.rint(rows[:, j])
    return rows.astype(np.float32)


def _knots(model: Model) -> dict[int, Array]:
    networks = [*([model.guard.familiarity] if model.guard else []), model.network]
    curves = [x for network in networks for x in network.inputs if isinstance(x, Curve)]
    return {curve.column: np.array(curve.knots) for curve in curves}


def _column(
    model: Model, j: int, knots: Array | None, levels: Array, rng: np.random.Generator
) -> Array:
    column = model.columns[j]
    summary = model.summaries[j] if model.summaries else None
    if column.kind == "category":
        shares = np.add((summary and summary.shares) or 0, np.full(len(column.categories), 1e-4))
        values = (shares.cumsum() / shares.sum()).searchsorted(rng.random(len(levels))) * 1.0
        values[values >= len(shares)] = np.nan
    elif summary and summary.quantiles:
        places = (np.array(summary.quantiles) - column.offset) * column.scale
        ends = places if knots is None else knots
        places = np.sort([min(ends[0], places[0]), *places, max(ends[-1], places[-1])])
        values = np.interp(levels, [0, *QUANTILES, 1], places)
    else:
        places = np.array([0.0, 1.0]) if knots is None else knots
        values = np.interp(levels, np.linspace(0, 1, len(places)), places)
    gaps = rng.random(len(levels)) < (summary.gaps if summary else 0.02)
    return np.where(gaps, np.nan, np.rint(values) if column.kind == "boolean" else values)


def _draw_toward_centres(model: Model, rows: Array, rng: np.random.Generator) -> None:
    """Move each row part of the way to a centre, and never onto it: it may be a training row."""
    network = model.network
    depth = int(bool(network.layers) and isinstance(network.layers[0], Dense))
    layer = network.layers[depth] if depth < len(network.layers) else None
    if not isinstance(layer, Distance):
        return
    # The nearest of a few, so that centres in crowded places are picked more often.
    distances = network.upto(depth + 1).outputs(rows)
    offered = rng.integers(len(layer.centres), size=(len(rows), 3))
    chosen = np.take_along_axis(distances, offered, 1).argmin(1)
    units = offered[np.arange(len(rows)), chosen]
    moves = (layer.centres[units] - network.upto(depth).outputs(rows)) * (
        layer.strengths[units] > 0
    )
    if isinstance(first := network.layers[0], Dense):
        moves = moves @ np.linalg.pinv(first.weights, rcond=1e-3).T
    coded = network.upto(0).outputs(rows) + moves * rng.uniform(0.1, 0.7, (len(rows), 1))
    for curve, wanted, move in zip(network.inputs, coded.T, moves.T, strict=True):
        if isinstance(curve, Curve) and model.columns[curve.column].kind == "number":
            moved = (move != 0) & ~np.isnan(rows[:, curve.column])
            rows[moved, curve.column] = curve.invert(wanted[moved])


def vectors(model: Model, winners: Callable[[Array], Array] | None = None) -> Array:
    """Test vectors: typical rows, knots, gaps, extremes, and both sides of ties between classes."""
    rng = np.random.default_rng(1)
    count = int(np.clip(_CELLS // len(model.columns), 8, 64))
    typical = typical_rows(model, 8 * count, seed=1)
    awkward, knots = typical[count : 2 * count].copy(), _knots(model)
    gapped = {x.column for x in model.network.inputs if isinstance(x, Flag) and x.code == GAP}
    for j, column in enumerate(model.columns):
        low, high = (0, len(column.categories) - 1) if column.kind == "category" else (-1e30, 1e30)
        if column.kind == "boolean" or (column.shifted and j in knots):
            low, high = knots.get(j, np.array([0, 1]))[[0, -1]]
        choices = [low, high, 0, *knots.get(j, ()), *[np.nan] * (3 if j in gapped else 1)]
        changed = rng.random(count) < np.linspace(0.1, 1, count)
        awkward[changed, j] = rng.choice(choices, changed.sum())
        awkward[:4, j] = low, high, 0, np.nan
        if column.kind == "category" and not column.categories:
            awkward[:, j] = np.nan
    parts = [typical[:count], awkward]
    if model.task == "classification":
        parts += _ties(model, typical, winners or model.network.winners, count // 2)
    return np.concatenate(parts)


def _ties(model: Model, rows: Array, winners: Callable[[Array], Array], count: int) -> list[Array]:
    """Close in on the border between rows of different classes, from both sides."""
    numbers = np.array([column.kind == "number" for column in model.columns])
    other = np.roll(rows, 1, 0)
    other = np.where(numbers & ~np.isnan(rows + other), other, rows)
    apart = np.flatnonzero(winners(rows) != winners(other))[:count]
    near, far, own = rows[apart], other[apart], winners(rows[apart])
    shares, each = np.linspace(0, 1, 17)[:, None, None], np.arange(len(apart))
    for _ in range(6 if len(apart) else 0):
        way = (near * (1 - shares) + far * shares).astype(np.float32)
        crossed = (winners(way.reshape(-1, len(numbers))).reshape(len(way), -1) != own).argmax(0)
        near, far = way[crossed - 1, each], way[crossed, each]
    return [near, far]
