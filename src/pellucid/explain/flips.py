"""Counterfactuals: a small change of values that gives a row another answer."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.explain.wording import cell
from pellucid.network.coding import GAP, Curve, Flag, Input, Lookup, Step
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model, as_model
from pellucid.network.schema.match import shift

MOST_CHANGES = 8
_STOPS = 24  # values tried along a column at a time
_MOST_COLUMNS = 32  # searched for a row
_MOST_CELLS = 2**20  # of trial rows at a time
_RANDOM_SETS = 4096  # of moves, tried where no single move gains
_STEPS_IN_SPREAD = 50  # at least, for the resolution of a new value
_UNORDERED_COST = 0.5  # of a move between values that have no order
_CHANGE_COST = 0.25  # of changing a column at all, as a share of its usual spread


@dataclass(frozen=True)
class Counterfactual:
    """A change to one row that gives another answer.

    Attributes
    ----------
    changes : dict
        For each changed column, its value now and the new one.
    prediction
        What the model answers with those changes.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> list(explain.counterfactuals(model, [[60, 1]])[0].changes)
    ['x0']
    """

    changes: dict[str, tuple[Any, Any]]
    prediction: Any


def counterfactuals(model: Any, X: Any) -> list[Counterfactual | None]:
    """For each row, a few round values within the training range that change the answer.

    The search is greedy, so a smaller change may exist.

    Parameters
    ----------
    model : Model or fitted estimator
        It must answer with classes.
    X : array, list of rows or data frame

    Returns
    -------
    list of Counterfactual or None
        None where the search found no change of up to eight columns.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> explain.counterfactuals(model, [[60, 1]])[0].prediction
    'hot'
    """
    model = as_model(model)
    return list(map(FlipSearch(model).flip, model.values(X)))


class FlipSearch:
    """Rows here are `Model.values`. A move sets one column to one value."""

    def __init__(self, model: Model) -> None:
        if not isinstance(model.head, Classes):
            raise ValueError("A regression model has no decision to flip.")
        self.model, self.network = model, model.network
        self.spreads = np.full(len(model.columns), np.nan)  # NaN where values have no order
        self.middles = self.spreads.copy()  # where a gap is taken to be
        self.steps = np.ones(len(model.columns))  # the resolution of a new value, in its own units
        readers: dict[int, list[Input]] = {j: [] for j in self.network.used_columns}
        for coded in self.network.inputs:
            readers[coded.column].append(coded)
        stops = {
            j: self._categories(j, own) if model.columns[j].categories else self._numbers(j, own)
            for j, own in readers.items()
        }
        self.columns = np.repeat(list(stops), [len(own) for own in stops.values()])
        self.values = np.concatenate(list(stops.values()), dtype=np.float32)

    def _categories(self, j: int, inputs: list[Input]) -> Array:
        """All of a few categories. Of many: the flagged, and the commonest along each lookup."""
        count, summaries = len(self.model.columns[j].categories), self.model.summaries
        if count <= _STOPS:
            return np.arange(count)
        shares = np.array(summaries[j].shares) if summaries else np.ones(count)
        chosen = {x.code for x in inputs if isinstance(x, Flag) and x.code != GAP}
        chosen.update([k for k in np.argsort(-shares).tolist() if k not in chosen][:1])
        for lookup in (x for x in inputs if isinstance(x, Lookup)):
            order = np.argsort(lookup.values)
            chosen.update(part[shares[part].argmax()] for part in np.array_split(order, _STOPS))
            chosen.update(order[[0, -1]])
        return np.array(sorted(chosen))

    def _numbers(self, j: int, inputs: list[Input]) -> Array:
        """Round values along a column, with one on each side of every step."""
        column, summaries = self.model.columns[j], self.model.summaries
        limits = np.array([x.limit for x in inputs if isinstance(x, Step)])
        bends = [*limits, *(knot for x in inputs if isinstance(x, Curve) for knot in x.knots)]
        if not bends:  # only its gaps are read
            return np.empty(0)
        if column.kind == "boolean":
            return np.arange(2)
        low, high = min(bends), max(bends)
        quantiles = np.array(summaries[j].quantiles if summaries else ())
        usual = (quantiles - column.offset) * column.scale
        self.spreads[j] = (usual[-2] - usual[1] if len(usual) else 0) or (high - low) or 1
        step = 10.0 ** math.floor(math.log10(self.spreads[j] / column.scale / _STEPS_IN_SPREAD))
        self.steps[j] = max(step, 1.0) if summaries and summaries[j].whole else step
        marks = np.unique([low, *usual, high])
        self.middles[j] = marks[len(marks) // 2]
        places = np.linspace(0, len(marks) - 1, _STOPS)
        along = np.interp(places, np.arange(len(marks)), marks)
        beside = self.steps[j] * column.scale
        return np.unique(self._rounded(j, np.r_[along, limits - beside, limits + beside]))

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
        costs = _CHANGE_COST + np.nan_to_num(distances, nan=_UNORDERED_COST)
        moves = self._greedy_search(original, columns, values, costs, answer)
        moves = moves or self._random_search(original, columns, values, costs, answer)
        row = original.copy()
        row[columns[moves]] = values[moves]
        changed = list(dict.fromkeys(columns[moves].tolist()))
        for j in changed:
            row[j] = self._closest(row, j, original[j], answer)
        return self._confirmed(original, row, changed, answer)

    def _greedy_search(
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

    def _random_search(
        self, row: Array, columns: Array, values: Array, costs: Array, answer: int
    ) -> list[int]:
        """The cheapest of many random sets of moves that flips it, for where the lead is level."""
        rng = np.random.default_rng(0)
        sets = rng.integers(len(columns), size=(_RANDOM_SETS, MOST_CHANGES))
        spare = np.arange(MOST_CHANGES) >= rng.integers(2, MOST_CHANGES + 1, (_RANDOM_SETS, 1))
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
