"""A saved model's score on labelled rows, a batch at a time, and what to say of any score."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from pellucid.errors import setting
from pellucid.network.heads import UNKNOWN, UNLABELLED, Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.overlap import training_overlap
from pellucid.network.record import Score
from pellucid.network.schema.batches import Batch, batches, classify
from pellucid.network.scoring import MOST_CELLS, Predictions
from pellucid.tables.options import Reading
from pellucid.tables.spool import rows_that_fit
from pellucid.tables.table import notice
from pellucid.text import counted, percent

_PROMISING = 0.5  # the share of the baseline's error that a score removes


def score_file(
    model: Model, path: Path, reading: Reading, jobs: int | None = None, statuses: bool = False
) -> Score:
    """The score is held-out unless the model recognises the file's first rows."""
    scorer, lacking = model.head.scorer(), 0
    first: list[tuple[Array, Array]] = []  # values and truth, of as many rows as memory holds
    for batch, truth in _labelled_batches(model, path, reading):
        X = batch.table
        known = labelled(truth)
        empty = batch.X.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
        lacking += int((~known & ~empty).sum())
        if not known.all():
            X, truth = X[np.flatnonzero(known)], truth[known]
        if len(truth) and scorer.rows < rows_that_fit(len(model.columns)):
            first.append((model.values(X), truth))
        for said in predictions(model, X, truth, jobs, statuses):
            scorer.add(said)
    if lacking:
        notice(f"Left out {counted(lacking, 'row')} with no label.")
    score = scorer.score("held-out", "the rows given")
    values, truth = map(np.concatenate, zip(*first, strict=True))
    if trained := training_overlap(model, values, truth).share:
        amount = "These rows" if trained == 1 else f"About {trained:.0%} of these rows"
        notice(f"{amount} were in the training table, so the score flatters the model.")
    return replace(score, basis="in-sample") if trained > 0.5 else score


def _labelled_batches(model: Model, path: Path, reading: Reading) -> Iterator[tuple[Batch, Array]]:
    """To a novelty model, any label but its healthy one is a fault. If it has none, no row is."""
    if model.task != "novelty":
        return ((x, np.asarray(x.truth)) for x in batches(model, path, reading, labelled=True))
    if (healthy := model.record.settings.get("healthy")) is None:
        return ((x, np.zeros(len(x.X), np.intp)) for x in batches(model, path, reading))
    model = replace(model, head=replace(model.classes, labels=(str(healthy), f"not {healthy}")))
    return (
        (x, np.where(x.truth == UNKNOWN, 1, np.asarray(x.truth)))
        for x in batches(model, path, reading, labelled=True)
    )


def labelled(truth: Array) -> Array:
    """Which rows of a file's batch have a label, even one that the model lacks."""
    return np.asarray(truth != UNLABELLED if truth.ndim == 1 else np.isfinite(truth).all(1))


def predictions(
    model: Model, X: Any, truth: Array, jobs: int | None = None, statuses: bool = False
) -> Iterator[Predictions]:
    """What the model says of these rows, in parts of a bounded size."""
    step = MOST_CELLS // model.head.width
    for start in range(0, len(truth), step):
        rows, own = X[start : start + step], truth[start : start + step]
        if model.task == "novelty":
            said = alarms(model, rows, own, jobs)
        elif isinstance(model.head, Classes):
            said = Predictions(own, *classify(model, rows, jobs))
        else:
            said = Predictions(own, model.predict(rows, jobs).reshape(own.shape))
        if statuses and model.guard:
            said = said._replace(flagged=model.status(rows, jobs) != "ok")
        yield said


def alarms(model: Model, X: Any, truth: Array, jobs: int | None = None) -> Predictions:
    """A novelty model's answers. Its novelty, squeezed into 0 to 1, ranks the rows."""
    novelty = model.novelty(X, jobs).clip(0, 1e15)
    ranks = np.column_stack([1 / (1 + novelty), novelty / (1 + novelty)])
    return Predictions(truth, (novelty > 1).astype(np.intp), ranks)


def figure(score: Score, value: float) -> str:
    """A value of this score's metric. An R² is not rounded up to 1."""
    if score.metric == "accuracy":
        return percent(value)
    places = next((k for k in range(3, 7) if round(value, k) < 1), 3)
    return f"{value:.{places}f}"


def shown(score: Score) -> str:
    """Such as "91.2% (95% interval 88.0% to 93.5%)"."""
    if score.interval is None:
        return figure(score, score.value)
    low, high = (figure(score, end) for end in score.interval)
    return f"{figure(score, score.value)} (95% interval {low} to {high})"


def cautions(score: Score, moved: bool) -> list[str]:
    """What a reader could miss among the figures. `moved` says that a cut-off was chosen."""
    if score.baseline is None:  # a novelty model
        blind = score.auc is not None and not score.ranks_rows
        return ["The novelty does not clearly tell faults from healthy rows."] if blind else []
    if score.has_one_class:
        return ["Every row is of one class, so the accuracy is that class's recall."]
    if score.basis == "in-sample" or score.beats_baseline or (moved and score.ranks_rows):
        return []
    if score.learnt_nothing:
        return ["The model learnt nothing: to within chance, it is no better than the baseline."]
    if score.gain(score.value) < _PROMISING and score.ranks_rows:
        return [
            "Accuracy is not clearly above the baseline, but the probabilities do rank the rows. "
            f"Judge by AUC and recall; {setting('min_recall')} or {setting('threshold')} moves the "
            "cut-off."
        ]
    few = counted(score.rows, "row")
    if score.units:
        few = f"{score.units:,} groups or stretches of rows"
    return [f"The interval reaches down to the baseline: {few} are too few to rule out luck."]
