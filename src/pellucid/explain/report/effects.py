"""How the answer follows one column, and the curve through which the network reads that column."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from pellucid.explain.report.words import cell
from pellucid.explain.wording import number
from pellucid.network.coding import Curve, Flag
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema.column import Column

_POINTS = 40
_MOST_LINES = 4
_MOST_LEVELS = 6
_FEWEST_BACKGROUND = 12  # rows, where a column has many categories to try


class Level(NamedTuple):
    """One value of a column that has a few, or the gap in any column."""

    text: str
    share: float  # of the rows
    means: dict[int, float]  # by class or target


class Effect(NamedTuple):
    """Partial dependence (Friedman, 2001): the mean answer when every row is given each value."""

    column: str
    outputs: list[int]  # the classes or the target that move most
    limits: tuple[float, float]
    levels: list[Level]
    others: Array  # the first output's mean at each category that is not among the levels
    lines: dict[int, Array]  # by class or target; empty unless the column has a range
    places: Array  # of the values along the axis
    ticks: dict[float, str]
    curve: tuple[Array, Array] | None = None
    stretched: bool = False  # the axis spreads out the values near zero


def effect_of(model: Model, j: int, values: Array, background: Array) -> Effect:
    """`values` give column j's range, and the `background` rows supply the other columns."""
    found, times = np.unique(values[:, j].astype(np.float64), return_counts=True)
    if model.columns[j].kind != "number" or np.isfinite(found).sum() <= 2:
        return _by_level(model, j, found, times / len(values), background)
    return _along_range(model, j, values[:, j].astype(np.float64), background)


def _by_level(model: Model, j: int, found: Array, shares: Array, background: Array) -> Effect:
    """The commonest value, and those that move the answer most for the rows that they have."""
    rows = max(_FEWEST_BACKGROUND, len(background) * _POINTS // len(found))
    means = _means(model, j, found, background[:rows])
    outputs = _moving(model, means, 2)
    weight = np.abs(means - shares @ means)[:, outputs].max(1) * np.sqrt(shares)
    weight[shares.argmax()] = np.inf
    order = np.argsort(-weight, kind="stable")
    chosen = sorted(order[:_MOST_LEVELS], key=lambda i: -means[i, outputs[0]])
    levels = [_level(model.columns[j], found[i], shares[i], means[i], outputs) for i in chosen]
    others, limits = means[order[_MOST_LEVELS:], outputs[0]], _limits(model, means, outputs)
    return Effect(model.features[j], outputs, limits, levels, others, {}, found[chosen], {})


def _level(column: Column, value: float, share: float, means: Array, outputs: list[int]) -> Level:
    return Level(cell(column, value), float(share), {k: float(means[k]) for k in outputs})


def _along_range(model: Model, j: int, own: Array, background: Array) -> Effect:
    column, gaps = model.columns[j], np.isnan(own)
    present = own[~gaps]
    low, quarter, middle, high = np.quantile(present, [0.01, 0.25, 0.5, 0.99])
    low, high = (low, high) if high > low else (present.min(), present.max())
    stretched = bool(not column.shifted and 0 <= low < middle and high > 12 * middle)
    knee = 10 ** np.round(np.log10(max(quarter, middle / 3))) if stretched else 1.0

    def place(value: Array) -> Array:
        return np.arcsinh(value / knee) if stretched else value

    places = np.linspace(place(low), place(high), _POINTS)
    grid = knee * np.sinh(places) if stretched else places
    marks = _decades(knee, low, high) if stretched else _round_marks(column, low, high)
    ticks = {float(place((x - column.offset) * column.scale)): number(x, 14) for x in marks}
    curve = None
    readers = [x for x in model.network.inputs if x.column == j and not isinstance(x, Flag)]
    if len(readers) == 1 and isinstance(coded := readers[0], Curve):
        bends = np.union1d(grid, np.clip(coded.knots, low, high))
        curve = place(bends), np.interp(bends, coded.knots, coded.values)
    means = _means(model, j, np.r_[grid, np.nan] if gaps.any() else grid, background)
    outputs = _moving(model, means, _MOST_LINES)
    levels = [_level(column, np.nan, gaps.mean(), x, outputs) for x in means[_POINTS:]]
    lines, limits = {k: means[:_POINTS, k] for k in outputs}, _limits(model, means, outputs)
    return Effect(
        column.name, outputs, limits, levels, np.empty(0), lines, places, ticks, curve, stretched
    )


def _decades(knee: float, low: float, high: float) -> Array:
    marks = knee * 10.0 ** np.arange(int(np.log10(high / knee)) + 1)
    marks = marks[marks >= low]
    return marks[:: len(marks) // 5 + 1]


def _round_marks(column: Column, low: float, high: float) -> Array:
    low, high = (x / column.scale + column.offset for x in (low, high))
    room = 4 if len(number(max(-low, high), 2)) < 7 and high - low > abs(high) / 1000 else 2
    marks = np.asarray(MaxNLocator(room + 1, steps=[1, 2, 5, 10]).tick_values(low, high))
    return marks[(marks >= low) & (marks <= high)]


def _means(model: Model, j: int, grid: Array, background: Array) -> Array:
    """The mean probabilities or predictions at each value: (values, outputs)."""
    head, means = model.head, []
    for start in range(0, len(grid), 2 * _POINTS):
        part = grid[start : start + 2 * _POINTS]
        rows = np.tile(background, (len(part), 1))
        rows[:, j] = part.repeat(len(background))
        scores = model.network.outputs(rows)
        answers = head.probabilities(scores) if isinstance(head, Classes) else head.decode(scores)
        means.append(answers.reshape(len(part), len(background), head.width).mean(1))
    return np.concatenate(means)


def _moving(model: Model, means: Array, most: int) -> list[int]:
    """The classes that move most, or the target that moves most for its spread."""
    head, moves = model.head, np.ptp(means, axis=0)
    if isinstance(head, Quantities):
        return [int(np.argmax(moves / np.where(head.scales, head.scales, 1)))]
    sizes = np.array(model.record.class_rows or means.mean(0))
    if head.width == 2 or sizes.max() > 0.7 * sizes.sum():  # the usual class only mirrors the rest
        moves[sizes.argmax()] = -1
    return [k for k in np.argsort(-moves, kind="stable")[:most].tolist() if moves[k] >= 0]


def _limits(model: Model, means: Array, outputs: list[int]) -> tuple[float, float]:
    low, high = float(means[:, outputs].min()), float(means[:, outputs].max())
    if isinstance(model.head, Classes):
        top = max(1.08 * high, 0.05)
        return -0.02 * top, min(top, 1.02)
    spread = model.head.scales[outputs[0]]  # a small effect must look small
    pad = max(0.06 * (high - low), (spread - (high - low)) / 2) or 1.0
    return low - pad, high + pad
