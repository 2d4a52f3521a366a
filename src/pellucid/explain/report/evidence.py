"""Which rows a report may call held-out, and the score that they give."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pellucid.explain.truth import read_truth
from pellucid.network.heads import UNKNOWN, Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.overlap import overlap
from pellucid.network.record import Score
from pellucid.network.schema import cells
from pellucid.network.scoring import Basis, score_classes, score_quantities, with_unknown_classes

Standing = Literal["new", "training", "unknown"]

_FEWEST_NEW = 30  # among training rows, fewer new ones than this make no verdict
_MOST_CELLS = 2**25  # of inputs and outputs; a larger table is sampled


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

    def where(self, marked: Array) -> "Rows":
        return self if marked.all() else self.take(np.flatnonzero(marked))

    def sample(self, most: int) -> "Rows":
        return self if len(self) <= most else self.take(_drawn(len(self), most))


@dataclass(frozen=True, eq=False)
class Evidence:
    """`rows` are all new to the model, or are training rows, or the model cannot tell."""

    rows: Rows
    standing: Standing
    score: Score  # the verdict's
    other: Score | None  # the fit's if the rows are new, and otherwise theirs
    offered: int  # the table's rows
    read: int  # fewer, if it was sampled
    unlabelled: int
    unknown: int  # rows of classes that the model lacks
    left_out: int = 0  # rows that may have been trained on
    doubt: int = 0  # how many training rows the check could have missed


def gather(model: Model, X: Any, y: Any) -> Evidence:
    table, recorded = cells.as_table(X), model.record.score
    if not (offered := len(table)):
        raise ValueError("A report needs labelled rows, but the table has none.")
    truth = read_truth(model, y, offered)
    if offered > (most := _MOST_CELLS // (len(model.columns) + model.head.width)):
        chosen = _drawn(offered, most)
        table, truth = table[chosen], truth[chosen]
    rows = _answered(model, table, truth)
    unknown = int((truth == UNKNOWN).sum()) if isinstance(model.head, Classes) else 0
    counts = offered, len(table), len(table) - len(rows) - unknown, unknown
    new, doubt = overlap(model.record.seen, rows.values)
    if new.all() or new.sum() >= _FEWEST_NEW:
        rows = rows.where(new)
        score = with_unknown_classes(_score(model, rows, "held-out"), unknown)
        return Evidence(rows, "new", score, recorded, *counts, int((~new).sum()), doubt)
    own = _score(model, rows, "in-sample")
    other = own if recorded and recorded.basis != "in-sample" else None
    standing: Standing = "training" if model.record.seen else "unknown"
    return Evidence(rows, standing, recorded or own, other, *counts)


def _drawn(n_rows: int, count: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(n_rows, count, replace=False))


def _answered(model: Model, table: Any, truth: Array) -> Rows:
    values = model.values(table)
    if isinstance(model.head, Classes):
        known, answers = truth >= 0, model.network.winners(values)
        labels = model.classes_[truth]
    else:
        known, answers = np.all(np.isfinite(truth), 1), model.predict(table).reshape(truth.shape)
        labels = truth
    if not known.any():
        raise ValueError("A report needs labelled rows, but every row's label is missing.")
    return Rows(table, labels, values, truth, answers).where(known)


def _score(model: Model, rows: Rows, basis: Basis) -> Score:
    split = "the rows given"
    if isinstance(model.head, Classes):
        return score_classes(rows.truth, rows.answers, model.predict_proba(rows.X), basis, split)
    return score_quantities(rows.truth, rows.answers, basis, split)
