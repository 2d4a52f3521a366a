"""Which rows a report may call held-out, and the score that they give."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pellucid.explain.report.privacy import has_distinct
from pellucid.explain.truth import read_truth
from pellucid.network.heads import UNKNOWN, UNLABELLED, Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.novelty import Novelty
from pellucid.network.overlap import Overlap, training_overlap
from pellucid.network.record import Score
from pellucid.network.schema import cells
from pellucid.network.signals.windows import Windows, as_windows, is_windows

# "unchecked" rows are not the training table, but cannot be told from a part of it. Of "unknown"
# rows the model can say nothing, since it has no sketch or they repeat each other.
Standing = Literal["new", "unchecked", "training", "unknown"]

_MOST_CELLS = 2**25  # of inputs and outputs; a larger table is sampled


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows, with the model's answers: class indices (n,) or quantities (n, targets)."""

    values: Array
    truth: Array
    answers: Array
    statuses: Array  # indices into STATUSES

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> Rows:
        return Rows(*(part[rows] for part in vars(self).values()))

    def where(self, marked: Array) -> Rows:
        return self if marked.all() else self.take(np.flatnonzero(marked))

    def sample(self, most: int) -> Rows:
        return self if len(self) <= most else self.take(_drawn(len(self), most))


@dataclass(frozen=True, eq=False)
class Evidence:
    """The rows given for a report, and what they can show."""

    rows: Rows
    labelled: bool  # False if the rows were only taken to be healthy
    windows: Windows | None  # behind those rows, if samples were given
    standing: Standing
    overlap: Overlap
    own: Score  # on those rows
    recorded: Score | None  # the fit's
    offered: int  # the table's rows
    read: int  # fewer, if it was sampled
    unlabelled: int
    unknown: int  # rows of classes that the model lacks

    @property
    def from_fit(self) -> bool:
        """Whether the verdict is the fit's score, as these rows may have been trained on."""
        return self.standing in ("training", "unknown") and self.recorded is not None

    @property
    def score(self) -> Score:
        """The verdict's."""
        return self.recorded if self.recorded and self.from_fit else self.own


def gather(model: Model, X: Any, y: Any) -> Evidence:
    head = model.head
    table = as_windows(X) if model.signals and is_windows(X) else cells.as_table(X)
    if not (offered := len(table)):
        raise ValueError("A report needs labelled rows, but the table has none.")
    if y is None and not isinstance(head, Novelty):
        raise ValueError("A report needs labelled rows, but y was not given.")
    truth = np.zeros(offered, np.intp) if y is None else read_truth(model, y, offered)
    if offered > (most := _MOST_CELLS // (len(model.columns) + head.width)):
        chosen = _drawn(offered, most)
        table, truth = table[chosen], truth[chosen]
    labelled = truth != UNLABELLED if isinstance(head, Classes) else np.all(np.isfinite(truth), 1)
    if not labelled.any():
        raise ValueError("A report needs labelled rows, but every row's label is missing.")

    values = model.values(table)
    scores = model.network.outputs(values)
    said, statuses = head.predictions(scores, truth), np.zeros(len(values), np.intp)
    if model.guard:
        statuses = model.guard.statuses(values, scores)
        said = said._replace(flagged=statuses > 0)
    known = truth > UNKNOWN if isinstance(head, Classes) else labelled
    rows = Rows(values, truth, said.answers, statuses).where(known)
    windows = table[known] if isinstance(table, Windows) else None
    if isinstance(table, Windows):  # those of one recording err together
        said = said._replace(units=table.recordings)

    trainable = truth == 0 if isinstance(head, Novelty) and (truth == 0).any() else labelled
    overlap = training_overlap(model, values[trainable], truth[trainable])
    standing = _standing(model, overlap, values[trainable])
    scorer = head.scorer().add(said.take(labelled))
    own = scorer.score("held-out" if standing == "new" else "in-sample", "the rows given")
    counts = offered, len(table), len(table) - own.rows, own.rows - len(rows)
    return Evidence(
        rows, y is not None, windows, standing, overlap, own, model.record.score, *counts
    )


def _standing(model: Model, overlap: Overlap, values: Array) -> Standing:
    if overlap.share:
        # Where most rows repeat each other, new rows repeat the training rows too.
        telling = len(values) == model.record.rows or has_distinct(values, len(values) // 2)
        return "training" if telling else "unknown"
    if overlap.at_most < 1:
        return "new"
    if model.record.seen or (model.earlier_hash and len(values) != model.record.rows):
        return "unchecked"
    return "unknown"


def _drawn(n_rows: int, count: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(n_rows, count, replace=False))
