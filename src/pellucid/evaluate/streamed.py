"""Fitting a table too large to hold. It trains once, without the rows that give the score."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from pellucid.evaluate.cluster import as_tasks
from pellucid.evaluate.holdout import LastRows, Plan, widened
from pellucid.evaluate.scores import score_rows
from pellucid.network.layers import Array
from pellucid.network.record import Score
from pellucid.network.schema.batches import class_indices
from pellucid.tables.patterns import row_keys
from pellucid.tables.spool import Part, read_part
from pellucid.tables.survey import GROUP, Schema
from pellucid.tables.table import listed, notice
from pellucid.tables.training import Training

_SHARE = 0.1  # of the rows are held out
_MOST_RANDOM = 200_000
_BLOCKS = 100
_RARE = 50  # rows; a class with fewer has none to spare


@dataclass(frozen=True, eq=False)
class Piece:
    """A spooled batch. `held` marks its labelled rows that do not train."""

    schema: Schema
    part: Part
    held: Array
    blocks: Array | None  # which stretch of the file each row is in, if those validate together

    def rows(self, held: bool) -> tuple[pl.DataFrame, Any, Array | None]:
        """X, y and groups."""
        chosen, targets = self.held == held, self.schema.targets
        frame = self.schema.finish(read_part(self.part)).filter(chosen)
        groups = None if self.blocks is None else self.blocks[chosen]
        groups = frame[GROUP].to_numpy() if GROUP in frame else groups
        return frame[self.schema.features], frame[targets if targets[1:] else targets[0]], groups


@dataclass(frozen=True)
class _Batches:
    pieces: list[Piece]

    def __iter__(self) -> Iterator[Any]:
        return (piece.rows(held=False) for piece in self.pieces)


def fit_streamed(estimator: Any, training: Training, plan: Plan, on_dask: bool) -> Score | None:
    """Fit the estimator in place, and score it unless the plan has no splits."""
    pieces, split = _pieces(training, plan)
    if plan.ordered:
        estimator.set_params(cv=LastRows())
    readers = [partial(piece.rows, False) for piece in pieces]
    estimator.fit_batches(as_tasks(readers) if on_dask else _Batches(pieces))
    spared = any(piece.held.any() for piece in pieces)
    return _score(estimator.model_, pieces, split, plan) if spared else None


def _pieces(training: Training, plan: Plan) -> tuple[list[Piece], str]:
    schema, total, start = training.schema, training.rows, 0
    parts = training.parts
    in_blocks = plan.groups is not None and training.groups is None
    marks, blocks, labels = [], [], []
    for part in parts:
        frame = schema.finish(read_part(part))
        places = np.arange(start, start := start + len(frame))
        blocks.append((places * _BLOCKS // total).astype(np.uint8))
        if not plan.splits:
            held, split = np.zeros(len(frame), bool), ""
        elif GROUP in frame:
            chosen = training.frame[GROUP][plan.splits[0][1]].unique().implode()
            held, split = frame[GROUP].is_in(chosen).to_numpy(), "whole groups"
        elif plan.ordered:
            held, split = places >= (1 - _SHARE) * total, "the last tenth of the file"
        elif in_blocks:
            held, split = blocks[-1] % 10 == 4, f"10 of {_BLOCKS} blocks of consecutive rows"
        else:
            share = min(_SHARE, _MOST_RANDOM / total)
            held, split = row_keys(frame[schema.features]) / 2.0**64 < share, "random rows"
        marks.append(held)
        labels.append(frame[schema.targets[0]].filter(held))
    lost = dict(pl.concat(labels).alias("").value_counts().iter_rows()) if training.classes else {}
    if rare := [k for k, n in lost.items() if training.classes[k] < max(_RARE, 2 * n)]:
        notice(f"No row of {listed(rare)} could be spared from training, so none is in the score.")
        for held, own in zip(marks, labels, strict=True):
            held[held.copy()] = ~own.is_in(rare).to_numpy()
    triples = zip(parts, marks, blocks, strict=True)
    return [Piece(schema, a, b, c if in_blocks else None) for a, b, c in triples], split


def _score(model: Any, pieces: list[Piece], split: str, plan: Plan) -> Score:
    """Scores by stretch or group come from a bounded sample, to widen the interval."""
    seen = _duplicates(pieces) if pieces[0].blocks is not None else np.zeros(0, np.uint64)
    step = 1 + sum(int(piece.held.sum()) for piece in pieces) // _MOST_RANDOM
    sample: list[tuple[Array, ...]] = []

    def held() -> Iterator[tuple[Any, Array]]:
        for k, piece in enumerate(pieces):
            if not piece.held.any():
                continue
            X, y, groups = piece.rows(held=True)
            units = np.full(len(X), k) if groups is None else groups
            new = np.flatnonzero(~np.isin(row_keys(X), seen))
            X, y, units = X[new], y[new].to_numpy(), units[new]
            if not len(new):
                continue
            answers = model.predict(X[::step])
            if model.task == "classification":
                y, answers = class_indices(model, y), class_indices(model, answers)
            else:
                y, answers = (x.reshape(len(x), model.head.width) for x in (y, answers))
            sample.append((y[::step], answers, units[::step]))
            yield X, y

    score = score_rows(model, held(), split)
    if plan.groups is None and not plan.ordered:
        return score
    return widened(score, *map(np.concatenate, zip(*sample, strict=True)))


def _duplicates(pieces: list[Piece]) -> Array:
    """The keys of held-out rows that training rows repeat."""
    held = pl.Series(np.concatenate([row_keys(piece.rows(True)[0]) for piece in pieces])).unique()
    keys = pl.Series(np.concatenate([row_keys(piece.rows(False)[0]) for piece in pieces]))
    return keys.filter(keys.is_in(held.implode())).unique().to_numpy()
