"""Measuring answers against the truth. Every score comes from one of these accumulators."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from pellucid.network.layers import Array
from pellucid.network.ranking import calibration, ranking_figures
from pellucid.network.record import Score
from pellucid.network.uncertainty import (
    MORE_ROWS_GAIN,
    STAND_IN_INFLATION,
    Interval,
    effective_rows,
    heavy_tailed,
    r2_interval,
    spread_of,
    student,
    unseen_tail,
    wilson,
)

Basis = Literal["held-out", "validation", "in-sample"]

MOST_CELLS = 2**22  # of answers that are held at a time
_CONFIDENCE_EDGES = tuple(k / 10 for k in range(1, 10))


class Predictions(NamedTuple):
    """What a model said of some labelled rows."""

    truth: Array  # class indices (n,), negative if the model lacks the class; or (n, targets)
    answers: Array  # likewise
    probabilities: Array | None = None  # (n, classes)
    units: Array | None = None  # each row's group or stretch, if its rows err together
    flagged: Array | None = None  # where the status is not "ok"

    def take(self, rows: Any) -> Predictions:
        return Predictions._make(None if part is None else part[rows] for part in self)

    @staticmethod
    def joined(parts: Sequence[Predictions]) -> Predictions:
        return Predictions._make(
            None if any(x is None for x in own) else np.concatenate(own)
            for own in zip(*parts, strict=True)
        )


class Scorer:
    """Gathers predictions a batch at a time, in bounded memory.

    The score and its counts are exact. Past MOST_CELLS, intervals, ranks and medians come from an
    even sample of one row in `step`.
    """

    def __init__(self, width: int) -> None:
        self.width, self.rows, self.step = width, 0, 1
        self.flagged: int | None = None
        self._kept: list[Predictions] = []

    def add(self, batch: Predictions) -> Self:
        if not len(batch.truth):
            return self
        self._count(batch)
        if batch.flagged is not None:
            self.flagged = (self.flagged or 0) + int(batch.flagged.sum())
        self._kept.append(
            batch.take(np.arange(-self.rows % self.step, len(batch.truth), self.step))
        )
        self.rows += len(batch.truth)
        while self.rows * self.width > MOST_CELLS * self.step:
            self._kept = [Predictions.joined(self._kept).take(slice(None, None, 2))]
            self.step *= 2
        return self

    def score(self, basis: Basis, split: str, stand_ins: int | None = 0) -> Score:
        """Intervals are wider unless `stand_ins` is 0, as it is if the saved network answered."""
        if not self.rows:
            raise ValueError("No row has a label, so there is nothing to score.")
        sample = Predictions.joined(self._kept)
        units = None if sample.units is None else len(np.unique(sample.units))
        figures = self._figures(sample, 1.0 if stand_ins == 0 else STAND_IN_INFLATION)
        if stand_ins != 0:
            low, high = figures["interval"]
            figures["interval"] = low, high + MORE_ROWS_GAIN * (1 - high)
        figures |= {"flagged": self.flagged, "units": units, "stand_ins": stand_ins}
        return Score(basis=basis, split=split, rows=self.rows, **figures)

    def _count(self, batch: Predictions) -> None:
        raise NotImplementedError

    def _figures(self, sample: Predictions, inflation: float) -> dict[str, Any]:
        raise NotImplementedError


class ClassScorer(Scorer):
    """A class that the model lacks counts as a mistake, and is left out of the other figures."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.confusion = np.zeros((width, width), np.int64)
        self.caught = np.zeros(width, np.int64)
        self.log_loss = 0.0

    def _count(self, batch: Predictions) -> None:
        truth, answers, probabilities, _, flagged = batch.take(batch.truth >= 0)
        assert probabilities is not None
        pairs = np.bincount(truth.astype(np.intp) * self.width + answers, minlength=self.width**2)
        self.confusion += pairs.reshape(self.width, -1)
        self.log_loss -= np.log(probabilities[np.arange(len(truth)), truth].clip(1e-15)).sum()
        if flagged is not None:
            self.caught += np.bincount(truth[flagged & (truth != answers)], minlength=self.width)

    def _figures(self, sample: Predictions, inflation: float) -> dict[str, Any]:
        if not (known := int(self.confusion.sum())):
            raise ValueError(
                "No row has a label that the model knows, so there is nothing to score."
            )
        value = int(self.confusion.trace()) / self.rows
        truth, answers, probabilities, units, _ = sample.take(sample.truth >= 0)
        assert probabilities is not None
        pure = units is not None and _is_pure(units, truth)
        confidence = probabilities[np.arange(len(truth)), answers]
        return {
            "metric": "accuracy",
            "value": value,
            "interval": self._interval(value, sample, inflation, pure),
            "baseline": int(self.confusion.sum(1).max()) / self.rows,
            "confusion": tuple(map(tuple, self.confusion.tolist())),
            "log_loss": float(self.log_loss / known),
            "reliability": calibration(truth == answers, confidence, _CONFIDENCE_EDGES, self.step),
            "caught": () if self.flagged is None else tuple(self.caught.tolist()),
            **ranking_figures(truth, probabilities, units, inflation, pure, self.step),
        }

    def _interval(
        self, value: float, sample: Predictions, inflation: float, pure: bool
    ) -> Interval:
        right, units = sample.truth == sample.answers, sample.units
        if units is None:
            return wilson(value, self.rows / inflation)
        if pure:
            # The next unit may be wholly wrong, though all these were right. As in Agresti and
            # Coull's interval, one unit of each kind is added.
            units = np.unique(units, return_inverse=True)[1]
            size = round(len(right) / (units.max() + 1))
            right = np.append(right, np.repeat([False, True], size))
            units = np.append(units, np.repeat([-1, -2], size))
        spread = spread_of(right - right.mean(), units, inflation, pure)
        rows = min(self.rows / inflation, effective_rows(float(right.mean()), spread, self.rows))
        return wilson(value, rows, student(spread.freedom))


