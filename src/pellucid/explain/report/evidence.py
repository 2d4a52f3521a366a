"""Which rows a report may call held-out, and the score that they give."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pellucid.explain.truth import read_truth
from pellucid.network import cells
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.record import Score
from pellucid.network.scoring import Basis, score_classes, score_quantities
from pellucid.network.seen import overlap

Standing = Literal["new", "training", "unknown"]

_FEWEST_NEW = 30  # among training rows, fewer new ones than this make no verdict


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows, with the model's answers: class indices (n,) or quantities (n, targets)."""

    X: Any
    y: Array
    values: Array
    truth: Array
    answers: Array

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> "Rows":
        return Rows(*(part[rows] for part in vars(self).values()))

    def sample(self, most: int) -> "Rows":
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), most, replace=False)))


@dataclass(frozen=True, eq=False)
class Evidence:
    """`rows` are all new to the model, or are training rows, or the model cannot tell."""

    rows: Rows
    standing: Standing
    score: Score  # the verdict's
    other: Score | None  # the fit's if the rows are new, and otherwise theirs
    unscored: int  # rows with no label, or one that the model lacks
    left_out: int = 0  # rows that may have been trained on
    doubt: int = 0  # how many training rows the check could have missed


def gather(model: Model, X: Any, y: Any) -> Evidence:
    rows, recorded = _read(model, X, y), model.record.score
    unscored = len(X) - len(rows)
    new, doubt = overlap(model.record.seen, rows.values)
    if new.all() or new.sum() >= _FEWEST_NEW:
        rows = rows.take(np.flatnonzero(new))
        score = _score(model, rows, "held-out")
        return Evidence(rows, "new", score, recorded, unscored, int((~new).sum()), doubt)
    own = _score(model, rows, "in-sample")
    other = own if recorded and recorded.basis != "in-sample" else None
    standing: Standing = "training" if model.record.seen else "unknown"
    return Evidence(rows, standing, recorded or own, other, unscored)


def _read(model: Model, X: Any, y: Any) -> Rows:
    table = cells.as_table(X)
    if not len(table):
        raise ValueError("A report needs labelled rows, but the table has none.")
    values, truth = model.values(table), read_truth(model, y, len(table))
    if isinstance(model.head, Classes):
        known, answers = truth >= 0, model.network.winners(values)
        labels = model.classes_[truth]
    else:
        known, answers = np.isfinite(truth).all(1), model.predict(table).reshape(truth.shape)
        labels = truth
    if not known.any():
        raise ValueError("A report needs labelled rows, but every value of y is missing.")
    return Rows(table, labels, values, truth, answers).take(np.flatnonzero(known))


def _score(model: Model, rows: Rows, basis: Basis) -> Score:
    split = "the rows given"
    if isinstance(model.head, Classes):
        return score_classes(rows.truth, rows.answers, model.predict_proba(rows.X), basis, split)
    return score_quantities(rows.truth, rows.answers, basis, split)
