"""Counterfactuals: a small change of values that gives a row another answer."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.explain.wording import cell
from pellucid.network.coding import Curve
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema.match import shift

MOST_CHANGES = 8
_STOPS = 24  # values tried along a column at a time
_MOST_COLUMNS = 32  # searched for a row
_MOST_CELLS = 2**20  # of trial rows at a time
_LEAPS = 4096
_TOUCH = 0.25  # changing a column at all costs as much as this share of its usual spread


@dataclass(frozen=True)
class Counterfactual:
    changes: dict[str, tuple[Any, Any]]  # a column's value now, and the new one
    prediction: Any  # what the model answers with those changes


def counterfactuals(model: Model, X: Any) -> list[Counterfactual | None]:
    """For each row, a few round values within the training range that change the answer.

    The search is greedy, so a smaller change may exist. It gives None if it finds none within
    `MOST_CHANGES` columns.
    """
    return list(map(Search(model).flip, model.values(X)))


class Search:
    """Rows here are `Model.values`. A move sets one column to one value."""

    def __init__(self, model: Model) -> None:
        if model.task != "classification":
            raise ValueError("A regression model has no decision to flip.")
        self.model, self.network = model, model.network
        self.spreads = np.full(len(model.columns), np.nan)  # NaN where values have no order
        self.middles = self.spreads.copy()  # where a gap is taken to be
        self.steps = np.ones(len(model.columns))  # the resolution of a new value, in its own units
        stops = {
            j: np.arange(len(model.columns[j].categories), dtype=np.float32)
            for j in self.network.used_columns
        }
        for coded in self.network.inputs:
            if isinstance(coded, Curve):
                stops[coded.column] = self._stops(coded)
        self.columns = np.repeat(list(stops), [len(own) for own in stops.values()])
        self.values = np.concatenate(list(stops.values()))

    def _stops(self, curve: Curve) -> Array:
        j, summaries = curve.column, self.model.summaries
        column, low, high = self.model.columns[j], curve.knots[0], curve.knots[-1]
        if column.kind == "boolean":
            return np.array([0, 1], np.float32)
        quantiles = np.array(summaries[j].quantiles if summaries else ())
        usual = (quantiles - column.offset) * column.scale
        self.spreads[j] = (usual[-2] - usual[1] if len(usual) else 0) or high - low
        step = 10.0 ** math.floor(math.log10(self.spreads[j] / column.scale / 50))
        self.steps[j] = max(step, 1.0) if summaries and summaries[j].whole else step
        marks = np.unique([low, *usual, high])
        self.middles[j] = marks[len(marks) // 2]
        places = np.linspace(0, len(marks) - 1, _STOPS)
        return np.unique(self._rounded(j, np.interp(places, np.arange(len(marks)), marks)))

    def _rounded(self, j: int, values: Array) -> Array:
        column, step = self.model.columns[j], self.steps[j]
        raw = np.rint((values / column.scale + column.offset) / step) * step
        return shift([column], raw[:, None])[:, 0]

    def _try(self, row: Array, columns: Array, values: Array, answer: int) -> tuple[Array, Array]:
        """For each line of moves, whether it flips the answer, and the lead that it leaves."""
        parts, step = [], max(1, _MOST_CELLS // len(row))
        for i in range(0, len(values), step):
            rows = np.tile(row, (len(values[i : i + step]), 1))
            rows[np.arange(len(rows))[:, None], columns[i : i + step]] = values[i : i + step]
            parts.append(self.network.outputs(rows))
        scores = np.concatenate(parts)
        flipped, own = scores.argmax(1) != answer, scores[:, answer].copy()
        scores[:, answer] = -np.inf
        return flipped, own - scores.max(1)

    def _moves(self, row: Array, answer: int) -> tuple[Array, Array]:
        """Every move or, on a wide table, those of the columns whose extremes do most."""
        if len(self.network.used_columns) <= _MOST_COLUMNS:
            return self.columns, self.values
        changes = np.diff(self.columns, prepend=-1, append=-1) != 0
        ends = changes[1:] | changes[:-1] | np.isnan(self.spreads[self.columns])
        leads = self._try(row, self.columns[ends, None], self.values[ends, None], answer)[1]
        best = list(dict.fromkeys(self.columns[ends][leads.argsort(kind="stable")].tolist()))
        kept = np.isin(self.columns, best[:_MOST_COLUMNS])
        return self.columns[kept], self.values[kept]

    def flip(self, original: Array) -> Counterfactual | None:
        if not len(self.columns):  # the network reads nothing but gaps
            return None
        answer = int(self.network.winners(original[None])[0])
        columns, values = self._moves(original, answer)
        start = np.where(np.isnan(original), self.middles, original)
        distances = abs(values - start[columns]) / self.spreads[columns]
        costs = _TOUCH + np.nan_to_num(distances, nan=0.5)
        moves = self._climb(original, columns, values, costs, answer)
        moves = moves or self._leap(original, columns, values, costs, answer)
        row = original.copy()
        row[columns[moves]] = values[moves]
        changed = list(dict.fromkeys(columns[moves].tolist()))
        for j in changed:
            row[j] = self._closest(row, j, original[j], answer)
        return self._confirmed(original, row, changed, answer)

    def _climb(
        self, original: Array, columns: Array, values: Array, costs: Array, answer: int
    ) -> list[int]:
        """Take the move that gains most for its cost, until one flips the answer."""
        row, moves = original.copy(), []
        lead = np.diff(np.sort(self.network.outputs(row[None])[0]))[-1]
        for _ in range(MOST_CHANGES):
            flipped, leads = self._try(row, columns[:, None], values[:, None], answer)
            progress = (lead - leads) / np.sqrt(costs)
            move = np.where(flipped, costs, np.inf).argmin() if flipped.any() else progress.argmax()
            moves.append(int(move))
            if flipped[move]:
                return moves
            if progress[move] <= 0:
                break
            row[columns[move]], lead = values[move], leads[move]
        return []

    def _leap(
        self, row: Array, columns: Array, values: Array, costs: Array, answer: int
    ) -> list[int]:
        """The cheapest of many random sets of moves that flips it, for where the lead is level."""
        rng = np.random.default_rng(0)
        sets = rng.integers(len(columns), size=(_LEAPS, MOST_CHANGES))
        spare = np.arange(MOST_CHANGES) >= rng.integers(2, MOST_CHANGES + 1, (_LEAPS, 1))
        sets = np.where(spare, sets[:, :1], sets)
        flipped = self._try(row, columns[sets], values[sets], answer)[0]
        totals = np.where(flipped, (costs[sets] * ~spare).sum(1), np.inf)
        return list(sets[totals.argmin()]) if flipped.any() else []

    def _closest(self, row: Array, j: int, start: float, answer: int) -> float:
        """The value of column j nearest to `start` that keeps the row flipped."""
        way = np.array([start, row[j]])
        if np.isfinite(self.spreads[j] + start):
            between = self._rounded(j, np.linspace(float(start), float(row[j]), 8 * _STOPS))
            way = np.r_[way[0], between[(between > way.min()) & (between < way.max())], way[1]]
        flipped = self._try(row, np.full((len(way), 1), j), way[:, None], answer)[0]
        return float(way[flipped.argmax()])

    def _confirmed(
        self, original: Array, row: Array, changed: list[int], answer: int
    ) -> Counterfactual | None:
        """Predict the row from the very values that the reader will be given."""
        columns = self.model.columns
        changes = {}
        for j in changed:
            now, new = cell(columns[j], original[j]), cell(columns[j], row[j])
            if new != now:
                changes[columns[j].name] = (now, new)
                if columns[j].kind == "number":
                    row[j] = shift([columns[j]], np.array([[new]]))[0, 0]
        found = int(self.network.winners(row[None])[0])
        label = self.model.classes.labels[found]
        return None if found == answer else Counterfactual(changes, label)
