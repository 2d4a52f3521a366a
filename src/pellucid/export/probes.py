"""Synthetic rows made from a model alone, as `Model.values` gives them."""

from collections.abc import Callable

import numpy as np

from pellucid.network.coding import GAP, Curve, Flag, Step
from pellucid.network.heads import Classes
from pellucid.network.layers import Array, Dense, Distance
from pellucid.network.model import Model
from pellucid.network.schema.column import QUANTILES, Column

_CELLS = 40_000  # of a kind of test vector, so that wide tables get fewer
_SELF_TESTS = 3  # rows, each of which takes flash on the board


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
    return _without_markers(model, rows.astype(np.float32))


def self_test_rows(model: Model) -> Array:
    """A few typical rows with no gaps, of as many different answers as can be."""
    rows = np.nan_to_num(typical_rows(model, 64, seed=3))
    for j, column in enumerate(model.columns):
        while (marked := np.isin(rows[:, j], markers(column))).any():
            rows[marked, j] = np.nextafter(rows[marked, j], np.float32(np.inf))
    firsts = np.unique(model.network.winners(rows), return_index=True)[1].tolist()
    return rows[list(dict.fromkeys([*firsts, *range(_SELF_TESTS)]))[:_SELF_TESTS]]


def markers(column: Column) -> Array:
    """The column's gap markers as float C takes them: float32, after the column's shift."""
    raw = () if column.kind == "category" else column.markers  # C takes a category's index
    shifted = (np.array(raw, float) - column.offset) * column.scale
    return np.unique(shifted.clip(-3e38, 3e38).astype(np.float32))


def with_markers(model: Model, values: Array) -> Array:
    """The same rows, with gaps written in turn as each of their column's markers and as NaN."""
    marked = values.copy()
    for j, column in enumerate(model.columns):
        gaps = np.isnan(values[:, j])
        marked[gaps, j] = np.resize([*markers(column), np.nan], gaps.sum())
    return marked


def _without_markers(model: Model, rows: Array) -> Array:
    """A made-up value that lands on a marker is a gap."""
    for j, column in enumerate(model.columns):
        rows[np.isin(rows[:, j], markers(column)), j] = np.nan
    return rows


def _limits(model: Model) -> dict[int, list[float]]:
    """Each column's step limits, and the float32 on either side of each."""
    found: dict[int, list[float]] = {}
    for step in model.network.inputs:
        if isinstance(step, Step):
            sides = np.nextafter(np.float32(step.limit), np.array([-np.inf, np.inf], np.float32))
            found.setdefault(step.column, []).extend([step.limit, *sides.tolist()])
    return found


def _knots(model: Model) -> dict[int, Array]:
    """Each column's knots in the network or, if it has none there, in the status's."""
    found: dict[int, Array] = {}
    for network in [*([model.guard.familiarity] if model.guard else []), model.network]:
        own: dict[int, list[float]] = {}
        for curve in network.inputs:
            if isinstance(curve, Curve):
                own.setdefault(curve.column, []).extend(curve.knots)
        found |= {j: np.unique(knots) for j, knots in own.items()}
    return found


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
        places = _guessed_range(model, j) if knots is None else knots
        values = np.interp(levels, np.linspace(0, 1, len(places)), places)
    gaps = rng.random(len(levels)) < (summary.gaps if summary else 0.02)
    return np.where(gaps, np.nan, np.rint(values) if column.kind == "boolean" else values)


def _guessed_range(model: Model, j: int) -> Array:
    """Of a column with no summary and no curve: around its steps, or else 0 to 1."""
    limits = [x.limit for x in model.network.inputs if isinstance(x, Step) and x.column == j]
    if not limits or model.columns[j].kind == "boolean":
        return np.array([0.0, 1.0])
    spare = (max(limits) - min(limits) or abs(limits[0]) or 1) / 2
    return np.array([min(limits) - spare, max(limits) + spare])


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
    """Test vectors: typical rows, knots, limits, gaps, extremes, and both sides of ties."""
    rng = np.random.default_rng(1)
    count = int(np.clip(_CELLS // len(model.columns), 8, 64))
    typical = typical_rows(model, 8 * count, seed=1)
    awkward, knots = typical[count : 2 * count].copy(), _knots(model)
    limits = _limits(model)
    gapped = {x.column for x in model.network.inputs if isinstance(x, Flag) and x.code == GAP}
    for j, column in enumerate(model.columns):
        low, high = (0, len(column.categories) - 1) if column.kind == "category" else (-1e30, 1e30)
        if column.kind == "boolean" or (column.shifted and j in knots):
            low, high = knots.get(j, np.array([0, 1]))[[0, -1]]
        edges = [*knots.get(j, ()), *(limits.get(j, ()) if column.kind == "number" else ())]
        gaps = [np.nan] * (3 if j in gapped or column.markers else 1)
        choices = [low, high, 0, *edges, *range(len(column.categories)), *gaps]
        changed = rng.random(count) < np.linspace(0.1, 1, count)
        awkward[changed, j] = rng.choice(choices, changed.sum())
        awkward[:4, j] = low, high, 0, np.nan
        if column.kind == "category" and not column.categories:
            awkward[:, j] = np.nan
    parts = [typical[:count], awkward]
    if isinstance(model.head, Classes):
        parts += _ties(model, typical, winners or model.network.winners, count // 2)
    return _without_markers(model, np.concatenate(parts))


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