def _is_pure(units: Array, truth: Array) -> bool:
    """Whether each unit's rows are all of one class."""
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    return bool((truth[first][unit] == truth).all())


class NoveltyScorer(ClassScorer):
    """Its probabilities only rank the rows, and no majority is a fair baseline."""

    def _figures(self, sample: Predictions, inflation: float) -> dict[str, Any]:
        blank = {"baseline": None, "log_loss": None, "reliability": ()}
        return super()._figures(sample, inflation) | blank


class QuantityScorer(Scorer):
    """R², averaged over the targets."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.origin, self.unit = np.zeros(width), np.ones(width)  # so that squares stay exact
        self.sums = np.zeros((3, width))  # of the truth, its square, and the squared error

    def _count(self, batch: Predictions) -> None:
        if not self.rows:
            self.origin = batch.truth[0].astype(np.float64)
            self.unit = np.abs([batch.truth, batch.answers], dtype=float).max((0, 1)).clip(1e-300)
        truth, errors = self._scaled(batch)
        self.sums += [truth.sum(0), (truth**2).sum(0), (errors**2).sum(0)]

    def _scaled(self, batch: Predictions) -> tuple[Array, Array]:
        truth = batch.truth / self.unit
        return truth - self.origin / self.unit, truth - batch.answers / self.unit

    def _figures(self, sample: Predictions, inflation: float) -> dict[str, Any]:
        mean, square, error = self.sums / self.rows
        varies = square > mean**2
        variance = np.where(varies, square - mean**2, np.inf)
        missed = np.where(varies, error / variance, error > 0)
        value = float(1 - missed.mean())
        truth, errors = self._scaled(sample)
        influence = ((errors**2 - missed * (truth - mean) ** 2) / variance).mean(1)
        influence -= influence.mean()
        spread = heavy_tailed(spread_of(influence, sample.units, inflation), influence)
        if sample.units is None:
            spread = spread._replace(variance=spread.variance / self.step)
        return {
            "metric": "r2",
            "value": value,
            "interval": r2_interval(value, spread, unseen_tail(truth - mean) / self.step),
            "baseline": 0.0,
            "rmse": tuple((np.sqrt(error) * self.unit).tolist()),
            "median_error": tuple((np.median(np.abs(errors), 0) * self.unit).tolist()),
            "target_r2": tuple((1 - missed).tolist()),
        }
