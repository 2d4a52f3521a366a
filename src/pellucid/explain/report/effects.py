"""How the answer follows one column, and the curve through which the network reads that column."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from pellucid.explain.report.words import cell
from pellucid.explain.wording import number
from pellucid.network.coding import Curve
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema.column import Column

_POINTS = 40
_MOST_LINES = 4
_MOST_LEVELS = 6


class Effect(NamedTuple):
    """Partial dependence (Friedman, 2001): the mean answer when every row is given each value."""

    column: str
    lines: dict[int, Array]  # by class or target
    limits: tuple[float, float]
    levels: list[str]  # the values of a column that has a few; empty for one with a range
    places: Array  # of the values along the axis
    ticks: dict[float, str]
    curve: tuple[Array, Array] | None = None
    stretched: bool = False  # the axis spreads out the values near zero


def effect_of(model: Model, j: int, values: Array, background: Array) -> Effect | None:
    """`values` give column j's range, and the `background` rows supply the other columns."""
    column, present = model.columns[j], values[~np.isnan(values[:, j]), j].astype(np.float64)
    if not len(present):
        return None
    found, times = np.unique(present, return_counts=True)
    if column.kind != "number" or len(found) <= 2:
        grid = found[np.sort(np.argsort(-times, kind="stable")[:_MOST_LEVELS])]
        lines = _lines(model, j, grid, background, 2)
        levels = [cell(column, value) for value in grid]
        return Effect(column.name, lines, _limits(model, lines), levels, grid, {})

    low, quarter, middle, high = np.quantile(present, [0.01, 0.25, 0.5, 0.99])
    low, high = (low, high) if high > low else (found[0], found[-1])
    stretched = bool(not column.shifted and 0 <= low < middle and high > 12 * middle)
    knee = 10 ** np.round(np.log10(max(quarter, middle / 3))) if stretched else 1.0

    def place(value: Array) -> Array:
        return np.arcsinh(value / knee) if stretched else value

    places = np.linspace(place(low), place(high), _POINTS)
    grid = knee * np.sinh(places) if stretched else places
    marks = _decades(knee, low, high) if stretched else _round_marks(column, low, high)
    ticks = {float(place((x - column.offset) * column.scale)): number(x, 14) for x in marks}
    curve = None
    for coded in model.network.inputs:
        if isinstance(coded, Curve) and coded.column == j:
            bends = np.union1d(grid, np.clip(coded.knots, low, high))
            curve = place(bends), np.interp(bends, coded.knots, coded.values)
    lines = _lines(model, j, grid, background, _MOST_LINES)
    return Effect(column.name, lines, _limits(model, lines), [], places, ticks, curve, stretched)


def _decades(knee: float, low: float, high: float) -> Array:
    marks = knee * 10.0 ** np.arange(int(np.log10(high / knee)) + 1)
    marks = marks[marks >= low]
    return marks[:: len(marks) // 5 + 1]


def _round_marks(column: Column, low: float, high: float) -> Array:
    low, high = (x / column.scale + column.offset for x in (low, high))
    room = 4 if len(number(max(-low, high), 2)) < 7 and high - low > abs(high) / 1000 else 2
    marks = np.asarray(MaxNLocator(room + 1, steps=[1, 2, 5, 10]).tick_values(low, high))
    return marks[(marks >= low) & (marks <= high)]


def _lines(model: Model, j: int, grid: Array, background: Array, most: int) -> dict[int, Array]:
    rows = np.tile(background, (len(grid), 1))
    rows[:, j] = grid.repeat(len(background))
    head, outputs = model.head, model.network.outputs(rows)
    shape = len(grid), len(background), head.width
    if not isinstance(head, Classes):
        means = outputs.reshape(shape).mean(1)
        k = int(np.ptp(means, axis=0).argmax())  # the target that moves most for its spread
        return {k: head.offsets[k] + head.scales[k] * means[:, k]}
    means = head.probabilities(outputs).reshape(shape).mean(1)
    moves = np.ptp(means, axis=0)
    sizes = np.array(model.record.class_rows or means.mean(0))
    if head.width == 2 or sizes.max() > 0.7 * sizes.sum():  # the usual class only mirrors the rest
        moves[sizes.argmax()] = -1
    chosen = np.sort(np.argsort(-moves, kind="stable")[:most])
    return {k: means[:, k] for k in chosen.tolist() if moves[k] >= 0}


def _limits(model: Model, lines: dict[int, Array]) -> tuple[float, float]:
    low, high = min(map(min, lines.values())), max(map(max, lines.values()))
    if isinstance(model.head, Classes):
        top = max(1.08 * high, 0.05)
        return -0.02 * top, min(top, 1.02)
    spread = model.head.scales[next(iter(lines))]  # a small effect must look small
    pad = max(0.06 * (high - low), (spread - (high - low)) / 2) or 1.0
    return low - pad, high + pad
