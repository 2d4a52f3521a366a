"""Counterfactuals: a small change of values that gives a row another answer."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.explain.wording import cell
from pellucid.network.coding import Curve
from pellucid.network.columns import shift
from pellucid.network.layers import Array
from pellucid.network.model import Model

MOST_CHANGES = 8
_STOPS = 24  # values tried along a column at a time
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
    if model.task != "classification":
        raise ValueError("A regression model has no decision to flip.")
    search = _Search(model)
    return [search.flip(row) for row in model.values(X)]


class _Search:
    """Rows here are `Model.values`. A move sets one column to one value."""

    def __init__(self, model: Model) -> None:
        self.model, self.network = model, model.network
        self.spreads = np.full(len(model.columns), np.nan)  # NaN where values have no order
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
        j, summaries = curve.column, self.model.record.columns
        column, low, high = self.model.columns[j], curve.knots[0], curve.knots[-1]
        if column.kind == "boolean":
            return np.array([0, 1], np.float32)
        usual = (
            np.array(summaries[j].quantiles if summaries else ()) - column.offset
        ) * column.scale
        self.spreads[j] = (usual[-2] - usual[1] if len(usual) else 0) or high - low
        step = 10.0 ** math.floor(math.log10(self.spreads[j] / column.scale / 50))
        self.steps[j] = max(step, 1.0) if summaries and summaries[j].whole else step
        marks = np.unique([low, *usual, high])
        places = np.linspace(0, len(marks) - 1, _STOPS)
        stops = self._rounded(j, np.interp(places, np.arange(len(marks)), marks))
        return np.unique(stops.clip(marks[0], marks[-1]))

    def _rounded(self, j: int, values: Array) -> Array:
        column, step = self.model.columns[j], self.steps[j]
        raw = np.rint((values / column.scale + column.offset) / step) * step
        return shift([column], raw[:, None])[:, 0]

    def _try(
        self, row: Array, columns: Array | int, values: Array, answer: int
    ) -> tuple[Array, Array]:
        """For each move, whether it flips the answer, and the lead that it leaves."""
        rows = np.tile(row, (len(values), 1))
        rows[np.arange(len(values)), columns] = values
        scores = self.network.outputs(rows)
        flipped, own = scores.argmax(1) != answer, scores[:, answer].copy()
        scores[:, answer] = -np.inf
        return flipped, own - scores.max(1)

    def flip(self, original: Array) -> Counterfactual | None:
        row, scores = original.copy(), self.network.outputs(original[None])[0]
        answer, lead = int(scores.argmax()), np.diff(np.sort(scores))[-1]
        distances = abs(self.values - row[self.columns]) / self.spreads[self.columns]
        costs = _TOUCH + np.nan_to_num(distances, nan=0.5)
        changed: list[int] = []
        while len(changed) < MOST_CHANGES and len(costs):
            flipped, leads = self._try(row, self.columns, self.values, answer)
            progress = (lead - leads) / np.sqrt(costs)
            move = np.where(flipped, costs, np.inf).argmin() if flipped.any() else progress.argmax()
            if not flipped[move] and progress[move] <= 0:
                break
            changed.append(j := int(self.columns[move]))
            row[j], lead = self.values[move], leads[move]
            if flipped[move]:
                for j in dict.fromkeys(changed):
                    row[j] = self._closest(row, j, original[j], answer)
                return self._confirmed(original, row, changed, answer)
        return None

    def _closest(self, row: Array, j: int, start: float, answer: int) -> float:
        """The value of column j nearest to `start` that keeps the row flipped."""
        way = np.array([start, row[j]])
        if np.isfinite(self.spreads[j] + start):
            between = self._rounded(j, np.linspace(float(start), float(row[j]), 8 * _STOPS))
            way = np.r_[way[0], between[(between > way.min()) & (between < way.max())], way[1]]
        return way[self._try(row, j, way, answer)[0].argmax()]  # type: ignore[no-any-return]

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
        return (
            None if found == answer else Counterfactual(changes, self.model.classes.labels[found])
        )
