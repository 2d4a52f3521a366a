"""What a score says about each class."""

from typing import NamedTuple

import numpy as np

from pellucid.network.record import ROUND_CUTOFFS, Risk, Score
from pellucid.network.uncertainty import wilson

_MOST_RISKS = 7  # classes whose curves are drawn, each in a colour of its own


class Rate(NamedTuple):
    hits: int
    rows: int

    @property
    def share(self) -> float:
        return self.hits / max(self.rows, 1)

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.share, self.rows)


class ClassRates(NamedTuple):
    answer: int  # the class's index
    recall: Rate
    precision: Rate
    specificity: Rate


class Mistake(NamedTuple):
    truth: int
    answer: int
    rows: int


class Cutoff(NamedTuple):
    probability: float | None  # None where the likeliest of several classes wins
    found: Rate
    false_alarms: Rate
    in_force: bool


def class_rates(score: Score) -> list[ClassRates]:
    if not score.confusion:
        return []
    confusion = np.array(score.confusion)
    rows = int(confusion.sum())
    sums = (confusion.diagonal().tolist(), confusion.sum(1).tolist(), confusion.sum(0).tolist())
    return [
        ClassRates(
            k,
            Rate(hits, actual),
            Rate(hits, called),
            Rate(rows - actual - called + hits, rows - actual),
        )
        for k, (hits, actual, called) in enumerate(zip(*sums, strict=True))
    ]


def commonest_mistakes(score: Score, most: int) -> list[Mistake]:
    wrong = np.array(score.confusion) * (1 - np.eye(len(score.confusion), dtype=int))
    worst = np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:most], wrong.shape)
    return [Mistake(i, j, int(wrong[i, j])) for i, j in zip(*worst, strict=True) if wrong[i, j]]


def calibration_gap(bands: tuple[tuple[int, float, float], ...]) -> float:
    """How far what happened is from the stated probability, on average over rows."""
    rows, stated, observed = np.array(bands).T
    return float(np.average(abs(stated - observed), weights=rows))


def mean_risk(risk: Risk) -> float:
    """The class's mean stated probability."""
    rows, stated, _ = np.array(risk.calibration).T
    return float(np.average(stated, weights=rows))


def shown_risks(score: Score) -> tuple[Risk, ...]:
    """Of two classes, one only mirrors the other."""
    return score.risks[: 1 if len(score.confusion) == 2 else _MOST_RISKS]


def cutoff_table(score: Score, risk: Risk, in_force: float | None) -> list[Cutoff]:
    """The round cut-offs that flag any row, and the model's own decision in its place."""
    table = [
        Cutoff(cutoff, Rate(found, risk.rows), Rate(false_alarms, risk.others), False)
        for cutoff, found, false_alarms in zip(
            risk.cutoffs, risk.found, risk.false_alarms, strict=True
        )
        if cutoff in ROUND_CUTOFFS and cutoff != in_force and found + false_alarms
    ]
    _, recall, _, specificity = class_rates(score)[risk.answer]
    false_alarms = Rate(specificity.rows - specificity.hits, specificity.rows)
    table.append(Cutoff(in_force, recall, false_alarms, True))
    return sorted(table, key=lambda row: row.probability or 1)
