"""A model's score on labelled rows, gathered a batch at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from pellucid.network.heads import UNKNOWN, UNLABELLED
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.overlap import overlap
from pellucid.network.record import Score
from pellucid.network.schema.batches import batches, classify
from pellucid.network.scoring import score_classes, score_quantities, wilson, with_unknown_classes
from pellucid.tables.options import Reading
from pellucid.tables.table import counted, notice

_CELLS = 2**22  # probabilities held at a time


def score_file(model: Model, path: Path, reading: Reading, jobs: int | None = None) -> Score:
    """The score is held-out unless the model recognises the file's first rows."""
    new: list[Array] = []

    def labelled() -> Iterable[tuple[Any, Array]]:
        lacking = 0
        for batch in batches(model, path, reading, labelled=True):
            truth, X = np.asarray(batch.truth), batch.table
            known = truth != UNLABELLED if truth.ndim == 1 else np.isfinite(truth).all(1)
            empty = batch.X.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
            lacking += int((~known & ~empty).sum())
            if known.any():
                X = X if known.all() else X[np.flatnonzero(known)]
                if model.record.seen and not new:
                    new.append(overlap(model.record.seen, model.values(X)).new)
                yield X, truth[known]
        if lacking:
            notice(f"Left out {counted(lacking, 'row')} with no label.")

    score = score_rows(model, labelled(), "the rows given", jobs)
    if trained := 1 - float(new[0].mean()) if new else 0:
        amount = "These rows" if trained == 1 else f"About {trained:.0%} of these rows"
        notice(f"{amount} were in the training table, so the score flatters the model.")
    return replace(score, basis="in-sample") if trained > 0.5 else score


def score_rows(
    model: Model, parts: Iterable[tuple[Any, Array]], split: str, jobs: int | None = None
) -> Score:
    """`parts` are tables with their truth, as in `Batch`. An UNKNOWN label counts as a mistake."""
    tally = _Classes(model) if model.task == "classification" else _Quantities(model)
    step = _CELLS // model.head.width
    for X, truth in parts:
        for start in range(0, len(truth), step):
            tally.add(X[start : start + step], truth[start : start + step], jobs)
    if not tally.rows:
        raise ValueError("No row has a label that the model knows, so there is nothing to score.")
    return replace(tally.score(), split=split)


class _Classes:
    def __init__(self, model: Model) -> None:
        self.model, self.rows, self.unknown, self.loss = model, 0, 0, 0.0
        self.confusion = np.zeros((model.head.width,) * 2, np.int64)
        self.bands = np.zeros((10, 3))  # rows, and their sums of confidence and of right answers

    def add(self, X: Any, truth: Array, jobs: int | None) -> None:
        known = truth != UNKNOWN
        self.unknown += int((~known).sum())
        if not known.any():
            return
        answers, chances = (x[known] for x in classify(self.model, X, jobs))
        part = score_classes(truth[known], answers, chances, "held-out", "")
        self.rows += part.rows
        self.loss += part.rows * (part.log_loss or 0)
        self.confusion += part.confusion
        for rows, sure, right in part.reliability:
            self.bands[min(9, int(10 * sure))] += rows * np.array([1, sure, right])

    def score(self) -> Score:
        rows = self.rows
        value = int(self.confusion.trace()) / rows
        score = Score(
            "accuracy",
            value,
            "held-out",
            "",
            rows,
            wilson(value, rows),
            baseline=int(self.confusion.sum(1).max()) / rows,
            confusion=tuple(map(tuple, self.confusion.tolist())),
            log_loss=self.loss / rows,
            reliability=tuple((int(n), a / n, b / n) for n, a, b in self.bands.tolist() if n),
        )
        return with_unknown_classes(score, self.unknown)


class _Quantities:
    """Sums give the exact score. Its interval is scaled down from that of an even sample."""

    def __init__(self, model: Model) -> None:
        self.model, self.rows, self.step = model, 0, 1
        self.origin, self.unit = np.zeros(0), np.ones(0)
        self.sums = np.zeros((3, model.head.width))  # truth, its square, and squared error
        self.sample = np.zeros((0, 2, model.head.width))

    def add(self, X: Any, truth: Array, jobs: int | None) -> None:
        pairs = np.stack([truth, self.model.predict(X, jobs).reshape(truth.shape)], 1)
        if not self.rows:
            self.origin, self.unit = truth[0], np.abs(pairs).max((0, 1)).clip(1e-300)
        own, given = ((pairs - self.origin) / self.unit).transpose(1, 0, 2)
        self.sums += [own.sum(0), (own**2).sum(0), ((own - given) ** 2).sum(0)]
        self.sample = np.concatenate([self.sample, pairs[-self.rows % self.step :: self.step]])
        self.rows += len(truth)
        while self.sample.size > _CELLS:
            self.sample, self.step = self.sample[::2], 2 * self.step

    def score(self) -> Score:
        part = score_quantities(self.sample[:, 0], self.sample[:, 1], "held-out", "")
        if self.step == 1 or part.interval is None:
            return part
        mean, square, error = self.sums / self.rows
        variance = square - mean**2
        value = float(1 - np.divide(error, variance, 1.0 * (error > 0), where=variance > 0).mean())
        half = (part.value - part.interval[0]) / self.step**0.5
        interval = value - half, min(1.0, value + half)
        rmse = tuple((np.sqrt(error) * self.unit).tolist())
        return replace(part, value=value, rows=self.rows, interval=interval, rmse=rmse)
